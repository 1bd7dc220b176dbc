//! The checked form of a pipeline.

use aggrow_document::{Error, Name, Need, OwnedValue};
use aggrow_operators::bucket::AutoBuckets;
use aggrow_operators::expression::Expr;
use aggrow_operators::group::Grouping;
use aggrow_operators::projection::Projection;
use aggrow_operators::query::Predicate;
use aggrow_operators::redact::Redact;
use aggrow_operators::sort::SortOrder;
use aggrow_operators::window::{Densify, Windowing};
use aggrow_operators::{ReplaceRoot, Unwind};

use crate::{GraphLookup, Lookup, Merge};

#[derive(Clone, Debug)]
pub struct Pipeline {
    pub source: Source,
    pub stages: Vec<Stage>,
    /// The parts of its results that are read.
    pub output: Need,
    /// Whether it ends by saving its documents, and so returns none.
    pub is_silent: bool,
}

/// What a pipeline's first stage reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// The collection that the query runs on.
    Main,
    Collection(String),
    /// What the stage that holds the pipeline hands to it.
    Given,
    /// The first stage makes its own documents.
    Nothing,
}

/// A collection to write.
#[derive(Clone, Debug)]
pub struct Target {
    /// `None` is the query's own.
    pub database: Option<String>,
    pub collection: String,
}

#[derive(Clone, Debug)]
pub struct Stage {
    pub action: Action,
    pub origin: Origin,
    /// The parts of its results that later stages read.
    pub output: Need,
}

/// Where the user wrote a stage, which its errors name however far it has moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    pub number: usize,
    pub name: &'static str,
}

#[derive(Clone, Debug)]
pub enum Action {
    Match(Predicate),
    Project(Projection),
    ReplaceRoot(ReplaceRoot),
    Redact(Redact),
    Unwind(Unwind),
    Group(Grouping),
    BucketAuto(AutoBuckets),
    Window(Windowing),
    Densify(Densify),
    Sort(SortOrder),
    /// A sort that keeps only so many documents.
    TopK(SortOrder, usize),
    Slice(Slice),
    Lookup(Box<Lookup>),
    GraphLookup(Box<GraphLookup>),
    Union(Pipeline),
    Facet(Vec<(Name, Pipeline)>),
    Documents(Expr),
    CollectionStats(CollectionStats),
    /// Saves all of its input, whatever later stages take of it.
    Out(Target),
    Merge(Box<Merge>),
}

#[derive(Clone, Debug)]
pub struct CollectionStats {
    pub source: Source,
    pub count: bool,
    /// The bytes that sizes are counted in, if they are wanted.
    pub storage_scale: Option<i64>,
    pub now: OwnedValue,
}

/// `$skip`, `$limit`, or both.
#[derive(Clone, Copy, Debug)]
pub struct Slice {
    pub skip: u64,
    pub limit: Option<u64>,
}

impl Pipeline {
    pub fn new(source: Source) -> Self {
        Self { source, stages: Vec::new(), output: Need::Whole, is_silent: false }
    }

    /// The parts of its source that it reads.
    pub fn need(&self) -> Need {
        self.stages.first().map_or_else(|| self.output.clone(), Stage::need)
    }
}

impl Stage {
    pub fn new(action: Action, origin: Origin) -> Self {
        Self { action, origin, output: Need::Whole }
    }

    /// The parts of its input that it reads.
    pub fn need(&self) -> Need {
        let along_with = |mut need: Need| {
            need.add(&[], &self.output);
            need
        };
        match &self.action {
            Action::Match(predicate) => along_with(predicate.need()),
            Action::Project(projection) => projection.need(&self.output),
            Action::ReplaceRoot(root) => root.need(&self.output),
            Action::Redact(redact) => redact.need(&self.output),
            Action::Unwind(unwind) => unwind.need(&self.output),
            Action::Group(grouping) => grouping.need(),
            Action::BucketAuto(buckets) => buckets.need(),
            Action::Window(windowing) => windowing.need(&self.output),
            Action::Densify(densify) => densify.need(&self.output),
            Action::Sort(order) | Action::TopK(order, _) => along_with(order.need()),
            Action::Slice(_) | Action::Union(_) => self.output.clone(),
            Action::Lookup(lookup) => lookup.need(&self.output),
            Action::GraphLookup(lookup) => lookup.need(&self.output),
            Action::Facet(facets) => {
                let mut need = Need::OUTLINE;
                facets.iter().for_each(|(_, facet)| need.add(&[], &facet.need()));
                need
            }
            Action::Documents(_) | Action::CollectionStats(_) => Need::OUTLINE,
            Action::Out(_) | Action::Merge(_) => Need::Whole,
        }
    }
}

impl Action {
    /// Whether it can only stand first, as it takes no documents from an earlier stage.
    pub(crate) fn makes_documents(&self) -> bool {
        matches!(self, Self::Documents(_) | Self::CollectionStats(_))
    }
}

impl Slice {
    /// How many documents it reads, unless they are enough to be worth reading on several threads.
    pub fn short_end(self) -> Option<usize> {
        const MAX_ROWS: u64 = 8192;
        self.limit?.checked_add(self.skip).filter(|end| (1..=MAX_ROWS).contains(end)).map(|end| end as usize)
    }
}

impl Origin {
    pub fn blame(self, error: Error) -> Error {
        error.within(format_args!("stage {} ({})", self.number, self.name))
    }
}
