//! A query that is built option by option.

use std::marker::PhantomData;

use aggrow_document::Result;
use aggrow_storage::ReadOptions;
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use serde::de::DeserializeOwned;

use super::values::deserialize;
use super::{Action, Cursor, IntoBson};
use crate::{Cancellation, Engine, Plan, Query, Source};

/// A query whose results will be `T`s. Await it for a [`Cursor`], or call [`Aggregate::run`] to block.
///
/// A fault in the pipeline or in an option is reported then.
#[must_use = "a query does nothing until it is awaited or run"]
pub struct Aggregate<T = bson::Document> {
    pub(super) engine: Engine,
    pub(super) query: Result<Query>,
    results: PhantomData<fn() -> T>,
}

impl Engine {
    /// A pipeline over a path, or over any other [`Source`].
    pub fn aggregate(&self, source: impl Into<Source>, pipeline: impl IntoBson) -> Aggregate {
        let pipeline = pipeline.into_bson().map_err(|error| error.within("the pipeline"));
        Aggregate::new(self.clone(), pipeline.map(|pipeline| Query::new(source.into(), pipeline)))
    }
}

impl<T> Aggregate<T> {
    pub(super) fn new(engine: Engine, query: Result<Query>) -> Self {
        Self { engine, query, results: PhantomData }
    }

    fn set<V>(self, value: Result<V>, set: impl FnOnce(&mut Query, V)) -> Self {
        let change = |mut query| value.map(|value| set(&mut query, value)).map(|()| query);
        Self::new(self.engine, self.query.and_then(change))
    }

    /// Deserializes each result. One that does not fit is an error in its place, and the others still come.
    pub fn with_type<U>(self) -> Aggregate<U> {
        Aggregate::new(self.engine, self.query)
    }

    /// A document of variables, which the pipeline can use as `$$name`.
    pub fn let_vars(self, variables: impl IntoBson) -> Self {
        let variables = variables.into_bson().map_err(|error| error.within("the variables"));
        self.set(variables, |query, variables| query.variables = variables)
    }

    /// How strings compare, such as `{locale: "en", strength: 2}`.
    pub fn collation(self, collation: impl IntoBson) -> Self {
        let collation = collation.into_bson().map_err(|error| error.within("the collation"));
        self.set(collation, |query, collation| query.collation = collation)
    }

    /// Lets stages such as `$lookup` find a source by this name, in place of any collection that has it.
    pub fn register(self, name: impl Into<String>, source: impl Into<Source>) -> Self {
        self.set(Ok((name.into(), source.into())), |query, named| query.registered.push(named))
    }

    /// How other programs' files are read.
    pub fn reading(self, options: ReadOptions) -> Self {
        self.set(Ok(options), |query, options| query.reading = options)
    }

    /// With `false`, a stage that outgrows the memory limit fails with error 292, where it would have spilled.
    pub fn allow_disk_use(self, may_spill: bool) -> Self {
        self.set(Ok(may_spill), |query, may_spill| query.may_spill = may_spill)
    }

    /// With `false`, the documents are scanned even where a rollup could answer.
    pub fn use_rollups(self, uses_rollups: bool) -> Self {
        self.set(Ok(uses_rollups), |query, uses_rollups| query.uses_rollups = uses_rollups)
    }

    /// Lets another thread stop the query, which then fails with error 11601.
    pub fn cancellation(self, cancellation: &Cancellation) -> Self {
        self.set(Ok(cancellation.clone()), |query, cancellation| query.cancellation = cancellation)
    }

    /// Checks and plans the query without running it. See [`Plan::explain`] and [`Plan::export`].
    pub fn plan(self) -> Action<Plan> {
        let Self { engine, query, .. } = self;
        Action::new(move || engine.plan(&query?))
    }

    /// The results as record batches. See [`Plan::arrow`].
    pub fn arrow(self) -> Action<(SchemaRef, Cursor<RecordBatch>)> {
        let plan = self.plan();
        Action::of(async { plan.await?.arrow().await })
    }
}

impl<T: DeserializeOwned + Send + 'static> Aggregate<T> {
    /// Starts the query, and blocks until its first results are there.
    pub fn run(self) -> Result<Cursor<T>> {
        self.into_future().run()
    }
}

impl<T: DeserializeOwned + Send + 'static> IntoFuture for Aggregate<T> {
    type Output = Result<Cursor<T>>;
    type IntoFuture = Action<Cursor<T>>;

    fn into_future(self) -> Action<Cursor<T>> {
        let plan = self.plan();
        Action::of(async { plan.await?.cursor(|batch| batch.iter().map(deserialize).collect()).await })
    }
}
