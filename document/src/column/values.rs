//! Reads a column value by value, and tests each of its values.

use wide::i8x16;

use super::{Column, Data, Entries, Mask, Spans, take_bits, uniform};
use crate::cpu::{extremes, vectorized};
use crate::{Document, Kind, Value};

/// A column in which documents and arrays are assembled, so that every row can be borrowed as a [`Value`].
#[derive(Clone, Debug)]
pub struct Values(Column);

impl Values {
    #[inline]
    pub fn get(&self, row: usize) -> Value<'_> {
        self.0.scalar(row)
    }

    #[must_use]
    pub fn slice(&self, start: usize, len: usize) -> Self {
        Self(self.0.slice(start, len))
    }

    pub fn into_column(self) -> Column {
        self.0
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Value<'_>> + Clone {
        (0..self.0.len).map(|row| self.get(row))
    }
}

impl Column {
    pub fn values(&self) -> Values {
        Values(match &self.data {
            Data::Documents(_) | Data::Lists(_) => self.assemble(),
            Data::Dictionary(dictionary) if dictionary.entries().column().is_nested() => {
                dictionary.map_fewer(Self::assemble)
            }
            _ => self.clone(),
        })
    }

    /// Each row's twelve bytes, if it is dynamic and holds only ObjectIds.
    pub fn object_ids(&self) -> Option<&Spans> {
        let Data::Dynamic(kinds, payloads) = &self.data else { return None };
        let only = Kind::ObjectId as u8;
        (kinds.first() == Some(&only) && extremes(kinds) == Some((only, only))).then_some(payloads)
    }

    pub(super) fn is_nested(&self) -> bool {
        matches!(self.data, Data::Documents(_) | Data::Lists(_))
    }

