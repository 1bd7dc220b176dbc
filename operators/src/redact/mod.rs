//! `$redact`, which decides about all the documents at one depth together.

use std::fmt;

use aggrow_document::column::{Builder, Mask, filter_bits, rows_of};
use aggrow_document::{Column, Kind, Name, Need, Result, Value, fail, write};

use crate::expression::{CURRENT, Context, Expr, Scope};

const KEEP: &str = "keep";
const PRUNE: &str = "prune";
const DESCEND: &str = "descend";

#[derive(Clone, Debug)]
pub struct Redact {
    current: Name,
    decision: Expr,
}

impl Redact {
    pub fn parse(operand: Value, context: &Context) -> Result<Self> {
        let context = [("KEEP", KEEP), ("PRUNE", PRUNE), ("DESCEND", DESCEND)]
            .into_iter()
            .fold(context.declare(CURRENT)?, |context, (name, text)| {
                context.with(name, Expr::constant(Value::text(text)))
            });
        Ok(Self { current: CURRENT.into(), decision: Expr::parse(operand, &context)? })
    }

    /// Whether it may build documents anew.
    pub fn may_descend(&self) -> bool {
        may_descend(&self.decision)
    }

    /// What must be read to give the `output` parts of the result.
    pub fn need(&self, output: &Need) -> Need {
        if self.may_descend() {
            return Need::Whole;
        }
        let mut need = self.decision.need_with_root_as(&self.current);
        need.add(&[], output);
        need
    }

    /// The rows that survive, and what is left of those rows' documents.
    pub fn apply(&self, documents: &Column) -> Result<(Mask, Column)> {
        self.redact(documents, &Scope::new(documents))
    }

    /// `roots` has the outermost document for each of the `documents`.
    fn redact(&self, documents: &Column, roots: &Scope) -> Result<(Mask, Column)> {
        let decisions = self.decision.evaluate(&roots.bind(&self.current, documents.clone()))?;
        let [keeps, prunes, descends] = [KEEP, PRUNE, DESCEND]
            .map(|word| decisions.test(|decision| matches!(decision, Value::String(text) if text == word.as_bytes())));
        let survives = &keeps | &descends;
        if let Some(row) = (!&(&survives | &prunes)).set_indices().next() {
            fail!(17053, "$redact needs $$KEEP, $$PRUNE or $$DESCEND, not {}", decisions.values().get(row));
        }
        let descended = self.descend(&documents.filter(&descends), &roots.filter(&descends))?;
        let left = Column::merge(&filter_bits(&descends, &survives), &descended, &documents.take(&rows_of(&keeps)));
        Ok((survives, left))
    }

    fn descend(&self, documents: &Column, roots: &Scope) -> Result<Column> {
        let (values, mut children, mut parents) = (documents.values(), Builder::default(), Vec::new());
        for (row, document) in values.iter().enumerate() {
            collect_children(document, &mut children);
            parents.resize(children.len(), row as u32);
        }
        if children.is_empty() {
            // Rebuilding forgets the places of fields that came out missing, as it does in MongoDB.
            return Ok(values.iter().collect());
        }
        let (survives, left) = self.redact(&children.finish(), &roots.take(parents))?;
        let left = left.values();
        let mut left = left.iter();
        let mut replacements = survives.iter().map(|survives| if survives { left.next() } else { None });
        let mut rebuilt = Builder::with_capacity(documents.len());
        values.iter().for_each(|document| rebuilt.push_with(|out| replace_children(document, &mut replacements, out)));
        Ok(rebuilt.finish())
    }
}

fn may_descend(decision: &Expr) -> bool {
    match (decision.as_constant(), decision.as_call()) {
        (Some(constant), _) => constant.as_str() == Some(DESCEND),
        (_, Some(("$cond" | "$switch", arguments))) => arguments.chunks(2).filter_map(<[Expr]>::last).any(may_descend),
        _ => true,
    }
}

/// Adds the documents that are in a document's fields, or in arrays there.
fn collect_children(parent: Value, children: &mut Builder) {
    let (Value::Document(parent) | Value::Array(parent)) = parent else { return };
    for value in parent.values() {
        match value {
            Value::Document(_) => children.push(value),
            _ => collect_children(value, children),
        }
    }
}

/// Appends the payload of `parent` with the next replacement, or nothing, in place of each of its children.
fn replace_children<'a>(
    parent: Value,
    replacements: &mut impl Iterator<Item = Option<Value<'a>>>,
    out: &mut Vec<u8>,
) -> Kind {
    let (Value::Document(fields) | Value::Array(fields)) = parent else {
        parent.encode(out);
        return parent.kind();
    };
    let (start, mut count) = (write::begin(out), 0);
    for (name, value) in fields.fields() {
        let replacement = (value.kind() == Kind::Document).then(|| replacements.next().flatten());
        let position = (parent.kind() == Kind::Array).then(|| format!("{count}"));
        let name = position.as_ref().map_or(name, String::as_bytes);
        match replacement {
            Some(None) => continue,
            Some(Some(child)) => write::field(out, name, child),
            None => write::field_with(out, name, |out| replace_children(value, replacements, out)),
        }
        count += 1;
    }
    write::end(out, start);
    parent.kind()
}

impl fmt::Display for Redact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{$redact: {}}}", self.decision)
    }
}
