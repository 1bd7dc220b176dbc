//! `$stdDevPop` and `$stdDevSamp`.

use aggrow_document::{Column, Value};

use super::{Accumulator, Groups, States, collect_numbers, next_state, read_words, with_doubles, words_column};

#[derive(Clone, Copy, Default)]
pub struct Moments {
    count: u64,
    mean: f64,
    /// The sum of the squares of the numbers' distances from the mean.
    spread: f64,
}

impl Moments {
    #[inline]
    pub fn of(number: f64) -> Self {
        let mut moments = Self::default();
        moments.add(number);
        moments
    }

    /// Welford's update.
    #[inline(always)]
    fn add(&mut self, number: f64) {
        self.count += 1;
        let distance = number - self.mean;
        self.mean += distance / self.count as f64;
        self.spread += distance * (number - self.mean);
    }

    /// Chan's formula for two sets of numbers.
    #[inline]
    pub fn join(mut self, other: Self) -> Self {
        if self.count == 0 || other.count == 0 {
            return if self.count == 0 { other } else { self };
        }
        // One number at a time gives MongoDB's very bits.
        if other.count == 1 {
            self.add(other.mean);
            return self;
        }
        let count = self.count + other.count;
        let (distance, share) = (other.mean - self.mean, other.count as f64 / count as f64);
        let spread = self.spread + other.spread + distance * distance * (self.count as f64 * share);
        Self { count, mean: self.mean + distance * share, spread }
    }

    #[inline]
    pub fn deviation(self, is_sample: bool) -> Value<'static> {
        match self.count.saturating_sub(is_sample.into()) {
            0 => Value::Null,
            freedom => Value::Double((self.spread / freedom as f64).sqrt()),
        }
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
            owners.iter().zip(numbers).for_each(|(&group, &number)| self.moments[group as usize].add(number));
        });
    }

    fn merge(&mut self, groups: Groups, states: &mut States) {
        self.moments.resize(groups.count, Moments::default());
        let [counts, means, spreads] = std::array::from_fn(|_| read_words(next_state(states)));
        for (row, &group) in groups.of_rows.iter().enumerate() {
            let (mean, spread) = (f64::from_bits(means[row]), f64::from_bits(spreads[row]));
            let moments = &mut self.moments[group as usize];
            *moments = moments.join(Moments { count: counts[row], mean, spread });
        }
    }

    fn into_states(self: Box<Self>) -> Vec<Column> {
        let column = |word: fn(&Moments) -> u64| words_column(self.moments.iter().map(word).collect());
        vec![column(|state| state.count), column(|state| state.mean.to_bits()), column(|state| state.spread.to_bits())]
    }

    fn finish(self: Box<Self>) -> Vec<Column> {
        vec![collect_numbers(self.moments.iter().map(|moments| moments.deviation(self.is_sample)))]
    }

    fn memory_size(&self) -> usize {
        size_of::<Moments>() * self.moments.capacity()
    }
}
