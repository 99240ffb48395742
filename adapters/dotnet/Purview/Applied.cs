using System;
using System.Numerics;
using static Purview.Interop;

namespace Purview
{
    /// <summary>The sort of a change. Pass over any that a later version adds.</summary>
    public enum ChangeType
    {
        /// <summary>It is present, and was unknown. A <see cref="ComponentSet"/> follows for each of its components.</summary>
        Entered,

        /// <summary>It is present, and was detached. Whatever differs follows.</summary>
        Reentered,

        /// <summary>Its position or its rotation differs.</summary>
        Moved,

        /// <summary>Its parent differs, or whether it is a part of that.</summary>
        Reparented,

        /// <summary>It has gained a component, or the value differs.</summary>
        ComponentSet,

        /// <summary>It has lost a component, or the session may no longer read it.</summary>
        ComponentRemoved,

        /// <summary>It is detached, and was present.</summary>
        Left,

        /// <summary>It no longer exists.</summary>
        Despawned,

        /// <summary>The replica has dropped it, though it may exist.</summary>
        Forgotten,

        /// <summary>Its links of one kind differ.</summary>
        Relinked,

        /// <summary>The senses by which the session has it differ.</summary>
        SensesChanged,
    }

    /// <summary>One difference that a frame made.</summary>
    public readonly struct Change
    {
        private readonly PurviewChange raw;

        internal Change(PurviewChange raw) => this.raw = raw;

        /// <summary>Its sort.</summary>
        public ChangeType Type => (ChangeType)raw.change_type;

        /// <summary>What it happened to.</summary>
        public Entity Entity => new(raw.entity);

        /// <summary>The kind of component or link, if the change has one.</summary>
        public ComponentKind Kind => new(raw.kind);
    }

    /// <summary>An event that a frame brought.</summary>
    public readonly ref struct Event
    {
        private readonly PurviewEvent raw;

        internal Event(PurviewEvent raw) => this.raw = raw;

        /// <summary>Its kind.</summary>
        public EventKind Kind => new(raw.kind);

        /// <summary>The entity that it came from, unless it came from a place.</summary>
        public Entity? Source => raw.source == None ? null : new Entity(raw.source);

        /// <summary>The map of that place.</summary>
        public Entity? Map => raw.map == None ? null : new Entity(raw.map);

        /// <summary>That place.</summary>
        public Vector3 Position => raw.position;

        /// <summary>The game's bytes.</summary>
        public ReadOnlySpan<byte> Payload => raw.payload.Span;

        /// <summary>The same as a struct.</summary>
        public T Read<T>() where T : unmanaged => Interop.Read<T>(Payload);
    }

    /// <summary>A frame's events: the reliable ones, and then the others.</summary>
    public unsafe ref struct Events
    {
        private readonly PurviewEvent* items;
        private int next;

        internal Events(PurviewEvent* first, nuint count)
        {
            items = first;
            (Count, next) = ((int)count, 0);
        }

        /// <summary>How many there are.</summary>
        public int Count { get; }

        /// <summary>For <c>foreach</c>.</summary>
        public readonly Event Current => next > 0 && next <= Count ? new(items[next - 1]) : throw new InvalidOperationException();

        /// <summary>For <c>foreach</c>.</summary>
        public bool MoveNext() => ++next <= Count;

        /// <summary>For <c>foreach</c>.</summary>
        public readonly Events GetEnumerator() => this;
    }

    /// <summary>What a frame did. It is the replica's own memory, so do not use it after the next frame.</summary>
    public readonly ref struct Applied
    {
        private readonly PurviewApplied raw;

        internal Applied(PurviewApplied raw) => this.raw = raw;

        /// <summary>It is false if the frame was old, repeated or early, or if there was none to catch up on.</summary>
        public bool IsNew => raw.is_new;

        /// <summary>The replica's tick, or 0 before any frame.</summary>
        public ulong Tick => raw.tick;

        /// <summary>A parent arrives before its children, and departs after them.</summary>
        public unsafe ReadOnlySpan<Change> Changes => new(raw.changes, (int)raw.change_count);

        /// <summary>The events not seen before.</summary>
        public unsafe Events Events => new(raw.events, raw.event_count);

        /// <summary>How many reliable events a fresh start dropped.</summary>
        public ulong EventsLost => raw.events_lost;

        /// <summary>The session's note.</summary>
        public ReadOnlySpan<byte> Note => raw.note.Span;
    }
}
