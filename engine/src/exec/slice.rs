//! `$skip` and `$limit`, which stop their input once they have enough.

use std::fmt;
use std::sync::Arc;

use aggrow_document::Result;
use aggrow_translator::{Action, Slice};

use super::{Operator, Site};
use crate::run::{Flow, Task, in_order, ready};

pub struct Slicer(pub Slice);

impl Operator for Slicer {
    fn open(self: Arc<Self>, site: &Site) -> Result<Flow> {
        self.cut(&site.task, site.open_input()?)
    }
}

impl Slicer {
    pub fn cut(&self, task: &Arc<Task>, input: Flow) -> Result<Flow> {
        let (mut skip, mut left) = (self.0.skip, self.0.limit.unwrap_or(u64::MAX));

        let mut batches = Some(in_order(task, || Ok(input), Ok)?).filter(|_| left > 0);
        Ok(Box::new(std::iter::from_fn(move || {
            let batch = batches.as_mut()?.next()?;
            Some(batch.map(|batch| {
                let start = skip.min(batch.len() as u64);
                let len = left.min(batch.len() as u64 - start);
                (skip, left) = (skip - start, left - len);
                batches.take_if(|_| left == 0);
                ready(batch.slice(start as usize, len as usize))
            }))
        })))
    }
}

impl fmt::Display for Slicer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Slice: {}", Action::Slice(self.0))
    }
}
