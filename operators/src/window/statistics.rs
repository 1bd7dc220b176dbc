//! The accumulators that compute on the numbers of frames, and percentiles among them.

use aggrow_document::{Column, Result};

use super::frames::Frames;
use super::percentiles::percentiles;
use super::spreads::deviations;
use super::sums::sums;
use crate::group::accumulation::{Accumulation, Function};
use crate::group::accumulators::Percentiles;

pub fn evaluate(call: &Accumulation, values: &Column, frames: &Frames) -> Result<Column> {
    // Only in a sliding frame does MongoDB give NaN a place among percentiles.
    let skips_nan = !frames.slides && matches!(call.function, Function::Median | Function::Percentile);
    let counted = values.test(|value| value.is_number() && !(skips_nan && value.is_nan()));
    let (numbers, frames) = (values.filter(&counted).flatten(), &frames.among(&counted));
    Ok(match call.function {
        Function::Sum | Function::Avg => sums(&numbers, frames, call.function == Function::Avg),
        Function::Median => percentiles(&numbers, frames, &call.fractions)?,
        Function::Percentile => {
            Percentiles::arrays(percentiles(&numbers, frames, &call.fractions)?, call.fractions.len())
        }
        function => deviations(&numbers, frames, function == Function::StdDevSamp),
    })
}
