//! `$documents`.

use std::fmt;
use std::sync::Arc;

use aggrow_document::{Column, Kind, Result, Value, error, fail};
use aggrow_operators::expression::{Expr, Scope};
use aggrow_translator::Origin;

use super::{Operator, Site};
use crate::run::{Flow, Morsel, Sink, ready};

pub struct Documents {
    pub array: Expr,
    pub origin: Origin,
}

impl Documents {
    fn evaluate(&self) -> Result<Column> {
        let array = self.array.evaluate(&Scope::new(&Column::documents(1, Vec::new())))?.values();
        let Value::Array(elements) = array.get(0) else {
            fail!(5858203, "expected an array of documents, found {}", array.get(0).kind())
        };
        Ok(elements.values().collect())
    }

    /// An element that is no document fails only once those before it have been taken.
    fn emit(&self, sink: Sink) -> Result<()> {
        let elements = self.evaluate().map_err(|error| self.origin.blame(error))?;
        let stray = elements.has_kind(|kind| kind != Kind::Document).set_indices().next();
        ready(elements.slice(0, stray.unwrap_or(elements.len())))(sink)?;
        let Some(stray) = stray else { return Ok(()) };
        let found = elements.values().get(stray).kind();
        Err(self.origin.blame(error!(40228, "element {stray} must be a document, not {found}")))
    }
}

impl Operator for Documents {
    fn open(self: Arc<Self>, _: &Site) -> Result<Flow> {
        Ok(Box::new(std::iter::once(Ok(Box::new(move |sink: Sink| self.emit(sink)) as Morsel))))
    }
}

impl fmt::Display for Documents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Documents: {}", self.array)
    }
}
