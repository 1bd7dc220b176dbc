//! Three words that hold a short value whole, and a hash of a longer one.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use super::words::Word;

/// The type and the length take the last two bytes.
pub const MAX_WHOLE: usize = 22;
const LONGER: u64 = 0xff;

#[derive(Clone, Copy, Default)]
pub struct Fingerprint([u64; 3]);

/// For each length, the bits of the three words that belong to the value.
static MASKS: [[u64; 3]; MAX_WHOLE + 1] = {
    let (mut masks, mut len) = ([[0; 3]; MAX_WHOLE + 1], 1);
    while len <= MAX_WHOLE {
        masks[len] = masks[len - 1];
        masks[len][(len - 1) / 8] |= 0xff << (8 * ((len - 1) % 8));
        len += 1;
    }
    masks
};

impl Fingerprint {
    /// The value is the first `len` of `bytes`. If more follow, it is read by whole words and without a branch.
    #[inline(always)]
    pub fn new(kind: u8, bytes: &[u8], len: usize, hasher: &FixedState) -> Self {
        let tail = |len: u64| u64::from(kind) << 48 | len << 56;
        let Some(mask) = MASKS.get(len) else {
            return Self([hasher.hash_one(&bytes[..len]), len as u64, tail(LONGER)]);
        };
        let window: [u8; 24] = bytes.first_chunk().copied().unwrap_or_else(|| padded(bytes));
        let word = |index: usize| u64::from_le_bytes(window.as_chunks().0[index]) & mask[index];
        Self([word(0), word(1), word(2) | tail(len as u64)])
    }
}

#[cold]
fn padded(bytes: &[u8]) -> [u8; 24] {
    std::array::from_fn(|at| bytes.get(at).copied().unwrap_or_default())
}

/// It has no branch.
impl PartialEq for Fingerprint {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        (self.0[0] ^ other.0[0]) | (self.0[1] ^ other.0[1]) | (self.0[2] ^ other.0[2]) == 0
    }
}

impl Word for Fingerprint {
    #[inline(always)]
    fn hash(self, seed: u64) -> usize {
        FixedState::with_seed(seed).hash_one((self.0[0], self.0[1], self.0[2])) as usize
    }
}
