using System;
using static Purview.Interop;
using static Purview.Native;

namespace Purview
{
    /// <summary>What a client has of an entity.</summary>
    public enum Presence
    {
        /// <summary>Nothing.</summary>
        Unknown,

        /// <summary>It is kept up to date.</summary>
        Present,

        /// <summary>It has left, and the client keeps its last state.</summary>
        Detached,
    }

    /// <summary>The world, its sessions, and what each may know.</summary>
    public sealed unsafe partial class Server : IDisposable
    {
        internal readonly ServerHandle Handle;

        /// <summary>Makes a server with no entities. With one thread, its ticks run on the caller's.</summary>
        public Server(Config config, Schema schema, int threads = 1)
        {
            var raw = config.Raw;
            Check(purview_server_new(&raw, schema.Handle, (uint)threads, out Handle));
        }

        /// <summary>Gives a copy of the settings.</summary>
        public Config GetConfig()
        {
            var raw = new PurviewConfig { struct_size = SizeOf<PurviewConfig>() };
            Check(purview_server_config(Handle, &raw));
            return new(raw);
        }

        /// <summary>Changes the settings.</summary>
        public void SetConfig(Config config)
        {
            var raw = config.Raw;
            Check(purview_server_set_config(Handle, &raw));
        }

        /// <summary>The number of the last tick, or 0 before any.</summary>
        public ulong LastTick { get; private set; }

        /// <summary>Makes a frame for each session.</summary>
        public Frames Tick()
        {
            var tick = new PurviewTick { struct_size = SizeOf<PurviewTick>() };
            Check(purview_server_tick(Handle, &tick));
            LastTick = tick.number;
            return new(tick.frames, tick.frame_count);
        }

        /// <summary>Lends one of the last tick's <see cref="Frames"/>. It is empty if the session has connected since.</summary>
        public ReadOnlySpan<byte> GetFrame(Session session)
        {
            PurviewBytes frame;
            Check(purview_server_frame(Handle, session.Bits, &frame));
            return frame.Span;
        }

        /// <summary>Tells what a session had of an entity after the last tick.</summary>
        public Presence GetPresence(Session session, Entity entity)
        {
            PurviewPresence presence;
            Check(purview_server_presence(Handle, session.Bits, entity.Bits, &presence));
            return (Presence)presence;
        }

        /// <summary>Says which rule shows an entity to a session, or which test hides it.</summary>
        public string Explain(Session session, Entity entity)
        {
            lock (Handle)
            {
                byte* text;
                Check(purview_server_explain(Handle, session.Bits, entity.Bits, &text));
                return Text(text);
            }
        }

        /// <summary>The same for one kind of component of that entity.</summary>
        public string Explain(Session session, Entity entity, ComponentKind kind)
        {
            lock (Handle)
            {
                byte* text;
                Check(purview_server_explain_component(Handle, session.Bits, entity.Bits, kind.Index, &text));
                return Text(text);
            }
        }

        /// <inheritdoc/>
        public void Dispose() => Handle.Dispose();
    }
}
