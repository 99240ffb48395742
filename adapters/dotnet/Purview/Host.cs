using System;
using System.Linq;
using System.Net;
using System.Runtime.InteropServices;
using static Purview.Interop;
using static Purview.Native;

namespace Purview
{
    /// <summary>A host's certificate and private key.</summary>
    public sealed unsafe class Identity : IDisposable
    {
        internal readonly IdentityHandle Handle;

        private Identity(IdentityHandle handle) => Handle = handle;

        /// <summary>Makes a key and a self-signed certificate. One for browsers lasts for 13 days, as they require.</summary>
        public static Identity Generate(string name, bool forBrowsers = false)
        {
            IdentityHandle handle;
            fixed (byte* text = Utf8(name))
            {
                Check(purview_identity_generate(text, forBrowsers, out handle));
            }
            return new(handle);
        }

        /// <summary>Reads a chain of certificates and its key from PEM files.</summary>
        public static Identity FromPemFiles(string chain, string key)
        {
            IdentityHandle handle;
            fixed (byte* chainPath = Utf8(chain), keyPath = Utf8(key))
            {
                Check(purview_identity_from_pem_files(chainPath, keyPath, out handle));
            }
            return new(handle);
        }

        /// <summary>Gives the certificate as DER. It is public.</summary>
        public byte[] GetCertificate()
        {
            lock (Handle)
            {
                PurviewBytes lent;
                Check(purview_identity_certificate(Handle, &lent));
                return lent.Span.ToArray();
            }
        }

        /// <inheritdoc/>
        public void Dispose() => Handle.Dispose();
    }

    /// <summary>A client that asks to join.</summary>
    public readonly struct Request
    {
        internal readonly ulong Id;

        internal Request(ulong id) => Id = id;
    }

    /// <summary>Serves one server's sessions on one UDP socket.</summary>
    public sealed unsafe class Host : IDisposable
    {
        internal readonly HostHandle Handle;

        /// <summary>Listens on an address. With port 0 the system picks one.</summary>
        public Host(IPEndPoint address, Identity identity, NetworkOptions? options = null)
        {
            options ??= new();
            var (raw, origins) = (options.Raw, options.Origins.Select(Utf8).ToList());
            var pins = origins.ConvertAll(origin => GCHandle.Alloc(origin, GCHandleType.Pinned));
            try
            {
                fixed (IntPtr* first = pins.Select(pin => pin.AddrOfPinnedObject()).ToArray())
                fixed (byte* text = Utf8(address.ToString()))
                {
                    raw.origins = (byte**)first;
                    raw.origin_count = (nuint)pins.Count;
                    Check(purview_host_bind(text, identity.Handle, &raw, out Handle));
                }
            }
            finally
            {
                pins.ForEach(pin => pin.Free());
            }
            ushort port;
            Check(purview_host_port(Handle, &port));
            Address = new(address.Address, port);
        }

        /// <summary>The address that it listens on.</summary>
        public IPEndPoint Address { get; }

        /// <summary>Takes what has happened, and disconnects the sessions of clients that have gone. Acks reach the server by themselves.</summary>
        public NetworkEvents Poll(Server server)
        {
            var polled = new PurviewNetworkEvents { struct_size = SizeOf<PurviewNetworkEvents>() };
            Check(purview_host_poll(Handle, server.Handle, &polled));
            return new(polled.events, polled.count);
        }

        /// <summary>Compares a request's token with a secret, in a time that does not tell where they differ.</summary>
        public bool HasToken(Request request, ReadOnlySpan<byte> secret)
        {
            bool isEqual;
            fixed (byte* bytes = secret)
            {
                Check(purview_host_has_token(Handle, request.Id, bytes, secret.Count(), &isEqual));
            }
            return isEqual;
        }

        /// <summary>Lets a client in, with a new session. If the server is full, it refuses the client and gives none.</summary>
        public Session? Admit(Request request, Server server)
        {
            ulong id;
            Check(purview_host_admit(Handle, server.Handle, request.Id, &id));
            return id == None ? null : new Session(id);
        }

        /// <summary>Turns a client away, and tells it the reason.</summary>
        public void Refuse(Request request, string reason)
        {
            fixed (byte* text = Utf8(reason))
            {
                Check(purview_host_refuse(Handle, request.Id, text));
            }
        }

        /// <summary>Sends the frames of the server's last tick. Call it once after each.</summary>
        public void SendFrames(Server server) => Check(purview_host_send_frames(Handle, server.Handle));

        /// <summary>Sends a message to a client.</summary>
        public void Send<T>(Session session, Delivery delivery, T message) where T : unmanaged => SendBytes(session, delivery, BytesOf(&message));

        /// <summary>The same with bytes.</summary>
        public void SendBytes(Session session, Delivery delivery, ReadOnlySpan<byte> message)
        {
            fixed (byte* bytes = message)
            {
                Check(purview_host_send(Handle, session.Bits, (uint)delivery, bytes, message.Count()));
            }
        }

        /// <summary>Closes a client's connection, if it has one. A later poll reports that.</summary>
        public void Kick(Session session, string reason)
        {
            fixed (byte* text = Utf8(reason))
            {
                Check(purview_host_kick(Handle, session.Bits, text));
            }
        }

        /// <summary>Tells how a client's connection is doing.</summary>
        public LinkStats GetLinkStats(Session session)
        {
            var stats = new PurviewLinkStats { struct_size = SizeOf<PurviewLinkStats>() };
            Check(purview_host_link_stats(Handle, session.Bits, &stats));
            return new(stats);
        }

        /// <inheritdoc/>
        public void Dispose() => Handle.Dispose();
    }
}
