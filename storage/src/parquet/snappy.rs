//! Snappy, in which most Parquet is compressed.
//!
//! Whether a literal or a copy comes next is a coin toss in a column of short values, so this decoder takes *pairs*: a
//! literal that may be empty, and then a copy. That makes it faster than the `snap` crate, its test oracle.

use std::ops::Range;

use aggrow_document::cpu::vectorized;
use aggrow_document::{Error, Result};
use bytemuck::{Pod, bytes_of, pod_read_unaligned};
use bytes::{Buf, Bytes};
use wide::u8x16;

use crate::blob::Blob;
use crate::corrupt;

/// The usual encoders work on blocks of this size, so no copy of theirs reaches further back.
pub const BLOCK: usize = 64 << 10;
/// Reading a long page this much at a time keeps it in the cache, and spares the fresh memory that all of it would take.
pub const READ_BYTES: u64 = 128 << 10;
/// The input is decoded in windows of this size.
const WINDOW: usize = 1024;
/// What any byte can add to a position, and then some. With so much to spare, nothing needs a bounds check.
const SPARE: usize = 256 + LONGEST_COPY;
/// The output is zeroed this far ahead, while it is still in the nearest cache.
const AHEAD: usize = 8 << 10;
const LONGEST_COPY: usize = 64;
const WORD: usize = 8;
/// A copy's tag must lie within 15 bytes of its pair's start.
const LONGEST_LITERAL: usize = 14;
/// Three bytes stand for at most the longest copy.
const MAX_RATIO: usize = LONGEST_COPY.div_ceil(3);

type Window = [u8; WINDOW + SPARE];

/// Decompresses a page a piece at a time.
pub struct Inflater {
    stored: Stored,
    len: usize,
    done: usize,
    /// What is left of a literal that the input at hand did not finish.
    literal_left: usize,
    /// Elements are moved at a fixed size, and wide moves are slow. So they widen only once too many elements are longer.
    width: usize,
}

/// The compressed bytes, of which only some may be in memory.
pub struct Stored {
    blob: Blob,
    all: Range<u64>,
    /// The first of the unused bytes, and the place of the rest.
    at_hand: Bytes,
    rest: Range<u64>,
}

impl Stored {
    pub fn new(blob: Blob, all: Range<u64>) -> Self {
        Self { blob, all: all.clone(), at_hand: Bytes::new(), rest: all }
    }

    /// Has at least a window at hand, unless the page ends first.
    fn fill(&mut self) -> Result<()> {
        if self.at_hand.len() < size_of::<Window>() && !self.rest.is_empty() {
            let start = self.rest.start - self.at_hand.len() as u64;
            self.rest.start = self.rest.end.min(start + READ_BYTES);
            self.at_hand = self.blob.read(start..self.rest.start)?;
        }
        Ok(())
    }
}

impl From<Bytes> for Stored {
    fn from(bytes: Bytes) -> Self {
        let len = bytes.len() as u64;
        Self::new(Blob::new(bytes, len), 0..len)
    }
}

fn invalid() -> Error {
    corrupt("a page is not valid Snappy")
}

impl Inflater {
    pub fn new(mut stored: Stored) -> Result<Self> {
        stored.fill()?;
        let last_digit = stored.at_hand.iter().take(5).position(|byte| byte & 0x80 == 0).ok_or_else(invalid)?;
        let digits = stored.at_hand.split_to(last_digit + 1);
        let len = digits.iter().rfold(0, |len, byte| len << 7 | usize::from(byte & 0x7f));
        let is_possible = (len / MAX_RATIO) as u64 <= stored.all.end - stored.all.start;
        is_possible.then_some(Self { stored, len, done: 0, literal_left: 0, width: 8 }).ok_or_else(invalid)
    }

    /// How many bytes are yet to come.
    pub fn left(&self) -> usize {
        self.len - self.done
    }

    /// The `latest` bytes that it has given, and then at least `more` new ones if there are so many.
    pub fn continued(&mut self, latest: &[u8], more: usize) -> Result<Vec<u8>> {
        let forgotten = self.done - latest.len();
        self.append(latest, more).or_else(|_| {
            // The format lets a copy reach back to what is no longer at hand.
            *self = Self::new(Stored::new(self.stored.blob.clone(), self.stored.all.clone()))?;
            Ok(self.append(&[], self.len)?.split_off(forgotten))
        })
    }

