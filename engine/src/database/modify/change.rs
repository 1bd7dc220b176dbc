//! The three forms of an update, and what they make of documents.

use aggrow_document::{Document, Result, Value, code, ensure, fail};
use aggrow_operators::collation::Collation;
use aggrow_operators::update::{self, Author, Changes, Occasion, Revision};

use super::reshape::Reshaping;
use super::{Update, as_document};

pub enum Change<'a> {
    Operators(Changes<'a>),
    Replacement(Document<'a>),
    Pipeline(Reshaping),
}

impl<'a> Change<'a> {
    pub fn parse(update: &Update<'a>, collation: &Collation) -> Result<Self> {
        let refuse_filters = || {
            ensure!(!update.has_array_filters, code::FAILED_TO_PARSE, "the update has no use for its arrayFilters");
            Ok(())
        };
        match update.change {
            Value::Array(_) => {
                refuse_filters()?;
                // MongoDB raises the error of a constant only if some document reaches it.
                let mut context = update.selection.context()?.unoptimized();
                for (name, value) in update.constants.into_iter().flat_map(Document::entries) {
                    context = context.with_constant(name, value.into())?;
                }
                Reshaping::parse(update.change, &context).map(Self::Pipeline)
            }
            _ if update.constants.is_some() => fail!(51198, "only a pipeline takes constants"),
            Value::Document(new) if update::is_replacement(new) => {
                ensure!(!update.selection.is_many, code::FAILED_TO_PARSE, "a replacement applies to one document");
                Ok(Self::Replacement(new))
            }
            Value::Document(operators) => {
                let changes = Changes::parse(operators, collation)?;
                refuse_filters().map(|()| Self::Operators(changes))
            }
            other => fail!(code::FAILED_TO_PARSE, "an update is a document or a pipeline, not {}", other.kind()),
        }
    }

    pub fn apply(&self, old: Document, occasion: Occasion) -> Result<Revision> {
        match self {
            Self::Operators(changes) => changes.apply(old, occasion),
            Self::Replacement(new) => update::replace(old, *new, Author::Client, occasion),
            Self::Pipeline(pipeline) => {
                update::replace(old, as_document(&pipeline.apply(old)?), Author::Pipeline, occasion)
            }
        }
    }

    /// The document that an upsert inserts, which may lack an `_id`.
    pub fn upserted(&self, filter: Document, collation: &Collation) -> Result<Vec<u8>> {
        let seed = match self {
            Self::Replacement(_) => update::seed_id(filter, collation)?,
            _ => update::seed(filter, collation)?,
        };
        Ok(self.apply(Document::new(&seed), Occasion::Insert)?.unwrap_or(seed))
    }
}
