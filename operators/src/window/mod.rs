//! `$setWindowFields`, and the stages that fill gaps in a series: `$densify` and `$fill`.

mod calculus;
mod collector;
mod densify;
mod fill;
mod frame;
mod frames;
mod function;
mod parse;
mod percentiles;
mod selections;
mod sequences;
mod slices;
mod spreads;
mod statistics;
mod sums;

use std::fmt;
use std::ops::Range;

use aggrow_document::text::join;
use aggrow_document::{Bounds, Column, Name, Need, Path, Result, Statistics, Value};
pub use collector::{Collector, number_partitions};
pub use densify::{Densify, Series};
pub use fill::parse_fill;
pub use slices::{Slices, number_runs};

use self::function::{Call, Numbering};
use crate::collation::Collation;
use crate::expression::{Expr, Scope};
use crate::group::cutoffs::Cutoffs;
use crate::group::ordering::{RowOrder, group_offsets, sort_by_group};
use crate::projection::Projection;
use crate::query::Predicate;
use crate::sort::SortOrder;

#[derive(Clone, Debug)]
pub struct Windowing {
    partition: Expr,
    order: SortOrder,
    outputs: Vec<Output>,
    /// The rank after which a later `$match` drops every document.
    last_rank: Option<(Numbering, usize)>,
}

#[derive(Clone, Debug)]
struct Output {
    path: Path,
    call: Call,
    /// Sets the path to the values that it is given to read.
    setter: Projection,
}

/// Whole partitions, one after another, each in order.
struct Run<'a> {
    documents: Column,
    /// Where each partition starts, and then the number of rows.
    offsets: Vec<u32>,
    order: &'a SortOrder,
}

impl Windowing {
    /// What must be read to give the `output` parts of the result.
    pub fn need(&self, output: &Need) -> Need {
        let mut need = self.order.need();
        need.add(&[], output);
        self.partition.add_need(&Need::Whole, &mut need);
        self.outputs.iter().for_each(|output| output.call.add_need(&mut need));
        need
    }

    /// What must be kept of a document once its partition is known.
    pub fn need_within_partitions(&self, output: &Need) -> Need {
        Self { partition: Expr::constant(Value::Null), ..self.clone() }.need(output)
    }

    /// Drops the fields that nobody reads, unless computing them could raise an error.
    pub fn prune(&mut self, need: &Need) {
        self.outputs.retain(|output| need.field(&output.path[0]).is_some() || output.call.can_fail());
    }

    /// Notes a condition that the results must pass. If it asks for the first few ranks, the rest need not be sorted.
    pub fn limit_rank(&mut self, term: &Predicate) {
        if term.can_fail() || !self.outputs.iter().all(|output| matches!(output.call, Call::Number(_))) {
            return;
        }
        for Output { path, call, .. } in self.outputs.iter().filter(|output| output.path.len() == 1) {
            let Call::Number(numbering) = *call else { continue };
            let is_last = |&rank: &usize| term.decide(&RanksAfter { path, rank }) == Some(false);
            let found = (1..=Cutoffs::MAX_PLACES).find(is_last).map(|rank| (numbering, rank));
            self.last_rank = self.last_rank.into_iter().chain(found).min_by_key(|&(_, rank)| rank);
        }
    }

    /// The field of the input that a path of the results is the partition's key of.
    pub fn key_source(&self, path: &Path) -> Option<&Path> {
        let is_kept = self.outputs.iter().all(|output| output.path[0] != path[0]);
        self.partition.as_field().filter(|source| *source == path && is_kept)
    }