    /// The value in a row. A document or array that is held as columns reads as an empty one.
    #[inline]
    pub(super) fn scalar(&self, row: usize) -> Value<'_> {
        let (column, row) = match &self.data {
            Data::Dictionary(dictionary) => (dictionary.entries().column(), dictionary.codes()[row] as usize),
            _ => (self, row),
        };
        if let Some(gap) = column.gaps.as_ref().and_then(|gaps| gaps.at(row)) {
            return gap;
        }
        match &column.data {
            Data::Constant(value) => value.get(),
            Data::Dynamic(kinds, payloads) => Value::decode(Kind::from_byte(kinds[row]), payloads.get(row)),
            Data::Bool(flags) => Value::Bool(flags.value(row)),
            Data::Int(numbers) => Value::Int(numbers[row]),
            Data::Long(numbers) => Value::Long(numbers[row]),
            Data::Double(numbers) => Value::Double(numbers[row]),
            Data::Decimal(units, scale) => Value::Decimal(scale.of(units[row])),
            Data::Date(millis) => Value::Date(millis[row]),
            Data::String(strings) => Value::String(strings.get(row)),
            Data::Documents(_) => Value::Document(Document::EMPTY),
            Data::Lists(_) => Value::Array(Document::EMPTY),
            Data::Dictionary(_) => unreachable!("a dictionary's entries are flat"),
        }
    }

    /// The same types, with the contents of documents and arrays dropped where assembling them would cost time.
    #[must_use]
    pub fn outline(&self) -> Self {
        match (&self.data, &self.gaps) {
            (Data::Dictionary(dictionary), _) if dictionary.entries().column().is_nested() => {
                dictionary.map_fewer(Self::outline)
            }
            _ if !self.is_nested() => self.clone(),
            (_, None) if self.len > 0 => Self::constant(self.scalar(0), self.len),
            _ if self.kind().is_none() => (0..self.len).map(|row| self.scalar(row)).collect(),
            _ => {
                let empty = Value::decode(self.kind().unwrap_or(Kind::Document), Document::EMPTY.as_bytes());
                let gaps = self.gaps_or_none();
                let codes =
                    gaps.filled.iter().zip(&gaps.null).map(|(filled, null)| 2 * u32::from(filled) + u32::from(null));
                let entries = Self::from_iter([Value::Missing, Value::Null, empty]);
                Self::dictionary(codes.collect::<Vec<_>>(), Entries::new(&entries))
            }
        }
    }

    /// The rows whose type passes the test.
    pub fn has_kind(&self, test: impl Fn(Kind) -> bool + Copy) -> Mask {
        match &self.data {
            Data::Dynamic(kinds, _) => Mask::collect_bool(self.len, |row| test(Kind::from_byte(kinds[row]))),
            Data::Dictionary(dictionary) => {
                let results = dictionary.entries().column().has_kind(test);
                take_bits(&results, dictionary.codes())
            }
            _ => self.patch_gaps(uniform(self.filled_kind().is_some_and(test), self.len), |gap| test(gap.kind())),
        }
    }

    /// The rows that pass the test, which is compiled into a loop of its own for each typed layout.
    ///
    /// It sees a document or array that is held as columns as an empty one; [`Column::test_whole`] does not.
    #[inline]
    pub fn test(&self, test: impl Fn(Value) -> bool) -> Mask {
        match &self.data {
            Data::Dictionary(dictionary) if dictionary.entries().column().len <= self.len => {
                take_bits(&dictionary.entries().column().test_flat(&test), dictionary.codes())
            }
            _ => self.flatten().test_flat(&test),
        }
    }

    pub fn test_whole(&self, test: &dyn Fn(Value) -> bool) -> Mask {
        self.values().0.test(test)
    }

    fn test_flat(&self, test: &impl Fn(Value) -> bool) -> Mask {
        let results = match &self.data {
            Data::Constant(value) => uniform(test(value.get()), self.len),
            Data::Documents(_) => uniform(test(Value::Document(Document::EMPTY)), self.len),
            Data::Lists(_) => uniform(test(Value::Array(Document::EMPTY)), self.len),
            Data::Bool(flags) => match (test(Value::Bool(false)), test(Value::Bool(true))) {
                (false, true) => flags.clone(),
                (true, false) => !flags,
                (both, _) => uniform(both, self.len),
            },
            Data::Int(numbers) => Self::pack(numbers, |number| test(Value::Int(number))),
            Data::Long(numbers) => Self::pack(numbers, |number| test(Value::Long(number))),
            Data::Double(numbers) => Self::pack(numbers, |number| test(Value::Double(number))),
            Data::Date(millis) => Self::pack(millis, |millis| test(Value::Date(millis))),
            Data::String(strings) => Mask::collect_bool(self.len, |row| test(Value::String(strings.get(row)))),
            _ if let Some(ids) = self.object_ids() => {
                Mask::collect_bool(self.len, |row| test(Value::decode(Kind::ObjectId, ids.get(row))))
            }
            Data::Decimal(..) | Data::Dynamic(..) | Data::Dictionary(_) => {
                Mask::collect_bool(self.len, |row| test(self.scalar(row)))
            }
        };
        self.patch_gaps(results, test)
    }

    /// A number for each row, from a function that is compiled into a loop of its own for each typed layout.
    #[inline]
    pub fn map_to_words(&self, mut word: impl FnMut(Value) -> u64) -> Vec<u64> {
        match &self.data {
            Data::Dictionary(dictionary) if dictionary.entries().column().len <= self.len => {
                let words = dictionary.entries().column().map_flat_to_words(&mut word);
                dictionary.codes().iter().map(|&code| words[code as usize]).collect()
            }
            _ => self.flatten().map_flat_to_words(&mut word),
        }
    }

    fn map_flat_to_words(&self, word: &mut impl FnMut(Value) -> u64) -> Vec<u64> {
        let mut words: Vec<u64> = match &self.data {
            Data::Constant(value) => vec![word(value.get()); self.len],
            Data::Int(numbers) => numbers.iter().map(|&number| word(Value::Int(number))).collect(),
            Data::Long(numbers) => numbers.iter().map(|&number| word(Value::Long(number))).collect(),
            Data::Double(numbers) => numbers.iter().map(|&number| word(Value::Double(number))).collect(),
            Data::Decimal(units, scale) => units.iter().map(|&units| word(Value::Decimal(scale.of(units)))).collect(),
            Data::Date(millis) => millis.iter().map(|&millis| word(Value::Date(millis))).collect(),
            Data::String(strings) => strings.iter().map(|text| word(Value::String(text))).collect(),
            _ if let Some(ids) = self.object_ids() => {
                ids.iter().map(|id| word(Value::decode(Kind::ObjectId, id))).collect()
            }
            _ => return self.values().iter().map(word).collect(),
        };
        if let Some(gaps) = &self.gaps {
            let (null, missing) = (word(Value::Null), word(Value::Missing));
            (!&gaps.filled)
                .set_indices()
                .for_each(|row| words[row] = if gaps.null.value(row) { null } else { missing });
            gaps.each_exception().for_each(|(row, value)| words[row as usize] = word(value));
        }
        words
    }

    pub(super) fn patch_gaps(&self, results: Mask, test: impl Fn(Value) -> bool) -> Mask {
        match &self.gaps {
            Some(gaps) => gaps.patch(&results, &test),
            None => results,
        }
    }

    /// A bit for each item. Going through bytes lets the tests vectorise.
    #[inline]
    pub fn pack<T: Copy>(items: &[T], test: impl Fn(T) -> bool) -> Mask {
        let mut words = vec![0u64; items.len().div_ceil(64)];
        vectorized(
            #[inline(always)]
            || {
                for (word, items) in words.iter_mut().zip(items.chunks(64)) {
                    let mut flags = [0i8; 64];
                    flags.iter_mut().zip(items).for_each(|(flag, &item)| *flag = -i8::from(test(item)));
                    let bits = |flags: &[i8; 16]| u64::from(i8x16::from(*flags).to_bitmask());
                    *word = flags.as_chunks().0.iter().rfold(0, |word, flags| word << 16 | bits(flags));
                }
            },
        );
        Mask::new(words.into(), 0, items.len())
    }
}
