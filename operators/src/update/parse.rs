//! Checks the operators of an update.

use aggrow_document::text::join;
use aggrow_document::{Document, Result, Value, code, ensure, fail};

use super::action::{Action, Arithmetic};
use super::arrays::{AddToSet, Push};
use super::{Change, Changes, path};
use crate::collation::Collation;

const CONFLICTING_OPERATORS: i32 = 40;

type Parser = for<'a> fn(Value<'a>, &Collation) -> Result<Action<'a>>;

const OPERATORS: [(&str, Parser); 9] = [
    ("$inc", |operand, _| calculation(Arithmetic::Add, operand)),
    ("$set", |operand, _| Ok(Action::Set(operand))),
    ("$setOnInsert", |operand, _| Ok(Action::SetOnInsert(operand))),
    ("$unset", |_, _| Ok(Action::Unset)),
    ("$min", |operand, _| Ok(Action::Min(operand))),
    ("$max", |operand, _| Ok(Action::Max(operand))),
    ("$mul", |operand, _| calculation(Arithmetic::Multiply, operand)),
    ("$push", |operand, _| Ok(Action::Push(Push::parse(operand)?.into()))),
    ("$addToSet", |operand, collation| Ok(Action::AddToSet(AddToSet::parse(operand, collation)?.into()))),
];

/// MongoDB's other operators, each with what does its work in a pipeline.
const LEFT_OUT: [(&str, &str); 6] = [
    ("$bit", "$bitAnd, $bitOr or $bitXor"),
    ("$currentDate", "$$NOW"),
    ("$pop", "$slice"),
    ("$pull", "$filter"),
    ("$pullAll", "$filter"),
    ("$rename", "$set and $unset"),
];

impl<'a> Changes<'a> {
    pub fn parse(update: Document<'a>, collation: &Collation) -> Result<Self> {
        let mut changes = Self { list: Vec::with_capacity(8), collation: collation.clone() };
        let parsed = update.entries().try_for_each(|(operator, operands)| changes.add(operator, operands));
        // A conflict among the paths that precede a fault is the earlier error.
        path::arrange(&mut changes.list, CONFLICTING_OPERATORS)?;
        parsed.map(|()| changes)
    }

    fn add(&mut self, operator: &str, operands: Value<'a>) -> Result<()> {
        let parse = look_up(operator)?;
        let Value::Document(operands) = operands else {
            fail!(code::FAILED_TO_PARSE, "{operator} takes a document of fields, not {}", operands.kind());
        };
        for (path, operand) in operands.fields() {
            path::check(path)?;
            let action = parse(operand, &self.collation);
            self.list.push(Change { path, action: action.map_err(|error| error.in_field(path::show(path)))? });
        }
        Ok(())
    }
}

fn look_up(operator: &str) -> Result<Parser> {
    if let Some((_, parse)) = OPERATORS.iter().find(|(name, _)| *name == operator) {
        return Ok(*parse);
    }
    if let Some((_, means)) = LEFT_OUT.iter().find(|(name, _)| *name == operator) {
        fail!(code::NOT_SUPPORTED, "the update operator {operator} is not supported; use a pipeline with {means}");
    }
    let known = join(OPERATORS.map(|(name, _)| name));
    fail!(code::FAILED_TO_PARSE, "unknown update operator '{operator}'; expected one of {known}")
}

fn calculation(arithmetic: Arithmetic, operand: Value) -> Result<Action> {
    ensure!(operand.is_number(), code::TYPE_MISMATCH, "{} takes a number, not {}", arithmetic.name(), operand.kind());
    Ok(Action::Calculate(arithmetic, operand))
}
