//! Which data files share a section. Fewer sections are quicker to read, and smaller ones quicker to build again.

use std::ops::Range;

use aggrow_storage::shred::GROUP_ROWS;
use aggrow_storage::stored::FileEntry;

use super::section::Section;
use crate::run::Task;
use crate::store::file_bytes;

/// A section is built again when one of its documents changes, so it covers no more than this many.
const SECTION_ROWS: u64 = 32 << 20;
/// It is also built again when one of its partitions is dropped. Fewer than this are not worth a second thread, either.
const FEW_ROWS: u64 = 1 << 20;
/// Sections are merged so many at a time, which bounds how often a state is written.
const FEWEST_MERGED: usize = 4;

pub struct Extents<'a> {
    files: &'a [FileEntry],
    /// The small files from here on are soon compacted.
    tail: usize,
    threads: u64,
    /// What one thread's states may take.
    pub memory_bytes: usize,
}

impl<'a> Extents<'a> {
    pub fn new(files: &'a [FileEntry], task: &Task) -> Self {
        let is_tail = |file: &&FileEntry| {
            2 * file.rows < GROUP_ROWS as u64
                && 2 * file.bson_bytes < file_bytes(task) as u64
                && file.partition == files[files.len() - 1].partition
        };
        Self {
            files,
            tail: files.len() - files.iter().rev().take_while(is_tail).count(),
            threads: task.threads as u64,
            memory_bytes: (task.resources.memory_limit / 8 / task.threads).min(512 << 20),
        }
    }

    fn rows(&self, parts: Range<usize>) -> u64 {
        self.files[parts].iter().map(|file| file.rows).sum()
    }

    /// A file that is likely to change has sections of its own: one in the tail, and one that has changed before.
    fn may_join(&self, parts: Range<usize>) -> bool {
        let files = &self.files[parts.clone()];
        let is_one_partition = files.iter().all(|file| file.partition == files[0].partition);
        parts.end <= self.tail
            && files.iter().all(|file| file.patch.is_none())
            && self.rows(parts) <= if is_one_partition { SECTION_ROWS } else { FEW_ROWS }
    }

    /// Consecutive files that lack the same rollups, in shares that keep all the threads busy.
    pub fn to_build(&self, lacking: &[Vec<usize>]) -> Vec<Range<usize>> {
        let wanted = || (0..self.files.len()).filter(|&file| !lacking[file].is_empty());
        let rows: u64 = wanted().map(|file| self.files[file].rows).sum();
        let share = FEW_ROWS.max(rows / (rows.div_ceil(SECTION_ROWS * self.threads) * self.threads).max(1));
        let mut runs: Vec<Range<usize>> = Vec::new();
        for file in wanted() {
            match runs.last_mut().filter(|run| run.end == file && lacking[run.start] == lacking[file]) {
                Some(run) if self.rows(run.clone()) < share && self.may_join(run.start..file + 1) => run.end += 1,
                _ => runs.push(file..file + 1),
            }
        }
        runs
    }

    /// Neighbours that fit in memory. None covers more than half of the whole, so each merge at least doubles a section.
    pub fn to_merge<'b>(&self, sections: &[Section<'b>]) -> Option<Vec<Section<'b>>> {
        let fits = |run: &&[Section]| {
            let bytes: u64 = run.iter().flat_map(|section| &section.derived.files).map(|file| file.bson_bytes).sum();
            run.iter().all(|section| section.irregular.is_some())
                && bytes <= self.memory_bytes as u64
                && self.may_join(run[0].parts.start..run[run.len() - 1].parts.end)
        };
        let is_even = |run: &&[Section]| {
            let rows = run.iter().map(|section| self.rows(section.parts.clone()));
            2 * rows.clone().max().unwrap_or_default() <= rows.sum()
        };
        (0..sections.len()).find_map(|start| {
            let runs = (start + FEWEST_MERGED..=sections.len()).map(|end| &sections[start..end]);
            runs.take_while(fits).filter(is_even).last().map(<[_]>::to_vec)
        })
    }
}
