//! What can go wrong in recording and in playing.

use std::{fmt, io};

use purview::FrameError;

/// Why a call failed, or what has gone wrong with a recording since the last call.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The file could not be made, written or read. A recording has then stopped, and what it has written still opens.
    Io(io::Error),
    /// The disk has fallen behind, so ticks are being left out. The recording goes on once it has caught up.
    Behind,
    /// The recording has stopped, for a reason that has been reported.
    Stopped,
    /// The frames build on an earlier one that was not recorded. The recording goes on from the session's next epoch.
    NoBasis,
    /// A frame or a saved replica was refused.
    Frame(FrameError),
    /// The call does not suit this source, or an option makes no sense.
    Invalid(String),
    /// The file is not a replay.
    Foreign,
    /// The file is in this later version of the format.
    Newer(u32),
    /// The file is damaged.
    #[non_exhaustive]
    Damaged {
        /// Where the damaged block starts.
        offset: u64,
        /// What is wrong with it.
        cause: String,
    },
}

impl Error {
    pub(crate) fn damaged(offset: u64, cause: impl fmt::Display) -> Self {
        Self::Damaged { offset, cause: cause.to_string() }
    }

    /// Makes the fault of a block's contents that of the file.
    pub(crate) fn at(self, offset: u64) -> Self {
        match self {
            Self::Frame(FrameError::Malformed(_) | FrameError::Inconsistent(_) | FrameError::Truncated)
            | Self::Frame(FrameError::Checksum | FrameError::BadSave(_) | FrameError::OtherSession)
            | Self::Invalid(_) => Self::damaged(offset, self),
            other => other,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io(cause) => cause.fmt(f),
            Self::Behind => f.write_str("the disk has fallen behind, so ticks are being left out of the recording"),
            Self::Stopped => f.write_str("the recording has stopped"),
            Self::NoBasis => f.write_str(
                "the frames build on one that was not recorded: start with a session's first frame, or from its replica",
            ),
            Self::Frame(cause) => cause.fmt(f),
            Self::Invalid(cause) => f.write_str(cause),
            Self::Foreign => f.write_str("this is not a Purview replay"),
            Self::Newer(version) => write!(
                f,
                "the replay is in version {version} of the format, and this Purview reads up to version {}",
                crate::block::VERSION
            ),
            Self::Damaged { offset, cause } => write!(f, "the replay is damaged at byte {offset}: {cause}"),
        }
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        Self::Io(cause)
    }
}

impl From<FrameError> for Error {
    fn from(cause: FrameError) -> Self {
        Self::Frame(cause)
    }
}

impl From<postcard::Error> for Error {
    fn from(cause: postcard::Error) -> Self {
        Self::Invalid(format!("a record does not decode: {cause}"))
    }
}
