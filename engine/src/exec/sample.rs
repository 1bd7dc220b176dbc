//! `$sample` of a collection. It keeps the rows with the lowest random keys, but draws keys only for those that can win.

use aggrow_document::{Column, Result};
use aggrow_storage::Batch;

use super::fetch::{address, fetch, row_groups};
use super::scan::Scanner;
use super::top_k::Top;
use crate::run::{Task, fold};

struct Reservoir {
    size: usize,
    /// Keys between 0 and 1, and the addresses of their rows.
    entries: Vec<(f64, u64)>,
    /// No row with a higher key can win.
    cutoff: f64,
}

impl Reservoir {
    fn offer(&mut self, part: usize, batch: &Batch) {
        let (mut row, mut positions) = (self.misses(), None);
        while row < batch.documents.len() {
            let position = positions.get_or_insert_with(|| batch.positions())[row];
            self.entries.push((self.cutoff * fastrand::f64(), address(part, position)));
            if self.entries.len() > 2 * self.size {
                self.cutoff = self.entries.select_nth_unstable_by(self.size, |a, b| a.0.total_cmp(&b.0)).1.0;
                self.entries.truncate(self.size);
            }
            row = self.misses().saturating_add(row + 1);
        }
    }

    /// How many rows in a run have keys above the cutoff, which is a geometric variable.
    fn misses(&self) -> usize {
        ((-fastrand::f64()).ln_1p() / (-self.cutoff).ln_1p()) as usize
    }
}

impl Top {
    pub(super) fn sample(&self, task: &Task, scanner: &Scanner) -> Result<Column> {
        let parts = row_groups(task, scanner)?;
        let start = |_| Reservoir { size: self.limit, entries: Vec::new(), cutoff: 1.0 };
        let reservoirs = fold(task, parts.iter().map(Ok), start, |reservoir, index, part| {
            scanner.scan.run_rows(part, &mut |batch| {
                reservoir.offer(index, &batch);
                Ok(())
            })
        })?;
        let mut entries: Vec<_> = reservoirs.into_iter().flat_map(|reservoir| reservoir.entries).collect();
        entries.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let addresses: Vec<u64> = entries.iter().take(self.limit).map(|&(_, address)| address).collect();
        fetch(task, scanner, &parts, &addresses, &self.output)
    }
}
