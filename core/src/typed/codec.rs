//! Turns typed values into bytes and back.

use std::any::type_name;

use serde::{Deserialize, Serialize};

use super::limited::Limits;
use crate::{Error, Result, limits};

/// Encodes a value as a typed component would be, for a game's own messages.
///
/// ```
/// let message = purview::encode(&("hello", 7_u32))?;
/// assert_eq!(purview::decode::<(&str, u32)>(&message)?, ("hello", 7));
/// assert!(purview::decode::<(&str, u32)>(&message[..3]).is_err());
/// # Ok::<(), purview::Error>(())
/// ```
pub fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    postcard::to_extend(value, Vec::new()).map_err(encode_error::<T>)
}

fn encode_error<T: ?Sized>(error: postcard::Error) -> Error {
    Error::Encode { type_name: type_name::<T>(), cause: error.to_string() }
}

/// `buffer` gets room for the longest value once. Only the pages that are written take memory.
pub(super) fn encode_in<'a, T: Serialize>(value: &T, buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
    if buffer.is_empty() {
        *buffer = vec![0; limits::COMPONENT_BYTES];
    }
    match postcard::to_slice(value, buffer) {
        Ok(bytes) => Ok(bytes),
        Err(postcard::Error::SerializeBufferFull) => {
            Err(Error::Limit { what: "bytes in a typed value", limit: limits::COMPONENT_BYTES })
        }
        Err(error) => Err(encode_error::<T>(error)),
    }
}

/// Decodes what [`encode`] made. The bytes may come from anyone: they must all be used, and the [limits] on the depth and the
/// size of a typed value apply.
pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    let (mut reader, limits) = (postcard::Deserializer::from_bytes(bytes), Limits::default());
    let value = T::deserialize(limits.around(&mut reader));
    limits.check()?;
    let cause = match value.and_then(|value| Ok((value, reader.finalize()?.len()))) {
        Ok((value, 0)) => return Ok(value),
        Ok((_, rest)) => format!("{rest} of {} bytes are left over", bytes.len()),
        Err(error) => error.to_string(),
    };
    Err(Error::Decode { type_name: type_name::<T>(), cause })
}
