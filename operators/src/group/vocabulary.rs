//! Gives each value a 64-bit word, so that tables and sets deal in integers alone.

use std::sync::Arc;

use aggrow_document::column::{Builder, Data, Dictionary, Entries, Gaps, Mask, Spans, rows_of, spread};
use aggrow_document::{Column, Kind, Value, sort_key};

use hashbrown::HashMap;

use super::canonical::plainest;
use super::fingerprint::Fingerprint;
use super::lexicon::Lexicon;
use crate::collation::Collation;

// A word's low three bits say what the rest is. An int and a long that are equal differ only in the lowest.
const INT: u64 = 0b000;
const LONG: u64 = 0b001;
const DATE: u64 = 0b010;
/// The number of a stored value.
const STORED: u64 = 0b100;
/// The number of a stored value that equals another word's.
const ALIAS: u64 = 0b110;
const TAG_BITS: u32 = 3;
const TAG: u64 = (1 << TAG_BITS) - 1;
const UNKNOWN: u64 = u64::MAX;

/// Words keep a value exactly, type and all. Values that are equal have the same [`Vocabulary::canonical`] word.
#[derive(Default)]
pub struct Vocabulary {
    collation: Collation,
    stored: Builder,
    lexicon: Lexicon,
    aliases: HashMap<u64, u64>,
    by_sort_key: HashMap<Vec<u8>, u64>,
    sort_key_bytes: usize,
    /// The words of the latest dictionary's entries, filled in as rows use them.
    dictionary: Option<(Arc<Entries>, Vec<u64>)>,
    scratch: Vec<u8>,
}

#[inline(always)]
fn inline(number: i64, tag: u64) -> Option<u64> {
    (number << TAG_BITS >> TAG_BITS == number).then_some((number << TAG_BITS) as u64 | tag)
}

impl Vocabulary {
    pub fn new(collation: &Collation) -> Self {
        Self { collation: collation.clone(), ..Self::default() }
    }

    /// Each row's position among the column's distinct values, and those values. Equals of different types stay apart.
    pub fn distinct(column: &Column) -> (Vec<u32>, Column) {
        let mut vocabulary = Self::default();
        let (mut distinct, mut codes) = (Vec::new(), HashMap::new());
        let code = |word| {
            *codes.entry(word).or_insert_with(|| {
                distinct.push(word);
                distinct.len() as u32 - 1
            })
        };
        (vocabulary.encode(column).into_iter().map(code).collect(), vocabulary.decode(&distinct))
    }

    pub fn encode(&mut self, column: &Column) -> Vec<u64> {
        match column.data() {
            Data::Dictionary(dictionary) if self.adopt(dictionary) => self.encode_codes(dictionary),
            Data::Dictionary(_) => self.encode(&column.flatten()),
            Data::String(strings) if column.gaps().is_none() => self.encode_strings(strings),
            Data::String(_)
                if let Some(filled) = column.gaps().map(Gaps::filled).filter(|filled| filled.has_true()) =>
            {
                let mut words = spread(&self.encode(&column.filter(filled)), filled, 0);
                let gaps = rows_of(&!filled);
                gaps.iter().zip(self.encode(&column.take(&gaps))).for_each(|(&row, word)| words[row as usize] = word);
                words
            }
            _ => column.map_to_words(
                #[inline(always)]
                |value| self.word(value),
            ),
        }
    }

