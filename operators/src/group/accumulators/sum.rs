//! `$sum` and `$avg`. Each type of number has a total of its own, so the order of the rows hardly matters.

use aggrow_document::column::Data;
use aggrow_document::{Column, Decimal, Value};

use super::{Accumulator, Groups, States, keep, next_state, read_words, words_column};

/// A buffer stays empty until its type of number occurs.
pub struct Sum {
    is_mean: bool,
    group_count: usize,
    integers: Vec<Integers>,
    doubles: Vec<Doubles>,
    decimals: Vec<Decimals>,
}

#[derive(Clone, Copy, Default)]
struct Integers {
    total: i128,
    ints: u64,
    longs: u64,
}

/// A total and the rounding error that it has gathered, which together have twice a double's precision.
#[derive(Clone, Copy, Default)]
struct Doubles {
    total: f64,
    error: f64,
    count: u64,
}

#[derive(Clone, Copy, Default)]
struct Decimals {
    total: Decimal,
    count: u64,
}

impl Doubles {
    /// Knuth's two-sum.
    #[inline(always)]
    fn add(&mut self, number: f64, count: u64) {
        let total = self.total + number;
        let taken = total - self.total;
        self.error += (self.total - (total - taken)) + (number - taken);
        self.total = total;
        self.count += count;
    }

    /// The error means nothing once the total is infinite or NaN.
    #[inline(always)]
    fn error(self) -> f64 {
        if self.total.is_finite() { self.error } else { 0.0 }
    }
}

/// An int if only ints were added and it fits, else a long if it fits, and else a double.
pub fn integer_total(total: i128, has_longs: bool) -> Value<'static> {
    match i64::try_from(total) {
        Ok(total) if has_longs => Value::Long(total),
        Ok(total) => Value::integer(total),
        Err(_) => Value::Double(total as f64),
    }
}

fn sized<T: Clone + Default>(states: &mut Vec<T>, count: usize) -> &mut [T] {
    states.resize(count, T::default());
    states
}

impl Sum {
    pub fn total() -> Self {
        Self { is_mean: false, group_count: 0, integers: Vec::new(), doubles: Vec::new(), decimals: Vec::new() }
    }

    pub fn mean() -> Self {
        Self { is_mean: true, ..Self::total() }
    }

    #[inline(always)]
    fn add_integers(&mut self, groups: Groups, numbers: impl Iterator<Item = i64>, are_longs: bool) {
        let states = sized(&mut self.integers, groups.count);
        for (&group, number) in groups.of_rows.iter().zip(numbers) {
            let state = &mut states[group as usize];
            state.total += i128::from(number);
            *if are_longs { &mut state.longs } else { &mut state.ints } += 1;
        }
    }

    #[inline(always)]
    fn add_doubles(&mut self, groups: Groups, numbers: &[f64]) {
        let states = sized(&mut self.doubles, groups.count);
        groups.of_rows.iter().zip(numbers).for_each(|(&group, &number)| states[group as usize].add(number, 1));
    }

    fn add_decimal(&mut self, group: usize, group_count: usize, number: Decimal, count: u64) {
        let state = &mut sized(&mut self.decimals, group_count)[group];
        *state = Decimals { total: state.total + number, count: state.count + count };
    }

    fn result(&self, group: usize) -> Value<'static> {
        let integers = self.integers.get(group).copied().unwrap_or_default();
        let mut binary = self.doubles.get(group).copied().unwrap_or_default();
        let decimals = self.decimals.get(group).copied().unwrap_or_default();
        let count = integers.ints + integers.longs + binary.count + decimals.count;
        if !self.is_mean && binary.count + decimals.count == 0 {
            return integer_total(integers.total, integers.longs > 0);
        }
        if integers.total != 0 {
            let high = integers.total as f64;
            binary.add(high, 0);
            binary.add((integers.total - high as i128) as f64, 0);
        }
        match (decimals.count, self.is_mean) {
            _ if count == 0 => Value::Null,
            (0, true) => Value::Double((binary.total + binary.error()) / count as f64),
            (0, false) => Value::Double(binary.total + binary.error()),
            (_, is_mean) => {
                let total = decimals.total + (Decimal::from_f64(binary.total) + Decimal::from_f64(binary.error()));
                Value::Decimal(if is_mean { total / Decimal::from(count as i64) } else { total })
            }
        }
    }
}

