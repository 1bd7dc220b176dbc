//! The stages that work batch by batch, on whichever thread runs the morsel.

use std::fmt;
use std::sync::Arc;

use aggrow_document::{Column, Result};
use aggrow_translator::{Action, Stage};

use super::{Operator, Site};
use crate::run::{Flow, Sink, streaming, until_failure};

pub struct Streaming(pub Stage);

impl Streaming {
    pub fn apply(&self, documents: &Column, sink: Sink) -> Result<()> {
        let Stage { action, origin, output } = &self.0;
        let compute = |documents: &Column| match action {
            Action::Match(predicate) => {
                predicate.evaluate(documents).map(|passed| documents.prune(output).filter(&passed))
            }
            Action::Project(projection) => projection.apply(documents),
            Action::Redact(redact) => redact.apply(documents).map(|(_, kept)| kept),
            Action::ReplaceRoot(root) => root.apply(documents),
            _ => unreachable!("the planner gives other stages to other operators"),
        };
        let mut emit = |results: Column| if results.is_empty() { Ok(()) } else { sink(results) };
        match action {
            Action::Unwind(unwind) => unwind.apply(documents, output).try_for_each(emit),
            _ => {
                let compute = |documents: &Column| compute(documents).map_err(|error| origin.blame(error));
                until_failure(documents, &compute, &mut |_, results| emit(results))
            }
        }
    }
}

impl Operator for Streaming {
    fn open(self: Arc<Self>, site: &Site) -> Result<Flow> {
        Ok(streaming(site.open_input()?, move |documents, sink| self.apply(&documents, sink)))
    }
}

impl fmt::Display for Streaming {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream: {}", self.0.action)
    }
}
