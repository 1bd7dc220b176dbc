//! `$sum` and `$avg`.

use aggrow_document::column::{Data, has_long_runs, rows_of, runs};
use aggrow_document::{Column, Decimal, Kind, Scale, Value};
use wide::i64x2;

use super::total::{Decimals, Doubles, Integers, Total};
use super::{Accumulator, Groups, States, collect_numbers, next_state, owners_of, read_words, words_column};

/// With fewer, setting up a loop for each type of number takes longer than it saves.
const MANY_ROWS: usize = 16;

/// A buffer stays empty until its type of number occurs.
#[derive(Default)]
pub struct Sum {
    is_mean: bool,
    group_count: usize,
    integers: Vec<Integers>,
    doubles: Vec<Doubles>,
    decimals: Vec<Decimals>,
    /// The totals and numbers of the decimals that are counts of one unit, and are not yet among the others.
    units: Vec<(i128, u64)>,
    scale: Option<Scale>,
    /// Whether a decimal has been so long that the order of the later ones may show in the last digit.
    may_round: bool,
}

fn sized<T: Clone + Default>(states: &mut Vec<T>, count: usize) -> &mut [T] {
    states.resize(count, T::default());
    states
}

#[inline(always)]
fn each_row<T: Copy, S>(groups: Groups, numbers: &[T], states: &mut [S], add: impl Fn(&mut S, T)) {
    groups.of_rows.iter().zip(numbers).for_each(|(&group, &number)| add(&mut states[group as usize], number));
}

/// A total that is raised again at once must wait for its last store, so among few groups, neighbours add up apart.
#[inline(always)]
fn in_lanes<T: Copy, S: Copy + Default>(
    groups: Groups,
    numbers: &[T],
    add: impl Fn(&mut S, T),
) -> Option<Vec<(usize, S)>> {
    const LANES: usize = 4;
    const FEW_GROUPS: usize = 64;
    if groups.count > FEW_GROUPS || numbers.len() < 1024 {
        return None;
    }
    let mut lanes = [[S::default(); LANES]; FEW_GROUPS];
    let ((owners, last_owners), (numbers, last_numbers)) =
        (groups.of_rows.as_chunks::<LANES>(), numbers.as_chunks::<LANES>());
    let mut add = |owners: &[u32], numbers: &[T]| {
        for (lane, (&group, &number)) in owners.iter().zip(numbers).enumerate() {
            add(&mut lanes[group as usize % FEW_GROUPS][lane], number);
        }
    };
    owners.iter().zip(numbers).for_each(|(owners, numbers)| add(owners, numbers));
    add(last_owners, last_numbers);
    Some((0..groups.count).zip(lanes).flat_map(|(group, lanes)| lanes.map(|lane| (group, lane))).collect())
}

impl Sum {
    pub fn new(is_mean: bool) -> Self {
        Self { is_mean, ..Self::default() }
    }

    fn add_ints(&mut self, groups: Groups, numbers: &[i32]) {
        let add = |state: &mut Integers, total: i64, ints: i64| {
            (state.total, state.ints) = (state.total + i128::from(total), state.ints + ints as u64);
        };
        let states = sized(&mut self.integers, groups.count);
        match in_lanes(groups, numbers, |lane: &mut i64x2, number| *lane += i64x2::from_array([number.into(), 1])) {
            Some(lanes) => lanes
                .into_iter()
                .for_each(|(group, lane)| add(&mut states[group], lane.as_array()[0], lane.as_array()[1])),
            None => each_row(groups, numbers, states, |state, number| add(state, number.into(), 1)),
        }
    }

    fn add_longs(&mut self, groups: Groups, numbers: &[i64]) {
        each_row(groups, numbers, sized(&mut self.integers, groups.count), |state, number| {
            (state.total, state.longs) = (state.total + i128::from(number), state.longs + 1);
        });
    }

    fn add_doubles(&mut self, groups: Groups, numbers: &[f64]) {
        let states = sized(&mut self.doubles, groups.count);
        // Huge terms that cancel in their own order could overflow in a lane.
        let lanes = in_lanes(groups, numbers, |lane: &mut Doubles, number| lane.add(number, 1));
        match lanes.filter(|lanes| lanes.iter().all(|(_, lane)| lane.total.abs() < f64::MAX / 1024.0)) {
            Some(lanes) => lanes.into_iter().for_each(|(group, lane)| states[group] = states[group].join(lane)),
            None => each_row(groups, numbers, states, |state, number| state.add(number, 1)),
        }
    }

    fn add_units(&mut self, groups: Groups, units: &[i64], scale: Scale) {
        if self.may_round || *self.scale.get_or_insert(scale) != scale {
            let rows = groups.of_rows.iter().zip(units);
            return rows
                .for_each(|(&group, &units)| self.add_decimal(group as usize, groups.count, scale.of(units), 1));
        }
        let add = |state: &mut (i128, u64), (total, count)| *state = (state.0 + total, state.1 + count);
        let (states, add_one) =
            (sized(&mut self.units, groups.count), |state: &mut _, units: i64| add(state, (units.into(), 1)));
        match in_lanes(groups, units, add_one) {
            Some(lanes) => lanes.into_iter().for_each(|(group, lane)| add(&mut states[group], lane)),
            None => each_row(groups, units, states, add_one),
        }
    }

