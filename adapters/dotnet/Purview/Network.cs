using System;
using System.Collections.Generic;
using static Purview.Interop;
using static Purview.Native;

namespace Purview
{
    /// <summary>Settings of a <see cref="Host"/>. A <see cref="Connector"/> reads only the time-out and the window's floor.</summary>
    public sealed unsafe class NetworkOptions
    {
        internal PurviewNetworkOptions Raw;

        /// <summary>The defaults.</summary>
        public NetworkOptions()
        {
            var raw = new PurviewNetworkOptions { struct_size = SizeOf<PurviewNetworkOptions>() };
            Check(purview_network_options_default(&raw));
            Raw = raw;
        }

        /// <summary>How long a peer may be silent, and how long joining may take.</summary>
        public TimeSpan Timeout { get => TimeSpan.FromSeconds(Raw.timeout); set => Raw.timeout = value.TotalSeconds; }

        /// <summary>How long a session is held after its connection is lost, for its client to resume it.</summary>
        public TimeSpan Grace { get => TimeSpan.FromSeconds(Raw.grace); set => Raw.grace = value.TotalSeconds; }

        /// <summary>The sites whose pages may join over WebTransport, such as <c>https://play.example.com</c>.</summary>
        public IList<string> Origins { get; } = new List<string>();

        /// <summary>The most clients admitted at once.</summary>
        public uint Clients { get => Raw.clients; set => Raw.clients = value; }

        /// <summary>The most connections that may be joining at once.</summary>
        public uint Joining { get => Raw.joining; set => Raw.joining = value; }

        /// <summary>The same for one address.</summary>
        public uint JoiningPerAddress { get => Raw.joining_per_address; set => Raw.joining_per_address = value; }

        /// <summary>The most acks and unreliable messages that a client may send in a second.</summary>
        public uint DatagramsPerSecond { get => Raw.datagrams_per_second; set => Raw.datagrams_per_second = value; }

        /// <summary>The bytes that may be under way to a peer however many packets are lost.</summary>
        public uint WindowFloor { get => Raw.window_floor; set => Raw.window_floor = value; }

        /// <summary>Whether each session gets a byte budget from what its path carries.</summary>
        public bool LinkBudget { get => Raw.link_budget != 0; set => Raw.link_budget = value ? 1u : 0u; }

        /// <summary>How many threads encrypt and send packets.</summary>
        public uint Threads { get => Raw.threads; set => Raw.threads = value; }
    }

    /// <summary>What has happened at a host or a client. Pass over any that a later version adds.</summary>
    public enum NetworkEventType
    {
        /// <summary>At a host, a client asks to join. The data is its token, and the text its address.</summary>
        Request,

        /// <summary>At a client, the host has let it in.</summary>
        Joined,

        /// <summary>At a client, the data is a frame.</summary>
        Frame,

        /// <summary>The data is a message.</summary>
        Message,

        /// <summary>The connection has ended, or could not be made. The cause and the text say why.</summary>
        Disconnected,

        /// <summary>The connection is lost, and the host holds the session.</summary>
        Suspended,

        /// <summary>The session goes on over a new connection.</summary>
        Resumed,

        /// <summary>So many reliable messages may not have arrived, because the client was restarted.</summary>
        MessagesLost,
    }

    /// <summary>Why a connection ended.</summary>
    public enum Disconnect
    {
        /// <summary>The other end left.</summary>
        Closed,

        /// <summary>The host did not let the client in.</summary>
        Refused,

        /// <summary>The game threw the client out.</summary>
        Kicked,

        /// <summary>The other end was silent for too long.</summary>
        TimedOut,

        /// <summary>The client sent too many datagrams.</summary>
        Flooding,

        /// <summary>The certificate is not trusted.</summary>
        Handshake,

        /// <summary>One end broke the protocol.</summary>
        Broken,

        /// <summary>Another connection has resumed the session.</summary>
        Replaced,

        /// <summary>The host's name has no address.</summary>
        Unreachable,
    }

    /// <summary>Something that has happened at a host or a client.</summary>
    public readonly unsafe ref struct NetworkEvent
    {
        private readonly PurviewNetworkEvent raw;

        internal NetworkEvent(PurviewNetworkEvent raw) => this.raw = raw;

        /// <summary>Its sort, which tells what else it has.</summary>
        public NetworkEventType Type => (NetworkEventType)raw.event_type;

        /// <summary>At a host, whom it is about, unless it is a request.</summary>
        public Session Session => new(Type == NetworkEventType.Request ? None : raw.id);

        /// <summary>The request. It may be kept until the time-out.</summary>
        public Request Request => new(Type == NetworkEventType.Request ? raw.id : None);

        /// <summary>A token, a frame or a message.</summary>
        public ReadOnlySpan<byte> Data => raw.data.Span;

        /// <summary>The same as a struct. It throws if the other end has sent another length.</summary>
        public T Read<T>() where T : unmanaged => Interop.Read<T>(Data);

        /// <summary>An address, or a reason.</summary>
        public string Text => Interop.Text(raw.text);

        /// <summary>Why the connection ended.</summary>
        public Disconnect Cause => (Disconnect)raw.cause;

        /// <summary>How many messages were lost.</summary>
        public int Count => (int)raw.count;
    }

    /// <summary>What has happened since the last poll. Do not use it after the next.</summary>
    public unsafe ref struct NetworkEvents
    {
        private readonly PurviewNetworkEvent* items;
        private int next;

        internal NetworkEvents(PurviewNetworkEvent* first, nuint count)
        {
            items = first;
            (Count, next) = ((int)count, 0);
        }

        /// <summary>How many there are.</summary>
        public int Count { get; }

        /// <summary>For <c>foreach</c>.</summary>
        public readonly NetworkEvent Current => next > 0 && next <= Count ? new(items[next - 1]) : throw new InvalidOperationException();

        /// <summary>For <c>foreach</c>.</summary>
        public bool MoveNext() => ++next <= Count;

        /// <summary>For <c>foreach</c>.</summary>
        public readonly NetworkEvents GetEnumerator() => this;
    }

    /// <summary>How a connection is doing.</summary>
    public readonly struct LinkStats
    {
        private readonly PurviewLinkStats raw;

        internal LinkStats(PurviewLinkStats raw) => this.raw = raw;

        /// <summary>The smoothed time of a round trip.</summary>
        public TimeSpan RoundTrip => TimeSpan.FromSeconds(raw.round_trip);

        /// <summary>The share of what this end has sent lately that was lost.</summary>
        public float Loss => raw.loss;

        /// <summary>The bytes that this end has sent.</summary>
        public ulong BytesSent => raw.bytes_sent;

        /// <summary>The bytes that it has received.</summary>
        public ulong BytesReceived => raw.bytes_received;

        /// <summary>What the path from this end is taken to carry.</summary>
        public ulong BytesPerSecond => raw.bytes_per_second;

        /// <summary>The byte budget that a host has given the next frame, or 0.</summary>
        public uint FrameBudget => raw.frame_budget;
    }
}
