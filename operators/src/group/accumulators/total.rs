//! Sums of numbers. Each type of number has a total of its own, so the order of the terms hardly matters.

use aggrow_document::{Decimal, Value};

#[derive(Clone, Copy, Default)]
pub struct Total {
    pub integers: Integers,
    pub doubles: Doubles,
    pub decimals: Decimals,
}

#[derive(Clone, Copy, Default)]
pub struct Integers {
    pub total: i128,
    pub ints: u64,
    pub longs: u64,
}

/// A total and the rounding error that it has gathered, which together have twice a double's precision.
#[derive(Clone, Copy, Default)]
pub struct Doubles {
    pub total: f64,
    pub error: f64,
    pub count: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Decimals {
    pub total: Decimal,
    pub count: u64,
}

impl Doubles {
    /// Knuth's two-sum.
    #[inline(always)]
    pub fn add(&mut self, number: f64, count: u64) {
        let total = self.total + number;
        let taken = total - self.total;
        self.error += (self.total - (total - taken)) + (number - taken);
        self.total = total;
        self.count += count;
    }

    #[inline(always)]
    pub fn join(mut self, other: Self) -> Self {
        self.add(other.total, other.count);
        self.error += other.error;
        self
    }

    /// The error means nothing once the total is infinite or NaN.
    #[inline(always)]
    pub fn error(self) -> f64 {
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

impl Total {
    #[inline(always)]
    pub fn of_ints(total: i64, count: usize) -> Self {
        Self { integers: Integers { total: total.into(), ints: count as u64, longs: 0 }, ..Self::default() }
    }

    /// The sum or the mean.
    #[inline(always)]
    pub fn result(self, is_mean: bool) -> Value<'static> {
        let Self { integers, doubles: mut binary, decimals } = self;
        let count = integers.ints + integers.longs + binary.count + decimals.count;
        if !is_mean && binary.count + decimals.count == 0 {
            return integer_total(integers.total, integers.longs > 0);
        }
        if integers.total != 0 {
            let high = integers.total as f64;
            binary.add(high, 0);
            binary.add((integers.total - high as i128) as f64, 0);
        }
        match (decimals.count, is_mean) {
            _ if count == 0 => Value::Null,
            (0, true) => Value::Double((binary.total + binary.error()) / count as f64),
            (0, false) => Value::Double(binary.total + binary.error()),
            _ => {
                // How the sum is split between its two parts depends on the order, and shows in the last digit.
                let mut settled = Doubles { total: binary.total, ..Doubles::default() };
                settled.add(binary.error(), 0);
                let binary = settled;
                let total = decimals.total + (Decimal::from_f64(binary.total) + Decimal::from_f64(binary.error()));
                Value::Decimal(if is_mean { total / Decimal::from(count as i64) } else { total })
            }
        }
    }
}
