//! Searches text 64 bytes at a time.

use wide::{CmpEq, i8x32};

pub(crate) struct Lanes<'a> {
    text: &'a [u8],
    /// The last bytes, padded with zeros.
    last: [u8; 64],
}

pub(crate) struct Lane([i8x32; 2]);

impl<'a> Lanes<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let mut last = [0; 64];
        last[..text.len() % 64].copy_from_slice(&text[text.len() / 64 * 64..]);
        Self { text, last }
    }

    /// The lane that starts at `base`, a multiple of 64.
    #[inline(always)]
    pub fn at(&self, base: usize) -> Lane {
        Lane(bytemuck::cast(
            *self.text[base..].first_chunk().unwrap_or(&self.last),
        ))
    }
}

impl Lane {
    /// One bit for each byte that equals `byte`.
    #[inline(always)]
    pub fn find(&self, byte: u8) -> u64 {
        let half = |it: i8x32| u64::from(it.cmp_eq(i8x32::splat(byte as i8)).move_mask() as u32);
        // Without the barrier, LLVM keeps the bits as 64 bytes and joins them one at a time.
        std::hint::black_box(half(self.0[0]) | half(self.0[1]) << 32)
    }
}

/// Each bit becomes whether an odd number of bits is set up to and including it.
#[inline(always)]
pub(crate) fn parity(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32]
        .iter()
        .fold(bits, |it, shift| it ^ it << shift)
}
