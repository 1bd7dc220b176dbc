//! Picks rows out of a column.

use arrow_buffer::ScalarBuffer;

use super::{Column, Data, Entries, Mask, uniform};
use crate::cpu::{extremes, vectorized};

impl Column {
    /// The given rows, in the given order.
    #[must_use]
    pub fn take(&self, rows: &[u32]) -> Self {
        let data = match &self.data {
            Data::Constant(_) => self.data.clone(),
            Data::Dictionary(dictionary) => {
                return Self::dictionary(gather(dictionary.codes(), rows), dictionary.entries().clone());
            }
            Data::Dynamic(kinds, payloads) => Data::Dynamic(gather(kinds, rows).into(), payloads.take(rows)),
            Data::Bool(flags) => Data::Bool(take_bits(flags, rows)),
            Data::Int(numbers) => Data::Int(gather(numbers, rows).into()),
            Data::Long(numbers) => Data::Long(gather(numbers, rows).into()),
            Data::Double(numbers) => Data::Double(gather(numbers, rows).into()),
            Data::Decimal(units, scale) => Data::Decimal(gather(units, rows).into(), *scale),
            Data::Date(millis) => Data::Date(gather(millis, rows).into()),
            Data::String(strings) => Data::String(strings.take(rows)),
            Data::Documents(documents) => Data::Documents(documents.map(|column| column.take(rows))),
            Data::Lists(lists) => Data::Lists(lists.take(rows)),
        };
        Self::new(rows.len(), data).with_gaps(self.gaps.as_ref().map(|gaps| gaps.take(rows)))
    }

    /// Like [`Column::take`], for rows that repeat: values stay where they are and are computed on once.
    #[must_use]
    pub fn repeat(&self, rows: &ScalarBuffer<u32>) -> Self {
        match &self.data {
            Data::Constant(_) | Data::Dictionary(_) => self.take(rows),
            Data::Documents(documents) => {
                let gaps = self.gaps.as_ref().map(|gaps| gaps.take(rows));
                Self::new(rows.len(), Data::Documents(documents.map(|column| column.repeat(rows)))).with_gaps(gaps)
            }
            _ => Self::dictionary(rows.clone(), Entries::new(self)),
        }
    }

    /// The marked rows.
    #[must_use]
    pub fn filter(&self, marked: &Mask) -> Self {
        if marked.has_false() { self.take(&rows_of(marked)) } else { self.clone() }
    }

    #[must_use]
    pub fn slice(&self, start: usize, len: usize) -> Self {
        let data = match &self.data {
            Data::Constant(_) => self.data.clone(),
            Data::Dictionary(dictionary) => {
                return Self::dictionary(dictionary.codes().slice(start, len), dictionary.entries().clone());
            }
            Data::Dynamic(kinds, payloads) => Data::Dynamic(kinds.slice(start, len), payloads.slice(start, len)),
            Data::Bool(flags) => Data::Bool(flags.slice(start, len)),
            Data::Int(numbers) => Data::Int(numbers.slice(start, len)),
            Data::Long(numbers) => Data::Long(numbers.slice(start, len)),
            Data::Double(numbers) => Data::Double(numbers.slice(start, len)),
            Data::Decimal(units, scale) => Data::Decimal(units.slice(start, len), *scale),
            Data::Date(millis) => Data::Date(millis.slice(start, len)),
            Data::String(strings) => Data::String(strings.slice(start, len)),
            Data::Documents(documents) => Data::Documents(documents.map(|column| column.slice(start, len))),
            Data::Lists(lists) => Data::Lists(lists.slice(start, len)),
        };
        Self::new(len, data).with_gaps(self.gaps.as_ref().map(|gaps| gaps.slice(start, len)))
    }
}

pub fn gather<T: Copy>(items: &[T], rows: &[u32]) -> Vec<T> {
    // With the rows checked beforehand, the loop is short enough to unroll.
    let Some((_, highest)) = extremes(rows) else { return Vec::new() };
    let items = &items[..=highest as usize];
    // SAFETY: no row is above the highest, which is within the items.
    rows.iter().map(|&row| unsafe { *items.get_unchecked(row as usize) }).collect()
}

