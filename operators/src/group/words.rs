//! Numbers 64-bit words in the order that they first occur.

use aggrow_document::Column;
use aggrow_document::column::{gather, rows_of};

use super::canonical::mix;

/// So sparse that a word is nearly always in the first slot tried, or that slot is free.
const SLOTS_PER_WORD: usize = 4;
/// Room is made for this many new words at a time.
const STRIDE: usize = 512;

/// One word, or a few that are compared together.
pub trait Word: Copy + Default + PartialEq {
    fn hash(self, seed: u64) -> usize;
}

impl Word for u64 {
    #[inline(always)]
    fn hash(self, seed: u64) -> usize {
        mix(seed ^ self) as usize
    }
}

/// Whether a word is new is often a coin toss, so numbering has no branch on that.
#[derive(Clone, Debug)]
pub struct WordTable<W = u64> {
    /// The first is what a free slot leads to.
    words: Vec<W>,
    /// Positions in `words`.
    slots: Vec<u32>,
    /// How many words to make room for at first.
    capacity: usize,
    seed: u64,
}

impl<W: Word> Default for WordTable<W> {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl<W: Word> WordTable<W> {
    pub fn with_capacity(capacity: usize) -> Self {
        Self { words: vec![W::default()], slots: Vec::new(), capacity, seed: fastrand::u64(..) }
    }

    pub(crate) fn len(&self) -> usize {
        self.words.len() - 1
    }

    /// Forgets all words, and makes room for about so many.
    pub fn reset(&mut self, capacity: usize) {
        self.words.truncate(1);
        self.slots.clear();
        self.capacity = capacity;
    }

    /// Each word's number. Those that are new get the next ones.
    pub fn numbers(&mut self, words: &[W]) -> Vec<u32> {
        let mut numbers = vec![0; words.len()];
        for (words, numbers) in words.chunks(STRIDE).zip(numbers.chunks_mut(STRIDE)) {
            self.make_room(words.len());
            let (mut homes, mask) = ([0; STRIDE], self.slots.len() - 1);
            std::iter::zip(&mut homes, words).for_each(|(home, word)| *home = (word.hash(self.seed) & mask) as u32);
            // These loops do little but load, so that dozens of cache misses overlap. They find most of the known words.
            std::iter::zip(&mut *numbers, &homes).for_each(|(number, &home)| *number = self.slots[home as usize]);
            let mut is_other = [false; STRIDE];
            for ((is_other, number), &word) in is_other.iter_mut().zip(&mut *numbers).zip(words) {
                *is_other = (self.words[*number as usize] != word) | (*number == 0);
                *number = number.wrapping_sub(1);
            }
            self.probe(&rows_of(&Column::pack(&is_other[..words.len()], |is_other| is_other)), words, &homes, numbers);
        }
        numbers
    }

    /// Each word's number, or `u32::MAX` if it has none.
    pub fn find(&self, words: &[W]) -> Vec<u32> {
        let Some(mask) = self.slots.len().checked_sub(1) else { return vec![u32::MAX; words.len()] };
        let homes: Vec<u32> = words.iter().map(|word| (word.hash(self.seed) & mask) as u32).collect();
        let mut positions = gather(&self.slots, &homes);
        let found = gather(&self.words, &positions);
        for (((position, found), &word), home) in positions.iter_mut().zip(found).zip(words).zip(homes) {
            if (*position != 0) & (found != word) {
                let mut later = (home as usize + 1..).map(|slot| self.slots[slot & mask]);
                *position = later.find(|&at| at == 0 || self.words[at as usize] == word).unwrap_or_default();
            }
            *position = position.wrapping_sub(1);
        }
        positions
    }

    fn probe(&mut self, rows: &[u32], words: &[W], homes: &[u32], numbers: &mut [u32]) {
        let (mut next, mask) = (self.words.len(), self.slots.len() - 1);
        self.words.resize(next + rows.len(), W::default());
        let (known, slots) = (&mut self.words[..], &mut self.slots[..=mask]);
        for row in rows.iter().map(|&row| row as usize) {
            let (word, mut slot) = (words[row], homes[row] as usize & mask);
            known[0] = word;
            while known[slots[slot] as usize] != word {
                slot = (slot + 1) & mask;
            }
            let is_new = slots[slot] == 0;
            slots[slot] = std::hint::select_unpredictable(is_new, next as u32, slots[slot]);
            known[next] = word;
            next += usize::from(is_new);
            numbers[row] = slots[slot] - 1;
        }
        self.words.truncate(next);
    }

    fn make_room(&mut self, more: usize) {
        let wanted = (SLOTS_PER_WORD * self.len().max(self.capacity)).max(2 * (self.len() + more));
        if wanted <= self.slots.len() {
            return;
        }
        self.slots.clear();
        self.slots.resize(wanted.next_power_of_two(), 0);
        let mask = self.slots.len() - 1;
        for (position, word) in (0..).zip(&self.words).skip(1) {
            let mut slots = (word.hash(self.seed) & mask..).map(|slot| slot & mask);
            let free = slots.find(|&slot| self.slots[slot] == 0).expect("most slots are free");
            self.slots[free] = position;
        }
    }

    pub fn memory_size(&self) -> usize {
        size_of::<W>() * self.words.capacity() + 4 * self.slots.capacity()
    }
}

/// The rows at which numbers from `next` on first occur, given that they do so in rising order.
pub fn first_rows(numbers: &[u32], next: u32) -> Vec<u32> {
    rising_first_rows(numbers, next).expect("numbers are given out in order")
}

/// Like [`first_rows`], if they do.
pub fn rising_first_rows(numbers: &[u32], mut next: u32) -> Option<Vec<u32>> {
    let (mut rows, first, mut rises) = (rows_of(&Column::pack(numbers, move |number| number >= next)), next, true);
    for candidate in 0..rows.len() {
        let row = rows[candidate];
        rows[(next - first) as usize] = row;
        rises &= numbers[row as usize] <= next;
        next += u32::from(numbers[row as usize] == next);
    }
    rows.truncate((next - first) as usize);
    rises.then_some(rows)
}
