// What a game on RobustToolbox asks of its PVS: grids, ghosts, an override and a camera.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Numerics;
using System.Text;
using Purview;

using var schema = new Schema();
var name = schema.AddBytesComponent("name");
var ghosts = schema.AddLayer("ghosts");
using var server = new Server(Config.Station(), schema);
var replicas = new Dictionary<Session, Replica>();

var map = server.SpawnMap();
var station = server.SpawnGrid(map, Vector3.Zero);
var shuttle = server.SpawnGrid(map, new(200, 0, 0));
var warden = Spawn("warden", station, 0);
var ghost = Spawn("ghost", station, 2);
var camera = Spawn("camera", station, -80);
var singularity = Spawn("singularity", station, 400);
Spawn("prisoner", station, -82);
Spawn("pilot", shuttle, 1);
server.SetMask(ghost, ghosts);

var (living, dead) = (Join(warden, Viewer.Default), Join(ghost, Viewer.Default.WithMask(Mask.Default | ghosts)));
Expect("The warden sees no ghosts", living, "warden");
Expect("The ghost sees both", dead, "ghost", "warden");
Console.WriteLine(server.Explain(living, ghost));

server.SetPosition(shuttle, new Vector2(8, 0));
Expect("The shuttle docks, by one write", living, "pilot", "warden");

server.AddCamera(living, camera, Viewer.Default);
Expect("The warden looks into the brig", living, "camera", "pilot", "prisoner", "warden");

server.RemoveCamera(living, camera);
server.AddOverride(singularity, Target.Everyone);
Expect("The singularity is loose, and everybody has it", living, "pilot", "singularity", "warden");

foreach (var replica in replicas.Values)
{
    replica.Dispose();
}

Entity Spawn(string called, Entity grid, float x)
{
    var entity = server.Spawn(grid, new(x, 0, 0));
    server.SetBytes(entity, name, Encoding.UTF8.GetBytes(called));
    return entity;
}

Session Join(Entity body, Viewer eye)
{
    var session = server.Connect();
    server.Possess(session, body, eye);
    replicas[session] = new Replica(schema);
    return session;
}

void Expect(string story, Session session, params string[] expected)
{
    foreach (var frame in server.Tick())
    {
        replicas[frame.Session].Apply(frame.Bytes);
        server.Receive(frame.Session, replicas[frame.Session].GetAck());
    }
    var seen = new SortedSet<string>(StringComparer.Ordinal);
    foreach (var entity in replicas[session].GetPresent())
    {
        if (replicas[session].TryGetBytes(entity, name, out var called))
        {
            seen.Add(Encoding.UTF8.GetString(called));
        }
    }
    Console.WriteLine($"{story}: {string.Join(", ", seen)}.");
    if (!seen.SequenceEqual(expected))
    {
        throw new InvalidOperationException($"That should have been {string.Join(", ", expected)}.");
    }
}
