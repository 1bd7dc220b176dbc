//! Results as record batches of the types that Arrow's users expect. `docs/arrow.md` lists them.
//!
//! Files that must keep every bit use the shredded layout instead.

mod arrays;
mod form;
mod tally;

use std::sync::Arc;

use aggrow_document::Result;
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
pub use form::{Form, Members};
pub use tally::{Class, Tally};

use super::action::Interest;
use super::{Action, Cursor};
use crate::Plan;
use crate::run::{Spool, in_order};

impl Plan {
    /// Runs the query and gives its results as record batches.
    ///
    /// Only the last result settles the schema, so they are all held back until then, on disk if need be.
    pub fn arrow(self) -> Action<(SchemaRef, Cursor<RecordBatch>)> {
        let (task, interest) = (self.task.clone(), Interest(self.task.clone()));
        Action::of(async move {
            let (spool, columns) = Action::new(move || self.spool()).await?;
            let (schema, converter) = (columns.schema(), task.clone());
            let open = move || {
                let convert = move |documents| Ok(columns.record_batches(&documents)?.into_iter().map(Ok).collect());
                in_order(&converter, move || Ok(Arc::new(spool).flow()), convert)
            };
            Ok((schema, Cursor::start(interest, open).await?))
        })
    }

    fn spool(&self) -> Result<(Spool, Members)> {
        let (mut spool, mut all) = (Spool::new(&self.task), Tally::default());
        for batch in self.run_columns(|documents| Ok((Tally::of(&documents)?, documents)))? {
            let (tally, documents) = batch?;
            all.merge(&tally);
            spool.push(documents)?;
        }
        Ok((spool, all.columns()?))
    }
}
