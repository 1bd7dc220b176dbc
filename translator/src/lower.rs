//! Lowers a pipeline to a logical plan of our own nodes.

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
use datafusion_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNodeCore};

use crate::{Action, Pipeline, Source, Stage, Target};

/// One of our nodes in a logical plan.
#[derive(Clone, Debug)]
pub struct Node {
    pub operation: Arc<Operation>,
    pub inputs: Vec<LogicalPlan>,
}

#[derive(Debug)]
pub enum Operation {
    Scan(Source, ScanSpec),
    Out { target: Target, passes_on: bool },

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

/// Whatever takes record batches from one of our nodes gets a column of BSON.
static DOCUMENTS: LazyLock<DFSchemaRef> = LazyLock::new(|| {
    let schema = Schema::new([Field::new("document", DataType::LargeBinary, false)].to_vec());
    Arc::new(DFSchema::try_from(schema).expect("there is only one name"))
});

pub fn document_schema() -> SchemaRef {
    DOCUMENTS.inner().clone()
}

impl Pipeline {
    pub fn lower(&self) -> LogicalPlan {
        let scan = |filter, need, rest: &[Stage]| {
            let coarse_dates = match rest.first().map(|next| &next.action) {
                Some(Action::Group(grouping)) => grouping.coarse_dates(),
                _ => Vec::new(),
            };
            let filter = Predicate::all(once(filter).chain(key_filters(rest)));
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
            plan = match &stage.action {
                Action::Out(target) => {
                    let passes_on = !self.is_silent || number < stages.len();
                    node(Operation::Out { target: target.clone(), passes_on }, vec![plan])
                }
                action => {
                    let inputs = once(plan).chain(sub_pipelines(action).into_iter().map(Self::lower));
                    node(Operation::Stage(stage.clone()), inputs.collect())
                }
            };
        }
        plan
    }
}

/// Conditions on the input of a group or a window that keep at least the rows of the keys that a `$match` then wants.
fn key_filters(stages: &[Stage]) -> Vec<Predicate> {
    let [first, Stage { action: Action::Match(wanted), .. }, ..] = stages else { return Vec::new() };
    let on_source = |term: Predicate| {
        let source = match &first.action {
            Action::Group(grouping) => grouping.key_source(term.as_search()?),
            Action::Window(windowing) => windowing.key_source(term.as_search()?),
            _ => None,
        };
        term.rename(&|_| source.cloned())
    };
    wanted.clone().into_terms().into_iter().filter_map(on_source).collect()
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
        &DOCUMENTS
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
