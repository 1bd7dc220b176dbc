//! What MongoDB's drivers can do with a collection.

use aggrow_document::{Document, Kind, Result, Value, code, fail};
use bson::Bson;
use bson::oid::ObjectId;
use futures::TryStreamExt;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::values::{deserialize, serialize};
use super::{Action, Aggregate, IntoBson};
use crate::reads::{self, Find};
use crate::{Collection, Object, OwnedValue, Query};

impl Collection {
    pub fn aggregate(&self, pipeline: impl IntoBson) -> Aggregate {
        self.engine().aggregate(self.source(), pipeline)
    }

    /// The documents that pass a filter, in their natural order.
    pub fn find(&self, filter: impl IntoBson) -> Aggregate {
        self.filtered(filter, |filter| Find { filter, ..Find::default() }.pipeline())
    }

    pub fn count_documents(&self, filter: impl IntoBson) -> Action<u64> {
        #[derive(Deserialize)]
        struct Count {
            n: u64,
        }
        let query = self.filtered(filter, |filter| Find { filter, ..Find::default() }.counting());
        Action::of(async { Ok(query.with_type::<Count>().await?.try_next().await?.map_or(0, |count| count.n)) })
    }

    /// The values at a dotted path, in ascending order. An array stands for its elements.
    pub fn distinct<T: DeserializeOwned + Send + 'static>(&self, path: &str, filter: impl IntoBson) -> Action<Vec<T>> {
        #[derive(Deserialize)]
        struct Distinct<T> {
            value: T,
        }
        let query = self.filtered(filter, |filter| reads::distinct(path, filter));
        Action::of(async { query.with_type::<Distinct<T>>().await?.map_ok(|one| one.value).try_collect().await })
    }

    fn filtered(&self, filter: impl IntoBson, pipeline: impl FnOnce(Document) -> Result<OwnedValue>) -> Aggregate {
        let pipeline = filter.into_bson().and_then(|filter| match filter.get() {
            Value::Document(filter) => pipeline(filter),
            other => fail!(code::TYPE_MISMATCH, "the filter must be a document, not {}", other.kind()),
        });
        Aggregate::new(self.engine().clone(), pipeline.map(|pipeline| Query::new(self.source(), pipeline)))
    }

    /// Stores documents durably, in order, and gives their `_id`s. One that has none gets a new ObjectId.
    ///
    /// If a document is refused, the error names it, and only those before it are stored.
    pub fn insert_many(&self, documents: impl IntoIterator<Item: Serialize>) -> Action<Vec<Bson>> {
        let (collection, encoded) = (self.clone(), serialize(documents));
        Action::new(move || {
            let identified: Vec<_> = encoded?.iter().map(|bytes| identified(Document::new(bytes))).collect();
            let documents: Vec<_> = identified.iter().map(Object::document).collect();
            if let Some((index, error)) = collection.insert(&documents, true)?.pop() {
                return Err(error.within(format_args!("document {index}")));
            }
            documents.into_iter().map(|document| deserialize(document).map(|found: Identity| found._id)).collect()
        })
    }
}

#[derive(Deserialize)]
struct Identity {
    _id: Bson,
}

fn identified(document: Document) -> Object {
    let id = (document.get("_id").kind() == Kind::Missing).then(|| Value::ObjectId(ObjectId::new().bytes()));
    Object::from(document).with("_id", id)
}
