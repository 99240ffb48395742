using System;

namespace Purview
{
    /// <summary>A kind of component, of any type.</summary>
    public readonly struct ComponentKind : IEquatable<ComponentKind>
    {
        /// <summary>The reverse of <see cref="Index"/>. One that names nothing is refused where it is used.</summary>
        public ComponentKind(uint index) => Index = index;

        /// <summary>How many kinds were registered before it.</summary>
        public uint Index { get; }

        /// <inheritdoc/>
        public bool Equals(ComponentKind other) => Index == other.Index;

        /// <inheritdoc/>
        public override bool Equals(object? obj) => obj is ComponentKind other && Equals(other);

        /// <inheritdoc/>
        public override int GetHashCode() => Index.GetHashCode();

        /// <inheritdoc/>
        public override string ToString() => $"kind {Index}";

        /// <summary>Whether they are the same.</summary>
        public static bool operator ==(ComponentKind a, ComponentKind b) => a.Equals(b);

        /// <summary>Whether they differ.</summary>
        public static bool operator !=(ComponentKind a, ComponentKind b) => !a.Equals(b);
    }

    /// <summary>A kind of event.</summary>
    public readonly struct EventKind : IEquatable<EventKind>
    {
        /// <summary>The reverse of <see cref="Index"/>. One that names nothing is refused where it is used.</summary>
        public EventKind(uint index) => Index = index;

        /// <summary>How many kinds were registered before it.</summary>
        public uint Index { get; }

        /// <inheritdoc/>
        public bool Equals(EventKind other) => Index == other.Index;

        /// <inheritdoc/>
        public override bool Equals(object? obj) => obj is EventKind other && Equals(other);

        /// <inheritdoc/>
        public override int GetHashCode() => Index.GetHashCode();

        /// <inheritdoc/>
        public override string ToString() => $"kind {Index}";

        /// <summary>Whether they are the same.</summary>
        public static bool operator ==(EventKind a, EventKind b) => a.Equals(b);

        /// <summary>Whether they differ.</summary>
        public static bool operator !=(EventKind a, EventKind b) => !a.Equals(b);
    }

    /// <summary>A kind of component that holds a <typeparamref name="T"/>, which travels as its bytes in memory.</summary>
    public readonly struct Component<T> where T : unmanaged
    {
        /// <summary>Gives a kind its type. A value of the wrong size is refused where it is used.</summary>
        public Component(ComponentKind kind) => Kind = kind;

        /// <summary>The kind, without its type.</summary>
        public ComponentKind Kind { get; }

        /// <summary>The same.</summary>
        public static implicit operator ComponentKind(Component<T> component) => component.Kind;
    }
}
