//! `$let`, and `$meta`, which reads what a search would have attached to the document.

use aggrow_document::code::{BAD_VALUE, NOT_SUPPORTED};
use aggrow_document::{Column, Name, Need, Result, Value, fail};

use crate::expression::operator::{Absent, Kernel, Named, Operator, Signature};
use crate::expression::{Context, Expr, Needs, Scope};

pub const OPERATORS: &[Operator] = &[
    Operator::new("$let", Signature::Written(&LET, parse_let), Kernel::Lazy(bind)).infallible().needing(needs),
    Operator::new(
        "$expr",
        Signature::Custom(|_, inner, context| Ok(vec![Expr::parse_operand(inner, context)?])),
        Kernel::Lazy(bind),
    )
    .infallible()
    .needing(needs),
    Operator::new("$meta", Signature::Custom(parse_meta), Kernel::Lazy(|_, scope| Ok(Column::missing(scope.len()))))
        .unfolded(),
];

const LET: Named = Named {
    parameters: &[("vars", Absent::Fails(16876)), ("in", Absent::Fails(16877))],
    not_a_document: 16874,
    unknown: 16875,
};

/// As in MongoDB, a constant is put in its variable's place, and a variable that is not used is never evaluated.
fn parse_let(given: &[Value], context: &Context) -> Result<Vec<Expr>> {
    let (Value::Document(definitions) | Value::Array(definitions)) = given[0] else {
        fail!(10065, "the vars of $let must be a document, not {}", given[0].kind())
    };
    let (mut inner, mut variables) = (context.clone(), Vec::<(Name, Expr)>::new());
    for (name, source) in definitions.entries() {
        inner = inner.declare(name)?;
        match Expr::parse_operand(source, context)? {
            constant @ Expr::Constant(_) => inner = inner.with(name, constant),
            definition => variables.push((name.into(), definition)),
        }
    }
    let body = Expr::parse_operand(given[1], &inner)?;
    let (names, mut arguments): (Vec<_>, Vec<_>) =
        variables.into_iter().filter(|(name, _)| body.reads_variable(name)).unzip();
    arguments.push(if names.is_empty() { body } else { Expr::lambda(names, body) });
    Ok(arguments)
}

fn needs(arguments: &[Expr], result: &Need, needs: &mut Needs) {
    let [definitions @ .., Expr::Lambda(lambda)] = arguments else { return needs.add_all(arguments, result) };
    let in_use = needs.add_body(lambda, result);
    definitions.iter().zip(&in_use).for_each(|(definition, need)| needs.add(definition, need));
}

fn bind(arguments: &[Expr], scope: &Scope) -> Result<Column> {
    let [definitions @ .., Expr::Lambda(lambda)] = arguments else { return arguments[0].evaluate(scope) };
    let values = definitions.iter().map(|definition| definition.evaluate(scope)).collect::<Result<Vec<_>>>()?;
    lambda.body.evaluate(&lambda.bind(scope, values))
}

fn parse_meta(_: &str, operand: Value, _: &Context) -> Result<Vec<Expr>> {
    let Some(name) = operand.as_str() else { fail!(17307, "$meta takes a string, not {}", operand.kind()) };
    match name {
        "randVal"
        | "indexKey"
        | "searchHighlights"
        | "searchScoreDetails"
        | "searchSequenceToken"
        | "timeseriesBucketMinTime"
        | "timeseriesBucketMaxTime" => Ok(Vec::new()),
        "textScore"
        | "searchScore"
        | "vectorSearchScore"
        | "score"
        | "scoreDetails"
        | "geoNearDistance"
        | "geoNearPoint"
        | "searchRootDocumentId" => fail!(40218, "no stage gives the documents a {name}"),
        "sortKey" => fail!(BAD_VALUE, "documents do not keep their sortKey"),
        "recordId" => fail!(NOT_SUPPORTED, "$meta: \"recordId\" is not supported"),
        "stream" => fail!(9692105, "only a stream processor has the metadata '{name}'"),
        _ => fail!(17308, "there is no metadata '{name}'"),
    }
}
