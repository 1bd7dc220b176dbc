//! `$bucketAuto`: buckets that hold about as many documents each.

use std::fmt;
use std::ops::Range;

use aggrow_document::column::{Field, Mask};
use aggrow_document::order::{compare, equal};
use aggrow_document::text::join;
use aggrow_document::{Column, Need, OwnedValue, Result, Value, ensure, error, fail};

use super::granularity::Granularity;
use super::parse_group_by;
use crate::collation::Collation;
use crate::expression::{Context, Expr, Scope};
use crate::group::accumulation::Function;
use crate::group::ordering::RowOrder;
use crate::group::{Grouping, Table};
use crate::options::{Options, document};

/// Gives the value at a place in the sorted order.
type At<'a> = &'a dyn Fn(usize) -> Result<OwnedValue>;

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
    /// Where each bucket ends among the sorted values.
    ends: Vec<usize>,
    /// The key of each bucket's last value.
    lasts: Vec<OwnedValue>,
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

    /// What the values are sorted by.
    pub fn keys(&self, values: &Column) -> Column {
        self.collation.keys(values)
    }

    /// Like [`AutoBuckets::lay_out`] for unsorted values. Also gives their rows in order, and the bucket of each row.
    pub fn lay_out_all(&self, values: &Column) -> Result<(Layout, Vec<u32>, Column)> {
        let (sorted, values) = (RowOrder::new(&[self.keys(values)], &[false]).sorted(values.len()), values.values());
        let layout = self.lay_out(sorted.len(), &|place| Ok(values.get(sorted[place] as usize).into()))?;
        let (mut buckets, mut start) = (vec![0; sorted.len()], 0);
        for (&end, bucket) in layout.ends.iter().zip(0..) {
            sorted[std::mem::replace(&mut start, end)..end].iter().for_each(|&row| buckets[row as usize] = bucket);
        }
        Ok((layout, sorted, Column::ints(buckets)))
    }

    /// Divides `len` sorted values, which is at least one.
    pub fn lay_out(&self, len: usize, at: At) -> Result<Layout> {
        let (size, lowest) = (((len as f64 / self.count as f64).round() as usize).max(1), at(0)?);
        let mut edges = vec![self.granularity.map_or(Ok(lowest.get()), |series| series.below(lowest.get()))?.into()];
        let (mut ends, mut lasts, mut end) = (Vec::new(), Vec::new(), 0);
        while end < len {
            end = if edges.len() == self.count { len } else { len.min(end + size) };
            let last = self.collation.key(at(end - 1)?.get());
            end = skip_while(end..len, at, |value| equal(self.collation.key(value).get(), last.get()))?;
            edges.push(match self.granularity {
                Some(granularity) => round_edge(granularity, at, len, &mut end)?,
                None => at(end.min(len - 1))?,
            });
            lasts.push(self.collation.key(at(end - 1)?.get()));
            ends.push(end);
        }
        let field =
            |name: &str, edges: &[OwnedValue]| Field::stored(name.into(), edges.iter().map(OwnedValue::get).collect());
        let ids = Column::documents(ends.len(), vec![field("min", &edges[..ends.len()]), field("max", &edges[1..])]);
        Ok(Layout { ends, lasts, ids })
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

    /// Whether the results may depend on accumulating by [`AutoBuckets::add_sorted`].
    pub fn minds_order(&self, batches: &[Column]) -> bool {
        self.grouping.minds_order(batches)
    }

    /// As in MongoDB, the accumulators that are not positional take the documents in the order of their values.
    pub fn add_sorted(table: &mut Table, columns: &[Column], first_ordinal: usize) {
        // `$mergeObjects` has both turns: the first places its fields, and the second gives their values.
        let takes_sorted = |function: Function| !function.is_positional() || function == Function::MergeObjects;
        table.update_some(columns, first_ordinal as u64, takes_sorted);
    }

    /// The others then take them in their own order.
    pub fn add_positional(table: &mut Table, columns: &[Column], first_ordinal: usize) {
        table.update_some(columns, first_ordinal as u64, Function::is_positional);
    }
}

impl Layout {
    /// The buckets that end before a place in the sorted order, if any do.
    pub fn before(mut self, place: usize) -> Option<Self> {
        let count = self.ends.partition_point(|&end| end <= place);
        self.ends.truncate(count);
        self.lasts.truncate(count);
        (count > 0).then(|| Self { ids: self.ids.slice(0, count), ..self })
    }

    /// Which of the numbers stand for one of its buckets.
    pub fn holds(&self, buckets: &Column) -> Mask {
        buckets.test(|bucket| bucket.as_integer().is_some_and(|bucket| (bucket as usize) < self.ends.len()))
    }

    /// The bucket at each of some places in the sorted order.
    pub fn buckets_at(&self, places: Range<usize>) -> Column {
        Column::ints(places.map(|place| self.ends.partition_point(|&end| end <= place) as i32).collect::<Vec<_>>())
    }

    /// The bucket of each of the [`AutoBuckets::keys`].
    pub fn buckets_of(&self, keys: &Column) -> Column {
        let bucket = |key| self.lasts.partition_point(|last| compare(last.get(), key).is_lt()) as i32;
        Column::ints(keys.values().iter().map(bucket).collect::<Vec<_>>())
    }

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
fn round_edge(granularity: Granularity, at: At, len: usize, end: &mut usize) -> Result<OwnedValue> {
    let edge = OwnedValue::from(granularity.above(at(*end - 1)?.get())?);
    *end = skip_while(*end..len, at, |value| compare(value, edge.get()).is_lt())?;
    // Zero rounds to itself, so its bucket reaches up to the next one's instead.
    if *end < len && !edge.get().is_truthy() { Ok(granularity.below(at(*end)?.get())?.into()) } else { Ok(edge) }
}

/// The first of the places whose value fails the test, after which all do. It is most often near the start.
fn skip_while(mut places: Range<usize>, at: At, test: impl Fn(Value) -> bool) -> Result<usize> {
    let mut step = 0;
    while !places.is_empty() {
        let place = places.start + step.min(places.len() / 2);
        if test(at(place)?.get()) {
            places.start = place + 1
        } else {
            places.end = place
        }
        step = (2 * step + 1).min(places.len());
    }
    Ok(places.start)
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
