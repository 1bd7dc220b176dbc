//! `$addToSet` and `$setUnion`: values are appended as words, and now and then sorted into their groups to drop the repeats.

use std::ops::Range;

use aggrow_document::column::Lists;
use aggrow_document::{Column, Value};

use super::{Accumulator, Groups, Intake, States, lists_with_ordinals, next_elements, read_words};
use crate::collation::Collation;
use crate::group::canonical::mix;
use crate::group::ordering::{group_offsets, sort_by_group};
use crate::group::vocabulary::Vocabulary;
use crate::group::words::WordTable;

/// Repeats are first dropped when there are this many members.
const FIRST_COMPACTION: usize = 1 << 18;
/// Enough members to drop the repeats among with a table that stays in the cache.
const CACHED_MEMBERS: usize = 1 << 12;
/// Among so few, comparing each with those before is quicker than a table.
const FEW_MEMBERS: usize = 32;

pub struct Set {
    takes_elements: bool,
    group_count: usize,
    vocabulary: Vocabulary,
    owners: Vec<u32>,
    members: Members,
    compact_at: usize,
    /// Whether the last compaction found enough repeats to repay it.
    compaction_pays: bool,
}

struct Members {
    words: Vec<u64>,
    /// They decide whether 1 or 1.0 is the member, so a set that is only counted has none.
    ordinals: Option<Vec<u64>>,
}

impl Set {
    pub fn new(takes_elements: bool, members_are_read: bool, collation: &Collation) -> Self {
        Self {
            takes_elements,
            group_count: 0,
            vocabulary: Vocabulary::new(collation, 0),
            owners: Vec::new(),
            members: Members { words: Vec::new(), ordinals: members_are_read.then(Vec::new) },
            compact_at: FIRST_COMPACTION,
            compaction_pays: true,
        }
    }

    fn append(&mut self, groups: Groups, values: &Column) {
        self.group_count = groups.count;
        self.members.words.extend(self.vocabulary.encode(values));
    }

    fn compact_if_due(&mut self) {
        let before = self.owners.len();
        if before >= self.compact_at {
            let offsets = self.sort_by_group(true);
            offsets[1..].iter().zip(0..).for_each(|(&end, group)| self.owners.resize(end as usize, group));
            self.compaction_pays = 2 * self.owners.len() < before;
            self.compact_at = FIRST_COMPACTION.max(self.owners.len() * if self.compaction_pays { 4 } else { 32 });
        }
    }

    /// Returns where each group's members start, in place of their owners.
    fn sort_by_group(&mut self, drops_repeats: bool) -> Vec<u32> {
        let mut offsets = group_offsets(&self.owners, self.group_count);
        self.members.sort(0..self.owners.len(), &self.owners, &offsets);
        self.owners = Vec::new();
        if drops_repeats {
            let are_all_stored = self.vocabulary.are_own_numbers(&self.members.words);
            let mut sieve = Sieve {
                members: &mut self.members,
                vocabulary: &self.vocabulary,
                seen: WordTable::with_capacity(0),
                places: vec![0; if are_all_stored { self.vocabulary.stored_count() } else { 0 }],
                numbers: Vec::new(),
                kept: 0,
            };
            let mut start = 0;
            for end in &mut offsets[1..] {
                sieve.sift_group(std::mem::replace(&mut start, *end as usize)..*end as usize);
                *end = sieve.kept as u32;
            }
            let kept = sieve.kept;
            self.members.buffers().for_each(|buffer| buffer.truncate(kept));
        }
        offsets
    }
}

impl Members {
    fn buffers(&mut self) -> impl Iterator<Item = &mut Vec<u64>> {
        std::iter::once(&mut self.words).chain(&mut self.ordinals)
    }

    fn sort(&mut self, range: Range<usize>, buckets: &[u32], offsets: &[u32]) {
        for buffer in self.buffers().filter(|_| offsets.len() > 2) {
            let sorted = sort_by_group(buffer[range.clone()].iter().copied(), buckets, offsets);
            if sorted.len() == buffer.len() { *buffer = sorted } else { buffer[range.clone()].copy_from_slice(&sorted) }
        }
    }
}

/// Moves the distinct members of one group after another to the front.
struct Sieve<'a> {
    members: &'a mut Members,
    vocabulary: &'a Vocabulary,
    seen: WordTable,
    /// If all members are stored values, then for each of those, one more than where it was last kept.
    places: Vec<u32>,
    /// Each member's position among the distinct ones of its group.
    numbers: Vec<u32>,
    kept: usize,
}

