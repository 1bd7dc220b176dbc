//! `$unionWith`.

use std::fmt;
use std::sync::Arc;

use aggrow_document::Result;

use super::{Operator, Site};
use crate::run::{Flow, deferred};

/// One input after the other. The second starts only if the first is read to its end.
pub struct Union;

impl Operator for Union {
    fn open(self: Arc<Self>, site: &Site) -> Result<Flow> {
        let (second, task) = (site.inputs[1].clone(), site.task.clone());
        Ok(Box::new(site.open_input()?.chain(deferred(move || second.open(&task)))))
    }
}

impl fmt::Display for Union {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Union")
    }
}
