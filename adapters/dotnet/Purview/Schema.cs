using System;
using static Purview.Interop;
using static Purview.Native;

namespace Purview
{
    /// <summary>Who may have an entity or a kind of component.</summary>
    public enum Audience
    {
        /// <summary>Anyone.</summary>
        Everyone,

        /// <summary>The session that owns the entity.</summary>
        Owner,

        /// <summary>The sessions in the entity's team.</summary>
        Team,
    }

    /// <summary>Whether an event or a message may be lost.</summary>
    public enum Delivery
    {
        /// <summary>It arrives at most once.</summary>
        Unreliable,

        /// <summary>It arrives once, and in order.</summary>
        Reliable,
    }

    /// <summary>The kinds of component and event that a game has. Servers and replicas take copies of it.</summary>
    public sealed unsafe class Schema : IDisposable
    {
        internal readonly SchemaHandle Handle;

        /// <summary>Makes a schema with no kinds.</summary>
        public Schema() => Check(purview_schema_new(out Handle));

        /// <summary>Registers a kind of component that holds a struct. Its padding travels too, so give it none.</summary>
        public Component<T> AddComponent<T>(string name, Audience audience = Audience.Everyone) where T : unmanaged =>
            new(Add(name, (uint)sizeof(T), audience));

        /// <summary>Registers a kind of component that holds bytes of any length.</summary>
        public ComponentKind AddBytesComponent(string name, Audience audience = Audience.Everyone) => Add(name, uint.MaxValue, audience);

        /// <summary>Registers a kind of component that holds entities. A session reads only those that it has present.</summary>
        public ComponentKind AddLinkComponent(string name, Audience audience = Audience.Everyone)
        {
            uint index;
            fixed (byte* text = Utf8(name))
            {
                Check(purview_schema_add_link_component(Handle, text, (uint)audience, &index));
            }
            return new(index);
        }

        /// <summary>Registers a kind of event, which carries <paramref name="weight"/> times as far as its source is sensed.</summary>
        public EventKind AddEvent(string name, Delivery delivery, float weight = 1)
        {
            uint index;
            fixed (byte* text = Utf8(name))
            {
                Check(purview_schema_add_event(Handle, text, (uint)delivery, weight, &index));
            }
            return new(index);
        }

        /// <summary>Registers the event that <see cref="Server.MarkTeleport"/> needs.</summary>
        public EventKind AddTeleportEvent()
        {
            uint index;
            Check(purview_schema_add_teleport_event(Handle, &index));
            return new(index);
        }

        /// <summary>Names the next free layer, and gives the mask that has it alone.</summary>
        public Mask AddLayer(string name)
        {
            uint mask;
            fixed (byte* text = Utf8(name))
            {
                Check(purview_schema_add_layer(Handle, text, &mask));
            }
            return (Mask)mask;
        }

        /// <summary>Has a kind read only by these senses, within that share of the distance at which they pick up the entity.</summary>
        public void SetWeight(ComponentKind kind, float weight, Senses senses) =>
            Check(purview_schema_set_component_weight(Handle, kind.Index, weight, (uint)senses));

        /// <summary>Declares the version of a kind, which starts as 0. A replica refuses a server that has another.</summary>
        public void SetVersion(ComponentKind kind, uint version) => Check(purview_schema_set_component_version(Handle, kind.Index, version));

        /// <summary>The same for a kind of event.</summary>
        public void SetVersion(EventKind kind, uint version) => Check(purview_schema_set_event_version(Handle, kind.Index, version));

        /// <inheritdoc/>
        public void Dispose() => Handle.Dispose();

        private ComponentKind Add(string name, uint size, Audience audience)
        {
            uint index;
            fixed (byte* text = Utf8(name))
            {
                Check(purview_schema_add_component(Handle, text, size, (uint)audience, &index));
            }
            return new(index);
        }
    }
}