impl Sieve<'_> {
    fn sift_group(&mut self, range: Range<usize>) {
        if range.len() <= 2 * CACHED_MEMBERS || !self.places.is_empty() {
            return self.sift(range);
        }
        let count = (range.len() / CACHED_MEMBERS).next_power_of_two();
        let bucket = |word| (mix(word) >> 32) as u32 & (count as u32 - 1);
        let buckets: Vec<u32> =
            self.vocabulary.canonical_words(&self.members.words[range.clone()]).into_iter().map(bucket).collect();
        let offsets = group_offsets(&buckets, count);
        self.members.sort(range.clone(), &buckets, &offsets);
        offsets.windows(2).for_each(|pair| self.sift(range.start + pair[0] as usize..range.start + pair[1] as usize));
    }

    fn sift(&mut self, range: Range<usize>) {
        let Members { words, ordinals } = &mut *self.members;
        let members = &words[range.clone()];
        let count = if !self.places.is_empty() {
            number_stored(members, &mut self.places, self.kept as u32, &mut self.numbers)
        } else if members.len() <= FEW_MEMBERS {
            number_few(members.iter().map(|&word| self.vocabulary.canonical(word)), &mut self.numbers)
        } else {
            self.seen.reset(members.len().min(2 * CACHED_MEMBERS));
            self.numbers = self.seen.numbers(&self.vocabulary.canonical_words(members));
            self.seen.len()
        };
        let targets = range.zip(self.numbers.iter().map(|&number| self.kept + number as usize));
        match ordinals {
            // Any of the equal words will do for a set that is only counted.
            None => targets.for_each(|(member, target)| words[target] = words[member]),
            Some(ordinals) => {
                let mut next = self.kept;
                for (member, target) in targets {
                    let is_earliest = (target == next) | (ordinals[member] < ordinals[target]);
                    let source = std::hint::select_unpredictable(is_earliest, member, target);
                    (words[target], ordinals[target]) = (words[source], ordinals[source]);
                    next += usize::from(target == next);
                }
            }
        }
        self.kept += count;
    }
}

/// Numbers the words in order of first occurrence, and returns how many are distinct.
fn number_few(words: impl Iterator<Item = u64>, numbers: &mut Vec<u32>) -> usize {
    let (mut distinct, mut count) = ([0; FEW_MEMBERS], 0);
    numbers.clear();
    for word in words {
        let number = distinct[..count].iter().position(|&known| known == word).unwrap_or(count);
        distinct[number] = word;
        count = count.max(number + 1);
        numbers.push(number as u32);
    }
    count
}

/// Like [`number_few`] for stored values. `first` is where the distinct ones will start.
fn number_stored(words: &[u64], places: &mut [u32], first: u32, numbers: &mut Vec<u32>) -> usize {
    let mut end = first;
    numbers.clear();
    numbers.extend(words.iter().map(|&word| {
        let place = &mut places[Vocabulary::stored_number(word).unwrap_or_default()];
        let is_new = *place <= first;
        end += u32::from(is_new);
        *place = std::hint::select_unpredictable(is_new, end, *place);
        *place - 1 - first
    }));
    (end - first) as usize
}

impl Accumulator for Set {
    fn update(&mut self, groups: Groups, inputs: &[Column], first_ordinal: u64) {
        let intake = Intake::new(&inputs[0], self.takes_elements);
        intake.append_owners(groups, &mut self.owners);
        self.members.ordinals.iter_mut().for_each(|ordinals| intake.append_ordinals(first_ordinal, ordinals));
        self.append(groups, &intake.values);
        self.compact_if_due();
    }

    fn merge(&mut self, groups: Groups, states: &mut States) {
        let (owners, values) = next_elements(groups, states);
        self.owners.extend(owners);
        self.append(groups, &values);
        if let Some(known) = &mut self.members.ordinals {
            known.extend_from_slice(&read_words(&next_elements(groups, states).1));
            self.compact_if_due();
        }
    }

    fn into_states(mut self: Box<Self>) -> Vec<Column> {
        let members = Lists::new(self.sort_by_group(self.compaction_pays), self.vocabulary.decode(self.members.words));
        match self.members.ordinals {
            Some(ordinals) => lists_with_ordinals(members, ordinals),
            None => vec![members.into()],
        }
    }

    fn finish(mut self: Box<Self>) -> Vec<Column> {
        let offsets = self.sort_by_group(true);
        let members = match self.members.ordinals {
            Some(_) => self.vocabulary.decode(self.members.words),
            None => Column::constant(Value::Null, self.members.words.len()),
        };
        vec![Lists::new(offsets, members).into()]
    }

    fn memory_size(&self) -> usize {
        let words = self.members.words.capacity() + self.members.ordinals.as_ref().map_or(0, Vec::capacity);
        self.vocabulary.memory_size() + 4 * self.owners.capacity() + 8 * words
    }
}