    fn append(&mut self, latest: &[u8], more: usize) -> Result<Vec<u8>> {
        let (goal, end) = (latest.len() + more.min(self.left()), latest.len() + self.left());
        let bytes = Vec::with_capacity(end.min(goal + BLOCK) + SPARE);
        let mut out = Output { bytes, done: latest.len(), end, literal_left: self.literal_left };
        out.bytes.extend_from_slice(latest);
        while out.done < goal {
            self.stored.fill()?;
            let mut input = &self.stored.at_hand[..];
            out.advance(&mut input, &mut self.width).ok_or_else(invalid)?;
            self.stored.at_hand.advance(self.stored.at_hand.len() - input.len());
        }
        let has_ended = self.stored.at_hand.is_empty() && self.stored.rest.is_empty();
        if out.done + out.literal_left > end || (out.done == end) != has_ended {
            return Err(invalid());
        }
        (self.done, self.literal_left) = (self.done + out.done - latest.len(), out.literal_left);
        out.bytes.truncate(out.done);
        Ok(out.bytes)
    }
}

/// What a copy's first byte says.
#[derive(Clone, Copy)]
#[repr(align(8))]
struct Tag {
    len: u16,
    /// Which bits of the next two bytes belong to its distance.
    distance_mask: u16,
    distance_high: u16,
}

/// Anything but a copy of at most `longest` bytes gets a distance of zero.
const fn tags(longest: usize) -> [Tag; 256] {
    let (mut tags, mut byte) = ([Tag { len: 1, distance_mask: 0, distance_high: 0 }; 256], 0);
    while byte < 256 {
        let rest = byte as u16 >> 2;
        let tag = match byte & 3 {
            1 => Tag { len: (rest & 7) + 4, distance_mask: 0xff, distance_high: rest >> 3 << 8 },
            2 => Tag { len: rest + 1, distance_mask: 0xffff, distance_high: 0 },
            _ => tags[byte],
        };
        if tag.len as usize <= longest {
            tags[byte] = tag;
        }
        byte += 1;
    }
    tags
}

/// For each byte of a window, the pair that would start there. With these ready, finding the next one is a single load.
struct Pairs {
    literal_lens: [u8; WINDOW],
    /// How far off the copy's tag is.
    copies: [u8; WINDOW],
    sizes: [u8; WINDOW],
}

impl Pairs {
    #[inline(always)]
    fn find(window: &Window, longest_literal: usize) -> Self {
        let mut pairs = Self { literal_lens: [0; WINDOW], copies: [0; WINDOW], sizes: [0; WINDOW] };
        for ((&tag, len), copy) in window.iter().zip(&mut pairs.literal_lens).zip(&mut pairs.copies) {
            let is_literal = tag & 3 == 0 && usize::from(tag) < 4 * longest_literal;
            (*len, *copy) = if is_literal { ((tag >> 2) + 1, (tag >> 2) + 2) } else { (0, 0) };
        }
        let sixteen = |bytes: &[u8], at: usize| pod_read_unaligned::<u8x16>(&bytes[at..at + 16]);
        let lanes = u8x16::from(std::array::from_fn::<u8, 16, _>(|lane| lane as u8));
        for (sizes, at) in pairs.sizes.as_chunks_mut().0.iter_mut().zip((0..WINDOW).step_by(16)) {
            let copies = sixteen(&pairs.copies, at);
            let tags = sixteen(window, at).shuffle_zeroing(lanes + copies)
                | sixteen(window, at + 16).shuffle(lanes + copies - u8x16::splat(16));
            *sizes = (copies + (tags & u8x16::splat(3)) + u8x16::splat(1)).to_array();
        }
        pairs
    }
}

struct Output {
    /// Zeros or leftovers follow what is done.
    bytes: Vec<u8>,
    done: usize,
    end: usize,
    literal_left: usize,
}

