using System;

namespace Purview
{
    /// <summary>Why a call was refused.</summary>
    public enum Status
    {
        /// <summary>A pointer was null.</summary>
        NullPointer = 1,

        /// <summary>An id names nothing, or a kind is not in the schema.</summary>
        StaleHandle,

        /// <summary>A length cannot be right.</summary>
        WrongLength,

        /// <summary>An argument is out of range, or does not suit the call.</summary>
        InvalidArgument,

        /// <summary>The call would pass one of the limits.</summary>
        Limit,

        /// <summary>A frame or an ack was refused.</summary>
        BadPacket,

        /// <summary>A socket or a file could not be used.</summary>
        Io,

        /// <summary>A certificate, a key or a host's name cannot be used.</summary>
        Tls,

        /// <summary>The other end has not taken its reliable messages, and their queue is full.</summary>
        Backlog,

        /// <summary>The client has not joined yet, or has gone.</summary>
        NotConnected,

        /// <summary>Purview has a bug. The object that the call was on can only be disposed.</summary>
        Panic,
    }

    /// <summary>A call was refused, and has changed nothing.</summary>
    public sealed class PurviewException : Exception
    {
        internal PurviewException(Status status, string message) : base(message) => Status = status;

        /// <summary>The sort of mistake.</summary>
        public Status Status { get; }
    }
}