pub fn take_bits(bits: &Mask, rows: &[u32]) -> Mask {
    if bits.len() <= 64 * rows.len() && !(bits.has_true() && bits.has_false()) {
        return uniform(bits.has_true(), rows.len());
    }
    // One value or a range of them marks a run of a dictionary's entries, as do its gaps, which come last.
    if bits.len() <= 64 * rows.len() {
        let (first, count) = (bits.set_indices().next().unwrap_or_default(), bits.count_set_bits());
        if !bits.slice(first, count).has_false() {
            return Column::pack(rows, move |row| row.wrapping_sub(first as u32) < count as u32);
        }
    }
    if bits.len() <= 32 {
        let word = bits.bit_chunks().remainder_bits() as u32;
        return Column::pack(rows, move |row| word >> (row % 32) & 1 != 0);
    }
    let (bytes, offset) = (bits.values(), bits.offset());
    Column::pack(rows, |row| {
        let bit = offset + row as usize;
        bytes[bit / 8] >> (bit % 8) & 1 != 0
    })
}

/// The marked rows' numbers.
pub fn rows_of(marked: &Mask) -> Vec<u32> {
    let count = marked.count_set_bits();
    if count < marked.len() / 32 {
        // Most words have at most two rows, and writing two regardless has no branch to mispredict.
        let (mut rows, mut len) = (vec![0; count + 2], 0);
        for (index, mut word) in marked.bit_chunks().iter_padded().enumerate() {
            let end = len + word.count_ones() as usize;
            loop {
                for row in &mut rows[len..len + 2] {
                    *row = 64 * index as u32 + word.trailing_zeros();
                    word &= word.wrapping_sub(1);
                }
                if word == 0 {
                    break;
                }
                len += 2;
            }
            len = end;
        }
        rows.truncate(count);
        return rows;
    }
    // Eight rows are written for each byte, and the next byte's overwrite those that it does not have.
    let (mut rows, mut len) = (vec![0; count + 64], 0);
    vectorized(
        #[inline(always)]
        || {
            for (word, first) in marked.bit_chunks().iter_padded().zip((0u32..).step_by(64)) {
                let (rows, mut filled) = (&mut rows[len..len + 64], 0);
                for (byte, first) in word.to_le_bytes().into_iter().zip((first..).step_by(8)) {
                    rows[filled..filled + 8].copy_from_slice(&SET_BITS[usize::from(byte)].map(|bit| first + bit));
                    filled += byte.count_ones() as usize;
                }
                len += filled;
            }
        },
    );
    rows.truncate(count);
    rows
}

/// For each byte, the positions of its set bits.
static SET_BITS: [[u32; 8]; 256] = {
    let (mut table, mut byte) = ([[0; 8]; 256], 1usize);
    while byte < 256 {
        let highest = byte.ilog2();
        table[byte] = table[byte - (1 << highest)];
        table[byte][byte.count_ones() as usize - 1] = highest;
        byte += 1;
    }
    table
};

/// The bits in the marked rows.
pub fn filter_bits(bits: &Mask, marked: &Mask) -> Mask {
    if !marked.has_false() {
        return bits.clone();
    }
    if !(marked & &!bits).has_true() {
        return Mask::new_set(marked.count_set_bits());
    }
    if super::has_long_runs(bits) {
        let cleared = ranks(marked, &rows_of(&(marked & &!bits)));
        return super::gaps::with_bits(
            &Mask::new_set(marked.count_set_bits()),
            cleared.into_iter().map(|row| (row, false)),
        );
    }
    take_bits(bits, &rows_of(marked))
}

/// How many marked rows come before each position.
pub fn ranks(marked: &Mask, positions: &[u32]) -> Vec<u32> {
    let running = |total: &mut u32, word: u64| Some((word, std::mem::replace(total, *total + word.count_ones())));
    let words: Vec<(u64, u32)> = marked.bit_chunks().iter_padded().chain([0]).scan(0, running).collect();
    let rank = |&position: &u32| {
        let (word, before) = words[position as usize / 64];
        before + (word & ((1 << (position % 64)) - 1)).count_ones()
    };
    positions.iter().map(rank).collect()
}
