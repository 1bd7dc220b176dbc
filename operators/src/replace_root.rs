//! `$replaceRoot`.

use std::fmt;

use aggrow_document::{Column, Kind, Need, Result, fail};

use crate::expression::{Expr, Scope};

#[derive(Clone, Debug)]
pub struct ReplaceRoot(pub Expr);

impl ReplaceRoot {
    pub fn need(&self, output: &Need) -> Need {
        let mut need = Need::OUTLINE;
        self.0.add_need(output, &mut need);
        need
    }

    pub fn apply(&self, documents: &Column) -> Result<Column> {
        self.apply_in(&Scope::new(documents))
    }

    pub fn apply_in(&self, scope: &Scope) -> Result<Column> {
        let roots = self.0.evaluate(scope)?;
        if let Some(row) = roots.has_kind(|kind| kind != Kind::Document).set_indices().next() {
            let found = roots.outline().values().get(row).kind();
            fail!(40228, "the new root must be a document, but {} is {found}", self.0);
        }
        Ok(roots)
    }
}

impl fmt::Display for ReplaceRoot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{$replaceWith: {}}}", self.0)
    }
}
