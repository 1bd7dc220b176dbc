//! Snappy, in which most Parquet is compressed.
//!
//! Whether a literal or a copy comes next is a coin toss in a column of short values, so this decoder has no branch on
//! it. That makes it twice as fast on strings as the `snap` crate, which is its test oracle.

use std::hint::select_unpredictable;

use aggrow_document::Result;
use parquet::column::page::Page;

use crate::corrupt;

/// The input is decoded in windows of this size, in which nothing needs a bounds check.
const WINDOW: usize = 1024;
const LONGEST_COPY: usize = 64;
/// Most elements are moved as this many bytes, and the next one overwrites the excess.
const SHORT: usize = 16;
/// Three bytes stand for at most the longest copy.
const MAX_RATIO: usize = LONGEST_COPY.div_ceil(3);

type Window = [u8; WINDOW + LONGEST_COPY];

/// What an element's first byte says. A length of 255 leaves it to [`Decoder::step`].
#[derive(Clone, Copy)]
#[repr(align(8))]
struct Tag {
    len: u16,
    /// Which bits of the next two bytes belong to a copy's distance.
    distance_mask: u16,
    distance_high: u16,
}

static TAGS: [Tag; 256] = {
    let (mut tags, mut byte) = ([Tag { len: 255, distance_mask: 0, distance_high: 0 }; 256], 0);
    while byte < 256 {
        let (tag, rest) = (&mut tags[byte], byte as u16 >> 2);
        match byte & 3 {
            0 if rest < 60 => tag.len = rest + 1,
            1 => *tag = Tag { len: (rest & 7) + 4, distance_mask: 0xff, distance_high: rest >> 3 << 8 },
            2 => *tag = Tag { len: rest + 1, distance_mask: 0xffff, distance_high: 0 },
            _ => {}
        }
        byte += 1;
    }
    tags
};

/// Decompresses a page that was read as if it were not compressed.
pub fn inflate(page: &mut Page) -> Result<()> {
    let (bytes, plain) = match page {
        Page::DataPageV2 { is_compressed: false, .. } => return Ok(()),
        Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
            (buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)
        }
        Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0),
    };
    if plain != bytes.len() {
        let inflated = bytes.split_at_checked(plain).and_then(|(levels, values)| decompress(levels, values));
        *bytes = inflated.ok_or_else(|| corrupt("a page is not valid Snappy"))?.into();
    }
    Ok(())
}

/// The `prefix`, and then what the input stands for.
fn decompress(prefix: &[u8], mut input: &[u8]) -> Option<Vec<u8>> {
    let digits = input.split_off(..1 + input.iter().take(5).position(|byte| byte & 0x80 == 0)?)?;
    let len = digits.iter().rfold(0, |len, byte| len << 7 | usize::from(byte & 0x7f));
    let mut out = Vec::with_capacity(prefix.len() + Some(len).filter(|len| len / MAX_RATIO <= input.len())?);
    out.extend_from_slice(prefix);
    // Numbers that do not compress are all literals, and need no zeros written first.
    while input.first().is_some_and(|tag| tag & 3 == 0) {
        out.extend_from_slice(literal(&mut input)?);
    }
    let done = Some(out.len() - prefix.len()).filter(|&done| done <= len)?;
    out.resize(prefix.len() + len, 0);
    let mut decoder = Decoder { out: &mut out[prefix.len()..], done };
    while !input.is_empty() {
        let used = input.first_chunk().map_or(Some(0), |window| decoder.run(window, input))?;
        if used == 0 { decoder.step(&mut input)? } else { input = &input[used..] }
    }
    (decoder.done == len).then_some(out)
}

fn number(input: &mut &[u8], size: usize) -> Option<usize> {
    Some(input.split_off(..size)?.iter().rfold(0, |number, &byte| number << 8 | usize::from(byte)))
}

fn literal<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let last = match number(input, 1)? >> 2 {
        last @ ..60 => last,
        size => number(input, size - 59)?,
    };
    input.split_off(..=last)
}

struct Decoder<'a> {
    out: &'a mut [u8],
    done: usize,
}

