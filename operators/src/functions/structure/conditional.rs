//! Logic and conditions. An argument runs only on the rows that reach it, so a guard prevents its errors.

use aggrow_document::column::uniform;
use aggrow_document::{Column, Need, Result, Value, ensure, fail};

use crate::expression::operator::{Absent, Kernel, Named, Operator, Signature};
use crate::expression::{Context, Expr, Needs, Scope};

pub const OPERATORS: &[Operator] = &[
    Operator::new("$and", Signature::ANY, Kernel::Lazy(|terms, scope| any_is(false, terms, scope))).infallible(),
    Operator::new("$or", Signature::ANY, Kernel::Lazy(|terms, scope| any_is(true, terms, scope))).infallible(),
    Operator::new("$not", Signature::exactly(1), Kernel::Lazy(|only, scope| Ok(Column::bools(!&only[0].test(scope)?))))
        .infallible(),
    Operator::new("$cond", Signature::Custom(parse_cond), Kernel::Lazy(switch)).infallible().needing(switch_needs),
    Operator::new("$switch", Signature::Custom(parse_switch), Kernel::Lazy(switch)).needing(switch_needs),
    Operator::new("$ifNull", Signature::Custom(parse_if_null), Kernel::Lazy(if_null))
        .infallible()
        .needing(|alternatives, result, needs| needs.add_all(alternatives, result)),
];

/// `$or` stops at the first true term and `$and` at the first false one, and that term is the result.
fn any_is(decisive: bool, terms: &[Expr], scope: &Scope) -> Result<Column> {
    let decides = |term: &Expr| term.as_constant().is_some_and(|value| value.is_truthy() == decisive);
    let mut open = uniform(!terms.iter().any(decides), scope.len());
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
    for [case, then] in branches {
        let holds = case.test(&scope)?;
        if let (Some(then), [Expr::Constant(default)], 1) = (then.as_constant(), default, branches.len()) {
            let count = holds.count_set_bits();
            return Ok(Column::merge(
                &holds,
                &Column::constant(then, count),
                &Column::constant(default.clone(), scope.len() - count),
            ));
        }
        let results = then.evaluate(&scope.filter(&holds))?;
        scope = scope.filter(&!&holds);
        taken.push((holds, results));
    }
    let rest = match default {
        [default] => default.evaluate(&scope)?,
        _ if scope.len() == 0 => Column::missing(0),
        _ => fail!(40066, "no branch of $switch matches, and it has no default"),
    };
    Ok(taken.iter().rfold(rest, |rest, (holds, results)| Column::merge(holds, results, &rest)))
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
    let (last, earlier) = alternatives.split_last().expect("$ifNull has two arguments");
    for alternative in earlier {
        let column = alternative.evaluate(&scope)?;
        let is_set = column.has_kind(|kind| !kind.is_nullish());
        scope = scope.filter(&!&is_set);
        found.push((column.filter(&is_set), is_set));
    }
    Ok(found.iter().rfold(last.evaluate(&scope)?, |rest, (column, is_set)| Column::merge(is_set, column, &rest)))
}

fn parse_if_null(name: &str, operand: Value, context: &Context) -> Result<Vec<Expr>> {
    let alternatives = Signature::ANY.parse(name, operand, context)?;
    ensure!(alternatives.len() >= 2, 1257300, "$ifNull needs at least two arguments");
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
    const BRANCH: Signature = Signature::Named(&Named {
        parameters: &[("case", Absent::Fails(40064)), ("then", Absent::Fails(40065))],
        not_a_document: 40062,
        unknown: 40063,
    });
    let Value::Document(operand) = operand else { fail!(40060, "$switch needs a document, not {}", operand.kind()) };
    let (mut arguments, mut default) = (Vec::new(), None);
    for entry in operand.entries() {
        match entry {
            ("branches", Value::Array(branches)) => {
                for branch in branches.values() {
                    arguments.extend(BRANCH.parse("a branch of $switch", branch, context)?);
                }
            }
            ("branches", other) => fail!(40061, "the branches of $switch must be an array, not {}", other.kind()),
            ("default", source) => default = Some(Expr::parse(source, context)?),
            (name, _) => fail!(40067, "$switch has no argument '{name}'; it takes branches, default"),
        }
    }
    ensure!(!arguments.is_empty(), 40068, "$switch needs at least one branch");
    let never_holds = |case: &Expr| case.as_constant().is_some_and(|case| !case.is_truthy());
    let can_match = default.is_some() || !arguments.iter().step_by(2).all(never_holds);
    ensure!(can_match, 40069, "no branch of $switch can match, and it has no default");
    arguments.extend(default);
    Ok(arguments)
}