    /// Sorts whole partitions, which have consecutive numbers, and adds the computed fields.
    pub fn apply(&self, documents: &Column, partitions: &[u32]) -> Result<Column> {
        let lowest = partitions.iter().copied().min().unwrap_or(0);
        let owners: Vec<u32> = partitions.iter().map(|partition| partition - lowest).collect();
        let mut offsets = group_offsets(&owners, owners.iter().max().map_or(0, |&highest| highest as usize + 1));
        let mut rows = sort_by_group(0u32.., &owners, &offsets);
        offsets.dedup();
        RowOrder::new(&self.order.evaluate(documents)?, &self.order.directions()).sort_each(&mut rows, &offsets);
        let documents = if rows.is_sorted() { documents.clone() } else { documents.take(&rows) };
        let run = Run { documents, offsets, order: &self.order };
        self.outputs.iter().try_fold(run.documents.clone(), |documents, Output { path, call, setter }| {
            setter.apply_reading(&documents, &call.evaluate(&run).map_err(|error| error.in_field(path))?)
        })
    }

    fn collation(&self) -> &Collation {
        self.order.collation()
    }
}

impl Run<'_> {
    fn len(&self) -> usize {
        self.documents.len()
    }

    fn partitions(&self) -> impl Iterator<Item = Range<usize>> + Clone {
        self.offsets.windows(2).map(|pair| pair[0] as usize..pair[1] as usize)
    }

    fn evaluate(&self, expr: &Expr) -> Result<Column> {
        expr.evaluate(&Scope::new(&self.documents))
    }

    /// Evaluates so that only the rows in the ranges can raise an error.
    fn evaluate_within(
        &self,
        ranges: impl Iterator<Item = Range<usize>>,
        evaluate: impl Fn(&Scope) -> Result<Column>,
    ) -> Result<Column> {
        let scope = Scope::new(&self.documents);
        evaluate(&scope).or_else(|_| {
            let mut changes = vec![0i64; self.len() + 1];
            for range in ranges.filter(|range| !range.is_empty()) {
                changes[range.start] += 1;
                changes[range.end] -= 1;
            }
            let is_read = changes[..self.len()].iter().scan(0, |readers, change| {
                *readers += change;
                Some(*readers > 0)
            });
            let is_read: Vec<bool> = is_read.collect();
            let read = Column::pack(&is_read, |is_read| is_read);
            let values = evaluate(&scope.filter(&read))?;
            Ok(Column::merge(&read, &values, &Column::missing(self.len() - values.len())))
        })
    }

    /// The field that the run is sorted by, as an expression sees it.
    fn axis(&self) -> Result<Column> {
        self.evaluate(&Expr::Path(self.order.keys[0].path.clone()))
    }
}

/// The names of the window functions.
pub fn operators() -> impl Iterator<Item = &'static str> {
    let own = "$covariancePop $covarianceSamp $denseRank $derivative $documentNumber $expMovingAvg $integral $linearFill \
               $locf $minMaxScaler $rank $shift";
    own.split(' ').chain(crate::group::accumulators())
}

/// The value in each of the given rows, and `otherwise` where there is none.
fn take_or(values: &Column, rows: &[Option<u32>], otherwise: Value) -> Column {
    let found = values.take(&rows.iter().flatten().copied().collect::<Vec<_>>());
    let others = Column::constant(otherwise, rows.len() - found.len());
    Column::merge(&Column::pack(rows, |row| row.is_some()), &found, &others)
}

/// What is known of the documents that come after a rank.
struct RanksAfter<'a> {
    path: &'a Path,
    rank: usize,
}

impl Statistics for RanksAfter<'_> {
    fn bounds(&self, path: &[Name]) -> Option<Bounds> {
        let range = Some((Value::Int(self.rank as i32 + 1).into(), Value::Int(i32::MAX).into()));
        (path == &self.path[..]).then_some(Bounds { range, has_gaps: false, ..Bounds::empty(false) })
    }
}

impl fmt::Display for Windowing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { partition, order, outputs, last_rank } = self;
        let outputs = join(outputs.iter().map(|Output { path, call, .. }| format!("\"{path}\": {{{call}}}")));
        write!(f, "{{$setWindowFields: {{partitionBy: {partition}, sortBy: {order}, output: {{{outputs}}}}}}}")?;
        last_rank.map_or(Ok(()), |(_, rank)| write!(f, " up to rank {rank}"))
    }
}
