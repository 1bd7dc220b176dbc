//! `$bucketAuto`: buckets that hold about as many documents each.

use std::fmt;

use aggrow_document::column::{Field, Values};
use aggrow_document::order::compare;
use aggrow_document::text::join;
use aggrow_document::{Column, Need, Result, Value, ensure, error, fail};

use super::granularity::Granularity;
use super::parse_group_by;
use crate::collation::Collation;
use crate::expression::{Context, Expr, Scope};
use crate::group::accumulation::Function;
use crate::group::ordering::RowOrder;
use crate::group::{Grouping, Table};
use crate::options::{Options, document};

/// How many sorted rows are gathered at a time.
const STEP: usize = 1 << 13;

#[derive(Clone, Debug)]
pub struct AutoBuckets {
    group_by: Expr,
    count: usize,
    granularity: Option<Granularity>,
    /// Its key is a stand-in for the number of the bucket.
    grouping: Grouping,
    collation: Collation,
}

/// The buckets that some values fall into.
pub struct Layout {
    /// The number of each value's bucket.
    pub buckets: Column,
    /// The rows in the order of their values.
    sorted: Vec<u32>,
    ids: Column,
}

impl AutoBuckets {
    pub fn parse(operand: Value, context: &Context) -> Result<Self> {
        let options =
            Options::checked(document(operand, 40240)?, &["groupBy", "buckets", "output", "granularity"], 40245)?;
        let group_by = options.raw("groupBy").map(|source| parse_group_by(source, 40239, context)).transpose()?;
        let count = options.raw("buckets").map(parse_count).transpose()?;
        let outputs = options.raw("output").map(|outputs| document(outputs, 40244)).transpose()?;
        let grouping =
            Grouping::of_buckets(Expr::constant(Value::Null), outputs.filter(|all| !all.is_empty()), context)?;
        ensure!(!grouping.counts_by_key(), 4544714, "n must be a constant, as a bucket's _id is not yet known");
        let granularity = options.raw("granularity").map(Granularity::parse).transpose()?;
        let (Some(group_by), Some(count)) = (group_by, count) else { fail!(40246, "groupBy and buckets are required") };
        ensure!(count > 0, 40243, "buckets must be positive, not {count}");
        Ok(Self {
            group_by,
            count: count as usize,
            granularity,
            grouping: grouping.eager(),
            collation: context.collation().clone(),
        })
    }

    /// What must be read of each input document.
    pub fn need(&self) -> Need {
        let mut need = self.grouping.need();
        self.group_by.add_need(&Need::Whole, &mut need);
        need
    }

    /// The value that each document is sorted into a bucket by.
    pub fn values(&self, documents: &Column) -> Result<Column> {
        let values = self.group_by.evaluate(&Scope::new(documents))?.or_null();
        self.granularity.map_or(Ok(()), |_| Granularity::check(&values)).map(|()| values)
    }

    /// Divides all the values, of which there is at least one.
    pub fn lay_out(&self, values: &Column) -> Result<Layout> {
        let order = RowOrder::new(&[self.collation.keys(values)], &[false]);
        let (sorted, values) = (order.sorted(values.len()), values.values());
        let (len, at) = (sorted.len(), |place: usize| values.get(sorted[place] as usize));
        let size = ((len as f64 / self.count as f64).round() as usize).max(1);
        let mut edges = vec![self.granularity.map_or(Ok(at(0)), |granularity| granularity.below(at(0)))?];
        let (mut buckets, mut start) = (vec![0; len], 0);
        while start < len {
            let mut end = if edges.len() == self.count { len } else { len.min(start + size) };
            let last = end - 1;
            end += sorted[end..].partition_point(|&row| order.ties(row, sorted[last]));
            let edge = match self.granularity {
                Some(granularity) => round_edge(granularity, &values, &sorted, &mut end)?,
                None => at(end.min(len - 1)),
            };
            sorted[start..end].iter().for_each(|&row| buckets[row as usize] = edges.len() as i32 - 1);
            edges.push(edge);
            start = end;
        }
        let field = |name: &str, edges: &[Value]| Field::stored(name.into(), edges.iter().copied().collect());
        let ids = Column::documents(
            edges.len() - 1,
            vec![field("min", &edges[..edges.len() - 1]), field("max", &edges[1..])],
        );
        Ok(Layout { buckets: Column::ints(buckets), sorted, ids })
    }

    pub fn table(&self) -> Table<'_> {
        Table::new(&self.grouping, 0)
    }

    /// The columns that the table takes, for documents that are in these buckets.
    pub fn evaluate(&self, documents: &Column, buckets: Column) -> Result<Vec<Column>> {
        let mut columns = self.grouping.evaluate(documents)?;
        columns[0] = buckets;
        Ok(columns)
    }

    /// Whether the results may depend on accumulating by [`AutoBuckets::accumulate_sorted`].
    pub fn minds_order(&self, batches: &[Column]) -> bool {
        self.grouping.minds_order(batches)
    }

    /// As in MongoDB, the accumulators that are not positional take the documents in the order of their values.
    pub fn accumulate_sorted(&self, documents: &Column, layout: &Layout) -> Result<Table<'_>> {
        let (columns, mut table) = (self.evaluate(documents, layout.buckets.clone())?, self.table());
        // `$mergeObjects` has both turns: the first places its fields, and the second gives their values.
        let takes_sorted = |function: Function| !function.is_positional() || function == Function::MergeObjects;
        for (rows, start) in layout.sorted.chunks(STEP).zip((0..).step_by(STEP)) {
            let gathered: Vec<Column> = columns.iter().map(|column| column.take(rows)).collect();
            table.update_some(&gathered, start, takes_sorted);
        }
        table.update_some(&columns, documents.len() as u64, Function::is_positional);
        Ok(table)
    }
}

impl Layout {
    /// A document for each bucket, in order.
    pub fn finish(&self, table: Table) -> Result<Column> {
        table.finish_numbered(&self.ids)
    }
}

fn parse_count(count: Value) -> Result<i32> {
    ensure!(count.is_number(), 40241, "buckets must be a number, not {}", count.kind());
    let whole = count.as_whole().and_then(|count| count.try_into().ok());
    whole.ok_or_else(|| error!(40242, "buckets must be a whole number that fits 32 bits, not {count}"))
}

/// Rounds up from a bucket's last value, and moves its `end` past the values below that.
fn round_edge<'a>(granularity: Granularity, values: &'a Values, sorted: &[u32], end: &mut usize) -> Result<Value<'a>> {
    let edge = granularity.above(values.get(sorted[*end - 1] as usize))?;
    *end += sorted[*end..].partition_point(|&row| compare(values.get(row as usize), edge).is_lt());
    match sorted.get(*end) {
        // Zero rounds to itself, so its bucket reaches up to the next one's instead.
        Some(&next) if !edge.is_truthy() => granularity.below(values.get(next as usize)),
        _ => Ok(edge),
    }
}

impl fmt::Display for AutoBuckets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { group_by, count, .. } = self;
        let granularity =
            self.granularity.map(|series| format!(", granularity: \"{}\"", series.name)).unwrap_or_default();
        let outputs = join(self.grouping.outputs());
        write!(f, "{{$bucketAuto: {{groupBy: {group_by}, buckets: {count}{granularity}, output: {{{outputs}}}}}}}")
    }
}