impl Accumulator for Sum {
    fn update(&mut self, groups: Groups, argument: &Column, _: &[Column], _: u64) {
        self.group_count = groups.count;
        let argument = argument.flatten();
        if let Some(gaps) = argument.gaps() {
            let of_rows = &keep(gaps.filled(), groups, 0).0;
            return self.update(Groups { of_rows, ..groups }, &argument.filter(gaps.filled()), &[], 0);
        }
        match argument.data() {
            Data::Int(numbers) => self.add_integers(groups, numbers.iter().map(|&number| number.into()), false),
            Data::Long(numbers) => self.add_integers(groups, numbers.iter().copied(), true),
            Data::Double(numbers) => self.add_doubles(groups, numbers),
            Data::Constant(_) | Data::Dynamic(..) => {
                for (group, value) in groups.of_rows.iter().zip(argument.values().iter()) {
                    let one = Groups { of_rows: std::slice::from_ref(group), ..groups };
                    match value {
                        Value::Int(number) => self.add_integers(one, std::iter::once(number.into()), false),
                        Value::Long(number) => self.add_integers(one, std::iter::once(number), true),
                        Value::Double(number) => self.add_doubles(one, &[number]),
                        Value::Decimal(number) => self.add_decimal(*group as usize, groups.count, number, 1),
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }

    fn merge(&mut self, groups: Groups, states: &mut States) {
        self.group_count = groups.count;
        let rows = || groups.of_rows.iter().map(|&group| group as usize).enumerate();
        if let Some([low, high, ints, longs]) = next_words(states) {
            let states = sized(&mut self.integers, groups.count);
            for (row, group) in rows() {
                states[group].total += i128::from(high[row]) << 64 | i128::from(low[row]);
                states[group].ints += ints[row];
                states[group].longs += longs[row];
            }
        }
        if let Some([total, error, count]) = next_words(states) {
            let states = sized(&mut self.doubles, groups.count);
            for (row, group) in rows() {
                states[group].add(f64::from_bits(total[row]), count[row]);
                states[group].error += f64::from_bits(error[row]);
            }
        }
        if let Some([low, high, count]) = next_words(states) {
            for (row, group) in rows() {
                let total = Decimal::from_bytes((u128::from(high[row]) << 64 | u128::from(low[row])).to_le_bytes());
                self.add_decimal(group, groups.count, total, count[row]);
            }
        }
    }

    fn into_states(self: Box<Self>) -> Vec<Column> {
        let integers = |state: Integers| [state.total as u64, (state.total >> 64) as u64, state.ints, state.longs];
        let doubles = |state: Doubles| [state.total.to_bits(), state.error().to_bits(), state.count];
        let decimals = |state: Decimals| {
            let bits = u128::from_le_bytes(state.total.to_bytes());
            [bits as u64, (bits >> 64) as u64, state.count]
        };
        let mut columns = Vec::from(word_columns(self.integers, self.group_count, integers));
        columns.extend(word_columns(self.doubles, self.group_count, doubles));
        columns.extend(word_columns(self.decimals, self.group_count, decimals));
        columns
    }

    fn finish(self: Box<Self>) -> Column {
        let results = (0..self.group_count).map(|group| self.result(group));
        let as_double = |result| if let Value::Double(number) = result { Some(number) } else { None };
        results.clone().map(as_double).collect::<Option<Vec<_>>>().map_or_else(|| results.collect(), Column::doubles)
    }

    fn memory_size(&self) -> usize {
        self.integers.capacity() * size_of::<Integers>()
            + self.doubles.capacity() * size_of::<Doubles>()
            + self.decimals.capacity() * size_of::<Decimals>()
    }
}

/// A column for each word of the states, or missing columns if that type of number never occurred.
fn word_columns<T: Copy + Default, const N: usize>(
    mut states: Vec<T>,
    len: usize,
    words: impl Fn(T) -> [u64; N],
) -> [Column; N] {
    if states.is_empty() {
        return std::array::from_fn(|_| Column::missing(len));
    }
    let states = sized(&mut states, len);
    std::array::from_fn(|index| words_column(states.iter().map(|&state| words(state)[index]).collect()))
}

fn next_words<const N: usize>(states: &mut States) -> Option<[aggrow_document::column::ScalarBuffer<u64>; N]> {
    let columns: [&Column; N] = std::array::from_fn(|_| next_state(states));
    columns[0].as_constant().is_none().then(|| columns.map(read_words))
}
