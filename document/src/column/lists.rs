//! Arrays as one column of all their elements.

use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::ScalarBuffer;

use super::{Column, Data, Mask, Spans, ranks, rows_of};
use crate::{Document, Kind};

/// A list for each row. The offsets run from zero to the number of elements, and no element is missing.
#[derive(Clone, Debug)]
pub struct Lists {
    offsets: ScalarBuffer<u32>,
    elements: Arc<Column>,
}

impl Lists {
    pub fn new(offsets: impl Into<ScalarBuffer<u32>>, elements: Column) -> Self {
        let offsets = offsets.into();
        debug_assert_eq!((offsets[0], offsets[offsets.len() - 1] as usize), (0, elements.len));
        Self { offsets, elements: Arc::new(elements) }
    }

    /// A list for each of `len` rows, of that row's values in all the columns.
    pub fn across(columns: &[Column], len: usize) -> Self {
        let (len, width) = (len as u32, columns.len() as u32);
        let by_row: Vec<u32> = (0..len).flat_map(|row| (0..width).map(move |column| column * len + row)).collect();
        Self::new((0..=len).map(|row| row * width).collect::<Vec<_>>(), Column::concat(columns).take(&by_row))
    }

    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    #[inline]
    pub fn offsets(&self) -> &[u32] {
        &self.offsets
    }

    #[inline]
    pub fn elements(&self) -> &Column {
        &self.elements
    }

    #[inline]
    pub fn range(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    #[inline]
    pub fn ranges(&self) -> impl ExactSizeIterator<Item = Range<u32>> + Clone {
        self.offsets.windows(2).map(|pair| pair[0]..pair[1])
    }

    #[must_use]
    pub fn with_elements(&self, elements: Column) -> Self {
        Self::new(self.offsets.clone(), elements)
    }

    /// The row that each element belongs to.
    pub fn parents(&self) -> Vec<u32> {
        // Marking each list's end and summing the marks has no branch to mispredict on lists of uneven length.
        let mut parents = vec![0u32; self.elements.len + 1];
        self.offsets[1..].iter().for_each(|&end| parents[end as usize] += 1);
        parents.pop();
        let mut row = 0;
        for parent in &mut parents {
            row += *parent;
            *parent = row;
        }
        parents
    }

    /// The rows that have a marked element.
    pub fn any(&self, marked: &Mask) -> Mask {
        if !marked.has_true() {
            return Mask::new_unset(self.rows());
        }
        let counts = ranks(marked, &self.offsets);
        Mask::collect_bool(self.rows(), |row| counts[row] != counts[row + 1])
    }

    /// The lists with only the marked elements.
    #[must_use]
    pub fn retain(&self, marked: &Mask) -> Self {
        if !marked.has_false() {
            return self.clone();
        }
        Self::new(ranks(marked, &self.offsets), self.elements.take(&rows_of(marked)))
    }

    /// One element of each list, or missing. `position` is given the row and the list's length.
    pub fn pick(&self, position: impl Fn(usize, usize) -> Option<usize>) -> Column {
        let mut picked = Vec::with_capacity(self.rows());
        let found = Mask::collect_bool(self.rows(), |row| {
            let range = self.range(row);
            let element = position(row, range.len()).filter(|&position| position < range.len());
            element.map(|position| picked.push((range.start + position) as u32)).is_some()
        });
        let missing = Column::missing(self.rows() - picked.len());
        Column::merge(&found, &self.elements.take(&picked), &missing)
    }

    pub(super) fn take(&self, rows: &[u32]) -> Self {
        const STRIDE: usize = 8;
        let mut offsets = vec![0; rows.len() + 1];
        let mut total = 0usize;
        for (offset, &row) in offsets[1..].iter_mut().zip(rows) {
            total += self.range(row as usize).len();
            *offset = u32::try_from(total).expect("a batch holds fewer than four billion elements");
        }
        // Writing a whole stride and letting the next list overwrite the excess keeps short lists free of branches.
        let mut elements = vec![0; total + STRIDE];
        for (&row, pair) in rows.iter().zip(offsets.windows(2)) {
            let (mut source, mut target) = (self.offsets[row as usize], pair[0] as usize);
            loop {
                let stride: [u32; STRIDE] = std::array::from_fn(|step| source.wrapping_add(step as u32));
                elements[target..target + STRIDE].copy_from_slice(&stride);
                (source, target) = (source.wrapping_add(STRIDE as u32), target + STRIDE);
                if target >= pair[1] as usize {
                    break;
                }
            }
        }
        Self::new(offsets, self.elements.take(&elements[..total]))
    }

    #[must_use]
    pub fn slice(&self, start: usize, len: usize) -> Self {
        let offsets = &self.offsets[start..=start + len];
        let elements = self.elements.slice(offsets[0] as usize, (offsets[len] - offsets[0]) as usize);
        Self::new(offsets.iter().map(|offset| offset - offsets[0]).collect::<Vec<_>>(), elements)
    }
}

impl From<Lists> for Column {
    fn from(lists: Lists) -> Self {
        Self::new(lists.rows(), Data::Lists(lists))
    }
}

impl Column {
    /// The arrays of the column, with an empty list for any other value. `None` if no row can be an array.
    pub fn arrays(&self) -> Option<Lists> {
        match &self.data {
            Data::Lists(lists) => Some(lists.clone()),
            Data::Dynamic(kinds, payloads) if kinds.contains(&(Kind::Array as u8)) => {
                Some(cut_elements(kinds, payloads))
            }
            Data::Dictionary(dictionary)
                if matches!(dictionary.entries().column().kind(), None | Some(Kind::Array)) =>
            {
                self.flatten().arrays()
            }
            Data::Constant(value) if value.kind() == Kind::Array => {
                Some(Self::from_iter([value.get()]).arrays()?.take(&vec![0; self.len]))
            }
            _ => self.arrays_of_exceptions(),
        }
    }
}

fn cut_elements(kinds: &[u8], payloads: &Spans) -> Lists {
    let (mut offsets, mut found, mut starts, mut ends) = (vec![0], Vec::new(), Vec::new(), Vec::new());
    for (row, payload) in payloads.iter().enumerate() {
        if kinds[row] == Kind::Array as u8 {
            for element in Document::new(payload).elements() {
                found.push(element.kind as u8);
                starts.push(payloads.start(row) + element.payload.start as u64);
                ends.push(payloads.start(row) + element.payload.end as u64);
            }
        }
        offsets.push(found.len() as u32);
    }
    Lists::new(offsets, Column::dynamic(found, Spans::new(starts, ends, payloads.bytes().clone())))
}
