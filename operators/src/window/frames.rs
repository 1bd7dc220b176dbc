//! The frames of a run's rows, and two ways to pass along them in linear time.

use std::ops::Range;

use aggrow_document::Column;
use aggrow_document::column::{Mask, ScalarBuffer, gather, ranks, take_bits};

/// Ranges of rows whose starts and ends never fall. Neighbouring rows that have the same range share it.
#[derive(Clone)]
pub struct Frames {
    starts: Vec<u32>,
    ends: Vec<u32>,
    /// The first frame of each partition.
    firsts: ScalarBuffer<u32>,
    /// The frames that had no rows even before any were left out.
    vacant: Mask,
    /// Each row's frame, if any are shared.
    of_rows: Option<ScalarBuffer<u32>>,
    /// MongoDB has other code for frames that rows leave, and it differs in some types and ties.
    pub slides: bool,
}

/// A summary of consecutive rows, which gains them at the back and loses them at the front.
pub trait Slider {
    fn add(&mut self, row: usize);

    fn remove(&mut self, row: usize);

    /// Removes all the rows that it holds.
    fn clear(&mut self, held: Range<usize>) {
        held.for_each(|row| self.remove(row));
    }
}

impl Frames {
    /// Takes each row's start and end, and the offsets of the partitions.
    pub fn new(mut starts: Vec<u32>, mut ends: Vec<u32>, offsets: &[u32], slides: bool) -> Self {
        let (mut of_rows, mut count) = (vec![0; starts.len()], 0);
        for row in 0..starts.len() {
            let range = (starts[row], ends[row].max(starts[row]));
            if count == 0 || range != (starts[count - 1], ends[count - 1]) {
                (starts[count], ends[count]) = range;
                count += 1;
            }
            of_rows[row] = count as u32 - 1;
        }
        starts.truncate(count);
        ends.truncate(count);
        let firsts = offsets.iter().filter_map(|&row| of_rows.get(row as usize).copied()).collect();
        let vacant = Mask::collect_bool(count, |frame| starts[frame] == ends[frame]);
        Self { starts, ends, firsts, vacant, of_rows: (count < of_rows.len()).then(|| of_rows.into()), slides }
    }

    pub fn ranges(&self) -> impl ExactSizeIterator<Item = Range<usize>> + Clone {
        self.starts.iter().zip(&self.ends).map(|(&start, &end)| start as usize..end as usize)
    }

    /// Gives each row the result of its frame.
    pub fn spread(&self, results: Column) -> Column {
        match &self.of_rows {
            Some(of_rows) if 2 * results.len() <= of_rows.len() => results.repeat(of_rows),
            Some(of_rows) => results.take(of_rows),
            None => results,
        }
    }

    /// The same frames, with one of its own for each row.
    pub fn unshared(self) -> Self {
        let Some(of_rows) = &self.of_rows else { return self };
        let first_row = |&frame: &u32| of_rows.partition_point(|&other| other < frame) as u32;
        let (firsts, vacant) = (self.firsts.iter().map(first_row).collect(), take_bits(&self.vacant, of_rows));
        Self { firsts, vacant, ..self.map(|edges| gather(edges, of_rows)) }
    }

    /// The same frames, with each edge moved by a function that never falls.
    pub fn map(&self, edges: impl Fn(&[u32]) -> Vec<u32>) -> Self {
        Self {
            starts: edges(&self.starts),
            ends: edges(&self.ends),
            firsts: self.firsts.clone(),
            vacant: self.vacant.clone(),
            of_rows: None,
            slides: self.slides,
        }
    }

    /// The same frames over just the marked rows.
    pub fn among(&self, marked: &Mask) -> Self {
        self.map(|edges| if marked.has_false() { ranks(marked, edges) } else { edges.to_vec() })
    }

    /// The same frames over the steps from each row to the next.
    pub fn between_rows(&self) -> Self {
        let ends = self.starts.iter().zip(&self.ends).map(|(&start, &end)| end.saturating_sub(1).max(start)).collect();
        Self { ends, of_rows: None, ..self.clone() }
    }

    /// Reads the slider as it stands at each frame. As in MongoDB, rows enter before others leave, and those between two
    /// frames pass through unless the first was vacant.
    #[inline]
    pub fn slide<S: Slider, T>(
        &self,
        mut slider: S,
        mut read: impl FnMut(&mut S, Range<usize>) -> T,
    ) -> impl Iterator<Item = T> {
        let (mut held, mut firsts, mut starts_anew) = (0..0, self.firsts.iter().peekable(), true);
        self.ranges().zip(0..).map(move |(range, frame)| {
            while firsts.next_if_eq(&&frame).is_some() {
                slider.clear(std::mem::take(&mut held));
                starts_anew = true;
            }
            if std::mem::replace(&mut starts_anew, self.vacant.value(frame as usize)) {
                held = range.start..range.start;
            }
            (held.end..range.end).for_each(|row| slider.add(row));
            (held.start..range.start).for_each(|row| slider.remove(row));
            held = range.clone();
            read(&mut slider, range)
        })
    }

    /// Joins the rows of each frame by an associative function. Nothing is ever taken back, so no error builds up.
    ///
    /// A frame is a suffix of some earlier frame, all of whose suffixes are at hand, joined to the rows added since.
    #[inline]
    pub fn fold<T: Copy>(
        &self,
        empty: T,
        of_row: impl Fn(usize) -> T,
        join: impl Fn(T, T) -> T,
    ) -> impl Iterator<Item = T> {
        let (mut suffixes, mut added, mut since) = (vec![empty], 0..0, empty);
        self.ranges().map(move |range| {
            if range.start >= added.end {
                (added, since) = (range.start..range.start, empty);
            } else if range.start > added.start {
                suffixes.truncate(1);
                range.clone().rev().for_each(|row| suffixes.push(join(of_row(row), suffixes[suffixes.len() - 1])));
                (added, since) = (range.end..range.end, empty);
            }
            since = (added.end..range.end).fold(since, |since, row| join(since, of_row(row)));
            added.end = range.end;
            join(suffixes[added.start - range.start], since)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_frames(random: &mut fastrand::Rng, len: u32) -> Frames {
        let [starts, ends] = [(); 2].map(|()| {
            let mut edges: Vec<u32> = (0..len).map(|_| random.u32(0..=len)).collect();
            edges.sort_unstable();
            edges
        });
        Frames::new(starts, ends, &[0, len], true)
    }

    impl Slider for u64 {
        fn add(&mut self, row: usize) {
            assert_eq!(*self >> row, 0, "rows enter at the back");
            *self |= 1 << row;
        }

        fn remove(&mut self, row: usize) {
            assert_eq!(self.trailing_zeros() as usize, row, "rows leave at the front");
            *self ^= 1 << row;
        }
    }

    #[test]
    fn both_passes_see_each_row_of_a_frame_once() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in (1..40).cycle().take(500) {
            let frames = random_frames(&mut random, len);
            let expected: Vec<u64> = frames.ranges().map(|range| range.map(|row| 1 << row).sum()).collect();
            assert_eq!(frames.fold(0, |row| 1 << row, |a, b| a + b).collect::<Vec<u64>>(), expected);
            assert_eq!(frames.slide(0u64, |rows, _| *rows).collect::<Vec<_>>(), expected);
        }
    }
}