impl Output {
    /// Decodes a window of the input, or a long literal.
    fn advance(&mut self, input: &mut &[u8], width: &mut usize) -> Option<()> {
        // Numbers that do not compress are all long literals, and need no zeros written first.
        let is_long_literal = input.first()? & 0xf3 == 0xf0;
        let (misfits, tolerated) = match *width {
            _ if self.literal_left > 0 => {
                self.continue_literal(input);
                return Some(());
            }
            _ if is_long_literal => return self.step(input).map(drop),
            8 => (self.run::<u64, u64>(input)?, 4),
            16 => (self.run::<u8x16, u8x16>(input)?, 16),
            32 => (self.run::<u8x16, [u8x16; 2]>(input)?, 24),
            _ => (self.run::<u8x16, [u8x16; 4]>(input)?, WINDOW),
        };
        *width <<= u32::from(misfits > tolerated);
        Some(())
    }

    /// Decodes a window of the input, moving literals as `L` and copies as `C`. Tells how many elements wanted wider moves.
    fn run<L: Pod, C: Pod>(&mut self, input: &mut &[u8]) -> Option<usize> {
        let mut padded;
        let window = match input.first_chunk() {
            Some(window) => window,
            None => {
                // No pair starts with this byte.
                padded = [0xff; WINDOW + SPARE];
                padded[..input.len()].copy_from_slice(input);
                &padded
            }
        };
        vectorized(
            #[inline(always)]
            || {
                let pairs = Pairs::find(window, size_of::<L>().min(LONGEST_LITERAL));
                let (mut at, mut misfits) = (0, 0);
                loop {
                    if self.bytes.len() < self.done + SPARE {
                        self.bytes.resize((self.done + AHEAD).min(self.end).max(self.done) + SPARE, 0);
                    }
                    (at, self.done) = decode_pairs::<L, C>(window, &pairs, at, &mut self.bytes, self.done);
                    if at >= input.len().min(WINDOW) {
                        *input = input.get(at..)?;
                        return Some(misfits);
                    }
                    let (mut rest, is_copy) = (&input[at..], input[at] & 3 != 0);
                    let len = self.step(&mut rest)?;
                    misfits += usize::from(len > size_of::<C>() && (is_copy || len <= LONGEST_LITERAL));
                    at = input.len() - rest.len();
                }
            },
        )
    }

    /// Decodes any one element, and gives its length.
    #[inline(never)]
    fn step(&mut self, input: &mut &[u8]) -> Option<usize> {
        let tag = usize::from(*input.first()?);
        let (len, distance) = match tag & 3 {
            0 => {
                let len = literal_len(input)?;
                self.literal_left = len;
                self.continue_literal(input);
                return Some(len);
            }
            1 => ((tag >> 2 & 7) + 4, tag >> 5 << 8 | number(input, 2)? >> 8),
            2 => ((tag >> 2) + 1, number(input, 3)? >> 8),
            _ => ((tag >> 2) + 1, number(input, 5)? >> 8),
        };
        let (start, end) = (self.done.checked_sub(distance).filter(|_| distance > 0)?, self.done + len);
        self.bytes.resize(self.bytes.len().max(end + WORD), 0);
        // A copy that overlaps itself repeats a pattern, which doubles with each move until it fills a word.
        let mut source = start;
        while self.done < end {
            let word: [u8; WORD] = pod_read_unaligned(&self.bytes[source..][..WORD]);
            self.bytes[self.done..][..WORD].copy_from_slice(&word);
            let period = self.done - source;
            source += if period < WORD { 0 } else { WORD };
            self.done += period.min(WORD);
        }
        self.done = end;
        Some(len)
    }

    fn continue_literal(&mut self, input: &mut &[u8]) {
        let literal;
        (literal, *input) = input.split_at(self.literal_left.min(input.len()));
        let (over, beyond) = literal.split_at(literal.len().min(self.bytes.len() - self.done));
        self.bytes[self.done..][..over.len()].copy_from_slice(over);
        self.bytes.extend_from_slice(beyond);
        self.done += literal.len();
        self.literal_left -= literal.len();
    }
}

