//! Plans a pipeline and runs it.

use std::fmt::Write;
use std::sync::Arc;

use aggrow_document::column::Values;
use aggrow_document::text::{self, Purpose};
use aggrow_document::{Column, Document, Need, OwnedValue, Path, Result, Value, code, ensure, fail};
use aggrow_operators::expression::Context;
use aggrow_storage::ReadOptions;
use aggrow_translator::Pipeline;
use datafusion_physical_plan::display::DisplayableExecutionPlan;

use crate::catalog::Catalog;
use crate::exec::{self, Input};
use crate::rollup::Rewriter;
use crate::run::{Task, catching, in_order};
use crate::shards::Coordinator;
use crate::store::Draft;
use crate::{Cancellation, Engine, Reach, Source};

/// A pipeline, what it reads, and its options.
#[derive(Clone, Debug)]
pub struct Query {
    pub source: Source,
    /// An array of stages.
    pub pipeline: OwnedValue,
    /// A document of the variables that the pipeline can use, or missing.
    pub variables: OwnedValue,
    /// A document that says how strings compare, or missing.
    pub collation: OwnedValue,
    pub reading: ReadOptions,
    /// Collections that stages such as `$lookup` find by these names, before those of the database.
    pub registered: Vec<(String, Source)>,
    /// Without it, a stage that outgrows the memory limit fails with MongoDB's error 292.
    pub may_spill: bool,
    pub uses_rollups: bool,
    pub reach: Reach,
    pub cancellation: Cancellation,
}

impl Query {
    pub fn new(source: Source, pipeline: OwnedValue) -> Self {
        Self {
            source,
            pipeline,
            variables: OwnedValue::MISSING,
            collation: OwnedValue::MISSING,
            reading: ReadOptions::default(),
            registered: Vec::new(),
            may_spill: true,
            uses_rollups: true,
            reach: Reach::default(),
            cancellation: Cancellation::default(),
        }
    }

    /// Reads a pipeline in Extended JSON or mongosh syntax.
    pub fn parse(source: Source, pipeline: &str) -> Result<Self> {
        Ok(Self::new(source, text::parse(pipeline, Purpose::Query).map_err(|error| error.within("the pipeline"))?))
    }
}

/// A query that has been checked and planned. It runs once.
pub struct Plan {
    pub(crate) pipeline: Pipeline,
    /// A section of `explain`: what the workers do, or else each rollup that it uses or why it does not.
    pub(crate) notes: (&'static str, Vec<String>),
    pub(crate) catalog: Catalog,
    pub(crate) root: Input,
    pub(crate) task: Arc<Task>,
}

/// Some consecutive results.
pub struct Batch(pub(crate) Values);

/// The results of a query as they come. Dropping it stops the query.
pub struct Results<T> {
    batches: Box<dyn Iterator<Item = Result<T>> + Send>,
    task: Arc<Task>,
    /// What the pipeline has written is committed after its last result. `None` once it has failed or ended.
    catalog: Option<Catalog>,
}

impl Engine {
    pub fn plan(&self, query: &Query) -> Result<Plan> {
        catching(|| {
            let _watch = query.cancellation.watch();
            let (catalog, pipeline) = Catalog::open(self, query)?;
            let context = Context::new(option(&query.variables, "variables")?, option(&query.collation, "collation")?)?;
            if let Some(plan) = Coordinator::plan(self, query, &pipeline, &context, &catalog)? {
                return Ok(plan);
            }
            let pipeline = Pipeline::parse_over(pipeline.get(), &context, catalog.source().exists())?;
            let pipeline = if self.0.settings.rewrites { pipeline.rewritten() } else { pipeline };
            let task = Arc::new(Task::of_query(self.0.clone(), query).fitted_to(&pipeline, catalog.source()));
            let mut rewriter = Rewriter::new(query, &context, &catalog, &task);
            let answered = rewriter.rewritten(&pipeline)?;
            let is_slight = answered.as_ref().is_some_and(|answered| rewriter.is_slight(answered));
            let (rollups, task) = (rewriter.notes, if is_slight { task.inline().into() } else { task });
            let root = exec::plan(&answered.as_ref().unwrap_or(&pipeline).lower(), &catalog, &task)?;
            Ok(Plan { pipeline, notes: ("Rollups", rollups), catalog, root, task })
        })
    }
}

fn option<'a>(value: &'a OwnedValue, name: &str) -> Result<Document<'a>> {
    match value.get() {
        Value::Document(document) => Ok(document),
        Value::Missing => Ok(Document::EMPTY),
        other => fail!(code::TYPE_MISMATCH, "the {name} must be a document, not {}", other.kind()),
    }
}

