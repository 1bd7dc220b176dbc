//! Gives each value a 64-bit word, so that tables and sets deal in integers alone.

use std::sync::Arc;

use aggrow_document::column::{Data, Dictionary, Entries, Field, Gaps, Mask, Spans, gather, rows_of, spread};
use aggrow_document::{Column, Kind, OwnedValue, Value, sort_key};
use hashbrown::HashMap;

use super::canonical::plainest;
use super::hashed::{Hashed, Tuples};
use super::payloads::{ByBytes, Payloads, View};
use super::words::{WordTable, first_rows};
use crate::collation::Collation;

// A word's low four bits say what the rest is. Whole numbers that are equal differ only in the lowest two.
const INT: u64 = 0b0000;
const LONG: u64 = 0b0001;
const DOUBLE: u64 = 0b0010;
const NUMERIC_TYPE: u64 = 0b0011;
const DATE: u64 = 0b0100;
/// The number of a stored value.
const STORED: u64 = 0b1000;
const TAG_BITS: u32 = 4;
const TAG: u64 = (1 << TAG_BITS) - 1;
const UNKNOWN: u64 = u64::MAX;

/// Words keep a value exactly, type and all. Values that are equal have the same canonical word.
pub struct Vocabulary {
    collation: Collation,
    stored: ByBytes,
    /// The canonical words of the stored values, as far as the last one that is not its own.
    aliases: Vec<u64>,
    by_sort_key: HashMap<Vec<u8>, u64>,
    sort_key_bytes: usize,
    /// The words of the latest dictionary's entries, filled in as rows use them.
    dictionary: Option<(Arc<Entries>, Vec<u64>)>,
}

#[inline(always)]
fn inline(value: Value) -> Option<u64> {
    let (number, tag) = match value {
        Value::Int(number) => (number.into(), INT),
        Value::Long(number) => (number, LONG),
        Value::Double(number) if (number as i64 as f64).to_bits() == number.to_bits() => (number as i64, DOUBLE),
        Value::Date(millis) => (millis, DATE),
        _ => return None,
    };
    (number << TAG_BITS >> TAG_BITS == number).then_some((number << TAG_BITS) as u64 | tag)
}

#[inline(always)]
fn stored_word(number: usize) -> u64 {
    (number as u64) << TAG_BITS | STORED
}

impl Default for Vocabulary {
    fn default() -> Self {
        Self::new(&Collation::default(), 0)
    }
}

impl Vocabulary {
    pub fn new(collation: &Collation, capacity: usize) -> Self {
        Self {
            collation: collation.clone(),
            stored: Hashed::new(Payloads::default(), capacity),
            aliases: Vec::new(),
            by_sort_key: HashMap::new(),
            sort_key_bytes: 0,
            dictionary: None,
        }
    }

    /// Each row's position among the column's distinct values, and those values. Equals of different types stay apart.
    pub fn distinct(column: &Column) -> (Vec<u32>, Column) {
        let mut vocabulary = Self::default();
        let words = vocabulary.encode(column);
        let codes = WordTable::with_capacity(0).numbers(&words);
        let distinct = vocabulary.decode(gather(&words, &first_rows(&codes, 0)));
        (codes, distinct)
    }

    /// Numbers the distinct strings in the order that they first occur.
    pub fn number_strings(strings: &Spans) -> Vec<u32> {
        const STRIDE: usize = 4096;
        let mut stored = ByBytes::default();
        let strides =
            (0..strings.len()).step_by(STRIDE).map(|start| strings.slice(start, STRIDE.min(strings.len() - start)));
        strides.flat_map(|strings| stored.number(&View::new(Kind::String, &strings))).collect()
    }

