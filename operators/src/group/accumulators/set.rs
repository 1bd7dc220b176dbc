//! `$addToSet`: values are appended as words, and now and then sorted into their groups to drop the repeats.

use aggrow_document::column::Lists;
use aggrow_document::{Column, Kind, Value};

use super::{
    Accumulator, Groups, States, group_offsets, keep, lists_with_ordinals, next_elements, read_words, sort_by_group,
};
use crate::group::canonical::mix;
use crate::group::vocabulary::Vocabulary;

/// Repeats are dropped when the members reach this many, or four times what was left the last time.
const FIRST_COMPACTION: usize = 1 << 20;

pub struct Set {
    group_count: usize,
    vocabulary: Vocabulary,
    owners: Vec<u32>,
    words: Vec<u64>,
    /// They decide whether 1 or 1.0 is the member, so a set that is only counted has none.
    ordinals: Option<Vec<u64>>,
    compact_at: usize,
}

impl Set {
    pub fn new(members_are_read: bool) -> Self {
        Self {
            group_count: 0,
            vocabulary: Vocabulary::default(),
            owners: Vec::new(),
            words: Vec::new(),
            ordinals: members_are_read.then(Vec::new),
            compact_at: FIRST_COMPACTION,
        }
    }

    fn append(&mut self, groups: Groups, owners: &[u32], values: &Column) {
        self.group_count = groups.count;
        self.owners.extend_from_slice(owners);
        self.words.extend(self.vocabulary.encode(values));
    }

    fn compact_if_due(&mut self) {
        if self.words.len() >= self.compact_at {
            let offsets = self.drop_repeats();
            self.owners.clear();
            offsets[1..].iter().zip(0..).for_each(|(&end, group)| self.owners.resize(end as usize, group));
            self.compact_at = FIRST_COMPACTION.max(4 * self.words.len());
        }
    }

    /// Leaves the distinct members sorted by group, and returns where each group's start.
    fn drop_repeats(&mut self) -> Vec<u32> {
        let mut offsets = group_offsets(&self.owners, self.group_count);
        let sorted = |items: &[u64]| sort_by_group(items.iter().copied(), &self.owners, &offsets);
        let (mut words, mut ordinals) = (sorted(&self.words), self.ordinals.as_deref().map(sorted));
        let (mut slots, mut start, mut kept) = (Vec::new(), 0, 0);
        for end in &mut offsets[1..] {
            let members = std::mem::replace(&mut start, *end as usize)..*end as usize;
            // An open-addressed table of positions among the kept words, counted from 1.
            slots.clear();
            slots.resize((2 * members.len()).next_power_of_two(), 0u32);
            let mask = slots.len() - 1;
            for member in members {
                let canonical = self.vocabulary.canonical(words[member]);
                let mut slot = mix(canonical) as usize & mask;
                while slots[slot] != 0 && self.vocabulary.canonical(words[slots[slot] as usize - 1]) != canonical {
                    slot = (slot + 1) & mask;
                }
                let is_new = slots[slot] == 0;
                if is_new {
                    kept += 1;
                    slots[slot] = kept;
                }
                let target = slots[slot] as usize - 1;
                if is_new || ordinals.as_ref().is_some_and(|ordinals| ordinals[member] < ordinals[target]) {
                    words[target] = words[member];
                    ordinals.iter_mut().for_each(|ordinals| ordinals[target] = ordinals[member]);
                }
            }
            *end = kept;
        }
        words.truncate(kept as usize);
        ordinals.iter_mut().for_each(|ordinals| ordinals.truncate(kept as usize));
        (self.words, self.ordinals) = (words, ordinals);
        offsets
    }
}

impl Accumulator for Set {
    fn update(&mut self, groups: Groups, argument: &Column, _: &[Column], first_ordinal: u64) {
        let present = argument.has_kind(|kind| kind != Kind::Missing);
        if self.ordinals.is_none() && !present.has_false() {
            self.append(groups, groups.of_rows, argument);
        } else {
            let (owners, ordinals) = keep(&present, groups, first_ordinal);
            self.append(groups, &owners, &argument.filter(&present));
            if let Some(known) = &mut self.ordinals {
                known.extend(ordinals);
            }
        }
        self.compact_if_due();
    }

    fn merge(&mut self, groups: Groups, states: &mut States) {
        let (owners, values) = next_elements(groups, states);
        self.append(groups, &owners, &values);
        if let Some(known) = &mut self.ordinals {
            known.extend_from_slice(&read_words(&next_elements(groups, states).1));
        }
    }

    fn into_states(mut self: Box<Self>) -> Vec<Column> {
        let members = Lists::new(self.drop_repeats(), self.vocabulary.decode(&self.words));
        match self.ordinals {
            Some(ordinals) => lists_with_ordinals(members, ordinals),
            None => vec![members.into()],
        }
    }

    fn finish(mut self: Box<Self>) -> Column {
        let offsets = self.drop_repeats();
        let members = match self.ordinals {
            Some(_) => self.vocabulary.decode(&self.words),
            None => Column::constant(Value::Null, self.words.len()),
        };
        Lists::new(offsets, members).into()
    }

    fn memory_size(&self) -> usize {
        let ordinals = self.ordinals.as_ref().map_or(0, Vec::capacity);
        self.vocabulary.memory_size() + 4 * self.owners.capacity() + 8 * (self.words.capacity() + ordinals)
    }
}
