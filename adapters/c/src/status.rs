//! Turns errors and panics into a status and a message.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use purview::{AckError, Error, FrameError};

/// What became of a call. Later versions may add more.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PurviewStatus {
    /// It succeeded.
    Ok = 0,
    /// A pointer is null.
    NullPointer = 1,
    /// An object has been freed, an id names nothing, or a kind is not in the schema.
    StaleHandle = 2,
    /// A length, a count or a `struct_size` cannot be right.
    WrongLength = 3,
    /// An argument is out of range, or does not suit the call.
    InvalidArgument = 4,
    /// The call would pass one of the limits.
    Limit = 5,
    /// A frame or an ack was refused.
    BadPacket = 6,
    /// A socket or a file could not be used.
    Io = 7,
    /// A certificate, a key or a host's name cannot be used.
    Tls = 8,
    /// The other end has not taken its reliable messages, and their queue is full.
    Backlog = 9,
    /// The client has not joined yet, or has gone.
    NotConnected = 10,
    /// Purview has a bug. The object that the call was on can only be freed.
    Panic = 11,
}

#[derive(Debug)]
pub struct Failure(PurviewStatus, String);

pub type Result<T = ()> = std::result::Result<T, Failure>;

impl PurviewStatus {
    #[cold]
    pub fn because(self, cause: impl Display) -> Failure {
        Failure(self, cause.to_string())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::StaleEntity(_)
            | Error::UnknownSession(_)
            | Error::UnknownGroup(_)
            | Error::UnknownWall(_)
            | Error::UnknownKind => PurviewStatus::StaleHandle,
            Error::WrongLength { .. } => PurviewStatus::WrongLength,
            Error::Limit { .. } => PurviewStatus::Limit,
            _ => PurviewStatus::InvalidArgument,
        };
        status.because(error)
    }
}

impl From<AckError> for Failure {
    fn from(error: AckError) -> Self {
        match error {
            AckError::UnknownSession(_) => PurviewStatus::StaleHandle.because(error),
            _ => PurviewStatus::BadPacket.because(error),
        }
    }
}

impl From<FrameError> for Failure {
    fn from(error: FrameError) -> Self {
        PurviewStatus::BadPacket.because(error)
    }
}

impl From<purview_quic::Error> for Failure {
    fn from(error: purview_quic::Error) -> Self {
        let status = match error {
            purview_quic::Error::Io(_) => PurviewStatus::Io,
            purview_quic::Error::Tls(_) => PurviewStatus::Tls,
            purview_quic::Error::TooLong { .. } => PurviewStatus::Limit,
            purview_quic::Error::Backlog => PurviewStatus::Backlog,
            purview_quic::Error::NotConnected => PurviewStatus::NotConnected,
            _ => PurviewStatus::InvalidArgument,
        };
        status.because(error)
    }
}

thread_local! {
    static MESSAGE: RefCell<CString> = RefCell::default();
}

pub fn c_string(text: impl Display) -> CString {
    CString::new(text.to_string().replace('\0', "\\0")).unwrap_or_default()
}

/// Runs the body of an exported function.
pub fn guard(body: impl FnOnce() -> Result) -> PurviewStatus {
    // A panic poisons the lock of the object that it has interrupted, so nobody sees that half changed.
    let Failure(status, message) = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return PurviewStatus::Ok,
        Ok(Err(failure)) => failure,
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            PurviewStatus::Panic.because(format!("Purview has a bug: {}", text.unwrap_or("a panic")))
        }
    };
    // A thread that is exiting has nowhere to keep it.
    let _ = MESSAGE.try_with(|last| last.replace(c_string(message)));
    status
}

/// The cause of the last failure on this thread, in words. It is never null, and is valid until the next failure there.
#[unsafe(no_mangle)]
pub extern "C" fn purview_error_message() -> *const c_char {
    MESSAGE.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}