    pub fn encode(&mut self, column: &Column) -> Vec<u64> {
        match column.data() {
            Data::Dictionary(dictionary) if self.adopt(dictionary) => self.encode_codes(dictionary),
            Data::Dictionary(_) => self.encode(&column.flatten()),
            _ if let Some(view) = View::of(column) => self.store(&view),
            Data::String(_)
                if let Some(filled) = column.gaps().map(Gaps::filled).filter(|filled| filled.has_true()) =>
            {
                let mut words = spread(&self.encode(&column.filter(filled)), filled, 0);
                let gaps = rows_of(&!filled);
                gaps.iter().zip(self.encode(&column.take(&gaps))).for_each(|(&row, word)| words[row as usize] = word);
                words
            }
            _ if let Some(fields @ [_, ..]) = column.named_fields().filter(|_| column.gaps().is_none()) => {
                self.encode_by_fields(column, fields)
            }
            _ => self.encode_any(column),
        }
    }

    /// Documents are told apart by their columns, so that only one of each kind is assembled.
    fn encode_by_fields(&mut self, documents: &Column, fields: &[Field]) -> Vec<u64> {
        let words: Vec<_> = fields.iter().map(|field| Self::default().encode(&field.column)).collect();
        let numbers = Hashed::new(Tuples(vec![Vec::new(); words.len()]), 0).number(&words[..]);
        gather(&self.encode_any(&documents.take(&first_rows(&numbers, 0))), &numbers)
    }

    /// The values that fit no word are first numbered within the batch, and then stored together.
    fn encode_any(&mut self, column: &Column) -> Vec<u64> {
        let mut others = Payloads::default();
        let mut put_aside = |value: Value| {
            others.push(value);
            stored_word(others.len() - 1)
        };
        let mut words = column.map_to_words(
            #[inline(always)]
            |value| inline(value).unwrap_or_else(|| put_aside(value)),
        );
        if others.len() > 0 {
            let stored = self.store(&others.view());
            words.iter_mut().for_each(|word| *word = Self::stored_number(*word).map_or(*word, |other| stored[other]));
        }
        words
    }

    /// Makes the dictionary the latest one, unless the rows are too few to repay that.
    fn adopt(&mut self, dictionary: &Dictionary) -> bool {
        let entries = dictionary.entries();
        let is_latest = self.dictionary.as_ref().is_some_and(|(latest, _)| Arc::ptr_eq(latest, entries));
        if !is_latest && dictionary.is_worth_a_pass() {
            self.dictionary = Some((entries.clone(), vec![UNKNOWN; entries.column().len()]));
            return true;
        }
        is_latest
    }

    fn encode_codes(&mut self, dictionary: &Dictionary) -> Vec<u64> {
        let Some((entries, mut known)) = self.dictionary.take() else { return Vec::new() };
        let (codes, mut words) = (dictionary.codes(), gather(&known, dictionary.codes()));
        let rows = rows_of(&Column::pack(&words, |word| word == UNKNOWN));
        let unknown = gather(codes, &rows);
        for ((row, &code), word) in rows.into_iter().zip(&unknown).zip(self.encode(&entries.column().take(&unknown))) {
            (known[code as usize], words[row as usize]) = (word, word);
        }
        self.dictionary = Some((entries, known));
        words
    }

    fn store(&mut self, values: &View) -> Vec<u64> {
        let (known, numbers) = (self.stored_count(), self.stored.number(values));
        for number in known..self.stored_count() {
            let kind = self.stored.distinct.kind(number);
            if !matches!(kind, Kind::String | Kind::ObjectId) || self.collation.affects(kind) {
                self.find_alias(number);
            }
        }
        numbers.into_iter().map(|number| stored_word(number as usize)).collect()
    }

