//! Numbers the groups in the order that their keys first occur.

use aggrow_document::Column;
use aggrow_document::column::{gather, rows_of};

use super::hashed::{Hashed, Tuples};
use super::shortcut::Shortcut;
use super::vocabulary::Vocabulary;
use super::words::{WordTable, first_rows, rising_first_rows};
use crate::collation::Collation;

const NO_GROUP: u32 = u32::MAX;

pub struct Index {
    shortcut: Shortcut,
    keys: Keys,
}

struct Keys {
    vocabularies: Vec<Vocabulary>,
    /// With one key, the numbers of the words that hold their value.
    inline: WordTable,
    /// With one key, the groups of stored values and of inline ones. They are empty while those are their numbers.
    by_stored_number: Vec<u32>,
    by_inline_number: Vec<u32>,
    /// With several keys, the canonical words of each group.
    tuples: Hashed<Tuples>,
    /// For each key, its exact word in each group's earliest row. That decides whether `_id` is 1 or 1.0.
    exact: Vec<Vec<u64>>,
    first_ordinals: Vec<u64>,
}

impl Index {
    pub fn new(key_count: usize, capacity: usize, collation: &Collation) -> Self {
        let keys = Keys {
            vocabularies: (0..key_count)
                .map(|_| Vocabulary::new(collation, if key_count == 1 { capacity } else { 0 }))
                .collect(),
            inline: WordTable::with_capacity(capacity),
            by_inline_number: Vec::new(),
            tuples: Hashed::new(Tuples(vec![Vec::new(); key_count]), capacity),
            by_stored_number: Vec::new(),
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

    /// Some groups and how many of the rows each has, if that is quicker to tell than each row's group.
    pub fn tally(&mut self, keys: &[Column]) -> Option<(Vec<u32>, Vec<u64>)> {
        self.shortcut.tally(keys)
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
        let keys = vocabularies.into_iter().zip(exact).map(|(vocabulary, words)| vocabulary.decode(words));
        (keys.collect(), first_ordinals)
    }

    pub fn memory_size(&self) -> usize {
        let Keys { vocabularies, inline, tuples, by_stored_number, by_inline_number, exact, first_ordinals } =
            &self.keys;
        let words = exact.iter().chain(&tuples.distinct.0).chain([first_ordinals]).map(Vec::capacity).sum::<usize>();
        let vocabularies: usize = vocabularies.iter().map(Vocabulary::memory_size).sum();
        self.shortcut.memory_size()
            + tuples.table_size()
            + inline.memory_size()
            + 4 * (by_stored_number.capacity() + by_inline_number.capacity())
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
        let known = self.first_ordinals.len() as u32;
        let (groups, new_rows) = match &canonical[..] {
            [only] => self.probe_one(only),
            several => with_new_rows(self.tuples.number(several), known),
        };
        for (exact, words) in self.exact.iter_mut().zip(&words) {
            exact.extend(new_rows.iter().map(|&row| words[row as usize]));
        }
        self.first_ordinals.extend(new_rows.into_iter().map(|row| ordinal(row as usize)));
        (groups, words)
    }

    /// Each row's group, and the first rows of the new groups.
    fn probe_one(&mut self, words: &[u64]) -> (Vec<u32>, Vec<u32>) {
        let (known, stored) = (self.first_ordinals.len() as u32, self.vocabularies[0].stored_count());
        if stored == 0 {
            return with_new_rows(self.inline.numbers(words), known);
        }
        let is_inline = Column::pack(words, |word| Vocabulary::stored_number(word).is_none());
        if self.by_stored_number.is_empty() {
            if self.inline.len() == 0 && !is_inline.has_true() {
                let number = |&word| Vocabulary::stored_number(word).unwrap_or_default() as u32;
                let numbers: Vec<u32> = words.iter().map(number).collect();
                // A null, or a value that equals another, may not be stored in the order of its rows.
                if let Some(rows) =
                    rising_first_rows(&numbers, known).filter(|rows| known as usize + rows.len() == stored)
                {
                    return (numbers, rows);
                }
            }
            let so_far = if self.inline.len() == 0 { &mut self.by_stored_number } else { &mut self.by_inline_number };
            so_far.extend(0..known);
        }
        let inline = gather(words, &rows_of(&is_inline));
        let (numbers, mut groups) = (self.inline.numbers(&inline), vec![0; words.len()]);
        self.by_stored_number.resize(stored, NO_GROUP);
        self.by_inline_number.resize(self.inline.len(), NO_GROUP);
        let (mut next, mut numbers) = (known, numbers.into_iter());
        for (&word, group) in words.iter().zip(&mut groups) {
            let slot = match Vocabulary::stored_number(word) {
                Some(number) => &mut self.by_stored_number[number],
                None => &mut self.by_inline_number[numbers.next().unwrap_or_default() as usize],
            };
            *group = next.min(*slot);
            next += u32::from(*slot == NO_GROUP);
            *slot = *group;
        }
        with_new_rows(groups, known)
    }
}

fn with_new_rows(groups: Vec<u32>, known: u32) -> (Vec<u32>, Vec<u32>) {
    let new_rows = first_rows(&groups, known);
    (groups, new_rows)
}
