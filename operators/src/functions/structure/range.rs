//! `$range`.

use aggrow_document::column::Lists;
use aggrow_document::{Column, Result, ensure};

use super::arrays::int;
use super::lists::check_length;
use crate::expression::operator::{Kernel, Operator, Signature};

pub const OPERATORS: &[Operator] = &[Operator::new("$range", Signature::Positional(2, 3), Kernel::Columns(range))];

fn range(arguments: &[Column]) -> Result<Column> {
    let values: Vec<_> = arguments.iter().map(|column| column.outline().values()).collect();
    let (mut offsets, mut numbers) = (vec![0], Vec::new());
    for row in 0..arguments[0].len() {
        let start = int(values[0].get(row), "the start of $range", 34443)?;
        let end = int(values[1].get(row), "the end of $range", 34445)?;
        let step = values.get(2).map_or(Ok(1), |steps| int(steps.get(row), "the step of $range", 34447))?;
        ensure!(step != 0, 34449, "the step of $range cannot be 0");
        let count = ((end - start + step - step.signum()) / step).max(0);
        check_length(numbers.len() + count as usize)?;
        numbers.extend((0..count).map(|index| (start + index * step) as i32));
        offsets.push(numbers.len() as u32);
    }
    Ok(Lists::new(offsets, Column::ints(numbers)).into())
}
