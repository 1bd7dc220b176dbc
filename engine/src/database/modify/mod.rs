//! Updates and deletes. Each is atomic for a document, and a batch of them shares one write to the disk.

mod change;
mod finder;
mod reshape;
mod statement;

use aggrow_document::{Document, Error, OwnedValue, Result, Value};
use aggrow_operators::expression::Context;
pub use aggrow_translator::check_stage;

use self::reshape::Reshaping;
use self::statement::Statement;
use super::Collection;
use crate::{Cancellation, Encode};

const NOT_SUPPORTED_ON_VIEW: i32 = 166;

/// The documents that a write applies to. An empty document asks for nothing.
#[derive(Clone, Copy, Debug)]
pub struct Selection<'a> {
    pub filter: Document<'a>,
    /// Whether it is every match, or only the first.
    pub is_many: bool,
    /// What decides the first match, in place of natural order.
    pub sort: Document<'a>,
    pub collation: Document<'a>,
    /// The variables that expressions can use.
    pub variables: Document<'a>,
}

impl<'a> Selection<'a> {
    pub fn one(filter: Document<'a>) -> Self {
        Self { filter, is_many: false, sort: Document::EMPTY, collation: Document::EMPTY, variables: Document::EMPTY }
    }

    pub fn many(filter: Document<'a>) -> Self {
        Self { is_many: true, ..Self::one(filter) }
    }

    fn context(&self) -> Result<Context> {
        Context::new(self.variables, self.collation)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Update<'a> {
    pub selection: Selection<'a>,
    /// A document of operators, a replacement, or a pipeline.
    pub change: Value<'a>,
    /// Whether a document is inserted if none matches.
    pub is_upsert: bool,
    /// More variables for a pipeline, whose values are taken literally.
    pub constants: Option<Document<'a>>,
    /// They are refused, as are the positional operators that they serve.
    pub has_array_filters: bool,
}

impl<'a> Update<'a> {
    pub fn new(selection: Selection<'a>, change: Value<'a>) -> Self {
        Self { selection, change, is_upsert: false, constants: None, has_array_filters: false }
    }

    #[must_use]
    pub fn or_insert(self) -> Self {
        Self { is_upsert: true, ..self }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Write<'a> {
    Insert(Document<'a>),
    Update(Update<'a>),
    Delete(Selection<'a>),
}

/// What one write did.
#[derive(Clone, Debug, Default)]
pub struct Written {
    /// How many documents it updated, found as they should be, or deleted.
    pub matched: usize,
    pub modified: usize,
    /// The `_id` of the document that it inserted or tried to, or missing.
    pub id: OwnedValue,
    /// As in MongoDB, a write that fails counts nothing, but the documents that it had already changed stay so.
    pub error: Option<Error>,
}

impl Written {
    pub fn inserted_id(&self) -> Option<Value<'_>> {
        Some(self.id.get()).filter(|id| !id.is_missing() && self.error.is_none())
    }
}

impl From<Error> for Written {
    fn from(error: Error) -> Self {
        Self { error: Some(error), ..Self::default() }
    }
}

/// What [`Collection::find_and_modify`] gives back.
#[derive(Clone, Copy, Debug)]
pub struct Returning<'a> {
    /// Whether it is the document as the write left it, or as the write found it.
    pub is_new: bool,
    /// That of `find`.
    pub projection: Document<'a>,
}

impl Collection {
    pub fn update(&self, update: Update) -> Result<Written> {
        self.write_one(Write::Update(update))
    }

    /// Tells how many documents it deleted.
    pub fn delete(&self, selection: Selection) -> Result<usize> {
        Ok(self.write_one(Write::Delete(selection))?.matched)
    }

    fn write_one(&self, write: Write) -> Result<Written> {
        let mut written = self.write(&[write], true, &Cancellation::default())?.remove(0);
        written.error.take().map_or(Ok(written), Err)
    }

    /// Runs writes one after another, and tells what each did. If they are ordered, the first to fail is the last.
    pub fn write(&self, writes: &[Write], is_ordered: bool, cancellation: &Cancellation) -> Result<Vec<Written>> {
        // Other writers need not wait while these are checked.
        let statements: Vec<_> = writes.iter().map(|write| Statement::parse(*write)).collect();
        let run_all = |run: &mut dyn FnMut(&Statement) -> Written| {
            let mut outcomes = Vec::with_capacity(statements.len());
            for statement in &statements {
                let written = statement.as_ref().map_or_else(|error| error.clone().into(), &mut *run);
                let is_last = written.error.is_some() && (is_ordered || cancellation.is_cancelled());
                outcomes.push(written);
                if is_last {
                    break;
                }
            }
            outcomes
        };
        match self.edit(|editor| Ok(run_all(&mut |statement| statement.run(editor, cancellation, &mut |_, _| {})))) {
            Err(error) if error.code() == NOT_SUPPORTED_ON_VIEW => Ok(run_all(&mut |_| error.clone().into())),
            outcomes => outcomes,
        }
    }

    /// Like [`Collection::write`] for one write, and gives its document too. That is missing if there is none to give.
    pub fn find_and_modify(
        &self,
        write: Write,
        returning: Returning,
        cancellation: &Cancellation,
    ) -> Result<(Written, OwnedValue)> {
        let statement = Statement::parse(write)?;
        let (projection, mut result) = (Reshaping::of_result(write, returning)?, OwnedValue::MISSING);
        let mut observe = |old: Option<Document>, new: Option<Document>| {
            result = if returning.is_new { new } else { old }.to_value();
        };
        let written = self.edit(|editor| Ok(statement.run(editor, cancellation, &mut observe)))?;
        // As in MongoDB, a projection that fails does not undo the write.
        if let (Some(projection), Value::Document(document)) = (projection, result.get()) {
            result = projection.apply(document)?;
        }
        Ok((written, result))
    }
}

fn as_document(value: &OwnedValue) -> Document<'_> {
    let Value::Document(document) = value.get() else { unreachable!("collections and stages give documents") };
    document
}
