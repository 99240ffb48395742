using System;
using System.Numerics;
using System.Runtime.InteropServices;
using System.Text;

namespace Purview
{
    internal static unsafe class Interop
    {
        public const ulong None = ulong.MaxValue;

        public static void Check(PurviewStatus status)
        {
            if (status != PurviewStatus.Ok)
            {
                throw new PurviewException((Status)status, Text(Native.purview_error_message()));
            }
        }

        public static string Text(byte* text) => Marshal.PtrToStringUTF8((IntPtr)text);

        public static byte[] Utf8(string text) => text.Contains('\0')
            ? throw new PurviewException(Status.InvalidArgument, "text cannot contain the character U+0000")
            : Encoding.UTF8.GetBytes(text + '\0');

        public static nuint SizeOf<T>() where T : unmanaged => (nuint)sizeof(T);

        public static nuint Count<T>(this ReadOnlySpan<T> items) => (nuint)items.Length;

        public static ReadOnlySpan<byte> BytesOf<T>(T* value) where T : unmanaged => new(value, sizeof(T));

        public static T Read<T>(ReadOnlySpan<byte> bytes) where T : unmanaged => bytes.Length == sizeof(T)
            ? MemoryMarshal.Read<T>(bytes)
            : throw new PurviewException(Status.WrongLength, $"{bytes.Length} bytes are not a {typeof(T).Name}, which has {sizeof(T)}");

        public static int IndexOf(Sense sense) => (uint)sense < 8
            ? (int)sense
            : throw new PurviewException(Status.InvalidArgument, $"{sense} is not a sense, which is from 0 to 7");
    }

    internal partial struct PurviewVector
    {
        public static implicit operator PurviewVector(Vector3 v) => new() { x = v.X, y = v.Y, z = v.Z };

        public static implicit operator Vector3(PurviewVector v) => new(v.x, v.y, v.z);
    }

    internal partial struct PurviewQuaternion
    {
        public static implicit operator Quaternion(PurviewQuaternion q) => new(q.x, q.y, q.z, q.w);
    }

    internal unsafe partial struct PurviewBytes
    {
        public readonly ReadOnlySpan<byte> Span => new(data, (int)length);
    }

    internal unsafe partial struct PurviewEntities
    {
        public readonly ReadOnlySpan<Entity> Span => new(ids, (int)count);
    }

    internal abstract class Handle : SafeHandle
    {
        protected Handle() : base(IntPtr.Zero, ownsHandle: true) { }

        public override bool IsInvalid => handle == IntPtr.Zero;
    }

    internal sealed class SchemaHandle : Handle
    {
        protected override bool ReleaseHandle() => Native.purview_schema_free(handle) == PurviewStatus.Ok;
    }

    internal sealed class ServerHandle : Handle
    {
        protected override bool ReleaseHandle() => Native.purview_server_free(handle) == PurviewStatus.Ok;
    }

    internal sealed class ReplicaHandle : Handle
    {
        protected override bool ReleaseHandle() => Native.purview_replica_free(handle) == PurviewStatus.Ok;
    }

    internal sealed class IdentityHandle : Handle
    {
        protected override bool ReleaseHandle() => Native.purview_identity_free(handle) == PurviewStatus.Ok;
    }

    internal sealed class HostHandle : Handle
    {
        protected override bool ReleaseHandle() => Native.purview_host_free(handle) == PurviewStatus.Ok;
    }

    internal sealed class ConnectorHandle : Handle
    {
        protected override bool ReleaseHandle() => Native.purview_connector_free(handle) == PurviewStatus.Ok;
    }

    internal sealed class ClientHandle : Handle
    {
        protected override bool ReleaseHandle() => Native.purview_client_free(handle) == PurviewStatus.Ok;
    }
}