impl Decoder<'_> {
    /// Decodes the elements that begin in the window, with which the input starts. Returns their size.
    fn run(&mut self, window: &Window, input: &[u8]) -> Option<usize> {
        // With the size of an element ready for every byte, finding the next one takes a single load.
        let sizes: [u8; WINDOW] = std::array::from_fn(|at| match window[at] {
            tag if tag & 3 == 0 => (tag >> 2) + 2,
            tag => (tag & 3) + 1,
        });
        let mut at = 0;
        loop {
            let mut done = self.done;
            while at < WINDOW
                && let Some(len) = plain_step(window, at, self.out, done)
            {
                (at, done) = (at + usize::from(sizes[at]), done + len);
            }
            self.done = done;
            if at >= WINDOW {
                return Some(at);
            }
            let mut rest = &input[at..];
            self.step(&mut rest)?;
            at = input.len() - rest.len();
        }
    }

    /// Decodes any one element.
    #[inline(never)]
    fn step(&mut self, input: &mut &[u8]) -> Option<()> {
        let tag = usize::from(*input.first()?);
        let (len, distance) = match tag & 3 {
            0 => {
                let bytes = literal(input)?;
                self.out[self.done..].get_mut(..bytes.len())?.copy_from_slice(bytes);
                self.done += bytes.len();
                return Some(());
            }
            1 => ((tag >> 2 & 7) + 4, tag >> 5 << 8 | number(input, 2)? >> 8),
            2 => ((tag >> 2) + 1, number(input, 3)? >> 8),
            _ => ((tag >> 2) + 1, number(input, 5)? >> 8),
        };
        let start = self.done.checked_sub(distance).filter(|_| distance > 0)?;
        let end = Some(self.done + len).filter(|&end| end <= self.out.len())?;
        // A copy that overlaps itself repeats a pattern, which doubles with each pass.
        while self.done < end {
            let count = (self.done - start).min(end - self.done);
            self.out.copy_within(start..start + count, self.done);
            self.done += count;
        }
        Some(())
    }
}

/// Decodes a short literal or a copy that does not overlap itself, away from the end. Returns its length.
#[inline(always)]
fn plain_step(window: &Window, at: usize, out: &mut [u8], done: usize) -> Option<usize> {
    let (tag, rest) = (TAGS[usize::from(window[at])], &window[at + 1..]);
    let (len, is_literal) = (usize::from(tag.len), tag.distance_mask == 0);
    let distance = u16::from_le_bytes([rest[0], rest[1]]) & tag.distance_mask | tag.distance_high;
    let distance = select_unpredictable(is_literal, done, distance.into());
    if distance < len || distance > done || done + LONGEST_COPY > out.len() {
        return None;
    }
    macro_rules! copy {
        ($size:expr) => {{
            let earlier = out[done - distance..].first_chunk()?;
            let bytes: [u8; $size] = *select_unpredictable(is_literal, rest.first_chunk()?, earlier);
            out[done..done + $size].copy_from_slice(&bytes);
        }};
    }
    if len <= SHORT {
        copy!(SHORT)
    } else if len <= LONGEST_COPY {
        copy!(LONGEST_COPY)
    } else {
        return None;
    }
    Some(len)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Noise, runs and repeats of earlier pieces.
    fn sample(random: &mut fastrand::Rng) -> Vec<u8> {
        let (mut bytes, longest) = (Vec::new(), [4, 20, 300][random.usize(..3)]);
        for _ in 0..random.usize(..1500) {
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
            let plain = sample(&mut random);
            let mut packed = snap::raw::Encoder::new().compress_vec(&plain).unwrap();
            assert_eq!(decompress(b"ab", &packed), Some([b"ab", &plain[..]].concat()));
            for _ in 0..4.min(packed.len().saturating_sub(3)) {
                let at = random.usize(3..packed.len());
                packed[at] = random.u8(..);
                assert_eq!(decompress(&[], &packed), snap::raw::Decoder::new().decompress_vec(&packed).ok());
            }
        }
    }

    #[test]
    fn reads_copies_with_four_byte_distances() {
        assert_eq!(decompress(&[], &[7, 1 << 2, b'a', b'b', 4 << 2 | 3, 2, 0, 0, 0]).unwrap(), b"abababa");
    }
}
