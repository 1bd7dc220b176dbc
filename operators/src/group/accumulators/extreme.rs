//! `$min` and `$max`, which keep a word for each group as long as the values are numbers, dates or flags of one type.

use aggrow_document::column::{Data, Gap, Gaps, rows_of};
use aggrow_document::{Column, Kind, Scale};

use super::{Accumulator, Best, Groups, States, next_state, owners_of, read_words, words_column};

const SIGN: u64 = 1 << 63;
/// The place of a group that has had no value.
const NONE: u128 = u128::MAX;

pub struct Extreme {
    /// The bits to flip in a signed word, so that the leading value has the lowest unsigned one.
    flip: u64,
    /// The type that the words stand for, and their scale if that is decimal.
    form: Option<(Kind, Option<Scale>)>,
    /// For each group, the leading value's word above its ordinal.
    leaders: Vec<u128>,
    /// It takes over once another type occurs.
    general: Best,
    is_general: bool,
}

/// The order of a double's bits, and back. Negative zero and NaN are kept from it.
fn double_order(bits: u64) -> u64 {
    bits ^ (bits as i64 >> 63) as u64 >> 1
}

impl Extreme {
    pub fn new(general: Best, is_max: bool) -> Self {
        Self { flip: if is_max { !SIGN } else { SIGN }, form: None, leaders: Vec::new(), general, is_general: false }
    }

    /// False if it cannot take the values.
    fn offer(&mut self, groups: Groups, values: &Column, ordinal: impl Fn(usize) -> u64 + Copy) -> bool {
        let values = match values.as_constant() {
            Some(value) => Column::from_iter([value]).take(&vec![0; values.len()]),
            None => values.flatten(),
        };
        let Some(kind) = values.kind().filter(|_| !self.is_general) else { return false };
        self.leaders.resize(groups.count, NONE);
        let form = (kind, values.units().map(|(_, scale)| scale));
        if kind.is_nullish() || *self.form.get_or_insert(form) != form {
            return kind.is_nullish();
        }
        let Some(gaps) = values.gaps() else { return self.offer_filled(groups.of_rows, &values, ordinal) };
        let rows = rows_of(gaps.filled());
        self.offer_filled(&owners_of(&rows, groups), &values.take(&rows), |row| ordinal(rows[row] as usize))
    }

    fn offer_filled(&mut self, groups: &[u32], values: &Column, ordinal: impl Fn(usize) -> u64) -> bool {
        let is_odd = |number: f64| number.is_nan() | (number.to_bits() == SIGN);
        match values.data() {
            Data::Bool(flags) => self.lower(groups, flags.iter().map(u64::from), ordinal),
            Data::Int(numbers) => self.lower(groups, numbers.iter().map(|&number| number as u64), ordinal),
            Data::Long(numbers) | Data::Decimal(numbers, _) | Data::Date(numbers) => {
                self.lower(groups, numbers.iter().map(|&number| number as u64), ordinal)
            }
            Data::Double(numbers) if !Column::pack(numbers, is_odd).has_true() => {
                self.lower(groups, numbers.iter().map(|number| double_order(number.to_bits())), ordinal)
            }
            _ => return false,
        }
        true
    }

    fn lower(&mut self, groups: &[u32], words: impl Iterator<Item = u64>, ordinal: impl Fn(usize) -> u64) {
        let (leaders, flip) = (&mut self.leaders[..], self.flip);
        let entries = words.enumerate().map(|(row, word)| u128::from(word ^ flip) << 64 | u128::from(ordinal(row)));
        let rows = groups.iter().map(|&group| group as usize).zip(entries);
        // Among many rows of each group a new leader is rare, and otherwise it is a coin toss.
        if 8 * leaders.len() < groups.len() {
            for (group, entry) in rows {
                if entry < leaders[group] {
                    std::hint::cold_path();
                    leaders[group] = entry;
                }
            }
        } else {
            rows.for_each(|(group, entry)| leaders[group] = leaders[group].min(entry));
        }
    }

    /// The ordinals and the values, as [`Best`] has them.
    fn take_states(&mut self) -> Vec<Column> {
        let leaders = std::mem::take(&mut self.leaders);
        let words = leaders.iter().map(|leader| (leader >> 64) as u64 ^ self.flip);
        let values = match self.form {
            Some((_, Some(scale))) => Column::decimals(words.map(|word| word as i64).collect::<Vec<_>>(), scale),
            Some((Kind::Bool, _)) => Column::bools(words.map(|word| word == 1).collect()),
            Some((Kind::Int, _)) => Column::ints(words.map(|word| word as i32).collect::<Vec<_>>()),
            Some((Kind::Date, _)) => Column::dates(words.map(|word| word as i64).collect::<Vec<_>>()),
            Some((Kind::Double, _)) => {
                Column::doubles(words.map(|word| f64::from_bits(double_order(word))).collect::<Vec<_>>())
            }
            _ => words_column(words.collect()),
        };
        let gaps = Gaps::new(Column::pack(&leaders, |leader| leader != NONE), Gap::Null);
        vec![words_column(leaders.iter().map(|&leader| leader as u64).collect()), values.with_gaps(Some(gaps))]
    }

    fn general(&mut self) -> &mut Best {
        if !std::mem::replace(&mut self.is_general, true) {
            let of_rows = Vec::from_iter(0..self.leaders.len() as u32);
            let states = self.take_states();
            self.general.merge(Groups { of_rows: &of_rows, count: of_rows.len() }, &mut states.iter());
        }
        &mut self.general
    }
}

impl Accumulator for Extreme {
    fn update(&mut self, groups: Groups, inputs: &[Column], first_ordinal: u64) {
        if !self.offer(groups, &inputs[0], |row| first_ordinal + row as u64) {
            self.general().update(groups, inputs, first_ordinal);
        }
    }

    fn merge(&mut self, groups: Groups, states: &mut States) {
        let own = [next_state(states).clone(), next_state(states).clone()];
        let ordinals = read_words(&own[0]);
        if !self.offer(groups, &own[1], |row| ordinals[row]) {
            self.general().merge(groups, &mut own.iter());
        }
    }

    fn into_states(mut self: Box<Self>) -> Vec<Column> {
        if self.is_general { Box::new(self.general).into_states() } else { self.take_states() }
    }

    fn finish(self: Box<Self>) -> Vec<Column> {
        self.into_states().split_off(1)
    }

    fn memory_size(&self) -> usize {
        self.leaders.capacity() * size_of::<u128>() + self.general.memory_size()
    }
}