    fn settle_units(&mut self) {
        let (units, digits) = (std::mem::take(&mut self.units), self.scale.unwrap_or_default().digits());
        for (group, (total, count)) in units.into_iter().enumerate().filter(|(_, (_, count))| *count > 0) {
            self.add_decimal(group, self.group_count, Decimal::from_scaled(total, digits), count);
        }
    }

    fn add_decimal(&mut self, group: usize, group_count: usize, number: Decimal, count: u64) {
        let state = &mut sized(&mut self.decimals, group_count)[group];
        *state = Decimals { total: state.total + number, count: state.count + count };
    }

    #[inline]
    fn total(&self, group: usize) -> Total {
        Total {
            integers: self.integers.get(group).copied().unwrap_or_default(),
            doubles: self.doubles.get(group).copied().unwrap_or_default(),
            decimals: self.decimals.get(group).copied().unwrap_or_default(),
        }
    }
}

impl Accumulator for Sum {
    fn update(&mut self, groups: Groups, inputs: &[Column], _: u64) {
        self.group_count = groups.count;
        let argument = inputs[0].flatten();
        let runs: Vec<_> = match argument.gaps() {
            Some(gaps) => {
                if let Some((rows, values)) = gaps.exceptions() {
                    self.update(
                        Groups { of_rows: &owners_of(rows, groups), ..groups },
                        std::slice::from_ref(values),
                        0,
                    );
                }
                if !has_long_runs(gaps.filled()) {
                    let rows = rows_of(gaps.filled());
                    return self.update(
                        Groups { of_rows: &owners_of(&rows, groups), ..groups },
                        &[argument.take(&rows)],
                        0,
                    );
                }
                runs(gaps.filled()).collect()
            }
            None => std::iter::once(0..argument.len()).collect(),
        };
        let each = runs
            .into_iter()
            .filter(|run| !run.is_empty())
            .map(|run| (Groups { of_rows: &groups.of_rows[run.clone()], ..groups }, run));
        match argument.data() {
            Data::Int(numbers) => each.for_each(|(groups, run)| self.add_ints(groups, &numbers[run])),
            Data::Long(numbers) => each.for_each(|(groups, run)| self.add_longs(groups, &numbers[run])),
            Data::Double(numbers) => each.for_each(|(groups, run)| self.add_doubles(groups, &numbers[run])),
            Data::Decimal(units, scale) => each.for_each(|(groups, run)| self.add_units(groups, &units[run], *scale)),
            // Ints among doubles are common, and those of each type make a typed column.
            Data::Dynamic(kinds, payloads) if kinds.iter().any(|&kind| kind != kinds[0]) && kinds.len() > MANY_ROWS => {
                for kind in [Kind::Int, Kind::Long, Kind::Double, Kind::Decimal] {
                    let rows = rows_of(&Column::pack(kinds, |found| found == kind as u8));
                    let numbers = Column::dynamic(vec![kind as u8; rows.len()], payloads.take(&rows));
                    self.update(Groups { of_rows: &owners_of(&rows, groups), ..groups }, &[numbers], 0);
                }
            }
            Data::Constant(_) | Data::Dynamic(..) => {
                for (group, value) in groups.of_rows.iter().zip(argument.values().iter()) {
                    let one = Groups { of_rows: std::slice::from_ref(group), ..groups };
                    match value {
                        Value::Int(number) => self.add_ints(one, &[number]),
                        Value::Long(number) => self.add_longs(one, &[number]),
                        Value::Double(number) => self.add_doubles(one, &[number]),
                        Value::Decimal(number) => {
                            if !self.may_round && number.to_units().is_none() {
                                self.settle_units();
                                self.may_round = true;
                            }
                            self.add_decimal(*group as usize, groups.count, number, 1)
                        }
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
                let (total, error) = (f64::from_bits(total[row]), f64::from_bits(error[row]));
                states[group] = states[group].join(Doubles { total, error, count: count[row] });
            }
        }
        if let Some([low, high, count]) = next_words(states) {
            for (row, group) in rows().filter(|&(row, _)| count[row] > 0) {
                let total = Decimal::from_bytes((u128::from(high[row]) << 64 | u128::from(low[row])).to_le_bytes());
                self.add_decimal(group, groups.count, total, count[row]);
            }
        }
    }

    fn into_states(mut self: Box<Self>) -> Vec<Column> {
        self.settle_units();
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

    fn finish(mut self: Box<Self>) -> Vec<Column> {
        self.settle_units();
        vec![collect_numbers((0..self.group_count).map(|group| self.total(group).result(self.is_mean)))]
    }

    fn memory_size(&self) -> usize {
        self.integers.capacity() * size_of::<Integers>()
            + self.doubles.capacity() * size_of::<Doubles>()
            + self.units.capacity() * size_of::<(i128, u64)>()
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
    (!columns[0].as_constant().is_some_and(Value::is_missing)).then(|| columns.map(read_words))
}
