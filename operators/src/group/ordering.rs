//! Puts rows in order by integers that stand for their keys.

use std::cmp::Ordering;
use std::ops::Range;
use std::slice::SliceIndex;

use aggrow_document::column::{Data, Field};
use aggrow_document::cpu::extremes;
use aggrow_document::{Column, Kind, sort_key};

use super::vocabulary::Vocabulary;

const SIGN: u64 = 1 << 63;

/// A word for each row that compares exactly as its value does. Words of different columns are not comparable.
pub fn order_words(column: &Column, descending: bool) -> Vec<u64> {
    let flip = if descending { u64::MAX } else { 0 };
    match (column.data(), column.gaps()) {
        (Data::Constant(_), _) => vec![0; column.len()],
        (Data::Int(numbers), None) => numbers.iter().map(|&number| i64::from(number) as u64 ^ SIGN ^ flip).collect(),
        (Data::Long(numbers) | Data::Decimal(numbers, _) | Data::Date(numbers), None) => {
            numbers.iter().map(|&number| number as u64 ^ SIGN ^ flip).collect()
        }
        (Data::Double(numbers), None) => numbers.iter().map(|&number| double_word(number) ^ flip).collect(),
        (Data::Dictionary(dictionary), _) if dictionary.entries().column().len() <= column.len() => {
            let words = order_words(dictionary.entries().column(), descending);
            dictionary.codes().iter().map(|&code| words[code as usize]).collect()
        }
        (Data::Dictionary(_), _) => order_words(&column.flatten(), descending),
        (Data::Int(_) | Data::Long(_) | Data::Date(_) | Data::Double(_) | Data::Decimal(..), Some(_)) => {
            ranks(column, flip)
        }
        _ if let Some(fields) = whole_fields(column) => {
            RowOrder::new(&fields, &vec![descending; fields.len()]).into_words()
        }
        _ => {
            let (codes, distinct) = Vocabulary::distinct(column);
            let words = ranks(&distinct, flip);
            codes.into_iter().map(|code| words[code as usize]).collect()
        }
    }
}

/// Documents that all have the same fields compare as those do, in turn.
fn whole_fields(documents: &Column) -> Option<Vec<Column>> {
    let fields = documents.named_fields().filter(|fields| !fields.is_empty() && documents.gaps().is_none())?;
    let whole =
        |field: &Field| (!field.column.has_kind(|kind| kind == Kind::Missing).has_true()).then(|| field.column.clone());
    fields.iter().map(whole).collect()
}

/// There is one NaN, below all other doubles, and one zero.
#[inline]
fn double_word(number: f64) -> u64 {
    let bits = (number + 0.0).to_bits();
    if number.is_nan() { 0 } else { bits ^ ((bits as i64 >> 63) as u64 | SIGN) }
}

/// How many distinct values of the column are lower than each row's.
pub fn dense_ranks(column: &Column) -> Vec<u32> {
    match column.data() {
        Data::Int(_) | Data::Long(_) | Data::Date(_) | Data::Double(_) | Data::Decimal(..)
            if column.gaps().is_none() =>
        {
            RowOrder::new(std::slice::from_ref(column), &[false]).dense_ranks()
        }
        _ => ranks(column, 0).into_iter().map(|rank| rank as u32).collect(),
    }
}

fn ranks(column: &Column, flip: u64) -> Vec<u64> {
    let (mut bytes, mut ends) = (Vec::new(), vec![0]);
    for value in column.values().iter() {
        sort_key::append(&mut bytes, value, false);
        ends.push(bytes.len());
    }
    let key = |row: u32| &bytes[ends[row as usize]..ends[row as usize + 1]];
    let rows = 0..column.len() as u32;
    // The bytes after the prefix that all keys share decide most comparisons.
    let shared_with_first = |len: usize, row| key(0)[..len].iter().zip(key(row)).take_while(|(a, b)| a == b).count();
    let shared = rows.clone().fold(ends.get(1).copied().unwrap_or(0), shared_with_first);
    let head = |row| key(row)[shared..].iter().zip((0..8).rev()).map(|(&byte, at)| u64::from(byte) << (8 * at)).sum();
    let heads = RowOrder(vec![rows.map(head).collect()]);
    let (mut words, mut rank) = (vec![0; column.len()], 0);
    for run in heads.sorted(column.len()).chunk_by_mut(|&a, &b| heads.ties(a, b)) {
        run.sort_unstable_by_key(|&row| key(row));
        for equals in run.chunk_by(|&a, &b| key(a) == key(b)) {
            equals.iter().for_each(|&row| words[row as usize] = rank ^ flip);
            rank += 1;
        }
    }
    words
}

