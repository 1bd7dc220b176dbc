//! Logic and conditions. An argument runs only on the rows that reach it, so a guard prevents its errors.

use aggrow_document::column::uniform;
use aggrow_document::{Column, Need, Result, Value, ensure, fail};

use crate::expression::operator::{Absent, Kernel, Named, Operator, Signature};
use crate::expression::{Context, Expr, Needs, Scope, check_weight};

pub const OPERATORS: &[Operator] = &[
    Operator::new("$and", Signature::ANY, Kernel::Lazy(|terms, scope| any_is(false, terms, scope)))
        .infallible()
        .rewriting(|terms, _| keep_decisive(false, terms)),
    Operator::new("$or", Signature::ANY, Kernel::Lazy(|terms, scope| any_is(true, terms, scope)))
        .infallible()
        .rewriting(|terms, _| keep_decisive(true, terms)),
    Operator::new("$not", Signature::exactly(1), Kernel::Lazy(|only, scope| Ok(Column::bools(!&only[0].test(scope)?))))
        .infallible(),
    Operator::new("$cond", Signature::Custom(parse_cond), Kernel::Lazy(switch))
        .infallible()
        .needing(switch_needs)
        .rewriting(drop_dead_branches),
    Operator::new("$switch", Signature::Custom(parse_switch), Kernel::Lazy(switch))
        .needing(switch_needs)
        .rewriting(drop_dead_branches),
    Operator::new("$ifNull", Signature::Custom(parse_if_null), Kernel::Lazy(if_null))
        .infallible()
        .needing(|alternatives, result, needs| needs.add_all(alternatives, result)),
];

fn constant_truth(condition: &Expr) -> Option<bool> {
    condition.as_constant().map(Value::is_truthy)
}

/// A constant that decides the result keeps even the terms before it from being evaluated.
fn keep_decisive(decisive: bool, terms: &mut Vec<Expr>) -> Result<()> {
    if let Some(position) = terms.iter().position(|term| constant_truth(term) == Some(decisive)) {
        *terms = vec![terms.swap_remove(position)];
    }
    Ok(())
}

fn drop_dead_branches(arguments: &mut Vec<Expr>, context: &Context) -> Result<()> {
    let (branches, default) = arguments.as_chunks();
    let (mut live, mut default) = (Vec::new(), default.first());
    for branch @ [case, then] in branches {
        match constant_truth(case) {
            None => live.extend_from_slice(branch),
            Some(false) => {}
            Some(true) => {
                default = Some(then);
                break;
            }
        }
    }
    live.extend(default.cloned());
    if live.is_empty() {
        ensure!(!context.is_optimized(), 40069, "no branch of $switch can match, and it has no default");
    } else {
        *arguments = live;
    }
    Ok(())
}

/// `$or` stops at the first true term and `$and` at the first false one, and that term is the result.
fn any_is(decisive: bool, terms: &[Expr], scope: &Scope) -> Result<Column> {
    let mut open = uniform(true, scope.len());
    for term in terms {
        if !open.has_true() {
            break;
        }
        let results = if term.can_fail() {
            crate::query::spread(&term.test(&scope.filter(&open))?, &open)
        } else {
            term.test(scope)?
        };
        open &= &if decisive { !&results } else { results };
    }
    Ok(Column::bools(if decisive { !&open } else { open }))
}

/// The arguments are pairs of a case and its result, and then perhaps a default.
fn switch(arguments: &[Expr], scope: &Scope) -> Result<Column> {
    let (mut scope, mut taken) = (scope.clone(), Vec::new());
    let (branches, default) = arguments.as_chunks();
    if let ([[case, Expr::Constant(then)]], [Expr::Constant(default)]) = (branches, default) {
        let holds = case.test(&scope)?;
        let count = holds.count_set_bits();
        let (then, default) =
            (Column::constant(then.clone(), count), Column::constant(default.clone(), scope.len() - count));
        return Ok(Column::merge(&holds, &then, &default));
    }
    for [case, then] in branches {
        let holds = case.test(&scope)?;
        let results = then.evaluate(&scope.filter(&holds))?;
        scope = scope.filter(&!&holds);
        taken.push((holds, results));
    }
    let rest = match default {
        [default] => default.evaluate(&scope)?,
        _ if scope.len() == 0 => Column::missing(0),
        _ => fail!(40066, "no branch of $switch matches, and it has no default"),
    };
    check_weight(taken.iter().map(|(_, results)| results).chain([&rest]))?;
    Ok(taken.iter().rfold(rest, |rest, (holds, results)| Column::merge(holds, results, &rest)))
}

