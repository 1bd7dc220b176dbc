//! Finds the documents that a write applies to, by `_id` where the filter allows it.

use std::ops::ControlFlow::{self, Break, Continue};

use aggrow_document::{Column, Document, Result, Value, code, ensure, fail};
use aggrow_operators::collation::Collation;
use aggrow_operators::query::Predicate;
use aggrow_operators::sort::SortOrder;
use aggrow_operators::update::is_replacement;
use aggrow_storage::stored::Found;

use super::Selection;
use crate::Editor;
use crate::database::lookup::is_plain;

/// How many matches have their sort keys computed at a time.
const CONTENDERS: usize = 1024;

pub struct Finder<'a> {
    selection: Selection<'a>,
    /// What the `_id` of every match equals.
    id: Option<Value<'a>>,
    /// `None` if the filter asks for nothing but that `_id`.
    predicate: Option<Predicate>,
    choice: Choice,
}

/// Which of the matches are taken.
enum Choice {
    All,
    First,
    Last,
    Least(SortOrder),
}

type Visit<'v> = &'v mut dyn FnMut(&mut Editor, Found) -> Result<ControlFlow<()>>;

impl<'a> Finder<'a> {
    pub fn parse(selection: Selection<'a>, collation: &Collation) -> Result<Self> {
        let Selection { filter, variables, .. } = selection;
        let id = required_id(filter).filter(|id| !collation.affects(id.kind()));
        let needs_predicate = id.is_none() || filter.len() > 1 || !variables.is_empty();
        let predicate = needs_predicate.then(|| Predicate::parse(filter, &selection.context()?)).transpose()?;
        Ok(Self { selection, id, predicate, choice: Choice::parse(&selection, collation)? })
    }

    pub fn filter(&self) -> Document<'a> {
        self.selection.filter
    }

    /// Hands each chosen document to `act`.
    pub fn run(&self, editor: &mut Editor, act: &mut dyn FnMut(&mut Editor, &Found) -> Result<()>) -> Result<()> {
        let mut contenders = Vec::new();
        self.each_match(editor, &mut |editor, found| {
            match &self.choice {
                Choice::All => act(editor, &found)?,
                Choice::First => return act(editor, &found).map(Break),
                Choice::Last => contenders = vec![found],
                Choice::Least(_) if contenders.len() < CONTENDERS => contenders.push(found),
                Choice::Least(order) => contenders = vec![contenders.swap_remove(least(order, &contenders)?), found],
            }
            Ok(Continue(()))
        })?;
        match (&self.choice, &contenders[..]) {
            (_, []) => Ok(()),
            (Choice::Least(order), _) => act(editor, &contenders[least(order, &contenders)?]),
            (_, [.., last]) => act(editor, last),
        }
    }

    fn each_match(&self, editor: &mut Editor, visit: Visit) -> Result<()> {
        let Some(candidates) = self.id.map_or(Ok(None), |id| editor.find_id(id))? else {
            let parse = || Predicate::parse(self.selection.filter, &self.selection.context()?);
            return editor.each(&self.predicate.clone().map_or_else(parse, Ok)?, self.selection.is_many, visit);
        };
        for found in candidates {
            let passes = match &self.predicate {
                Some(predicate) => predicate.evaluate(&Column::from_iter([found.document.get()]))?.value(0),
                None => true,
            };
            if passes && visit(editor, found)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}

impl Choice {
    fn parse(Selection { is_many, sort, .. }: &Selection, collation: &Collation) -> Result<Self> {
        if sort.is_empty() {
            return Ok(if *is_many { Self::All } else { Self::First });
        }
        ensure!(!is_many, code::FAILED_TO_PARSE, "a write to every match takes no sort");
        Ok(match (sort.get("$natural"), sort.len()) {
            (Value::Missing, _) => Self::Least(SortOrder::parse(*sort)?.collated(collation)),
            (direction, 1) if direction.as_whole() == Some(1) => Self::First,
            (direction, 1) if direction.as_whole() == Some(-1) => Self::Last,
            _ => fail!(code::BAD_VALUE, "$natural must be 1 or -1, and the only field of the sort"),
        })
    }
}

fn required_id(filter: Document<'_>) -> Option<Value<'_>> {
    let id = match filter.get("_id") {
        Value::Document(conditions) if is_replacement(conditions) => Value::Document(conditions),
        Value::Document(conditions) if conditions.len() == 1 => conditions.get("$eq"),
        Value::Document(_) => return None,
        id => id,
    };
    is_plain(id).then_some(id)
}

/// Which of some documents sorts first. Of those that tie, it is the earliest.
fn least(order: &SortOrder, documents: &[Found]) -> Result<usize> {
    let keys = order.evaluate(&documents.iter().map(|found| found.document.get()).collect())?;
    let keys: Vec<_> = keys.iter().map(Column::values).collect();
    let key = |&row: &usize| {
        let mut key = Vec::new();
        order.append_key(&mut key, &keys, row, 0);
        key
    };
    Ok((0..documents.len()).min_by_key(key).unwrap_or_default())
}
