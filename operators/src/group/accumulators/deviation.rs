//! `$stdDevPop` and `$stdDevSamp`.

use aggrow_document::{Column, Value};

use super::{Accumulator, Groups, States, collect_numbers, next_state, read_words, with_doubles, words_column};

/// How two series of numbers vary together. The variance is how one varies with itself.
#[derive(Clone, Copy, Default)]
pub struct Moments {
    pub count: u64,
    means: [f64; 2],
    /// The sum of the products of each pair's distances from the means.
    spread: f64,
}

impl Moments {
    /// Welford's update.
    #[inline(always)]
    pub fn add(&mut self, x: f64, y: f64) {
        self.count += 1;
        let distance = x - self.means[0];
        self.means[0] += distance / self.count as f64;
        self.means[1] += (y - self.means[1]) / self.count as f64;
        self.spread += distance * (y - self.means[1]);
    }

    /// Chan's formula for two sets of pairs.
    #[inline]
    pub fn join(self, other: Self) -> Self {
        if self.count == 0 || other.count == 0 {
            return if self.count == 0 { other } else { self };
        }
        let count = self.count + other.count;
        let share = other.count as f64 / count as f64;
        let [dx, dy] = [0, 1].map(|axis| other.means[axis] - self.means[axis]);
        let spread = self.spread + other.spread + dx * dy * (self.count as f64 * share);
        Self { count, means: [self.means[0] + dx * share, self.means[1] + dy * share], spread }
    }

    #[inline]
    pub fn covariance(self, is_sample: bool) -> Option<f64> {
        let freedom = self.count.saturating_sub(is_sample.into());
        (freedom > 0).then(|| self.spread / freedom as f64)
    }

    #[inline]
    pub fn deviation(self, is_sample: bool) -> Value<'static> {
        self.covariance(is_sample).map_or(Value::Null, |variance| Value::Double(variance.sqrt()))
    }
}

pub struct Deviation {
    is_sample: bool,
    moments: Vec<Moments>,
}

impl Deviation {
    pub fn new(is_sample: bool) -> Self {
        Self { is_sample, moments: Vec::new() }
    }
}

impl Accumulator for Deviation {
    fn update(&mut self, groups: Groups, inputs: &[Column], _: u64) {
        self.moments.resize(groups.count, Moments::default());
        with_doubles(groups, &inputs[0], |owners, numbers| {
            owners.iter().zip(numbers).for_each(|(&group, &number)| self.moments[group as usize].add(number, number));
        });
    }

    fn merge(&mut self, groups: Groups, states: &mut States) {
        self.moments.resize(groups.count, Moments::default());
        let [counts, means, spreads] = std::array::from_fn(|_| read_words(next_state(states)));
        for (row, &group) in groups.of_rows.iter().enumerate() {
            let (means, spread) = ([f64::from_bits(means[row]); 2], f64::from_bits(spreads[row]));
            let moments = &mut self.moments[group as usize];
            *moments = moments.join(Moments { count: counts[row], means, spread });
        }
    }

    fn into_states(self: Box<Self>) -> Vec<Column> {
        let column = |word: fn(&Moments) -> u64| words_column(self.moments.iter().map(word).collect());
        vec![
            column(|state| state.count),
            column(|state| state.means[0].to_bits()),
            column(|state| state.spread.to_bits()),
        ]
    }

    fn finish(self: Box<Self>) -> Vec<Column> {
        vec![collect_numbers(self.moments.iter().map(|moments| moments.deviation(self.is_sample)))]
    }

    fn memory_size(&self) -> usize {
        size_of::<Moments>() * self.moments.capacity()
    }
}