/// The condition with null for each result that is the int 0. A sum is the same, and the other results keep their layout.
pub fn null_for_zero(expr: Expr, context: &Context) -> Result<Expr> {
    let Some((name @ ("$cond" | "$switch" | "$ifNull"), arguments)) = expr.as_call() else { return Ok(expr) };
    let is_result = |at: &usize| name == "$ifNull" || at % 2 == 1 || at + 1 == arguments.len();
    let (results, mut changed) = ((0..arguments.len()).filter(is_result), arguments.to_vec());
    if results.clone().all(|at| arguments[at].as_constant().is_some()) {
        return Ok(expr);
    }
    for at in results.filter(|&at| matches!(arguments[at].as_constant(), Some(Value::Int(0)))) {
        changed[at] = Expr::constant(Value::Null);
    }
    Expr::call_of(name, changed, context)
}

fn switch_needs(arguments: &[Expr], result: &Need, needs: &mut Needs) {
    let (branches, default) = arguments.as_chunks();
    for [case, then] in branches {
        needs.add(case, &Need::Whole);
        needs.add(then, result);
    }
    needs.add_all(default, result);
}

fn if_null(alternatives: &[Expr], scope: &Scope) -> Result<Column> {
    let (mut scope, mut found) = (scope.clone(), Vec::new());
    let (last, earlier) = alternatives.split_last().expect("$ifNull has an argument");
    for alternative in earlier {
        let column = alternative.evaluate(&scope)?;
        let is_set = column.has_kind(|kind| !kind.is_nullish());
        scope = scope.filter(&!&is_set);
        found.push((column.filter(&is_set), is_set));
    }
    let rest = last.evaluate(&scope)?;
    if !rest.is_empty() {
        check_weight(found.iter().map(|(column, _)| column).chain([&rest]))?;
    }
    Ok(found.iter().rfold(rest, |rest, (column, is_set)| Column::merge(is_set, column, &rest)))
}

fn parse_if_null(name: &str, operand: Value, context: &Context) -> Result<Vec<Expr>> {
    let mut alternatives = Signature::ANY.parse(name, operand, context)?;
    ensure!(alternatives.len() >= 2, 1257300, "$ifNull needs at least two arguments");
    let mut fallback = alternatives.split_off(alternatives.len() - 1);
    alternatives.retain(|alternative| !alternative.as_constant().is_some_and(Value::is_nullish));
    alternatives.append(&mut fallback);
    let first_constant = alternatives.iter().position(|alternative| alternative.as_constant().is_some());
    alternatives.truncate(first_constant.map_or(usize::MAX, |position| position + 1));
    Ok(alternatives)
}

fn parse_cond(name: &str, operand: Value, context: &Context) -> Result<Vec<Expr>> {
    const NAMED: Named = Named {
        parameters: &[("if", Absent::Fails(17080)), ("then", Absent::Fails(17081)), ("else", Absent::Fails(17082))],
        not_a_document: 16020,
        unknown: 17083,
    };
    let signature =
        if matches!(operand, Value::Document(_)) { Signature::Named(&NAMED) } else { Signature::exactly(3) };
    signature.parse(name, operand, context)
}

fn parse_switch(_: &str, operand: Value, context: &Context) -> Result<Vec<Expr>> {
    const BRANCH: Named = Named {
        parameters: &[("case", Absent::Fails(40064)), ("then", Absent::Fails(40065))],
        not_a_document: 40062,
        unknown: 40063,
    };
    let Value::Document(operand) = operand else { fail!(40060, "$switch needs a document, not {}", operand.kind()) };
    let (mut arguments, mut default) = (Vec::new(), None);
    for entry in operand.entries() {
        match entry {
            ("branches", Value::Array(branches)) => {
                for branch in branches.values() {
                    let is_decided = arguments.iter().step_by(2).any(|case| constant_truth(case) == Some(true));
                    let context = if is_decided { &context.unoptimized() } else { context };
                    arguments.extend(Signature::Written(&BRANCH, parse_branch).parse(
                        "a branch of $switch",
                        branch,
                        context,
                    )?);
                }
            }
            ("branches", other) => fail!(40061, "the branches of $switch must be an array, not {}", other.kind()),
            ("default", source) => default = Some(Expr::parse_operand(source, context)?),
            (name, _) => fail!(40067, "$switch has no argument '{name}'; it takes branches, default"),
        }
    }
    ensure!(!arguments.is_empty(), 40068, "$switch needs at least one branch");

    arguments.extend(default);
    Ok(arguments)
}

fn parse_branch(given: &[Value], context: &Context) -> Result<Vec<Expr>> {
    let case = Expr::parse_operand(given[0], context)?;
    let context = if constant_truth(&case) == Some(false) { &context.unoptimized() } else { context };
    Ok(vec![case, Expr::parse_operand(given[1], context)?])
}