/// The order of rows by several keys, and among equals by their numbers.
pub struct RowOrder(Vec<Vec<u64>>);

impl RowOrder {
    pub fn new(keys: &[Column], descending: &[bool]) -> Self {
        Self(keys.iter().zip(descending).map(|(key, &descending)| order_words(key, descending)).collect())
    }

    pub fn ties(&self, a: u32, b: u32) -> bool {
        self.0.iter().all(|words| words[a as usize] == words[b as usize])
    }

    /// Compares by just some of the keys.
    pub fn compare_by(&self, keys: impl SliceIndex<[Vec<u64>], Output = [Vec<u64>]>, a: u32, b: u32) -> Ordering {
        let keys = &self.0[keys];
        keys.iter().map(|words| words[a as usize]).cmp(keys.iter().map(|words| words[b as usize]))
    }

    /// One word for each row that compares as all its keys do. There must be at least one key.
    pub fn into_words(mut self) -> Vec<u64> {
        if self.0.len() == 1 { self.0.remove(0) } else { self.dense_ranks().into_iter().map(u64::from).collect() }
    }

    fn dense_ranks(&self) -> Vec<u32> {
        let mut ranks = vec![0; self.0[0].len()];
        for (equals, rank) in self.sorted(ranks.len()).chunk_by(|&a, &b| self.ties(a, b)).zip(0..) {
            equals.iter().for_each(|&row| ranks[row as usize] = rank);
        }
        ranks
    }

    /// All the rows, of which there are `len`, in order.
    pub fn sorted(&self, len: usize) -> Vec<u32> {
        let mut rows: Vec<u32> = (0..len as u32).collect();
        self.sort_each(&mut rows, &[0, len as u32]);
        rows
    }

    /// Sorts the rows between each offset and the next. Those that tie must be in rising order already.
    pub fn sort_each(&self, rows: &mut [u32], offsets: &[u32]) {
        for pair in offsets.windows(2) {
            sort(&mut rows[pair[0] as usize..pair[1] as usize], &self.0);
        }
    }
}

fn sort(rows: &mut [u32], keys: &[Vec<u64>]) {
    const FEW_ROWS: usize = 12;
    let Some((words, rest)) = keys.split_first().filter(|_| rows.len() > 1) else { return };
    let word = |row: &u32| words[*row as usize];
    if rows.len() <= FEW_ROWS {
        rows.sort_by_key(word);
    } else if !rows.is_sorted_by_key(word) {
        let mut pairs: Vec<u64> = rows.iter().map(word).collect();
        let (low, high) = extremes(&pairs).unwrap_or_default();
        // A word's leading bits and its row make one integer. The rows that those bits do not tell apart are sorted again.
        let (row_bits, bits) = (words.len().ilog2() + 1, (high - low).ilog2() + 1);
        let dropped = (bits + row_bits).saturating_sub(u64::BITS);
        let pair = |word: u64, row: u32| (word - low) >> dropped << row_bits | u64::from(row);
        pairs.iter_mut().zip(&*rows).for_each(|(word, &row)| *word = pair(*word, row));
        sort_by_bits(&mut pairs, row_bits..row_bits + bits - dropped);
        rows.iter_mut().zip(&pairs).for_each(|(row, &pair)| *row = (pair % (1 << row_bits)) as u32);
        let (undecided, mut rows) = (if dropped > 0 { keys } else { rest }, rows);
        for ties in pairs.chunk_by(|a, b| a >> row_bits == b >> row_bits).take_while(|_| !undecided.is_empty()) {
            sort(rows.split_off_mut(..ties.len()).unwrap_or_default(), undecided);
        }
        return;
    }
    if !rest.is_empty() {
        rows.chunk_by_mut(|a, b| word(a) == word(b)).for_each(|ties| sort(ties, rest));
    }
}

