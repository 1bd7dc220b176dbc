//! A pipeline as a table in somebody else's DataFusion session.

use std::fmt;
use std::sync::Arc;

use aggrow_document::{Column, Error, OwnedValue, Result, Value, code, ensure};
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use async_trait::async_trait;
use bson::{Bson, doc};
use datafusion_common::{DataFusionError, ScalarValue};
use datafusion_execution::{SendableRecordBatchStream, TaskContext};
use datafusion_expr::{BinaryExpr, Expr, Operator, TableProviderFilterPushDown, TableType};
use datafusion_physical_plan::ExecutionPlan;
use datafusion_physical_plan::stream::RecordBatchStreamAdapter;
use datafusion_physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion_session::{Session, TableProvider};
use futures::{TryFutureExt, TryStreamExt};

use super::action::Interest;
use super::arrow::{Form, Members, Tally};
use super::{Action, Aggregate, Cursor, IntoBson};
use crate::{Encode, Engine, Plan, Query};

/// Some columns of a query's results, which are computed afresh for each scan.
#[derive(Clone)]
struct Table {
    engine: Engine,
    query: Query,
    /// What the results were like when the table was made.
    tally: Arc<Tally>,
    columns: Members,
    schema: SchemaRef,
}

impl<T> Aggregate<T> {
    /// The results as a table, to register in a DataFusion session.
    ///
    /// The query runs once now, to learn the [schema](Plan::arrow), and again for each scan, with the scan's columns
    /// and simple filters added to its pipeline. A scan fails if a value no longer fits its column.
    pub fn table_provider(self) -> Action<Arc<dyn TableProvider>> {
        let Self { engine, query, .. } = self;
        Action::of(async move {
            let mut query = query?;
            query.reach.is_read_only = true;
            let plan = <Aggregate>::new(engine.clone(), Ok(query.clone())).plan().await?;
            let survey = |plan: &Plan| {
                let mut all = Tally::default();
                for tally in plan.run_columns(|documents| Tally::of(&documents))? {
                    all.merge(&tally?);
                }
                Ok((all.columns()?, Arc::new(all)))
            };
            let (columns, tally) = plan.watch(survey).await?;
            Ok(Arc::new(Table { engine, query, tally, schema: columns.schema(), columns }) as _)
        })
    }
}

/// Whether a stage reads the name as that one field.
fn is_plain(name: &str) -> bool {
    !name.is_empty() && !name.starts_with('$') && !name.contains('.')
}

impl Table {
    /// A `$match` that passes at least the rows that the filter does. NaN and collations rule out the other comparisons.
    fn stage_for(&self, filter: &Expr) -> Option<bson::Document> {
        let Expr::BinaryExpr(BinaryExpr { left, op, right }) = filter else { return None };
        let (Expr::Column(column), Expr::Literal(literal, _)) = (&**left, &**right) else { return None };
        let (name, form) = self.columns.0.iter().find(|(name, _)| **name == *column.name && is_plain(name))?;
        let operator = match op {
            Operator::Eq => "$eq",
            Operator::Lt => "$lt",
            Operator::LtEq => "$lte",
            Operator::Gt => "$gt",
            Operator::GtEq => "$gte",
            _ => return None,
        };
        let value: Bson = match (form, literal) {
            (Form::Int, &ScalarValue::Int32(Some(number))) => number.into(),
            (Form::Long, &ScalarValue::Int64(Some(number))) => number.into(),
            (Form::Date, &ScalarValue::TimestampMillisecond(Some(at), None)) => bson::DateTime::from_millis(at).into(),
            (Form::String, ScalarValue::Utf8(Some(text))) if *op == Operator::Eq => text.into(),
            _ => return None,
        };
        Some(doc! {"$match": {&**name: {operator: value}}})
    }

    fn narrowed(&self, projection: Option<&Vec<usize>>, filters: &[Expr]) -> Result<Self> {
        let pick = |indexes: &Vec<usize>| Members(indexes.iter().map(|&index| self.columns.0[index].clone()).collect());
        let columns = projection.map_or_else(|| self.columns.clone(), pick);
        let mut stages: Vec<_> = filters.iter().filter_map(|filter| self.stage_for(filter)).collect();
        if columns.0.is_empty() {
            stages.push(doc! {"$replaceWith": {}});
        } else if columns.0.iter().all(|(name, _)| is_plain(name)) {
            let mut fields = doc! {"_id": false};
            fields.extend(columns.0.iter().map(|(name, _)| (name.to_string(), true.into())));
            stages.push(doc! {"$project": fields});
        }
        let pipeline = followed_by(&self.query.pipeline, &stages.into_bson()?);
        Ok(Self { query: Query { pipeline, ..self.query.clone() }, schema: columns.schema(), columns, ..self.clone() })
    }

    fn record_batches(&self, documents: &Column) -> Result<Vec<RecordBatch>> {
        let mut tally = Tally::clone(&self.tally);
        tally.merge(&Tally::of(documents)?);
        let current = tally.columns()?;
        for column in &self.columns.0 {
            ensure!(
                current.0.contains(column),
                code::TYPE_MISMATCH,
                "'{}' now has values that do not fit its column; make the table again",
                column.0
            );
        }
        self.columns.record_batches(documents)
    }

    async fn cursor(self) -> Result<Cursor<RecordBatch>> {
        let plan = <Aggregate>::new(self.engine.clone(), Ok(self.query.clone())).plan().await?;
        let convert = move |documents| Ok(self.record_batches(&documents)?.into_iter().map(Ok).collect());
        Cursor::start(Interest(plan.task.clone()), move || plan.run_columns(convert)).await
    }
}

fn followed_by(first: &OwnedValue, second: &OwnedValue) -> OwnedValue {
    let (Value::Array(own), Value::Array(later)) = (first.get(), second.get()) else { return first.clone() };
    Vec::from_iter(own.values().chain(later.values())).to_value()
}

fn external(error: Error) -> DataFusionError {
    DataFusionError::External(error.into())
}

#[async_trait]
impl TableProvider for Table {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>, DataFusionError> {
        let support = |filter: &&Expr| match self.stage_for(filter) {
            Some(_) => TableProviderFilterPushDown::Inexact,
            None => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>, DataFusionError> {
        let table = self.narrowed(projection, filters).map_err(external)?;
        Ok(Arc::new(StreamingTableExec::try_new(table.schema.clone(), vec![Arc::new(table)], None, [], false, limit)?))
    }
}

impl PartitionStream for Table {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches = self.clone().cursor().try_flatten_stream().map_err(external);
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.query.fmt(f)
    }
}
