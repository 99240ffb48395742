// With no argument it runs the checks. It needs no test framework, and so no package source.
using System;
using System.Linq;
using System.Reflection;
using Purview.Tests;

switch (args.FirstOrDefault())
{
    case "game":
        Game.Play();
        break;
    case "field":
        Field.Measure();
        break;
    default:
        foreach (var check in typeof(Checks).GetMethods(BindingFlags.Public | BindingFlags.Static))
        {
            check.Invoke(null, BindingFlags.DoNotWrapExceptions, null, null, null);
            Console.WriteLine($"ok {check.Name}");
        }
        break;
}
