//! A [`Packed`] for serde: as many bytes as hold its bits, with no length before them.

use std::{fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{Error, SeqAccess, Visitor},
    ser::SerializeTuple,
};

use crate::packed::Packed;

impl<const FIRST: usize, const END: usize> Packed<FIRST, END> {
    fn bytes() -> usize {
        Self::bits().div_ceil(u8::BITS) as usize
    }
}

impl<const FIRST: usize, const END: usize> Serialize for Packed<FIRST, END> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut tuple = serializer.serialize_tuple(Self::bytes())?;
        self.0.to_le_bytes()[..Self::bytes()].iter().try_for_each(|byte| tuple.serialize_element(byte))?;
        tuple.end()
    }
}

impl<'de, const FIRST: usize, const END: usize> Deserialize<'de> for Packed<FIRST, END> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_tuple(Self::bytes(), BytesOf::<Self>(PhantomData))
    }
}

struct BytesOf<T>(PhantomData<T>);

impl<'de, const FIRST: usize, const END: usize> Visitor<'de> for BytesOf<Packed<FIRST, END>> {
    type Value = Packed<FIRST, END>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} bytes of a pose", Self::Value::bytes())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Self::Value, A::Error> {
        let mut bytes = [0; size_of::<u128>()];
        for (index, byte) in bytes[..Self::Value::bytes()].iter_mut().enumerate() {
            *byte = sequence.next_element()?.ok_or_else(|| Error::invalid_length(index, &self))?;
        }
        Ok(Packed(u128::from_le_bytes(bytes)))
    }
}
