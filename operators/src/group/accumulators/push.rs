//! `$push`: values are appended as they come, and sorted into their groups once.

use aggrow_document::column::Lists;
use aggrow_document::{Column, Kind};

use super::{
    Accumulator, Groups, States, group_offsets, keep, lists_with_ordinals, next_elements, read_words, sort_by_group,
};

#[derive(Default)]
pub struct Push {
    group_count: usize,
    chunks: Vec<Column>,
    chunk_bytes: usize,
    owners: Vec<u32>,
    ordinals: Vec<u64>,
}

impl Push {
    fn append(&mut self, groups: Groups, owners: &[u32], values: Column, ordinals: impl Iterator<Item = u64>) {
        let chunk = values.compacted();
        self.group_count = groups.count;
        self.chunk_bytes += chunk.memory_size();
        self.chunks.push(chunk);
        self.owners.extend_from_slice(owners);
        self.ordinals.extend(ordinals);
    }

    /// Each group's values in the order of their ordinals, and where each value was before.
    fn sorted(&mut self) -> (Lists, Vec<u32>) {
        let offsets = group_offsets(&self.owners, self.group_count);
        let mut sources = sort_by_group(0u32.., &self.owners, &offsets);
        if !self.ordinals.is_sorted() {
            for pair in offsets.windows(2) {
                sources[pair[0] as usize..pair[1] as usize].sort_by_key(|&source| self.ordinals[source as usize]);
            }
        }
        (Lists::new(offsets, Column::concat(&std::mem::take(&mut self.chunks)).take(&sources)), sources)
    }
}

impl Accumulator for Push {
    fn update(&mut self, groups: Groups, argument: &Column, _: &[Column], first_ordinal: u64) {
        let present = argument.has_kind(|kind| kind != Kind::Missing);
        let (owners, ordinals) = keep(&present, groups, first_ordinal);
        self.append(groups, &owners, argument.filter(&present), ordinals);
    }

    fn merge(&mut self, groups: Groups, states: &mut States) {
        let ((owners, values), (_, ordinals)) = (next_elements(groups, states), next_elements(groups, states));
        self.append(groups, &owners, values, read_words(&ordinals).iter().copied());
    }

    fn into_states(mut self: Box<Self>) -> Vec<Column> {
        let (values, sources) = self.sorted();
        lists_with_ordinals(values, sources.into_iter().map(|source| self.ordinals[source as usize]).collect())
    }

    fn finish(mut self: Box<Self>) -> Column {
        self.sorted().0.into()
    }

    fn memory_size(&self) -> usize {
        self.chunk_bytes + 4 * self.owners.capacity() + 8 * self.ordinals.capacity()
    }
}