    /// Each step runs over many strings, and only those that a first guess did not find are looked up one by one.
    fn encode_strings(&mut self, strings: &Spans) -> Vec<u64> {
        const STRIDE: usize = 256;
        let (mut words, mut windows) = (vec![0; strings.len()], strings.windows());
        let (mut fingerprints, mut guesses, mut is_miss) = ([Fingerprint::NONE; STRIDE], [0; STRIDE], [false; STRIDE]);
        for (words, start) in words.chunks_mut(STRIDE).zip((0..).step_by(STRIDE)) {
            let lexicon = &self.lexicon;
            for ((fingerprint, guess), (window, len)) in fingerprints.iter_mut().zip(&mut guesses).zip(&mut windows) {
                *fingerprint = Fingerprint::new(Kind::String, window, len, &lexicon.hasher);
                *guess = lexicon.home(*fingerprint);
            }
            // These two loops do nothing but load, so that dozens of cache misses overlap.
            guesses[..words.len()].iter_mut().for_each(|guess| *guess = lexicon.occupant(*guess) as usize);
            words.iter_mut().zip(guesses).for_each(|(word, guess)| *word = lexicon.entry(guess as u32).word);
            for ((is_miss, guess), &fingerprint) in is_miss[..words.len()].iter_mut().zip(guesses).zip(&fingerprints) {
                *is_miss = !lexicon.entry(guess as u32).fingerprint.proves_same(fingerprint);
            }
            for row in Column::pack(&is_miss[..words.len()], |is_miss| is_miss).set_indices() {
                let text = strings.get(start + row);
                words[row] = self.intern(Value::String(text), text, fingerprints[row]);
            }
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
        // Whether a code is new is a coin toss, so this has no branch on it.
        let (mut unknown, mut count) = (vec![0; dictionary.codes().len()], 0);
        for &code in dictionary.codes() {
            let is_new = known[code as usize] == UNKNOWN;
            known[code as usize] -= u64::from(is_new);
            unknown[count] = code;
            count += usize::from(is_new);
        }
        unknown.truncate(count);
        let words = self.encode(&entries.column().take(&unknown));
        unknown.iter().zip(words).for_each(|(&code, word)| known[code as usize] = word);
        let words = dictionary.codes().iter().map(|&code| known[code as usize]).collect();
        self.dictionary = Some((entries, known));
        words
    }

    #[inline(always)]
    fn word(&mut self, value: Value) -> u64 {
        let inlined = match value {
            Value::Int(number) => inline(number.into(), INT),
            Value::Long(number) => inline(number, LONG),
            Value::Date(millis) => inline(millis, DATE),
            Value::String(text) => return self.intern_bytes(value, text),
            _ => None,
        };
        inlined.unwrap_or_else(|| self.intern_payload(value))
    }

    fn intern_payload(&mut self, value: Value) -> u64 {
        let mut payload = std::mem::take(&mut self.scratch);
        payload.clear();
        value.encode(&mut payload);
        let word = self.intern_bytes(value, &payload);
        self.scratch = payload;
        word
    }

    #[inline(always)]
    fn intern_bytes(&mut self, value: Value, bytes: &[u8]) -> u64 {
        self.intern(value, bytes, Fingerprint::new(value.kind(), bytes, bytes.len(), &self.lexicon.hasher))
    }

    /// `bytes` are a string's characters, or any other value's BSON payload.
    #[inline(always)]
    fn intern(&mut self, value: Value, bytes: &[u8], fingerprint: Fingerprint) -> u64 {
        let is_it = |word: u64| {
            let (kind, payload) = self.stored.raw((word >> TAG_BITS) as usize);
            bytes == if kind == Kind::String { &payload[4..payload.len() - 1] } else { payload }
        };
        let known = self.lexicon.find(fingerprint, |word| fingerprint.is_whole() || is_it(word));
        known.unwrap_or_else(|| self.store(value, fingerprint))
    }

    #[inline(never)]
    fn store(&mut self, value: Value, fingerprint: Fingerprint) -> u64 {
        let own = (self.stored.len() as u64) << TAG_BITS | STORED;
        self.stored.push(value);
        let canonical = match (plainest(value), value) {
            _ if self.collation.affects(value.kind()) => self.word_of_equal(self.collation.key(value).get(), own),
            (Some(Value::Double(plain)), Value::Double(number)) if plain.to_bits() == number.to_bits() => own,
            (Some(plain), _) if plain.kind() != value.kind() || plain.is_nan() => self.word(plain) & !LONG,
            (Some(_), _) => own,
            (None, _) => self.word_of_equal(value, own),
        };
        let word = if canonical == own { own } else { own | ALIAS };
        if canonical != own {
            self.aliases.insert(word, canonical);
        }
        self.lexicon.insert(fingerprint, word);
        word
    }

    /// The word of the first value that had this one's sort key.
    fn word_of_equal(&mut self, value: Value, own: u64) -> u64 {
        let mut key = Vec::new();
        sort_key::append(&mut key, value, false);
        self.sort_key_bytes += key.capacity();
        *self.by_sort_key.entry(key).or_insert(own)
    }

    #[inline(always)]
    pub fn canonical(&self, word: u64) -> u64 {
        if word & TAG == ALIAS { self.aliases[&word] } else { word & !LONG }
    }

    /// Stored values are numbered densely from zero. This is the number, if a canonical word stands for one.
    #[inline(always)]
    pub fn stored_number(word: u64) -> Option<usize> {
        (word & TAG == STORED).then_some((word >> TAG_BITS) as usize)
    }

    pub fn stored_count(&self) -> usize {
        self.stored.len()
    }

    /// The canonical form of each word.
    pub fn canonical_words(&self, words: &[u64]) -> Vec<u64> {
        if self.aliases.is_empty() {
            return words.iter().map(|word| word & !LONG).collect();
        }
        words.iter().map(|&word| self.canonical(word)).collect()
    }

    pub fn decode(self, words: &[u64]) -> Column {
        decode(words, &Entries::new(&self.stored.finish()))
    }

    pub fn memory_size(&self) -> usize {
        let tables = self.lexicon.memory_size() + self.aliases.allocation_size() + self.by_sort_key.allocation_size();
        self.stored.memory_size() + tables + self.sort_key_bytes
    }
}

/// Decodes the words that are like the middle one in a single loop, and then the others, which are most often few.
fn decode(words: &[u64], stored: &Arc<Entries>) -> Column {
    let class = |word: u64| (word & TAG).min(STORED);
    let Some(usual) = words.get(words.len() / 2).map(|&word| class(word)) else { return Column::missing(0) };
    let is_usual = Column::pack(words, |word| class(word) == usual);
    if is_usual.has_false() {
        let part = |marked: &Mask| decode(&marked.set_indices().map(|row| words[row]).collect::<Vec<_>>(), stored);
        let most = if 2 * is_usual.count_set_bits() > words.len() { is_usual } else { !&is_usual };
        return Column::merge(&most, &part(&most), &part(&!&most));
    }
    let numbers = words.iter().map(|&word| word as i64 >> TAG_BITS);
    match usual {
        INT => Column::ints(numbers.map(|number| number as i32).collect::<Vec<_>>()),
        LONG => Column::longs(numbers.collect::<Vec<_>>()),
        DATE => Column::dates(numbers.collect::<Vec<_>>()),
        _ => Column::dictionary(numbers.map(|number| number as u32).collect::<Vec<_>>(), stored.clone()),
    }
}
