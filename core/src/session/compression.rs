//! Decides which of a session's frames are worth compressing.

use crate::Config;
use crate::wire::Compressor;

/// Compression is worth its time if it saves one byte in so many.
const WORTHWHILE: usize = 10;

/// The most long frames in a row that go without a try.
const LONGEST_PAUSE: u8 = 127;

/// Compressing a frame takes about as long as making it, and positions hardly shrink. So after each try that saves little, a
/// session lets twice as many frames go as they are, unless one is much longer, as a load is. That rests on its own frames alone.
#[derive(Debug, Default)]
pub(super) struct Compression {
    pause: u8,
    remaining: u8,
    /// The length of the last frame that was tried.
    tried: usize,
}

impl Compression {
    /// Takes the unsealed frame that `out` has from `start` on, whose sealed length is `length` and whose body is at `body`.
    pub fn apply(
        &mut self,
        config: &Config,
        compressor: &mut Compressor,
        out: &mut Vec<u8>,
        [start, body]: [usize; 2],
        length: usize,
    ) {
        if !(1..length).contains(&(config.compress_above as usize)) {
            return;
        }
        if let Some(remaining) = self.remaining.checked_sub(1).filter(|_| length <= 2 * self.tried) {
            self.remaining = remaining;
            return;
        }
        let before = out.len();
        compressor.compress(out, start, body);
        self.pause = if (before - out.len()) * WORTHWHILE >= length {
            0
        } else {
            LONGEST_PAUSE.min(2 * self.pause + 1)
        };
        (self.remaining, self.tried) = (self.pause, length);
    }
}
