using System;
using System.Net;
using static Purview.Interop;
using static Purview.Native;

namespace Purview
{
    /// <summary>Makes clients, and knows which certificates they trust.</summary>
    public sealed unsafe class Connector : IDisposable
    {
        internal readonly ConnectorHandle Handle;

        private Connector(ConnectorHandle handle) => Handle = handle;

        /// <summary>Trusts one host's own certificate, as DER.</summary>
        public static Connector FromCertificate(ReadOnlySpan<byte> certificate, NetworkOptions? options = null)
        {
            var raw = (options ?? new()).Raw;
            ConnectorHandle handle;
            fixed (byte* bytes = certificate)
            {
                Check(purview_connector_from_certificate(bytes, certificate.Count(), &raw, out handle));
            }
            return new(handle);
        }

        /// <summary>Trusts the hosts and the authorities in a PEM file.</summary>
        public static Connector FromPemFile(string path, NetworkOptions? options = null)
        {
            var raw = (options ?? new()).Raw;
            ConnectorHandle handle;
            fixed (byte* text = Utf8(path))
            {
                Check(purview_connector_from_pem_file(text, &raw, out handle));
            }
            return new(handle);
        }

        /// <summary>Trusts the system's authorities.</summary>
        public static Connector FromSystemRoots(NetworkOptions? options = null)
        {
            var raw = (options ?? new()).Raw;
            Check(purview_connector_from_system_roots(&raw, out var handle));
            return new(handle);
        }

        /// <summary>Starts to join the host at an address, whose certificate must be for that name.</summary>
        public Client Connect(IPEndPoint address, string name, ReadOnlySpan<byte> token)
        {
            ClientHandle client;
            fixed (byte* place = Utf8(address.ToString()), text = Utf8(name), bytes = token)
            {
                Check(purview_connector_connect(Handle, place, text, bytes, token.Count(), out client));
            }
            return new(client);
        }

        /// <summary>The same for a host whose name is looked up.</summary>
        public Client Connect(string name, ushort port, ReadOnlySpan<byte> token)
        {
            ClientHandle client;
            fixed (byte* text = Utf8(name), bytes = token)
            {
                Check(purview_connector_connect_by_name(Handle, text, port, bytes, token.Count(), out client));
            }
            return new(client);
        }

        /// <summary>Takes over the session of an earlier client, by that one's resume token.</summary>
        public Client Resume(IPEndPoint address, string name, ReadOnlySpan<byte> token)
        {
            ClientHandle client;
            fixed (byte* place = Utf8(address.ToString()), text = Utf8(name), bytes = token)
            {
                Check(purview_connector_resume(Handle, place, text, bytes, token.Count(), out client));
            }
            return new(client);
        }

        /// <inheritdoc/>
        public void Dispose() => Handle.Dispose();
    }

    /// <summary>One connection to a host. Disposing of it leaves the game.</summary>
    public sealed unsafe class Client : IDisposable
    {
        internal readonly ClientHandle Handle;

        internal Client(ClientHandle handle) => Handle = handle;

        /// <summary>Takes what has happened.</summary>
        public NetworkEvents Poll()
        {
            var polled = new PurviewNetworkEvents { struct_size = SizeOf<PurviewNetworkEvents>() };
            Check(purview_client_poll(Handle, &polled));
            return new(polled.events, polled.count);
        }

        /// <summary>Sends a replica's ack. Do so once a tick, even if no frame came.</summary>
        public void SendAck(Replica replica) => Check(purview_client_send_ack(Handle, replica.Handle));

        /// <summary>Sends a message to the host.</summary>
        public void Send<T>(Delivery delivery, T message) where T : unmanaged => SendBytes(delivery, BytesOf(&message));

        /// <summary>The same with bytes.</summary>
        public void SendBytes(Delivery delivery, ReadOnlySpan<byte> message)
        {
            fixed (byte* bytes = message)
            {
                Check(purview_client_send(Handle, (uint)delivery, bytes, message.Count()));
            }
        }

        /// <summary>Tells how the connection is doing.</summary>
        public LinkStats GetLinkStats()
        {
            var stats = new PurviewLinkStats { struct_size = SizeOf<PurviewLinkStats>() };
            Check(purview_client_link_stats(Handle, &stats));
            return new(stats);
        }

        /// <summary>Gives the secret with which the session can be resumed once. It is empty if the host holds no sessions.</summary>
        public byte[] GetResumeToken()
        {
            lock (Handle)
            {
                PurviewBytes lent;
                Check(purview_client_resume_token(Handle, &lent));
                return lent.Span.ToArray();
            }
        }

        /// <inheritdoc/>
        public void Dispose() => Handle.Dispose();
    }
}
