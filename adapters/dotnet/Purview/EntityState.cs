using System;
using System.Numerics;
using static Purview.Interop;

namespace Purview
{
    /// <summary>The part that an entity plays in the world.</summary>
    public enum EntityKind
    {
        /// <summary>Anything but the next two.</summary>
        Plain,

        /// <summary>A root.</summary>
        Map,

        /// <summary>A child of a map with chunks of its own.</summary>
        Grid,
    }

    /// <summary>An entity in a replica.</summary>
    public readonly struct EntityState
    {
        private readonly PurviewEntityState raw;

        internal EntityState(PurviewEntityState raw) => this.raw = raw;

        /// <summary>Whether it is a map or a grid.</summary>
        public EntityKind Kind => (EntityKind)raw.kind;

        /// <summary>Its parent.</summary>
        public Entity? Parent => raw.parent == None ? null : new Entity(raw.parent);

        /// <summary>Its position within that.</summary>
        public Vector3 Position => raw.position;

        /// <summary>Its rotation about the up axis, in radians.</summary>
        public float Rotation => raw.rotation;

        /// <summary>Its orientation within its parent.</summary>
        public Quaternion Orientation => raw.orientation;

        /// <summary>The latest tick at which it is known to have had this state.</summary>
        public ulong Tick => raw.tick;

        /// <summary>The senses by which the session has it, if the server reports them.</summary>
        public Senses Senses => (Senses)raw.senses;

        /// <summary>If not, it is detached.</summary>
        public bool IsPresent => raw.is_present;

        /// <summary>Whether only vague senses find it.</summary>
        public bool IsVague => raw.is_vague;

        /// <summary>Whether it is a part of its parent.</summary>
        public bool IsPart => raw.is_part;
    }

    /// <summary>Where to draw an entity.</summary>
    public readonly struct EntityPose
    {
        private readonly PurviewPose raw;

        internal EntityPose(PurviewPose raw) => this.raw = raw;

        /// <summary>Which one.</summary>
        public Entity Entity => new(raw.entity);

        /// <summary>Its position.</summary>
        public Vector3 Position => raw.position;

        /// <summary>Its rotation about the up axis, in radians.</summary>
        public float Rotation => raw.rotation;

        /// <summary>Its orientation.</summary>
        public Quaternion Orientation => raw.orientation;
    }

    /// <summary>What to draw in one picture. It is the replica's own memory, so do not use it after the next.</summary>
    public readonly ref struct Picture
    {
        private readonly PurviewPicture raw;

        internal Picture(PurviewPicture raw) => this.raw = raw;

        /// <summary>The entities that have entered or may have moved since the last picture, each within its parent.</summary>
        public unsafe ReadOnlySpan<EntityPose> Poses => new(raw.poses, (int)raw.pose_count);

        /// <summary>The last whole tick before the time that it shows.</summary>
        public ulong Tick => raw.tick;

        /// <summary>How far that time is toward the next tick.</summary>
        public float Fraction => raw.fraction;
    }
}
