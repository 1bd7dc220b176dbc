//! `$zip`.
//!
//! As in MongoDB, a missing default takes a place in its tuple. No other array holds a missing value, so those are
//! dropped from the value of the whole expression.

use aggrow_document::column::{Builder, Lists, Mask, uniform};
use aggrow_document::{Column, Kind, Result, Value, ensure, fail, write};
use bumpalo::Bump;

use super::lists::{Arrays, check_length, or_null};
use crate::expression::operator::{Absent, Kernel, Named, Operator, Signature};
use crate::expression::{Context, Expr, Scope};

pub const OPERATORS: &[Operator] =
    &[Operator::new("$zip", Signature::Written(&NAMED, parse), Kernel::Lazy(zip)).unfolded()];

pub const DROP_MISSING: Operator = Operator::new("$_dropMissing", Signature::exactly(1), Kernel::Rows(drop_missing));

const NAMED: Named = Named {
    parameters: &[
        ("inputs", Absent::Fails(34465)),
        ("defaults", Absent::Omitted),
        ("useLongestLength", Absent::Means(Value::Bool(false))),
    ],
    not_a_document: 34460,
    unknown: 34464,
};

/// Gives an array of the inputs and then one of the defaults, which is empty if the shortest input sets the length.
fn parse(given: &[Value], context: &Context) -> Result<Vec<Expr>> {
    let items = |operand, name, code| match operand {
        Value::Array(items) => {
            items.values().map(|item| Expr::parse_operand(item, context)).collect::<Result<Vec<_>>>()
        }
        Value::Missing => Ok(Vec::new()),
        _ => fail!(code, "the {name} of $zip must be an array, not {}", operand.kind()),
    };
    let (inputs, mut defaults) = (items(given[0], "inputs", 34461)?, items(given[1], "defaults", 34462)?);
    let Value::Bool(is_longest) = given[2] else { fail!(34463, "the useLongestLength of $zip must be a boolean") };
    ensure!(!inputs.is_empty(), 34465, "$zip needs at least one input");
    ensure!(is_longest || defaults.is_empty(), 34466, "the defaults of $zip need useLongestLength");
    ensure!(defaults.is_empty() || defaults.len() == inputs.len(), 34467, "$zip needs a default for each input");
    if is_longest {
        defaults.resize(inputs.len(), Expr::constant(Value::Null));
    }
    Ok(vec![Expr::Array(inputs), Expr::Array(defaults)])
}

fn zip(arguments: &[Expr], scope: &Scope) -> Result<Column> {
    let [Expr::Array(inputs), Expr::Array(defaults)] = arguments else { unreachable!("$zip has two lists") };
    let (mut is_array, mut columns) = (uniform(true, scope.len()), Vec::new());
    for input in inputs {
        let column = input.evaluate_where(scope, &is_array)?;
        Arrays::new(&column).check("$zip", 34468, Kind::is_nullish)?;
        is_array &= &column.has_kind(|kind| kind == Kind::Array);
        columns.push(column);
    }
    let (all, elements) = Arrays::pooled(&columns);
    let lengths = |row| all.iter().map(move |arrays| arrays.range(row).len());
    let mut sources = vec![elements];
    if !defaults.is_empty() {
        let is_uneven = &Mask::collect_bool(scope.len(), |row| lengths(row).min() != lengths(row).max()) & &is_array;
        for default in defaults {
            sources.push(default.evaluate_where(scope, &is_uneven)?);
        }
    }
    let (mut offsets, mut picked) = (vec![0], Vec::new());
    for row in 0..scope.len() {
        let length = if defaults.is_empty() { lengths(row).min() } else { lengths(row).max() };
        let length = length.filter(|_| is_array.value(row)).unwrap_or_default();
        check_length(picked.len() / all.len() + length)?;
        for position in 0..length {
            let default = |input| (sources[0].len() + input * scope.len() + row) as u32;
            let element = |(input, arrays): (_, &Arrays)| arrays.range(row).nth(position).unwrap_or(default(input));
            picked.extend(all.iter().enumerate().map(element));
        }
        offsets.push((picked.len() / all.len()) as u32);
    }
    let items = Column::concat(&sources).take(&picked);
    Ok(or_null(&is_array, &Lists::new(offsets, tuples(items, all.len())).into()))
}

fn tuples(items: Column, width: usize) -> Column {
    if !items.has_kind(|kind| kind == Kind::Missing).has_true() {
        return Lists::new(Vec::from_iter((0..=items.len() as u32).step_by(width)), items).into();
    }
    let mut tuples = Builder::with_capacity(items.len() / width);
    for first in (0..items.len()).step_by(width) {
        tuples.push_with(|out| {
            let start = write::begin(out);
            (0..width).for_each(|index| write::element_with(out, index, |out| items.encode_row(first + index, out)));
            write::end(out, start);
            Kind::Array
        });
    }
    tuples.finish()
}

/// Whether it is a `$zip` with a default that may be missing.
pub fn may_leave_missing(expr: &Expr) -> bool {
    let Some(("$zip", [_, Expr::Array(defaults)])) = expr.as_call() else { return false };
    defaults.iter().any(|default| default.as_constant().is_none_or(Value::is_missing))
}

fn drop_missing<'a>(row: &[Value<'a>], arena: &'a Bump) -> Result<Value<'a>> {
    let mut payload = Vec::new();
    let kind = encode_present(row[0], &mut payload);
    Ok(Value::decode(kind, arena.alloc_slice_copy(&payload)))
}

fn encode_present(value: Value, out: &mut Vec<u8>) -> Kind {
    let (Value::Document(inner) | Value::Array(inner)) = value else {
        value.encode(out);
        return value.kind();
    };
    let start = write::begin(out);
    for (index, (name, item)) in inner.fields().filter(|(_, item)| !item.is_missing()).enumerate() {
        match value {
            Value::Array(_) => write::element_with(out, index, |out| encode_present(item, out)),
            _ => write::field_with(out, name, |out| encode_present(item, out)),
        }
    }
    write::end(out, start);
    value.kind()
}