    fn find_alias(&mut self, number: usize) {
        let (own, value) = (stored_word(number), OwnedValue::from(self.stored.distinct.get(number)));
        let value = value.get();
        let canonical = match (plainest(value), value) {
            _ if self.collation.affects(value.kind()) => self.word_of_equal(self.collation.key(value).get(), own),
            (Some(Value::Double(plain)), Value::Double(number)) if plain.to_bits() == number.to_bits() => own,
            (Some(Value::Decimal(plain)), Value::Decimal(number)) if plain.to_bytes() == number.to_bytes() => own,
            (Some(plain), _) if plain.kind() != value.kind() || plain.is_nan() || plain.kind() == Kind::Decimal => {
                inline(plain).unwrap_or_else(|| self.encode_any(&Column::constant(plain, 1))[0]) & !NUMERIC_TYPE
            }
            (Some(_), _) => own,
            (None, _) => self.word_of_equal(value, own),
        };
        if canonical != own {
            self.aliases.extend((self.aliases.len()..=number).map(stored_word));
            self.aliases[number] = canonical;
        }
    }

    /// The word of the first value that had this one's sort key.
    fn word_of_equal(&mut self, value: Value, own: u64) -> u64 {
        let mut key = Vec::new();
        sort_key::append(&mut key, value, false);
        self.sort_key_bytes += key.capacity();
        *self.by_sort_key.entry(key).or_insert(own)
    }

    /// Stored values are numbered densely from zero. This is the number, if a word stands for one.
    #[inline(always)]
    pub fn stored_number(word: u64) -> Option<usize> {
        (word & TAG == STORED).then_some((word >> TAG_BITS) as usize)
    }

    pub fn stored_count(&self) -> usize {
        self.stored.distinct.len()
    }

    /// The canonical form of each word.
    pub fn canonical_words(&self, words: &[u64]) -> Vec<u64> {
        if self.aliases.is_empty() {
            return words.iter().map(|word| word & !NUMERIC_TYPE).collect();
        }
        words.iter().map(|&word| self.canonical(word)).collect()
    }

    #[inline(always)]
    pub fn canonical(&self, word: u64) -> u64 {
        Self::stored_number(word).and_then(|number| self.aliases.get(number)).copied().unwrap_or(word & !NUMERIC_TYPE)
    }

    /// Whether the words all stand for stored values, and no two of those are equal.
    pub fn are_own_numbers(&self, words: &[u64]) -> bool {
        self.aliases.is_empty() && self.stored_count() > 0 && words.iter().all(|word| word & TAG == STORED)
    }

    pub fn decode(self, words: Vec<u64>) -> Column {
        decode(words, &Entries::new(&self.stored.distinct.into_column()))
    }

    pub fn memory_size(&self) -> usize {
        self.stored.memory_size()
            + 8 * self.aliases.capacity()
            + self.by_sort_key.allocation_size()
            + self.sort_key_bytes
    }
}

/// Decodes the words that are like the middle one in a single loop, and then the others, which are most often few.
fn decode(words: Vec<u64>, stored: &Arc<Entries>) -> Column {
    let Some(usual) = words.get(words.len() / 2).map(|&word| word & TAG) else { return Column::missing(0) };
    let is_usual = Column::pack(&words, |word| word & TAG == usual);
    if is_usual.has_false() {
        let part = |marked: &Mask| decode(gather(&words, &rows_of(marked)), stored);
        let most = if 2 * is_usual.count_set_bits() > words.len() { is_usual } else { !&is_usual };
        return Column::merge(&most, &part(&most), &part(&!&most));
    }
    // Collecting into numbers of the same size reuses the buffer.
    let numbers = words.into_iter().map(|word| word as i64 >> TAG_BITS);
    match usual {
        INT => Column::ints(numbers.map(|number| number as i32).collect::<Vec<_>>()),
        LONG => Column::longs(numbers.collect::<Vec<_>>()),
        DOUBLE => Column::doubles(numbers.map(|number| number as f64).collect::<Vec<_>>()),
        DATE => Column::dates(numbers.collect::<Vec<_>>()),
        _ => Column::dictionary(numbers.map(|number| number as u32).collect::<Vec<_>>(), stored.clone()),
    }
}
