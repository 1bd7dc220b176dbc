//! `$out`. It saves all of its input before anything is passed on, so no later stage can cut it short.

use std::fmt;
use std::sync::Arc;

use aggrow_document::Result;
use aggrow_translator::Target;

use super::{Operator, Site};
use crate::catalog::Catalog;
use crate::run::{Flow, Morsel, Sink, Spool};
use crate::store::{Mode, with_ids};

pub struct Out {
    pub target: Target,
    pub catalog: Catalog,
    /// Whether later stages read the documents too.
    pub passes_on: bool,
}

impl Operator for Out {
    fn open(self: Arc<Self>, site: &Site) -> Result<Flow> {
        let mut draft = self.catalog.draft(&self.target, Mode::Replace, &site.task)?;
        let (saved, passed_on): (Flow, Flow) = match site.open_input()? {
            input if self.passes_on => {
                let spool = Arc::new(Spool::collect(&site.task, input)?);
                (spool.flow(), spool.flow())
            }
            input => (input, Box::new(std::iter::empty())),
        };
        let identified =
            |morsel: Morsel| Box::new(move |sink: Sink| morsel(&mut |documents| sink(with_ids(&documents)?))) as Morsel;
        draft.write(Box::new(saved.map(move |morsel| morsel.map(identified))))?;
        draft.check_unique_ids()?;
        self.catalog.defer(draft);
        Ok(passed_on)
    }
}

impl fmt::Display for Out {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Out: {}{}", self.target, if self.passes_on { ", passing the documents on" } else { "" })
    }
}