/// The integers have no higher bits, and are in the order of the lower ones already.
fn sort_by_bits(pairs: &mut Vec<u64>, bits: Range<u32>) {
    const MAX_DIGIT_BITS: u32 = 11;
    let passes = (bits.end - bits.start).div_ceil(MAX_DIGIT_BITS);
    let digit_bits = (bits.end - bits.start).div_ceil(passes);
    if pairs.len() < ((passes * passes) << digit_bits) as usize / 8 {
        return pairs.sort_unstable();
    }
    let (mut spare, mut next) = (vec![0; pairs.len()], vec![0u32; 1 << digit_bits]);
    for pass in 0..passes {
        let digit = |pair: u64| (pair >> (bits.start + pass * digit_bits)) as usize % (1 << digit_bits);
        next.fill(0);
        pairs.iter().for_each(|&pair| next[digit(pair)] += 1);
        next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        for &pair in &*pairs {
            let place = &mut next[digit(pair)];
            spare[*place as usize] = pair;
            *place += 1;
        }
        std::mem::swap(pairs, &mut spare);
    }
}

/// Adds to each number's count how often it occurs.
pub fn count_each(numbers: &[u32], counts: &mut [u64]) {
    const LANES: usize = 8;
    match counts {
        [only] => *only += numbers.len() as u64,
        // A count that is raised again at once must wait for its last store, so neighbours count apart.
        _ if counts.len() <= 256 && numbers.len() >= 1024 => {
            let (mut lanes, (chunks, rest)) = ([[0u32; LANES]; 256], numbers.as_chunks::<LANES>());
            for chunk in chunks {
                (0..LANES).for_each(|lane| lanes[chunk[lane] as u8 as usize][lane] += 1);
            }
            counts.iter_mut().zip(&lanes).for_each(|(count, lanes)| *count += u64::from(lanes.iter().sum::<u32>()));
            rest.iter().for_each(|&number| counts[number as usize] += 1);
        }
        _ => numbers.iter().for_each(|&number| counts[number as usize] += 1),
    }
}

/// Where each group's items start once they are sorted by group, and then the number of items.
pub fn group_offsets(owners: &[u32], group_count: usize) -> Vec<u32> {
    let mut offsets = vec![0u32; group_count + 1];
    owners.iter().for_each(|&group| offsets[group as usize + 1] += 1);
    (0..group_count).for_each(|group| offsets[group + 1] += offsets[group]);
    offsets
}

/// A stable counting sort.
pub fn sort_by_group<T: Copy + Default>(items: impl Iterator<Item = T>, owners: &[u32], offsets: &[u32]) -> Vec<T> {
    let (mut sorted, mut next) = (vec![T::default(); owners.len()], offsets.to_vec());
    for (item, &group) in items.zip(owners) {
        sorted[next[group as usize] as usize] = item;
        next[group as usize] += 1;
    }
    sorted
}

#[cfg(test)]
#[test]
fn rows_go_by_their_keys_and_then_by_their_numbers() {
    let mut random = fastrand::Rng::with_seed(11);
    for len in (1..300).chain([2000, 7000].repeat(20)) {
        let keys = [(); 2].map(|()| {
            // A few clusters, which are far apart or near, and wide or narrow.
            let [apart, reach] = [(); 2].map(|()| 1 << random.u8(..61));
            let number = |_| random.i64(-2..2) * apart + random.i64(-reach..reach) / (1 << 20);
            (0..len).map(number).collect::<Vec<_>>()
        });
        let mut expected: Vec<u32> = (0..len as u32).collect();
        expected.sort_by_key(|&row| (keys[0][row as usize], -keys[1][row as usize]));
        assert_eq!(RowOrder::new(&keys.map(Column::longs), &[false, true]).sorted(len), expected);
    }
}
