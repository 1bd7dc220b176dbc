//! Parquet's mix of run-length encoding and bit packing, in which levels and dictionary codes are written.

use std::ops::RangeInclusive;

use aggrow_document::Result;
use aggrow_document::column::Mask;
use aggrow_document::cpu::vectorized;
use bytes::Bytes;

use super::unpack::{load, unpack};
use crate::corrupt;

/// Levels are compared eight at a time in the bytes of a word, which leaves them seven bits.
pub const MAX_LEVEL: u8 = 127;

pub struct Hybrid {
    bytes: Bytes,
    width: usize,
    next_header: usize,
    run: Run,
    /// How many of the run's numbers have been used.
    used: usize,
    run_len: usize,
}

#[derive(Clone, Copy)]
enum Run {
    Repeated(u32),
    /// Groups of eight numbers, from this byte on.
    Packed(usize),
}

impl Hybrid {
    pub fn new(bytes: Bytes, width: u8) -> Result<Self> {
        if width > 32 {
            return Err(corrupt(format_args!("numbers cannot be packed in {width} bits")));
        }
        Ok(Self { bytes, width: width.into(), next_header: 0, run: Run::Repeated(0), used: 0, run_len: 0 })
    }

    fn start_run(&mut self) -> Option<()> {
        let rest = self.bytes.get(self.next_header..)?;
        let header_len = 1 + rest.iter().take(5).position(|byte| byte & 0x80 == 0)?;
        let header = rest[..header_len].iter().rfold(0, |header, byte| header << 7 | usize::from(byte & 0x7f));
        let (start, available) = (self.next_header + header_len, rest.len() - header_len);
        let (count, size) = (header >> 1, self.width.div_ceil(8));
        (self.run, self.run_len, self.next_header) = if header & 1 == 0 {
            let value = rest.get(header_len..header_len + size)?;
            (Run::Repeated(value.iter().rfold(0, |value, &byte| value << 8 | u32::from(byte))), count, start + size)
        } else {
            // Some writers leave the padding off their last run.
            let present = (8 * available).checked_div(self.width).unwrap_or(usize::MAX);
            (Run::Packed(start), present.min(8 * count), start + count * self.width)
        };
        self.used = 0;
        Some(())
    }

    /// Passes over `count` numbers, showing `visit` each run with the first position and the count taken from it.
    #[inline]
    fn advance(&mut self, mut count: usize, mut visit: impl FnMut(&[u8], Run, usize, usize)) -> Result<()> {
        while count > 0 {
            if self.used == self.run_len {
                self.start_run().ok_or_else(|| corrupt("a page has fewer levels or codes than it claims"))?;
            }
            let taken = count.min(self.run_len - self.used);
            visit(&self.bytes, self.run, self.used, taken);
            self.used += taken;
            count -= taken;
        }
        Ok(())
    }

    pub fn skip(&mut self, count: usize) -> Result<()> {
        self.advance(count, |_, _, _, _| {})
    }

    pub fn read(&mut self, mut out: &mut [u32]) -> Result<()> {
        let width = self.width;
        self.advance(out.len(), |bytes, run, first, count| {
            let target;
            (target, out) = std::mem::take(&mut out).split_at_mut(count);
            match run {
                Run::Repeated(value) => target.fill(value),
                Run::Packed(start) => unpack(&bytes[start..], width, first, target),
            }
        })
    }

    /// The first `count` numbers, which must each fit a byte.
    pub fn into_bytes(mut self, count: usize) -> Result<Vec<u8>> {
        let (mut bytes, mut numbers) = (vec![0; count], [0; 2048]);
        for bytes in bytes.chunks_mut(numbers.len()) {
            self.read(&mut numbers[..bytes.len()])?;
            vectorized(
                #[inline(always)]
                || bytes.iter_mut().zip(&numbers).for_each(|(byte, &number)| *byte = number as u8),
            );
        }
        Ok(bytes)
    }

    /// For each of the `levels`, marks which of the first `count` numbers reach it, without ever spelling them out.
    pub fn at_least(mut self, levels: RangeInclusive<u8>, count: usize) -> Result<Vec<Mask>> {
        let (width, mut masks) = (
            self.width,
            levels.map(|level| (level, Bits { words: vec![0; count / 64 + 2], len: 0 })).collect::<Vec<_>>(),
        );
        self.advance(count, |bytes, run, _, count| match run {
            Run::Repeated(value) => {
                masks.iter_mut().for_each(|(level, bits)| bits.repeat(value >= u32::from(*level), count))
            }
            Run::Packed(start) if width == 1 => masks[0].1.extend(count, |word| load(bytes, start + 8 * word)),
            Run::Packed(start) => masks.iter_mut().for_each(|(level, bits)| {
                bits.extend(count, |word| {
                    let group = |group| compare_eight(load(bytes, start + (8 * word + group) * width), width, *level);
                    (0..(count - 64 * word).div_ceil(8).min(8)).rfold(0, |word, index| word << 8 | group(index))
                })
            }),
        })?;
        Ok(masks.into_iter().map(|(_, bits)| Mask::new(bits.words.into(), 0, count)).collect())
    }
}

