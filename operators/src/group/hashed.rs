//! Numbers things that are larger than a word by their hashes, and then checks that no two shared one.

use super::canonical::mix;
use super::words::{Word, WordTable, first_rows};

/// The distinct things so far, by number. Each method is one plain loop over a batch.
pub trait Distinct<Batch: ?Sized, Hash = u64> {
    fn hashes(&self, seed: u64) -> Vec<Hash>;
    fn hashes_of(batch: &Batch, seed: u64) -> Vec<Hash>;
    fn append(&mut self, batch: &Batch, rows: &[u32]);
    fn truncate(&mut self, len: usize);
    /// Whether each row of the batch is the thing that has its number.
    fn confirms(&self, batch: &Batch, numbers: &[u32]) -> bool;
}

pub struct Hashed<D, Hash = u64> {
    pub distinct: D,
    table: WordTable<Hash>,
    seed: u64,
}

impl<D, Hash: Word> Hashed<D, Hash> {
    pub fn new(distinct: D, capacity: usize) -> Self {
        Self { distinct, table: WordTable::with_capacity(capacity), seed: fastrand::u64(..) }
    }

    /// Each row's number, in order of first occurrence.
    pub fn number<Batch: ?Sized>(&mut self, batch: &Batch) -> Vec<u32>
    where
        D: Distinct<Batch, Hash>,
    {
        let known = self.table.len();
        loop {
            let numbers = self.table.numbers(&D::hashes_of(batch, self.seed));
            if self.table.len() > known {
                self.distinct.append(batch, &first_rows(&numbers, known as u32));
            }
            if self.distinct.confirms(batch, &numbers) {
                return numbers;
            }
            self.distinct.truncate(known);
            while {
                self.seed = fastrand::u64(..);
                self.table.reset(known);
                self.table.numbers(&self.distinct.hashes(self.seed));
                self.table.len() < known
            } {}
        }
    }

    /// The number of the thing that has each row's hash, or `u32::MAX`.
    pub fn candidates<Batch: ?Sized>(&self, batch: &Batch) -> Vec<u32>
    where
        D: Distinct<Batch, Hash>,
    {
        self.table.find(&D::hashes_of(batch, self.seed))
    }

    pub fn table_size(&self) -> usize {
        self.table.memory_size()
    }
}

/// Rows of several words, as a column for each.
pub struct Tuples(pub Vec<Vec<u64>>);

impl Distinct<[Vec<u64>]> for Tuples {
    fn hashes(&self, seed: u64) -> Vec<u64> {
        Self::hashes_of(&self.0, seed)
    }

    fn hashes_of(batch: &[Vec<u64>], seed: u64) -> Vec<u64> {
        let mut hashes = vec![seed; batch[0].len()];
        batch.iter().for_each(|words| hashes.iter_mut().zip(words).for_each(|(hash, word)| *hash = mix(*hash ^ word)));
        hashes
    }

    fn append(&mut self, batch: &[Vec<u64>], rows: &[u32]) {
        self.0.iter_mut().zip(batch).for_each(|(ours, words)| ours.extend(rows.iter().map(|&row| words[row as usize])));
    }

    fn truncate(&mut self, len: usize) {
        self.0.iter_mut().for_each(|words| words.truncate(len));
    }

    fn confirms(&self, batch: &[Vec<u64>], numbers: &[u32]) -> bool {
        let same = |(ours, words): (&Vec<u64>, &Vec<u64>)| {
            numbers.iter().zip(words).all(|(&number, &word)| ours[number as usize] == word)
        };
        self.0.iter().zip(batch).all(same)
    }
}

#[cfg(test)]
#[test]
fn rows_that_share_a_hash_get_numbers_of_their_own() {
    let mut hashed = Hashed::new(Tuples(vec![Vec::new(); 2]), 0);
    assert_eq!(hashed.number(&[vec![5, 1], vec![5, 0]][..]), [0, 1]);
    let colliding = mix(hashed.seed ^ 1) ^ mix(hashed.seed ^ 2);
    assert_eq!(hashed.number(&[vec![7, 2, 1, 5, 2], vec![7, colliding, 0, 5, colliding]][..]), [2, 3, 1, 0, 3]);
}
