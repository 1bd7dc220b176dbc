//! Lowers a pipeline to a logical plan: DataFusion's sort, and nodes of our own for the rest.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::iter::once;
use std::sync::{Arc, LazyLock};

use aggrow_document::{Name, Need};
use aggrow_operators::expression::Resolution;
use aggrow_operators::query::Predicate;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use datafusion_common::{DFSchema, DFSchemaRef};
use datafusion_expr::{Expr, Extension, LogicalPlan, Sort, UserDefinedLogicalNodeCore, ident};

use crate::{Action, Pipeline, Source, Stage, Target};

/// The column of BSON in which documents pass through DataFusion's own nodes.
pub const DOCUMENT: &str = "document";
/// The column of bytes that sort as the documents should.
pub const KEY: &str = "key";

/// One of our nodes in a logical plan.
#[derive(Clone, Debug)]
pub struct Node {
    pub operation: Arc<Operation>,
    pub inputs: Vec<LogicalPlan>,
}

#[derive(Debug)]
pub enum Operation {
    Scan(Source, ScanSpec),
    Out {
        target: Target,
        passes_on: bool,
    },
    /// For `$sort`, this only gives each document the key that the sort above it goes by.
    Stage(Stage),
}

#[derive(Clone, Debug)]
pub struct ScanSpec {
    /// It cannot fail.
    pub filter: Predicate,
    pub need: Need,
    /// The needed fields of which only date parts are read.
    pub coarse_dates: Vec<(Name, Resolution)>,
}

impl ScanSpec {
    pub fn unfiltered(need: Need) -> Self {
        Self { filter: Predicate::ALWAYS, need, coarse_dates: Vec::new() }
    }
}

fn schema(columns: &[&str]) -> DFSchemaRef {
    let fields: Vec<Field> = columns.iter().map(|name| Field::new(*name, DataType::LargeBinary, false)).collect();
    Arc::new(DFSchema::try_from(Schema::new(fields)).expect("the names differ"))
}

static DOCUMENTS: LazyLock<DFSchemaRef> = LazyLock::new(|| schema(&[DOCUMENT]));
static KEYED: LazyLock<DFSchemaRef> = LazyLock::new(|| schema(&[DOCUMENT, KEY]));

pub fn document_schema() -> SchemaRef {
    DOCUMENTS.inner().clone()
}

pub fn keyed_schema() -> SchemaRef {
    KEYED.inner().clone()
}

impl Pipeline {
    pub fn lower(&self) -> LogicalPlan {
        let scan = |filter, need, rest: &[Stage]| {
            let coarse_dates = match rest.first().map(|next| &next.action) {
                Some(Action::Group(grouping)) => grouping.coarse_dates(),
                _ => Vec::new(),
            };
            node(Operation::Scan(self.source.clone(), ScanSpec { filter, need, coarse_dates }), Vec::new())
        };
        let (mut plan, stages) = match &self.stages[..] {
            [first, rest @ ..] if self.source == Source::Nothing => {
                (node(Operation::Stage(first.clone()), Vec::new()), rest)
            }
            [Stage { action: Action::Match(filter), output, .. }, rest @ ..] if !filter.can_fail() => {
                (scan(filter.clone(), output.clone(), rest), rest)
            }
            all => (scan(Predicate::ALWAYS, self.need(), all), all),
        };
        for (stage, number) in stages.iter().zip(1..) {
            let over = |inputs| node(Operation::Stage(stage.clone()), inputs);
            plan = match &stage.action {
                Action::Sort(_) => {
                    let (expr, input) = (vec![ident(KEY).sort(true, true)], Arc::new(over(vec![plan])));
                    LogicalPlan::Sort(Sort { expr, input, fetch: None })
                }

                Action::Out(target) => {
                    let passes_on = !self.is_silent || number < stages.len();
                    node(Operation::Out { target: target.clone(), passes_on }, vec![plan])
                }
                action => over(once(plan).chain(sub_pipelines(action).into_iter().map(Self::lower)).collect()),
            };
        }
        plan
    }
}

/// The pipelines whose plans are a stage's inputs after the first.
fn sub_pipelines(action: &Action) -> Vec<&Pipeline> {
    match action {
        Action::Lookup(lookup) => lookup.foreign_pipelines(),
        Action::GraphLookup(lookup) => vec![&lookup.foreign],
        Action::Union(pipeline) => vec![pipeline],
        Action::Facet(facets) => facets.iter().map(|(_, facet)| facet).collect(),
        _ => Vec::new(),
    }
}

fn node(operation: Operation, inputs: Vec<LogicalPlan>) -> LogicalPlan {
    LogicalPlan::Extension(Extension { node: Arc::new(Node { operation: Arc::new(operation), inputs }) })
}

impl UserDefinedLogicalNodeCore for Node {
    fn name(&self) -> &str {
        match &*self.operation {
            Operation::Scan(..) => "Scan",
            Operation::Out { .. } => "$out",
            Operation::Stage(stage) => stage.origin.name,
        }
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        self.inputs.iter().collect()
    }

    fn schema(&self) -> &DFSchemaRef {
        match &*self.operation {
            Operation::Stage(Stage { action: Action::Sort(_), .. }) => &KEYED,
            _ => &DOCUMENTS,
        }
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &*self.operation {
            Operation::Out { target, .. } => write!(f, "{{$out: {target}}}"),
            Operation::Scan(_, ScanSpec { filter, need, .. }) => write!(f, "Scan: fields={need}, filter={filter}"),
            Operation::Stage(stage) => write!(f, "{}", stage.action),
        }
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, inputs: Vec<LogicalPlan>) -> datafusion_common::Result<Self> {
        Ok(Self { operation: self.operation.clone(), inputs })
    }
}

/// Nodes are the same only if one is a copy of the other, since a stage may be random or write.
impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.operation, &other.operation) && self.inputs == other.inputs
    }
}

impl Eq for Node {}

impl PartialOrd for Node {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self == other).then_some(Ordering::Equal)
    }
}

impl Hash for Node {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.operation).hash(state);
    }
}
