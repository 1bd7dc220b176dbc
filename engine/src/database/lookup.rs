//! Finds documents by `_id`.

use aggrow_document::{Kind, OwnedValue, Result, Value};
use aggrow_storage::stored::Sharding;

use super::{Collection, views};
use crate::cube::Mark;
use crate::run::catching;
use crate::{Batch, Encode, Query, object};

/// Whether a query for it matches exactly the `_id`s that equal it. Null also matches where an import left none.
pub(super) fn is_plain(id: Value) -> bool {
    !matches!(id.kind(), Kind::Missing | Kind::Null | Kind::Undefined | Kind::Array | Kind::Regex)
}

impl Collection {
    /// As [`Collection::find_by_id`], from an index and without a plan. `None` if only a query can tell.
    ///
    /// A cube computes the cells that it has not stored.
    pub fn look_up(&self, id: Value) -> Result<Option<Vec<OwnedValue>>> {
        let Some(table) = self.table()?.filter(|_| is_plain(id)) else { return Ok(None) };
        let Some((properties, found)) = catching(|| table.find(id))? else {
            // Workers may have what is not here.
            return Ok(self.engine().0.settings.workers.is_none().then(Vec::new));
        };
        if let Some(cube) = Mark::of(&properties)
            && let Some(query) = cube.query_for(&self.database, id, !found.is_empty())?
        {
            return self.documents(&query).map(Some);
        }
        let is_indexed = !views::is_view(&properties) && Sharding::of(&properties)?.is_none();
        Ok(is_indexed.then(|| found.into_iter().map(|found| found.document).collect()))
    }

    /// The documents that match `{_id: {$eq: id}}`, of which only an import can leave several.
    pub fn find_by_id(&self, id: Value) -> Result<Vec<OwnedValue>> {
        if let Some(found) = self.look_up(id)? {
            return Ok(found);
        }
        let pipeline = [object! { "$match": object! { "_id": object! { "$eq": id } } }].to_value();
        self.documents(&Query::new(self.source(), pipeline))
    }

    fn documents(&self, query: &Query) -> Result<Vec<OwnedValue>> {
        let owned = |batch: Batch| Ok(batch.iter().map(|document| document.to_value()).collect::<Vec<_>>());
        let batches = self.engine().plan(query)?.run(owned)?;
        Ok(batches.collect::<Result<Vec<_>>>()?.concat())
    }
}
