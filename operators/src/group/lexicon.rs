//! A hash table from fingerprints to words.
//!
//! Entries lie in the order that they came, so the commonest keys, which come early, share the cache. The slots hold
//! only their numbers, and are so sparse that a key is nearly always in the first one tried.

use foldhash::fast::RandomState;

use super::fingerprint::Fingerprint;

const SLOTS_PER_ENTRY: usize = 3;

#[derive(Clone, Copy)]
pub struct Entry {
    pub fingerprint: Fingerprint,
    pub word: u64,
}

pub struct Lexicon {
    pub hasher: RandomState,
    /// The first matches nothing, and is what an empty slot leads to.
    entries: Vec<Entry>,
    slots: Vec<u32>,
}

impl Default for Lexicon {
    fn default() -> Self {
        Self {
            hasher: RandomState::default(),
            entries: vec![Entry { fingerprint: Fingerprint::NONE, word: 0 }],
            slots: vec![0; 16],
        }
    }
}

impl Lexicon {
    /// The first slot that is tried for a fingerprint.
    #[inline(always)]
    pub fn home(&self, fingerprint: Fingerprint) -> usize {
        fingerprint.hash(&self.hasher) as usize & (self.slots.len() - 1)
    }

    /// The number of the entry in a slot.
    #[inline(always)]
    pub fn occupant(&self, slot: usize) -> u32 {
        self.slots[slot]
    }

    #[inline(always)]
    pub fn entry(&self, number: u32) -> &Entry {
        &self.entries[number as usize]
    }

    /// The slots from a fingerprint's own on.
    #[inline(always)]
    fn probe(&self, fingerprint: Fingerprint) -> impl Iterator<Item = usize> + use<> {
        let mask = self.slots.len() - 1;
        (self.home(fingerprint)..).map(move |slot| slot & mask)
    }

    #[inline(always)]
    pub fn find(&self, fingerprint: Fingerprint, is_it: impl Fn(u64) -> bool) -> Option<u64> {
        let numbers = self.probe(fingerprint).map(|slot| self.slots[slot]).take_while(|&number| number > 0);
        numbers
            .map(|number| self.entry(number))
            .find(|entry| entry.fingerprint == fingerprint && is_it(entry.word))
            .map(|entry| entry.word)
    }

    pub fn insert(&mut self, fingerprint: Fingerprint, word: u64) {
        self.entries.push(Entry { fingerprint, word });
        let mut unplaced = self.entries.len() - 1..self.entries.len();
        if SLOTS_PER_ENTRY * self.entries.len() > self.slots.len() {
            (self.slots, unplaced.start) = (vec![0; 2 * self.slots.len()], 1);
        }
        for number in unplaced {
            let free = self.probe(self.entries[number].fingerprint).find(|&slot| self.slots[slot] == 0);
            self.slots[free.expect("most slots are free")] = number as u32;
        }
    }

    pub fn memory_size(&self) -> usize {
        self.entries.capacity() * size_of::<Entry>() + 4 * self.slots.len()
    }
}
