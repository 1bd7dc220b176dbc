//! The one adapter that makes an [`Operator`] a node of a DataFusion plan.
//!
//! Between two of our nodes, morsels of columns pass directly. Record batches appear only beside DataFusion's own.

use std::fmt;
use std::sync::Arc;

use aggrow_document::Result;
use aggrow_operators::expression::Watch;
use aggrow_translator::document_schema;
use datafusion_common::tree_node::TreeNodeRecursion;
use datafusion_execution::{SendableRecordBatchStream, TaskContext};
use datafusion_physical_expr::{EquivalenceProperties, Partitioning, PhysicalExpr};
use datafusion_physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion_physical_plan::metrics::{ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use datafusion_physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};

use super::record_batches;
use super::{Operator, Site};
use crate::run::{Clock, Flow, Morsel, Task};

/// Between stages documents may be far deeper than a result, but the stack has room for only so much.
const MAX_LEVELS: usize = 1000;

/// Any node of a plan, as the source of a flow.
#[derive(Clone)]
pub struct Input(pub Arc<dyn ExecutionPlan>);

impl Input {
    pub fn new(operator: Arc<dyn Operator>, inputs: Vec<Self>, task: &Arc<Task>) -> Self {
        Self(Arc::new(OperatorExec::new(operator, inputs, task.clone())))
    }

    pub fn open(&self, _: &Arc<Task>) -> Result<Flow> {
        self.0.downcast_ref::<OperatorExec>().expect("every node of a plan is ours").shared.open()
    }
}

pub struct OperatorExec {
    shared: Arc<Shared>,
    properties: Arc<PlanProperties>,
}

pub struct Shared {
    pub operator: Arc<dyn Operator>,
    pub site: Site,
}

impl OperatorExec {
    pub fn new(operator: Arc<dyn Operator>, inputs: Vec<Input>, task: Arc<Task>) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(document_schema()),
            Partitioning::UnknownPartitioning(1),
            EmissionType::Both,
            Boundedness::Bounded,
        );
        let metrics = ExecutionPlanMetricsSet::new();
        let site = Site { task: task.of_operator(&metrics).into(), inputs, metrics };
        Self { shared: Arc::new(Shared { operator, site }), properties: Arc::new(properties) }
    }
}

impl Shared {
    pub fn clock(&self) -> Clock {
        Clock(Some(MetricBuilder::new(&self.site.metrics).elapsed_compute(0)))
    }

    /// The operator's flow, with its rows counted and its time charged to it.
    pub fn open(&self) -> Result<Flow> {
        let (clock, rows) = (self.clock(), MetricBuilder::new(&self.site.metrics).output_rows(0));
        let flow = clock.charge(|| self.operator.clone().open(&self.site))?;
        let (task, builds) = (self.site.task.clone(), !self.site.inputs.is_empty());
        let measure = move |morsel: Morsel| -> Morsel {
            let (clock, rows, task) = (clock.clone(), rows.clone(), task.clone());
            Box::new(move |sink| {
                let (consumer, watched) = (Clock::current(), task.clone());
                let _watch = Watch::new(move || watched.check());
                clock.charge(|| {
                    morsel(&mut |batch| {
                        task.check()?;
                        if builds {
                            batch.check_extent(MAX_LEVELS)?;
                        }
                        rows.add(batch.len());
                        consumer.charge(|| sink(batch))
                    })
                })
            })
        };
        Ok(Box::new(flow.map(move |morsel| morsel.map(&measure))))
    }
}

impl ExecutionPlan for OperatorExec {
    fn name(&self) -> &str {
        "OperatorExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.shared.site.inputs.iter().map(|input| &input.0).collect()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> datafusion_common::Result<TreeNodeRecursion>,
    ) -> datafusion_common::Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> datafusion_common::Result<Arc<dyn ExecutionPlan>> {
        let Shared { operator, site } = &*self.shared;
        Ok(Arc::new(Self::new(operator.clone(), children.into_iter().map(Input).collect(), site.task.clone())))
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> datafusion_common::Result<SendableRecordBatchStream> {
        Ok(record_batches::stream(self.shared.clone()))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.shared.site.metrics.clone_inner())
    }
}

impl DisplayAs for OperatorExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl fmt::Debug for OperatorExec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.shared.operator)?;
        self.shared.operator.report().map_or(Ok(()), |report| write!(f, ", {report}"))
    }
}