/// Goes on while the pairs are short and copy what came before them. Gives the new positions in the window and the output.
#[inline(always)]
fn decode_pairs<L: Pod, C: Pod>(
    window: &Window,
    pairs: &Pairs,
    mut at: usize,
    out: &mut [u8],
    mut done: usize,
) -> (usize, usize) {
    let (tags, Some(room)) = (&const { tags(size_of::<C>()) }, out.len().checked_sub(SPARE)) else { return (at, done) };
    while at < WINDOW && done <= room {
        let (literal_len, copy) = (usize::from(pairs.literal_lens[at]), &window[at + usize::from(pairs.copies[at])..]);
        let tag = tags[usize::from(copy[0])];
        let distance = usize::from(u16::from_le_bytes([copy[1], copy[2]]) & tag.distance_mask | tag.distance_high);
        let (middle, len) = (done + literal_len, literal_len + usize::from(tag.len));
        let literal = &window[at + 1..][..size_of::<L>()];
        if distance < len || distance > middle {
            std::hint::cold_path();
            if literal_len == 0 {
                break;
            }
            out[done..][..size_of::<L>()].copy_from_slice(literal);
            (at, done) = (at + 1 + literal_len, middle);
            continue;
        }
        // Loading before the literal is stored lets the processor forward a near copy from the last pair's store.
        let earlier: C = pod_read_unaligned(&out[middle - distance..][..size_of::<C>()]);
        out[done..][..size_of::<L>()].copy_from_slice(literal);
        out[middle..][..size_of::<C>()].copy_from_slice(bytes_of(&earlier));
        (at, done) = (at + usize::from(pairs.sizes[at]), done + len);
    }
    (at, done)
}

fn number(input: &mut &[u8], size: usize) -> Option<usize> {
    Some(input.split_off(..size)?.iter().rfold(0, |number, &byte| number << 8 | usize::from(byte)))
}

fn literal_len(input: &mut &[u8]) -> Option<usize> {
    match number(input, 1)? >> 2 {
        last @ ..60 => Some(last + 1),
        size => Some(number(input, size - 59)? + 1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Asks for so many bytes at a time, and keeps only `kept` of those before.
    fn decompress(input: &[u8], piece: usize, kept: usize) -> Option<Vec<u8>> {
        let (mut inflater, mut all) = (Inflater::new(Bytes::copy_from_slice(input).into()).ok()?, Vec::new());
        loop {
            let start = all.len().saturating_sub(kept);
            let bytes = inflater.continued(&all[start..], piece).ok()?;
            all.splice(start.., bytes);
            if inflater.left() == 0 {
                return Some(all);
            }
        }
    }

    /// Noise, runs and repeats of earlier pieces.
    fn sample(random: &mut fastrand::Rng) -> Vec<u8> {
        let (mut bytes, longest) = (Vec::new(), [4, 8, 20, 40, 300][random.usize(..5)]);
        for _ in 0..random.usize(..3000) {
            let (len, distance) = (random.usize(1..longest), random.usize(1..[9, 5000][bytes.len() % 2]));
            let repeats = random.bool() && distance <= bytes.len();
            (0..len).for_each(|_| bytes.push(if repeats { bytes[bytes.len() - distance] } else { random.u8(..) }));
        }
        bytes
    }

    #[test]
    fn agrees_with_snap_on_whole_and_damaged_input() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let (plain, piece, kept) = (sample(&mut random), random.usize(1..50_000), [100, BLOCK][random.usize(..2)]);
            let mut packed = snap::raw::Encoder::new().compress_vec(&plain).unwrap();
            assert_eq!(decompress(&packed, piece, kept), Some(plain));
            for _ in 0..4.min(packed.len().saturating_sub(3)) {
                let at = random.usize(3..packed.len());
                packed[at] = random.u8(..);
                assert_eq!(decompress(&packed, piece, kept), snap::raw::Decoder::new().decompress_vec(&packed).ok());
            }
        }
    }

    #[test]
    fn reads_copies_with_four_byte_distances() {
        assert_eq!(decompress(&[7, 1 << 2, b'a', b'b', 4 << 2 | 3, 2, 0, 0, 0], 7, 0).unwrap(), b"abababa");
    }
}
