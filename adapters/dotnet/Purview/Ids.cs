using System;

namespace Purview
{
    /// <summary>A thing in the world. The default names the first that was spawned, so use <c>Entity?</c> for none.</summary>
    public readonly struct Entity : IEquatable<Entity>
    {
        /// <summary>The reverse of <see cref="Bits"/>. One that names nothing is refused where it is used.</summary>
        public Entity(ulong bits) => Bits = bits;

        /// <summary>The id as one number, which is the same in every language.</summary>
        public ulong Bits { get; }

        /// <inheritdoc/>
        public bool Equals(Entity other) => Bits == other.Bits;

        /// <inheritdoc/>
        public override bool Equals(object? obj) => obj is Entity other && Equals(other);

        /// <inheritdoc/>
        public override int GetHashCode() => Bits.GetHashCode();

        /// <inheritdoc/>
        public override string ToString() => $"{(uint)Bits}v{Bits >> 32}";

        /// <summary>Whether they are the same.</summary>
        public static bool operator ==(Entity a, Entity b) => a.Equals(b);

        /// <summary>Whether they differ.</summary>
        public static bool operator !=(Entity a, Entity b) => !a.Equals(b);
    }

    /// <summary>One client, as the server knows it.</summary>
    public readonly struct Session : IEquatable<Session>
    {
        /// <summary>The reverse of <see cref="Bits"/>. One that names nothing is refused where it is used.</summary>
        public Session(ulong bits) => Bits = bits;

        /// <summary>The id as one number, which is the same in every language.</summary>
        public ulong Bits { get; }

        /// <inheritdoc/>
        public bool Equals(Session other) => Bits == other.Bits;

        /// <inheritdoc/>
        public override bool Equals(object? obj) => obj is Session other && Equals(other);

        /// <inheritdoc/>
        public override int GetHashCode() => Bits.GetHashCode();

        /// <inheritdoc/>
        public override string ToString() => $"{(uint)Bits}v{Bits >> 32}";

        /// <summary>Whether they are the same.</summary>
        public static bool operator ==(Session a, Session b) => a.Equals(b);

        /// <summary>Whether they differ.</summary>
        public static bool operator !=(Session a, Session b) => !a.Equals(b);
    }

    /// <summary>A set of sessions, such as a team.</summary>
    public readonly struct Group : IEquatable<Group>
    {
        /// <summary>The reverse of <see cref="Bits"/>. One that names nothing is refused where it is used.</summary>
        public Group(ulong bits) => Bits = bits;

        /// <summary>The id as one number, which is the same in every language.</summary>
        public ulong Bits { get; }

        /// <inheritdoc/>
        public bool Equals(Group other) => Bits == other.Bits;

        /// <inheritdoc/>
        public override bool Equals(object? obj) => obj is Group other && Equals(other);

        /// <inheritdoc/>
        public override int GetHashCode() => Bits.GetHashCode();

        /// <inheritdoc/>
        public override string ToString() => $"{(uint)Bits}v{Bits >> 32}";

        /// <summary>Whether they are the same.</summary>
        public static bool operator ==(Group a, Group b) => a.Equals(b);

        /// <summary>Whether they differ.</summary>
        public static bool operator !=(Group a, Group b) => !a.Equals(b);
    }

    /// <summary>A wall or a floor that is a box.</summary>
    public readonly struct Wall : IEquatable<Wall>
    {
        /// <summary>The reverse of <see cref="Bits"/>. One that names nothing is refused where it is used.</summary>
        public Wall(ulong bits) => Bits = bits;

        /// <summary>The id as one number, which is the same in every language.</summary>
        public ulong Bits { get; }

        /// <inheritdoc/>
        public bool Equals(Wall other) => Bits == other.Bits;

        /// <inheritdoc/>
        public override bool Equals(object? obj) => obj is Wall other && Equals(other);

        /// <inheritdoc/>
        public override int GetHashCode() => Bits.GetHashCode();

        /// <inheritdoc/>
        public override string ToString() => $"{(uint)Bits}v{Bits >> 32}";

        /// <summary>Whether they are the same.</summary>
        public static bool operator ==(Wall a, Wall b) => a.Equals(b);

        /// <summary>Whether they differ.</summary>
        public static bool operator !=(Wall a, Wall b) => !a.Equals(b);
    }

    /// <summary>Whom a force, an override or an event is for. A session or a group converts into one.</summary>
    public readonly struct Target
    {
        internal readonly PurviewTarget Raw;

        private Target(uint type, ulong id) => Raw = new PurviewTarget { target_type = type, id = id };

        /// <summary>Every session, those that join later too.</summary>
        public static Target Everyone => new(1, 0);

        /// <summary>One session.</summary>
        public static implicit operator Target(Session session) => new(2, session.Bits);

        /// <summary>Whoever is in a group at the time.</summary>
        public static implicit operator Target(Group group) => new(3, group.Bits);
    }
}
