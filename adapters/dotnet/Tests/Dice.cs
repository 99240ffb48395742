namespace Purview.Tests
{
    // The same numbers in each language.
    internal static class Dice
    {
        private static uint state = 1;

        public static uint Roll(uint sides)
        {
            state = state * 1664525 + 1013904223;
            return (state >> 8) % sides;
        }
    }
}
