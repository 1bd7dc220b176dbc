//! `$zip`.

use aggrow_document::column::{Lists, Mask, uniform};
use aggrow_document::{Column, Kind, Result, Value, ensure, fail};

use super::lists::{Arrays, check_length, or_null};
use crate::expression::operator::{Absent, Kernel, Named, Operator, Signature};
use crate::expression::{Context, Expr, Scope};

pub const OPERATORS: &[Operator] =
    &[Operator::new("$zip", Signature::Written(&NAMED, parse), Kernel::Lazy(zip)).unfolded()];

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
        Value::Array(items) => items.values().map(|item| Expr::parse(item, context)).collect::<Result<Vec<_>>>(),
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

/// Makes each `$zip` within the expression give undefined for a missing default, where its text is wanted.
///
/// MongoDB's tuples hold a missing value until they become BSON. It sorts and prints as undefined does.
pub fn show_missing_defaults(expr: &mut Expr, context: &Context) {
    let call = |name, arguments| Expr::call_of(name, arguments, context).ok();
    let shown = |default: &Expr| {
        let is_missing = call("$eq", vec![default.clone(), Expr::constant(Value::Missing)])?;
        call("$cond", vec![is_missing, Expr::constant(Value::Undefined), default.clone()])
    };
    let replace = |part: &Expr| match part.as_call() {
        Some(("$zip", [inputs, Expr::Array(defaults)])) => {
            call("$zip", vec![inputs.clone(), Expr::Array(defaults.iter().map(shown).collect::<Option<_>>()?)])
        }
        _ => matches!(part, Expr::Path(_)).then(|| part.clone()),
    };
    if let Some(replaced) = expr.substitute(&replace) {
        *expr = replaced;
    }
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
    let tuples: Vec<u32> = (0..=picked.len() as u32).step_by(all.len()).collect();
    let items = Column::concat(&sources).take(&picked);
    let is_present = items.has_kind(|kind| kind != Kind::Missing);
    Ok(or_null(&is_array, &Lists::new(offsets, Lists::new(tuples, items).retain(&is_present).into()).into()))
}
