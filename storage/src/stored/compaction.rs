//! Chooses small files to rewrite as one.

use std::ops::Range;

use super::FileEntry;

const FEWEST_FILES: usize = 4;

/// Neighbours of one partition, so that natural order survives, that fit in `file_bytes` of BSON.
///
/// None is more than half of the whole, so a document is rewritten only when its file at least doubles.
pub fn files_to_merge(files: &[FileEntry], file_bytes: u64) -> Option<Range<usize>> {
    (0..files.len()).find_map(|start| {
        let (mut total, mut largest) = (0, 0);
        let runs = files[start..]
            .iter()
            .take_while(|file| file.partition == files[start].partition)
            .zip(start + 1..)
            .map_while(|(file, end)| {
                (total, largest) = (total + file.bson_bytes, largest.max(file.bson_bytes));
                (total <= file_bytes).then_some((start..end, 2 * largest <= total))
            });
        runs.filter(|(run, is_even)| *is_even && run.len() >= FEWEST_FILES).last().map(|(run, _)| run)
    })
}
