//! `$reduce`, which steps through the positions of all the rows' arrays together.

use std::cmp::Reverse;

use aggrow_document::code::OVERFLOW;
use aggrow_document::column::rows_of;
use aggrow_document::{Column, Kind, Need, Result, Value, ensure};

use super::iteration::{INDEX_AS, evaluate_input, parse_body};
use crate::expression::operator::{Absent, Kernel, Named, Operator, Signature};
use crate::expression::{Context, Expr, Needs, Scope, check_size};

pub const OPERATORS: &[Operator] =
    &[Operator::new("$reduce", Signature::Written(&NAMED, parse), Kernel::Lazy(reduce)).needing(needs)];

const NAMED: Named = Named {
    parameters: &[
        ("input", Absent::Fails(40077)),
        ("initialValue", Absent::Fails(40078)),
        ("in", Absent::Fails(40079)),
        ("as", Absent::Omitted),
        ("valueAs", Absent::Omitted),
        INDEX_AS,
    ],
    not_a_document: 40075,
    unknown: 40076,
};

const MAX_DEPTH: usize = 200;
const STEPS_BETWEEN_DEPTH_CHECKS: usize = 64;
const MAX_VALUE_BYTES: usize = 100 << 20;

fn parse(given: &[Value], context: &Context) -> Result<Vec<Expr>> {
    let variables = [(given[3], "this"), (given[4], "value"), (given[5], "IDX")];
    Ok(vec![
        Expr::parse_operand(given[0], context)?,
        Expr::parse_operand(given[1], context)?,
        parse_body(given[2], &variables, 9298401, context)?,
    ])
}

fn needs(arguments: &[Expr], _: &Need, needs: &mut Needs) {
    let in_body = needs.add_body(arguments[2].as_lambda(), &Need::Whole);
    needs.add_elements(&arguments[0], &in_body[0]);
    needs.add(&arguments[1], &Need::Whole);
}

fn reduce(arguments: &[Expr], scope: &Scope) -> Result<Column> {
    let (lambda, (lists, is_array)) =
        (arguments[2].as_lambda(), evaluate_input(&arguments[0], "$reduce", 40080, scope)?);
    // With the longest arrays first, the rows that are not yet finished are always at the front.
    let mut rows = rows_of(&is_array);
    rows.sort_by_key(|&row| Reverse(lists.range(row as usize).len()));
    let mut open = scope.take(rows.clone());
    let (mut values, mut finished) = (arguments[1].evaluate(&open)?, Vec::new());
    for position in 0.. {
        let count = rows[..open.len()].partition_point(|&row| position < lists.range(row as usize).len());
        if count < open.len() {
            finished.push(values.slice(count, open.len() - count));
            (values, open) = (values.slice(0, count), open.take((0..count as u32).collect()));
        }
        if count == 0 {
            break;
        }
        let elements: Vec<u32> =
            rows[..count].iter().map(|&row| lists.offsets()[row as usize] + position as u32).collect();
        let variables =
            [lists.elements().take(&elements), values, Column::constant(Value::Int(position as i32), count)];
        values = check_size(lambda.body.evaluate(&lambda.bind(&open, variables))?, MAX_VALUE_BYTES)?;
        if (position + 1) % STEPS_BETWEEN_DEPTH_CHECKS == 0 {
            values = check_depth(values)?;
        }
    }
    finished.reverse();
    finished.push(Column::constant(Value::Null, usize::from(is_array.has_false())));
    let mut places = vec![rows.len() as u32; scope.len()];
    rows.iter().zip(0..).for_each(|(&row, place)| places[row as usize] = place);
    Ok(Column::concat(&finished).take(&places))
}

/// Each step may nest the values deeper, or lay another field over them. This also assembles them, which ends that.
fn check_depth(column: Column) -> Result<Column> {
    fn fits(value: Value, depth: usize) -> bool {
        let (Value::Document(inner) | Value::Array(inner)) = value else { return true };
        depth > 0 && inner.values().all(|value| fits(value, depth - 1))
    }
    if !column.has_kind(|kind| matches!(kind, Kind::Document | Kind::Array)).has_true() {
        return Ok(column);
    }
    let values = column.values();
    ensure!(
        values.iter().all(|value| fits(value, MAX_DEPTH)),
        OVERFLOW,
        "$reduce nests its value over {MAX_DEPTH} deep"
    );
    Ok(values.iter().collect())
}
