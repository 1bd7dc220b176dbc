//! Three words that stand for a value's bytes, so that a hash table seldom has to look at the bytes themselves.

use std::hash::BuildHasher;

use aggrow_document::Kind;
use foldhash::fast::RandomState;

/// The type and the length take the last two bytes.
const MAX_WHOLE: usize = 22;
const LONGER: u64 = 0xff;

#[derive(Clone, Copy, PartialEq, Eq)]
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
    /// That of no value.
    pub const NONE: Self = Self([u64::MAX; 3]);

    /// Whether the values are surely the same, found without a branch.
    #[inline(always)]
    pub fn proves_same(self, other: Self) -> bool {
        ((self.0[0] ^ other.0[0]) | (self.0[1] ^ other.0[1]) | (self.0[2] ^ other.0[2]) == 0) & self.is_whole()
    }

    /// The value is the first `len` of `bytes`. If more follow, it is read by whole words and without a branch.
    #[inline(always)]
    pub fn new(kind: Kind, bytes: &[u8], len: usize, hasher: &RandomState) -> Self {
        let tail = |len: u64| (kind as u64) << 48 | len << 56;
        let Some(mask) = MASKS.get(len) else {
            return Self([hasher.hash_one(&bytes[..len]), len as u64, tail(LONGER)]);
        };
        let window: [u8; 24] = bytes.first_chunk().copied().unwrap_or_else(|| padded(&bytes[..len]));
        let word = |index: usize| u64::from_le_bytes(window.as_chunks().0[index]) & mask[index];
        Self([word(0), word(1), word(2) | tail(len as u64)])
    }

    /// Whether values that share it are sure to be the same.
    #[inline(always)]
    pub fn is_whole(self) -> bool {
        self.0[2] >> 56 != LONGER
    }

    #[inline(always)]
    pub fn hash(self, hasher: &RandomState) -> u64 {
        hasher.hash_one((self.0[0], self.0[1], self.0[2]))
    }
}

fn padded(bytes: &[u8]) -> [u8; 24] {
    let mut window = [0; 24];
    window[..bytes.len()].copy_from_slice(bytes);
    window
}
