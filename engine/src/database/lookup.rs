//! Finds documents by `_id`.

use aggrow_document::{Kind, OwnedValue, Result, Value};

use super::{Collection, views};
use crate::run::catching;
use crate::{Batch, Encode, Query, object};

/// Whether a query for it matches exactly the `_id`s that equal it. Null also matches where an import left none.
pub(super) fn is_plain(id: Value) -> bool {
    !matches!(id.kind(), Kind::Missing | Kind::Null | Kind::Undefined | Kind::Array | Kind::Regex)
}

impl Collection {
    /// The documents that match `{_id: {$eq: id}}`, of which only an import can leave several.
    ///
    /// A stored collection answers from an index, without a plan.
    pub fn find_by_id(&self, id: Value) -> Result<Vec<OwnedValue>> {
        if let Some(table) = self.table()?.filter(|_| is_plain(id)) {
            match catching(|| table.find(id))? {
                None => return Ok(Vec::new()),
                Some((properties, found)) if !views::is_view(&properties) => {
                    return Ok(found.into_iter().map(|found| found.document).collect());
                }
                Some(_) => {}
            }
        }
        let pipeline = [object! { "$match": object! { "_id": object! { "$eq": id } } }].to_value();
        let owned = |batch: Batch| Ok(batch.iter().map(|document| document.to_value()).collect::<Vec<_>>());
        let batches = self.engine().plan(&Query::new(self.source(), pipeline))?.run(owned)?;
        Ok(batches.collect::<Result<Vec<_>>>()?.concat())
    }
}
