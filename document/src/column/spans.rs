//! Byte strings that lie anywhere in one buffer.

use arrow_buffer::{Buffer, ScalarBuffer};

use super::select::gather;

/// Each row is a range of a shared buffer, so a Parquet page or a BSON batch is used where it lies.
#[derive(Clone, Debug)]
pub struct Spans {
    starts: ScalarBuffer<u64>,
    ends: ScalarBuffer<u64>,
    bytes: Buffer,
}

impl Spans {
    pub fn new(starts: Vec<u64>, ends: Vec<u64>, bytes: Buffer) -> Self {
        debug_assert_eq!(starts.len(), ends.len());
        Self { starts: starts.into(), ends: ends.into(), bytes }
    }

    /// Strings that lie end to end, with one more offset than there are strings.
    pub fn contiguous(offsets: ScalarBuffer<u64>, bytes: Buffer) -> Self {
        let len = offsets.len() - 1;
        Self { starts: offsets.slice(0, len), ends: offsets.slice(1, len), bytes }
    }

    /// The first `count` strings of one `size`.
    pub fn fixed(bytes: Buffer, size: usize, count: usize) -> Self {
        Self::contiguous((0..count as u64 + 1).map(|index| index * size as u64).collect(), bytes)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.starts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.starts.is_empty()
    }

    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        &self.bytes[self.starts[row] as usize..self.ends[row] as usize]
    }

    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        let bytes = self.bytes.as_slice();
        self.starts.iter().zip(&self.ends).map(move |(&start, &end)| &bytes[start as usize..end as usize])
    }

    /// Each string's length, and the buffer from its start on.
    #[inline]
    pub fn windows(&self) -> impl ExactSizeIterator<Item = (&[u8], usize)> {
        let bytes = self.bytes.as_slice();
        self.starts.iter().zip(&self.ends).map(move |(&start, &end)| (&bytes[start as usize..], (end - start) as usize))
    }

    #[inline]
    pub(super) fn start(&self, row: usize) -> u64 {
        self.starts[row]
    }

    /// The buffer up to the end of the last string, if the strings lie in order and fill at least half of their part.
    pub fn packed(&self) -> Option<&[u8]> {
        let (first, end) = (*self.starts.first()?, *self.ends.last()?);
        let is_in_order =
            self.ends.iter().zip(&self.starts[1..]).fold(true, |so_far, (end, next)| so_far & (end <= next));
        (is_in_order && end - first <= 2 * self.weight_of(0..self.len()) as u64).then(|| &self.bytes[..end as usize])
    }

    /// Where each string starts in the buffer, and where it ends.
    pub fn bounds(&self) -> (&[u64], &[u64]) {
        (&self.starts, &self.ends)
    }

    pub fn bytes(&self) -> &Buffer {
        &self.bytes
    }

    #[must_use]
    pub fn take(&self, rows: &[u32]) -> Self {
        Self {
            starts: gather(&self.starts, rows).into(),
            ends: gather(&self.ends, rows).into(),
            bytes: self.bytes.clone(),
        }
    }

    #[must_use]
    pub fn slice(&self, start: usize, len: usize) -> Self {
        Self { starts: self.starts.slice(start, len), ends: self.ends.slice(start, len), bytes: self.bytes.clone() }
    }

    pub(super) fn memory_size(&self) -> usize {
        16 * self.len() + self.bytes.capacity().max(self.bytes.len())
    }
}

/// Copies the strings into a buffer of their own.
impl<'a> FromIterator<&'a [u8]> for Spans {
    fn from_iter<I: IntoIterator<Item = &'a [u8]>>(strings: I) -> Self {
        let (mut offsets, mut bytes) = (vec![0], Vec::new());
        strings.into_iter().for_each(|string| {
            bytes.extend_from_slice(string);
            offsets.push(bytes.len() as u64);
        });
        bytes.shrink_to_fit();
        Self::contiguous(offsets.into(), Buffer::from_vec(bytes))
    }
}
