//! Numbers the groups in the order that their keys first occur.

use aggrow_document::Column;
use hashbrown::HashTable;

use super::canonical::mix;
use super::shortcut::Shortcut;
use super::vocabulary::Vocabulary;

pub struct Index {
    shortcut: Shortcut,
    keys: Keys,
}

struct Keys {
    vocabularies: Vec<Vocabulary>,
    groups: HashTable<u32>,
    seed: u64,
    /// The canonical words of each group's keys, group after group.
    canonical: Vec<u64>,
    /// For each key, its exact word in each group's earliest row. That decides whether `_id` is 1 or 1.0.
    exact: Vec<Vec<u64>>,
    first_ordinals: Vec<u64>,
}

impl Index {
    pub fn new(key_count: usize, capacity: usize) -> Self {
        let keys = Keys {
            vocabularies: (0..key_count).map(|_| Vocabulary::default()).collect(),
            groups: HashTable::with_capacity(capacity),
            seed: std::hash::BuildHasher::hash_one(&foldhash::fast::RandomState::default(), ()),
            canonical: Vec::with_capacity(capacity * key_count),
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
        (
            vocabularies.into_iter().zip(exact).map(|(vocabulary, words)| vocabulary.decode(&words)).collect(),
            first_ordinals,
        )
    }

    pub fn memory_size(&self) -> usize {
        let Keys { vocabularies, groups, canonical, first_ordinals, .. } = &self.keys;
        let words = 8 * (2 * canonical.capacity() + first_ordinals.capacity());
        let vocabularies: usize = vocabularies.iter().map(Vocabulary::memory_size).sum();
        self.shortcut.memory_size() + groups.allocation_size() + words + vocabularies
    }
}

impl Keys {
    /// Each row's group, and the exact words of its keys.
    fn assign(&mut self, keys: &[Column], ordinal: impl Fn(usize) -> u64) -> (Vec<u32>, Vec<Vec<u64>>) {
        let words: Vec<Vec<u64>> =
            self.vocabularies.iter_mut().zip(keys).map(|(vocabulary, key)| vocabulary.encode(key)).collect();
        let mut rows = vec![0; keys[0].len() * keys.len()];
        for (key, (vocabulary, words)) in self.vocabularies.iter().zip(&words).enumerate() {
            rows.chunks_exact_mut(keys.len()).zip(words).for_each(|(row, &word)| row[key] = vocabulary.canonical(word));
        }
        let mut new_rows = Vec::new();
        // The common widths are spelt out so that each gets a loop with its comparisons unrolled.
        let groups = match keys.len() {
            1 => self.probe(&rows, 1, &mut new_rows),
            2 => self.probe(&rows, 2, &mut new_rows),
            width => self.probe(&rows, width, &mut new_rows),
        };
        self.exact
            .iter_mut()
            .zip(&words)
            .for_each(|(exact, words)| exact.extend(new_rows.iter().map(|&row| words[row])));
        self.first_ordinals.extend(new_rows.into_iter().map(ordinal));
        (groups, words)
    }

    #[inline(always)]
    fn probe(&mut self, rows: &[u64], width: usize, new_rows: &mut Vec<usize>) -> Vec<u32> {
        let seed = self.seed;
        let hash = |words: &[u64]| words.iter().fold(seed, |hash, word| mix(hash ^ word));
        let mut groups = vec![0; rows.len() / width];
        for (row, (words, group)) in rows.chunks_exact(width).zip(&mut groups).enumerate() {
            let key_of = |&group: &u32| &self.canonical[group as usize * width..][..width];
            *group = match self.groups.find(hash(words), |group| key_of(group).iter().zip(words).all(|(a, b)| a == b)) {
                Some(&group) => group,
                None => {
                    let group = self.groups.len() as u32;
                    self.groups.insert_unique(hash(words), group, |group| hash(key_of(group)));
                    self.canonical.extend_from_slice(words);
                    new_rows.push(row);
                    group
                }
            };
        }
        groups
    }
}
