//! `$push` and `$concatArrays`: values are appended as they come, and sorted into their groups once.

use aggrow_document::Column;
use aggrow_document::column::Lists;

use super::{Accumulator, Groups, Intake, States, lists_with_ordinals, next_elements, read_words};
use crate::group::ordering::{group_offsets, sort_by_group};

#[derive(Default)]
pub struct Push {
    takes_elements: bool,
    group_count: usize,
    chunks: Vec<Column>,
    chunk_bytes: usize,
    owners: Vec<u32>,
    ordinals: Vec<u64>,
}

impl Push {
    pub fn new(takes_elements: bool) -> Self {
        Self { takes_elements, ..Self::default() }
    }

    fn append(&mut self, groups: Groups, values: &Column) {
        let chunk = values.compacted();
        self.group_count = groups.count;
        // Joining the chunks looks up their dictionaries.
        self.chunk_bytes += chunk.memory_size().max(chunk.weight());
        self.chunks.push(chunk);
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
    fn update(&mut self, groups: Groups, inputs: &[Column], first_ordinal: u64) {
        let intake = Intake::new(&inputs[0], self.takes_elements);
        intake.append_owners(groups, &mut self.owners);
        intake.append_ordinals(first_ordinal, &mut self.ordinals);
        self.append(groups, &intake.values);
    }

    fn merge(&mut self, groups: Groups, states: &mut States) {
        let ((owners, values), (_, ordinals)) = (next_elements(groups, states), next_elements(groups, states));
        self.owners.extend(owners);
        self.ordinals.extend_from_slice(&read_words(&ordinals));
        self.append(groups, &values);
    }

    fn into_states(mut self: Box<Self>) -> Vec<Column> {
        let (values, sources) = self.sorted();
        lists_with_ordinals(values, sources.into_iter().map(|source| self.ordinals[source as usize]).collect())
    }

    fn finish(mut self: Box<Self>) -> Vec<Column> {
        vec![self.sorted().0.into()]
    }

    fn memory_size(&self) -> usize {
        self.chunk_bytes + 4 * self.owners.capacity() + 8 * self.ordinals.capacity()
    }
}
