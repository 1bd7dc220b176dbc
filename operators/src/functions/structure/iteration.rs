//! `$map` and `$filter`, which evaluate their bodies once, on the elements of all the rows.

use aggrow_document::column::{Lists, Mask, take_bits};
use aggrow_document::{Column, Kind, Name, Need, Result, Value, ensure, error};

use super::lists::{Arrays, or_null};
use crate::expression::operator::{Absent, Kernel, Named, Operator, Signature};
use crate::expression::{Context, Expr, Lambda, Needs, Scope, check_weight};
use crate::functions::as_int;

pub const OPERATORS: &[Operator] = &[
    Operator::new("$map", Signature::Written(&MAP, |given, context| parse(given, 9375801, context)), Kernel::Lazy(map))
        .needing(|arguments, result, needs| add_needs(arguments, result, &Need::OUTLINE, needs)),
    Operator::new(
        "$filter",
        Signature::Written(&FILTER, |given, context| parse(given, 9375802, context)),
        Kernel::Lazy(filter),
    )
    .needing(|arguments, result, needs| add_needs(arguments, &Need::Whole, result, needs)),
];

const AS: (&str, Absent) = ("as", Absent::Means(Value::text("this")));
pub(super) const INDEX_AS: (&str, Absent) = ("arrayIndexAs", Absent::Omitted);

const MAP: Named = Named {
    parameters: &[("input", Absent::Fails(16880)), ("in", Absent::Fails(16882)), AS, INDEX_AS],
    not_a_document: 16878,
    unknown: 16879,
};

const FILTER: Named = Named {
    parameters: &[
        ("input", Absent::Fails(28648)),
        ("cond", Absent::Fails(28650)),
        AS,
        INDEX_AS,
        ("limit", Absent::Omitted),
    ],
    not_a_document: 28646,
    unknown: 28647,
};

fn parse(given: &[Value], clash: i32, context: &Context) -> Result<Vec<Expr>> {
    let input = Expr::parse_operand(given[0], context)?;
    let body = parse_body(given[1], &[(given[2], "this"), (given[3], "IDX")], clash, context)?;
    let limit = given.get(4).filter(|limit| !limit.is_missing()).map(|&limit| Expr::parse_operand(limit, context));
    [Ok(input), Ok(body)].into_iter().chain(limit).collect()
}

/// Each variable has the name that was given for it, or else its default. The last is the element's position.
pub(super) fn parse_body(source: Value, variables: &[(Value, &str)], clash: i32, context: &Context) -> Result<Expr> {
    let (mut context, mut names) = (context.clone(), Vec::<Name>::new());
    for (index, &(given, default)) in variables.iter().enumerate() {
        let name = if given.is_missing() { default } else { given.as_str().unwrap_or_default() };
        context = if given.is_missing() { context.declare_system(name) } else { context.declare(name)? };
        let is_taken = variables[..index].iter().any(|(earlier, _)| earlier.as_str() == Some(name));
        ensure!(given.is_missing() || !is_taken, clash, "two variables cannot both be called '{name}'");
        names.push(name.into());
    }
    let body = Expr::parse_operand(source, &context)?;
    names.pop_if(|position| !body.reads_variable(position));
    Ok(Expr::lambda(names, body))
}

/// `of_body` is what is used of the body's value, and `of_elements` of the elements besides.
fn add_needs(arguments: &[Expr], of_body: &Need, of_elements: &Need, needs: &mut Needs) {
    let mut elements = needs.add_body(arguments[1].as_lambda(), of_body).remove(0);
    elements.add(&[], of_elements);
    needs.add_elements(&arguments[0], &elements);
    needs.add_all(&arguments[2..], &Need::Whole);
}

/// The input's arrays and the rows that have one. The others must be null or missing.
pub(super) fn evaluate_input(input: &Expr, operator: &str, code: i32, scope: &Scope) -> Result<(Lists, Mask)> {
    let arrays = Arrays::new(&input.evaluate(scope)?);
    arrays.check(operator, code, Kind::is_nullish)?;
    Ok((arrays.spell_out()?, arrays.is_array().clone()))
}

/// A scope with a row for each element.
fn enter<'a>(lambda: &Lambda, lists: &Lists, scope: &Scope<'a>) -> Scope<'a> {
    let positions = (lambda.parameters.len() > 1)
        .then(|| Column::ints(lists.ranges().flat_map(|range| 0..range.len() as i32).collect::<Vec<_>>()));
    lambda.bind(&scope.take(lists.parents()), [lists.elements().clone()].into_iter().chain(positions))
}

fn map(arguments: &[Expr], scope: &Scope) -> Result<Column> {
    let (lambda, (lists, is_array)) = (arguments[1].as_lambda(), evaluate_input(&arguments[0], "$map", 16883, scope)?);
    let results = lambda.body.evaluate(&enter(lambda, &lists, scope))?;
    check_weight([&results])?;
    Ok(or_null(&is_array, &lists.with_elements(results.or_null()).into()))
}

fn filter(arguments: &[Expr], scope: &Scope) -> Result<Column> {
    let (lambda, (lists, is_array)) =
        (arguments[1].as_lambda(), evaluate_input(&arguments[0], "$filter", 28651, scope)?);
    let elements = enter(lambda, &lists, scope);
    let kept = match arguments.get(2) {
        None => lambda.body.test(&elements)?,
        Some(limit) => {
            let has_elements = Mask::collect_bool(lists.rows(), |row| !lists.range(row).is_empty());
            let limits = limit.evaluate_where(scope, &has_elements)?.values();
            keep_first(&lambda.body, &elements, &lists, limits.iter().map(read_limit).collect::<Result<_>>()?)?
        }
    };
    Ok(or_null(&is_array, &lists.retain(&kept).into()))
}

fn read_limit(limit: Value) -> Result<i32> {
    if limit.is_nullish() {
        return Ok(i32::MAX);
    }
    let limit = as_int(limit).ok_or_else(|| error!(327391, "the limit of $filter must fit an int: {limit}"))?;
    ensure!(limit > 0, 327392, "the limit of $filter must be positive: {limit}");
    Ok(limit)
}

/// Marks the first elements that pass, as many as each row has `room` for. One after those must not raise an error.
fn keep_first(condition: &Expr, elements: &Scope, lists: &Lists, mut room: Vec<i32>) -> Result<Mask> {
    let passes = condition.test(elements).ok();
    let mut kept = vec![false; lists.elements().len()];
    let mut open: Vec<usize> = (0..lists.rows()).collect();
    for position in 0.. {
        open.retain(|&row| room[row] > 0 && position < lists.range(row).len());
        if open.is_empty() {
            break;
        }
        let next: Vec<u32> = open.iter().map(|&row| (lists.range(row).start + position) as u32).collect();
        let results = match &passes {
            Some(passes) => take_bits(passes, &next),
            None => condition.test(&elements.take(next.clone()))?,
        };
        for index in results.set_indices() {
            kept[next[index] as usize] = true;
            room[open[index]] -= 1;
        }
    }
    Ok(Column::pack(&kept, |flag| flag))
}