struct Bits {
    words: Vec<u64>,
    len: usize,
}

impl Bits {
    #[inline(always)]
    fn repeat(&mut self, bit: bool, count: usize) {
        let (first, last) = (self.len / 64, (self.len + count) / 64);
        if bit {
            self.words[first] |= u64::MAX << (self.len % 64);
            match self.words[first + 1..].first_chunk_mut::<4>() {
                // A fixed number of words has no loop to mispredict.
                Some(next) if last - first <= 4 => {
                    *next = std::array::from_fn(|word| if first + word < last { u64::MAX } else { 0 })
                }
                _ => self.words[first + 1..=last].fill(u64::MAX),
            }
            self.words[last] &= !(u64::MAX << ((self.len + count) % 64));
        }
        self.len += count;
    }

    /// Appends `count` bits, which `word` gives 64 at a time.
    #[inline(always)]
    fn extend(&mut self, count: usize, word: impl Fn(usize) -> u64) {
        let (first, shift) = (self.len / 64, self.len % 64);
        for index in 0..count.div_ceil(64) {
            let wanted = u64::MAX >> (64 * (index + 1)).saturating_sub(count);
            let placed = u128::from(word(index) & wanted) << shift;
            self.words[first + index] |= placed as u64;
            self.words[first + index + 1] = (placed >> 64) as u64;
        }
        self.len += count;
    }
}

/// Moves eight packed levels into a byte each, lets those that reach `level` carry into the top bit, and gathers those.
#[inline(always)]
fn compare_eight(packed: u64, width: usize, level: u8) -> u64 {
    const BYTES: u64 = 0x0101_0101_0101_0101;
    let halve = |word: u64, bits: usize, lanes: u64, distance: u32| {
        let low = ((1 << bits) - 1) * lanes;
        word & low | (word >> bits & low) << distance
    };
    let spread =
        halve(halve(halve(packed, 4 * width, 1, 32), 2 * width, 1 << 32 | 1, 16), width, 0x0001_0001_0001_0001, 8);
    let carries = (spread + u64::from(0x80 - level) * BYTES) >> 7 & BYTES;
    carries.wrapping_mul(0x0102_0408_1020_4080) >> 56
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Random runs, and the numbers that they stand for.
    fn encode(random: &mut fastrand::Rng, width: usize) -> (Vec<u8>, Vec<u32>) {
        let (mut bytes, mut numbers) = (Vec::new(), Vec::new());
        for _ in 0..random.usize(1..8) {
            let (count, highest) = (random.usize(1..40), ((1u64 << width) - 1) as u32);
            if random.bool() {
                let number = random.u32(..=highest);
                bytes.push((count << 1) as u8);
                bytes.extend(&number.to_le_bytes()[..width.div_ceil(8)]);
                numbers.resize(numbers.len() + count, number);
            } else {
                let run: Vec<u32> = (0..8 * count).map(|_| random.u32(..=highest)).collect();
                let bits: Vec<u8> = run.iter().flat_map(|n| (0..width).map(move |bit| (n >> bit & 1) as u8)).collect();
                bytes.push((count << 1 | 1) as u8);
                bytes.extend(bits.chunks(8).map(|bits| bits.iter().rfold(0, |byte, bit| byte << 1 | bit)));
                numbers.extend(run);
            }
        }
        (bytes, numbers)
    }

    #[test]
    fn reads_any_part_of_any_runs() {
        let mut random = fastrand::Rng::with_seed(1);
        for width in (0..=32).cycle().take(1000) {
            let (bytes, numbers) = encode(&mut random, width);
            let mut hybrid = Hybrid::new(bytes.into(), width as u8).unwrap();
            let start = random.usize(..numbers.len());
            let mut read = vec![0; random.usize(..=numbers.len() - start)];
            hybrid.skip(start).and_then(|()| hybrid.read(&mut read)).unwrap();
            assert_eq!(read, numbers[start..][..read.len()]);
            assert!(hybrid.skip(numbers.len() + 1).is_err());
        }
    }

    #[test]
    fn compares_levels_in_place() {
        let mut random = fastrand::Rng::with_seed(2);
        for width in (1..=7).cycle().take(1000) {
            let (bytes, numbers) = encode(&mut random, width);
            let (level, count) = (random.u8(1..1 << width), random.usize(..=numbers.len()));
            let mask =
                Hybrid::new(bytes.into(), width as u8).unwrap().at_least(level..=level, count).unwrap().remove(0);
            assert!(mask.iter().eq(numbers[..count].iter().map(|&number| number >= level.into())));
        }
    }
}
