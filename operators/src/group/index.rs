//! Numbers the groups in the order that their keys first occur.

use std::hash::BuildHasher;

use aggrow_document::Column;
use hashbrown::HashTable;

use super::canonical::mix;
use super::shortcut::Shortcut;
use super::vocabulary::Vocabulary;
use crate::collation::Collation;

const NO_GROUP: u32 = u32::MAX;

pub struct Index {
    shortcut: Shortcut,
    keys: Keys,
}

struct Keys {
    vocabularies: Vec<Vocabulary>,
    /// Groups by the hash of their canonical words. With one key, that word stands beside the group.
    groups: HashTable<(u64, u32)>,
    seed: u64,
    /// With one key, the groups of stored values, which are numbered already and need no second hash.
    by_stored_number: Vec<u32>,
    /// With several keys, the canonical words of each group's, group after group.
    canonical: Vec<u64>,
    /// For each key, its exact word in each group's earliest row. That decides whether `_id` is 1 or 1.0.
    exact: Vec<Vec<u64>>,
    first_ordinals: Vec<u64>,
}

impl Index {
    pub fn new(key_count: usize, capacity: usize, collation: &Collation) -> Self {
        let keys = Keys {
            vocabularies: (0..key_count).map(|_| Vocabulary::new(collation)).collect(),
            groups: HashTable::with_capacity(2 * capacity),
            seed: foldhash::fast::RandomState::default().hash_one(0),
            by_stored_number: Vec::new(),
            canonical: Vec::new(),
            exact: vec![Vec::new(); key_count],
            first_ordinals: Vec::with_capacity(capacity),
        };
        Self { shortcut: Shortcut::default(), keys }
    }

    pub fn len(&self) -> usize {
        self.keys.first_ordinals.len()
    }

    /// The groups of rows that have consecutive ordinals, and come after all that were seen before.
    pub fn assign(&mut self, keys: &[Column], first_ordinal: u64) -> Vec<u32> {
        let look_up = |rows: &[u32]| {
            let keys: Vec<Column> = keys.iter().map(|key| key.take(rows)).collect();
            self.keys.assign(&keys, |row| first_ordinal + u64::from(rows[row])).0
        };
        self.shortcut
            .groups(keys, look_up)
            .unwrap_or_else(|| self.keys.assign(keys, |row| first_ordinal + row as u64).0)
    }

    /// The groups of another index's keys, whose rows may have come at any time.
    pub fn merge(&mut self, keys: &[Column], first_ordinals: &[u64]) -> Vec<u32> {
        let (groups, words) = self.keys.assign(keys, |row| first_ordinals[row]);
        for (row, (&group, &ordinal)) in groups.iter().zip(first_ordinals).enumerate() {
            if ordinal < self.keys.first_ordinals[group as usize] {
                self.keys.first_ordinals[group as usize] = ordinal;
                self.keys.exact.iter_mut().zip(&words).for_each(|(exact, words)| exact[group as usize] = words[row]);
            }
        }
        groups
    }

    /// Each group's keys and the ordinal of its earliest row.
    pub fn finish(self) -> (Vec<Column>, Vec<u64>) {
        let Keys { vocabularies, exact, first_ordinals, .. } = self.keys;
        let keys = vocabularies.into_iter().zip(exact).map(|(vocabulary, words)| vocabulary.decode(&words));
        (keys.collect(), first_ordinals)
    }

    pub fn memory_size(&self) -> usize {
        let Keys { vocabularies, groups, by_stored_number, canonical, exact, first_ordinals, .. } = &self.keys;
        let words = exact.iter().chain([canonical, first_ordinals]).map(Vec::capacity).sum::<usize>();
        let vocabularies: usize = vocabularies.iter().map(Vocabulary::memory_size).sum();
        self.shortcut.memory_size()
            + groups.allocation_size()
            + 4 * by_stored_number.capacity()
            + 8 * words
            + vocabularies
    }
}

impl Keys {
    /// Each row's group, and the exact words of its keys.
    fn assign(&mut self, keys: &[Column], ordinal: impl Fn(usize) -> u64) -> (Vec<u32>, Vec<Vec<u64>>) {
        let words: Vec<Vec<u64>> =
            self.vocabularies.iter_mut().zip(keys).map(|(vocabulary, key)| vocabulary.encode(key)).collect();
        let canonical: Vec<Vec<u64>> =
            self.vocabularies.iter().zip(&words).map(|(vocabulary, words)| vocabulary.canonical_words(words)).collect();
        let (mut groups, mut new_rows) = (vec![0; keys[0].len()], Vec::new());
        match &canonical[..] {
            [only] => self.probe_one(only, &mut groups, &mut new_rows),
            several => self.probe_several(several, &mut groups, &mut new_rows),
        }
        for (exact, words) in self.exact.iter_mut().zip(&words) {
            exact.extend(new_rows.iter().map(|&row| words[row]));
        }
        self.first_ordinals.extend(new_rows.into_iter().map(ordinal));
        (groups, words)
    }

    fn probe_one(&mut self, words: &[u64], groups: &mut [u32], new_rows: &mut Vec<usize>) {
        self.by_stored_number.resize(self.vocabularies[0].stored_count(), NO_GROUP);
        let (seed, known) = (self.seed, self.first_ordinals.len());
        for (row, (&word, group)) in words.iter().zip(groups).enumerate() {
            let slot = match Vocabulary::stored_number(word) {
                Some(number) => &mut self.by_stored_number[number],
                None => {
                    let entry = self.groups.entry(mix(seed ^ word), |slot| slot.0 == word, |slot| mix(seed ^ slot.0));
                    &mut entry.or_insert((word, NO_GROUP)).into_mut().1
                }
            };
            if *slot == NO_GROUP {
                *slot = (known + new_rows.len()) as u32;
                new_rows.push(row);
            }
            *group = *slot;
        }
    }

    fn probe_several(&mut self, keys: &[Vec<u64>], groups: &mut [u32], new_rows: &mut Vec<usize>) {
        let mut hashes = vec![self.seed; groups.len()];
        for words in keys {
            hashes.iter_mut().zip(words).for_each(|(hash, word)| *hash = mix(*hash ^ word));
        }
        for (row, (hash, group)) in hashes.into_iter().zip(groups).enumerate() {
            let is_it = |&(other, group): &(u64, u32)| {
                let words = &self.canonical[group as usize * keys.len()..];
                other == hash && words.iter().zip(keys).all(|(&word, words)| word == words[row])
            };
            *group = match self.groups.find(hash, is_it) {
                Some(&(_, group)) => group,
                None => {
                    self.canonical.extend(keys.iter().map(|words| words[row]));
                    new_rows.push(row);
                    self.groups.insert_unique(hash, (hash, self.groups.len() as u32), |slot| slot.0).get().1
                }
            };
        }
    }
}