impl Plan {
    /// Starts the query. `convert` runs on the query's threads, so that formatting results is parallel too.
    pub fn run<T: Send + 'static>(
        &self,
        convert: impl Fn(Batch) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Results<T>> {
        self.run_columns(move |documents| convert(Batch::new(&documents)?))
    }

    pub(crate) fn run_columns<T: Send + 'static>(
        &self,
        convert: impl Fn(Column) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Results<T>> {
        let (root, task) = (self.root.clone(), self.task.clone());
        let batches = in_order(&self.task, move || root.open(&task), convert)?;
        Ok(Results { batches: Box::new(batches), task: self.task.clone(), catalog: Some(self.catalog.clone()) })
    }

    /// The rewritten pipeline and the physical plan.
    pub fn explain(&self) -> String {
        self.describe(&DisplayableExecutionPlan::new(&*self.root.0))
    }

    /// Runs the query, drops the results and whatever it would write, and explains it with what each operator did.
    pub fn analyze(&self) -> Result<String> {
        self.run(|_| Ok(()))?.batches.try_for_each(|batch| batch)?;
        let metrics = ["output_rows", "elapsed_compute", "spill_count", "spilled_bytes"].map(String::from);
        Ok(self.describe(&DisplayableExecutionPlan::with_metrics(&*self.root.0).set_metric_names(metrics.into())))
    }

    fn describe(&self, plan: &DisplayableExecutionPlan) -> String {
        let mut text = String::from("Pipeline\n");
        self.pipeline.stages.iter().for_each(|stage| _ = writeln!(text, "  {}", stage.action));
        if let (title, notes @ [_, ..]) = (self.notes.0, &self.notes.1[..]) {
            _ = writeln!(text, "\n{title}");
            notes.iter().for_each(|note| _ = writeln!(text, "  {note}"));
        }
        text.push_str("\nPlan\n");
        plan.indent(false).to_string().lines().for_each(|line| _ = writeln!(text, "  {line}"));
        text
    }

    /// The fields that decide which documents come out and that occur nowhere in the collection.
    pub fn absent_fields(&self) -> Result<Vec<Path>> {
        let mut paths = self.pipeline.clone().pruned(Need::OUTLINE).need().paths();
        if !paths.is_empty() {
            let shape = self.catalog.source().shape()?;
            paths.retain(|path| !shape.admits(path));
        }
        Ok(paths)
    }

    /// False if the source names a collection that its database does not have.
    pub fn has_source(&self) -> bool {
        self.catalog.source().exists()
    }

    /// Whether the pipeline ends by saving its documents, and so has no results.
    pub fn is_silent(&self) -> bool {
        self.pipeline.is_silent
    }

    /// Whether a file on this machine is among those of the collections that the query has opened.
    pub fn reads(&self, path: &std::path::Path) -> bool {
        let Ok(path) = path.canonicalize() else { return false };
        let is_it = |name: &str| std::fs::canonicalize(name).is_ok_and(|file| file == path);
        self.catalog.collections().iter().any(|collection| collection.files().iter().any(|file| is_it(file.name())))
    }
}

impl Batch {
    fn new(documents: &Column) -> Result<Self> {
        documents.check_extent(Document::MAX_DEPTH)?;
        let batch = Self(documents.values());
        let largest = batch.iter().map(|document| document.as_bytes().len()).max().unwrap_or_default();
        ensure!(
            largest <= Document::MAX_BYTES,
            code::DOCUMENT_TOO_LARGE,
            "a result of {largest} bytes is over the limit of 16 MiB"
        );
        Ok(batch)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Document<'_>> {
        self.iter_from(0)
    }

    /// The results from a position on.
    pub fn iter_from(&self, first: usize) -> impl ExactSizeIterator<Item = Document<'_>> {
        (first..self.0.iter().len()).map(|row| match self.0.get(row) {
            Value::Document(document) => document,
            _ => unreachable!("every stage gives documents"),
        })
    }
}

impl<T> Iterator for Results<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        let next = self.batches.next();
        if let Some(Ok(_)) = next {
            return next;
        }
        if next.is_some() {
            self.task.cancel();
        }
        let drafts = self.catalog.take().map(|catalog| catalog.take_drafts()).unwrap_or_default();
        next.or_else(|| catching(|| drafts.into_iter().try_for_each(Draft::commit)).err().map(Err))
    }
}

impl<T> Drop for Results<T> {
    fn drop(&mut self) {
        if self.catalog.is_some() {
            self.task.cancel();
        }
    }
}
