using System;
using System.Numerics;
using static Purview.Interop;
using static Purview.Native;

namespace Purview
{
    /// <summary>A set of 32 layers. A viewer sees an entity only if it has every layer that the entity has.</summary>
    [Flags]
    public enum Mask : uint
    {
        /// <summary>The first layer, which entities and viewers start with.</summary>
        Default = 1,

        /// <summary>Every layer.</summary>
        All = uint.MaxValue,
    }

    /// <summary>One of eight senses. Cast 3 to 7 for those without names.</summary>
    public enum Sense
    {
        /// <summary>Viewers have it by default.</summary>
        Sight,

        /// <summary>Sense 1.</summary>
        Hearing,

        /// <summary>Sense 2.</summary>
        Smell,
    }

    /// <summary>A set of senses.</summary>
    [Flags]
    public enum Senses
    {
        /// <summary>No sense.</summary>
        None = 0,

        /// <summary>Sense 0.</summary>
        Sight = 1,

        /// <summary>Sense 1.</summary>
        Hearing = 2,

        /// <summary>Sense 2.</summary>
        Smell = 4,

        /// <summary>All eight.</summary>
        All = 255,
    }

    /// <summary>For each sense, the distance at which a viewer of strength 1 notices something.</summary>
    public unsafe struct Signal
    {
        internal PurviewSignal Raw;

        /// <summary>A signal for sight alone.</summary>
        public static Signal Sight(float radius) => default(Signal).With(Sense.Sight, radius);

        /// <summary>Sets the radius for one sense.</summary>
        public readonly Signal With(Sense sense, float radius)
        {
            var copy = this;
            copy.Raw.radii[IndexOf(sense)] = radius;
            return copy;
        }
    }

    /// <summary>How something looks at the world. Start from <see cref="Default"/>.</summary>
    public unsafe struct Viewer
    {
        internal PurviewViewer Raw;

        /// <summary>It has the default layer, and sight alone.</summary>
        public static Viewer Default
        {
            get
            {
                var raw = new PurviewViewer { struct_size = SizeOf<PurviewViewer>() };
                Check(purview_viewer_default(&raw));
                return new() { Raw = raw };
            }
        }

        /// <summary>Sets the layers that it sees. Keep <see cref="Mask.Default"/> among them.</summary>
        public readonly Viewer WithMask(Mask mask)
        {
            var copy = this;
            copy.Raw.mask = (uint)mask;
            return copy;
        }

        /// <summary>Moves it from its entity.</summary>
        public readonly Viewer WithOffset(Vector3 offset)
        {
            var copy = this;
            copy.Raw.offset = offset;
            return copy;
        }

        /// <summary>Multiplies the sides of its squares, as for a zoom.</summary>
        public readonly Viewer WithScale(float scale)
        {
            var copy = this;
            copy.Raw.scale = scale;
            return copy;
        }

        /// <summary>Gives its squares a bottom and a top.</summary>
        public readonly Viewer WithVerticalRange(float below, float above)
        {
            var copy = this;
            (copy.Raw.below, copy.Raw.above) = (below, above);
            return copy;
        }

        /// <summary>Sets the farthest that one sense reaches.</summary>
        public readonly Viewer WithSense(Sense sense, float radius)
        {
            var copy = this;
            copy.Raw.radii[IndexOf(sense)] = radius;
            return copy;
        }

        /// <summary>Sets what one sense multiplies signals by.</summary>
        public readonly Viewer WithStrength(Sense sense, float strength)
        {
            var copy = this;
            copy.Raw.strengths[IndexOf(sense)] = strength;
            return copy;
        }
    }
}
