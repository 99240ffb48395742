using System;
using static Purview.Interop;

namespace Purview
{
    /// <summary>One session's frame.</summary>
    public readonly ref struct Frame
    {
        private readonly PurviewFrame raw;

        internal Frame(PurviewFrame raw) => this.raw = raw;

        /// <summary>Whom it is for.</summary>
        public Session Session => new(raw.session);

        /// <summary>What to send.</summary>
        public ReadOnlySpan<byte> Bytes => raw.bytes.Span;
    }

    /// <summary>A tick's frames. They are the server's own memory, so do not use them after its next tick, or after a session comes or goes.</summary>
    public unsafe ref struct Frames
    {
        private readonly PurviewFrame* items;
        private int next;

        internal Frames(PurviewFrame* first, nuint count)
        {
            items = first;
            (Count, next) = ((int)count, 0);
        }

        /// <summary>How many there are.</summary>
        public int Count { get; }

        /// <summary>For <c>foreach</c>.</summary>
        public readonly Frame Current => next > 0 && next <= Count ? new(items[next - 1]) : throw new InvalidOperationException();

        /// <summary>For <c>foreach</c>.</summary>
        public bool MoveNext() => ++next <= Count;

        /// <summary>For <c>foreach</c>.</summary>
        public readonly Frames GetEnumerator() => this;
    }

    /// <summary>What a client sends back once a tick.</summary>
    public unsafe struct Ack
    {
        internal PurviewAck Raw;

        /// <summary>The most bytes that one has.</summary>
        public const int MaxLength = 60;

        /// <summary>Takes an ack that has come over the network.</summary>
        public Ack(ReadOnlySpan<byte> bytes)
        {
            var raw = new PurviewAck { length = (uint)bytes.Length };
            if (!bytes.TryCopyTo(new Span<byte>(raw.bytes, MaxLength)))
            {
                throw new PurviewException(Status.BadPacket, $"{bytes.Length} bytes is the wrong length for an ack");
            }
            Raw = raw;
        }

        /// <summary>The ack that a replica would give after applying a frame, for load tests that keep no replica.</summary>
        public static Ack Of(ReadOnlySpan<byte> frame)
        {
            Ack ack;
            fixed (byte* bytes = frame)
            {
                Check(Native.purview_ack_of(bytes, frame.Count(), &ack.Raw));
            }
            return ack;
        }

        /// <summary>Writes it to a buffer of at least <see cref="MaxLength"/>, and returns the part to send.</summary>
        public readonly Span<byte> WriteTo(Span<byte> buffer)
        {
            var raw = Raw;
            new Span<byte>(raw.bytes, (int)raw.length).CopyTo(buffer);
            return buffer[..(int)raw.length];
        }
    }
}
