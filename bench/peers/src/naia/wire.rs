//! A [`Packed`] for naia, whose packets are streams of bits.

use naia_shared::{BitReader, BitWrite, Serde, SerdeErr};

use crate::packed::Packed;

impl<const FIRST: usize, const END: usize> Serde for Packed<FIRST, END> {
    fn ser(&self, writer: &mut dyn BitWrite) {
        let bits = Self::bits();
        self.0.to_le_bytes()[..bits as usize / 8].iter().for_each(|&byte| writer.write_byte(byte));
        (bits / 8 * 8..bits).for_each(|bit| writer.write_bit(self.0 >> bit & 1 == 1));
    }

    fn de(reader: &mut BitReader) -> Result<Self, SerdeErr> {
        let (bits, mut packed) = (Self::bits(), 0);
        for byte in 0..bits / 8 {
            packed |= u128::from(u8::de(reader)?) << (byte * 8);
        }
        for bit in bits / 8 * 8..bits {
            packed |= u128::from(reader.read_bit()?) << bit;
        }
        Ok(Self(packed))
    }

    fn bit_length(&self) -> u32 {
        Self::bits()
    }
}
