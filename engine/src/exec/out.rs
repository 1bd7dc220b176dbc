//! `$out`.

use std::fmt;
use std::sync::Arc;

use aggrow_document::{Result, code, fail};
use aggrow_translator::Target;

use super::{Operator, Site};
use crate::catalog::Catalog;
use crate::run::Flow;

pub struct Out {
    pub target: Target,
    pub catalog: Catalog,
    /// Whether later stages read the documents too.
    pub passes_on: bool,
}

impl Operator for Out {
    fn open(self: Arc<Self>, _: &Site) -> Result<Flow> {
        fail!(code::NOT_SUPPORTED, "the stage $out is not supported")
    }
}

impl fmt::Display for Out {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Out: {}{}", self.target, if self.passes_on { ", passing the documents on" } else { "" })
    }
}
