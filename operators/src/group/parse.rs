//! Checks the specification of `$group`.

use aggrow_document::{Document, Name, Need, Path, Result, Value, code, ensure, fail};

use super::accumulation::{Accumulation, Function};
use super::{Aggregate, Grouping};
use crate::Family;
use crate::collation::Collation;
use crate::expression::{Context, Expr};
use crate::functions::structure::null_for_zero;

impl Grouping {
    pub fn parse(specification: Document, context: &Context) -> Result<Self> {
        let (mut id, mut aggregates) = (None, Vec::<Aggregate>::new());
        for (name, source) in specification.entries() {
            if name == "_id" {
                ensure!(id.is_none(), 15948, "a group's _id is given twice");
                id = Some(parse_id(source, context).map_err(|error| error.in_field(name))?);
            } else {
                add_aggregate(&mut aggregates, name, source, context)?;
            }
        }
        let Some(id) = id else { fail!(15955, "a group needs an _id; use _id: null for one group of everything") };
        Ok(Self::new(id, aggregates).collated(context.collation()))
    }

    /// A bucket stage's grouping by one key, with the accumulators in `outputs` or else a count.
    pub(crate) fn of_buckets(key: Expr, outputs: Option<Document>, context: &Context) -> Result<Self> {
        let mut aggregates =
            Vec::from_iter(outputs.is_none().then(|| Aggregate::new("count", Accumulation::counting())));
        for (name, source) in outputs.unwrap_or(Document::EMPTY).entries() {
            ensure!(name != "_id", 15948, "a bucket's _id cannot be computed");
            add_aggregate(&mut aggregates, name, source, context)?;
        }
        Ok(Self::new(key, aggregates).collated(context.collation()))
    }

    /// Whether an argument must be evaluated on no more than a group's first documents.
    pub fn is_lazy(&self) -> bool {
        self.aggregates.iter().any(|aggregate| aggregate.call.is_lazy())
    }

    /// The same grouping with every argument evaluated on every document.
    pub(crate) fn eager(self) -> Self {
        Self { defers: false, ..self }
    }

    /// Whether some `n` is computed from the group's key.
    pub(crate) fn counts_by_key(&self) -> bool {
        self.aggregates.iter().filter_map(|aggregate| aggregate.call.count.as_ref()).any(Expr::reads_document)
    }

    /// The grouping that counts the documents for each `id` in the field `name`.
    pub fn counting(id: Expr, name: &str) -> Self {
        Self::new(id, vec![Aggregate::new(name, Accumulation::counting())])
    }

    fn new(id: Expr, aggregates: Vec<Aggregate>) -> Self {
        let (key_names, keys) = match id {
            Expr::Object(fields) => {
                let (names, keys) = fields.into_iter().unzip();
                (Some(names), keys)
            }
            _ => (None, vec![id]),
        };
        Self {
            keys,
            key_names,
            aggregates,
            order: None,
            collation: Collation::default(),
            defers: true,
            resumes: false,
            suspends: false,
        }
    }
}

impl Aggregate {
    fn new(name: &str, call: Accumulation) -> Self {
        Self { name: name.into(), call, need: Need::Whole }
    }
}

/// As in the first aggregation framework, `{tags: 1}` means `{tags: "$tags"}`.
fn parse_id(source: Value, context: &Context) -> Result<Expr> {
    let is_flag = |value: Value| value.is_number() || matches!(value, Value::Bool(_));
    let fields = match source {
        Value::Document(fields) if fields.entries().next().is_some_and(|(first, _)| !first.starts_with('$')) => fields,
        _ => return Expr::parse(source, context),
    };
    let mut keys: Vec<(Name, Expr)> = Vec::new();
    for (name, source) in fields.entries() {
        ensure!(!is_flag(source) || source.is_truthy(), 17390, "a group's _id cannot exclude the field '{name}'");
        Path::check_name(name)?;
        ensure!(keys.iter().all(|(other, _)| **other != *name), 16406, "the field '{name}' is given twice");
        keys.push((
            name.into(),
            if is_flag(source) { Expr::Path(Path::parse(name)?) } else { Expr::parse(source, context)? },
        ));
    }
    Ok(Expr::Object(keys))
}

fn add_aggregate(aggregates: &mut Vec<Aggregate>, name: &str, source: Value, context: &Context) -> Result<()> {
    ensure!(aggregates.iter().all(|other| *other.name != *name), 16406, "the field '{name}' is given twice");
    aggregates.push(parse_aggregate(name, source, context).map_err(|error| error.in_field(name))?);
    Ok(())
}

fn parse_aggregate(name: &str, source: Value, context: &Context) -> Result<Aggregate> {
    let calls: Vec<_> = if let Value::Document(calls) = source { calls.entries().collect() } else { Vec::new() };
    let Some(&(operator, operand)) = calls.first().filter(|(operator, _)| operator.starts_with('$')) else {
        fail!(40234, "expected an accumulator, such as {{$sum: 1}} or {{$first: \"${name}\"}}");
    };
    ensure!(!name.contains('.'), 40235, "the name of a group's field cannot have a dot");
    ensure!(!name.starts_with('$'), 40236, "the name of a group's field cannot start with '$'");
    ensure!(calls.len() == 1, 40238, "a group's field takes exactly one accumulator");
    ensure!(!matches!(operand, Value::Array(_)), 40237, "{operator} takes one argument, not an array");
    Path::parse(name)?;
    if operator == "$count" {
        let is_empty = matches!(operand, Value::Document(options) if options.is_empty());
        ensure!(is_empty, code::TYPE_MISMATCH, "$count takes no arguments: write {{$count: {{}}}}");
        return Ok(Aggregate::new(name, Accumulation::counting()));
    }
    let Some(function) = Function::named(operator) else {
        return Err(Family::Accumulator.unknown(operator, 15952, super::accumulators()));
    };
    let mut call = Accumulation::parse(function, operand, context)?;
    if function == Function::Sum {
        call.argument = null_for_zero(call.argument, context)?;
    }
    Ok(Aggregate::new(name, call))
}
