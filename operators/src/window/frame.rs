//! The `window` of a function: which documents around the current one it looks at.

use std::fmt;

use aggrow_document::code::FAILED_TO_PARSE;
use aggrow_document::order::compare;
use aggrow_document::{Column, Document, Kind, OwnedValue, Result, Value, ensure, fail};

use super::Run;
use super::frames::Frames;
use super::parse::parse_unit;
use crate::expression::{Context, Expr};
use crate::functions::dates::Unit;
use crate::functions::scalars::arithmetic::add;
use crate::options::Options;
use crate::sort::SortOrder;

#[derive(Clone, Debug)]
pub struct Frame {
    scale: Scale,
    lower: Bound,
    pub(super) upper: Bound,
}

/// What the offsets count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Scale {
    Documents,
    Numbers,
    Time(Unit),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Bound {
    Unbounded,
    Current,
    Offset(OwnedValue),
}

impl Bound {
    fn parse(source: Value, scale: Scale, context: &Context) -> Result<Self> {
        let offset = match source.as_str() {
            Some("unbounded") => return Ok(Self::Unbounded),
            Some("current") => return Ok(Self::Current),
            Some(_) => fail!(FAILED_TO_PARSE, "a bound is \"unbounded\", \"current\" or a number, not {source}"),
            None => Expr::parse(source, context)?,
        };
        let Some(offset) = offset.as_constant().filter(|offset| offset.is_number()) else {
            fail!(FAILED_TO_PARSE, "a bound must be a constant number, not {offset}");
        };
        let is_int = offset.as_whole().is_some_and(|offset| i32::try_from(offset).is_ok());
        ensure!(is_int || scale == Scale::Numbers, FAILED_TO_PARSE, "a bound must be a 32-bit integer, not {offset}");
        Ok(Self::Offset(offset.into()))
    }

    fn offset(&self) -> Option<Value<'_>> {
        match self {
            Self::Unbounded => None,
            Self::Current => Some(Value::Int(0)),
            Self::Offset(offset) => Some(offset.get()),
        }
    }
}

impl Frame {
    pub fn parse(window: Document, order: Option<&SortOrder>, context: &Context) -> Result<Self> {
        let options = Options::checked(window, &["documents", "range", "unit"], FAILED_TO_PARSE)?;
        let (bounds, scale) = match (options.raw("documents"), options.raw("range"), options.raw("unit")) {
            (None, None, None) => {
                return Ok(Self { scale: Scale::Documents, lower: Bound::Unbounded, upper: Bound::Unbounded });
            }
            (Some(bounds), None, None) => (bounds, Scale::Documents),
            (None, Some(bounds), None) => (bounds, Scale::Numbers),
            (None, Some(bounds), Some(unit)) => (bounds, Scale::Time(parse_unit(unit)?)),
            _ => fail!(FAILED_TO_PARSE, "a window has either documents, or a range and perhaps its unit"),
        };
        let pair: Vec<Value> = if let Value::Array(pair) = bounds { pair.values().collect() } else { Vec::new() };
        let [lower, upper] = pair[..] else {
            fail!(FAILED_TO_PARSE, "expected an array of two bounds, found {bounds}")
        };
        let (lower, upper) = (Bound::parse(lower, scale, context)?, Bound::parse(upper, scale, context)?);
        let is_rising = lower.offset().zip(upper.offset()).is_none_or(|(lower, upper)| compare(lower, upper).is_le());
        ensure!(is_rising, 5339900, "the lower bound is above the upper one in {bounds}");
        let is_whole = lower == Bound::Unbounded && upper == Bound::Unbounded;
        match (scale, order.map(|order| &order.keys[..])) {
            (Scale::Documents, keys) => {
                ensure!(is_whole || keys.is_some(), 5339901, "a window of documents needs a sortBy");
            }
            (_, Some([key])) => {
                ensure!(!key.descending, 8947401, "a range needs an ascending sortBy");
            }
            _ => fail!(5339902, "a range needs a sortBy of one field"),
        }
        Ok(Self { scale, lower, upper })
    }

    pub fn is_range(&self) -> bool {
        self.scale != Scale::Documents
    }

    /// Whether documents leave it, as well as enter it, along a partition.
    pub fn slides(&self) -> bool {
        self.lower != Bound::Unbounded
    }

    pub fn holds_current(&self) -> bool {
        let sign = |bound: &Bound| bound.offset().map(|offset| compare(offset, Value::Int(0)));
        sign(&self.lower).is_none_or(|sign| sign.is_le()) && sign(&self.upper).is_none_or(|sign| sign.is_ge())
    }

    pub(super) fn locate(&self, run: &Run) -> Result<Frames> {
        let axis = self.is_range().then(|| self.checked_axis(run)).transpose()?;
        let starts = self.edges(run, axis.as_ref(), &self.lower, false)?;
        let ends = self.edges(run, axis.as_ref(), &self.upper, true)?;
        Ok(Frames::new(starts, ends, &run.offsets, self.slides()))
    }

    fn checked_axis(&self, run: &Run) -> Result<Column> {
        let (axis, is_time) = (run.axis()?.flatten(), self.scale != Scale::Numbers);
        let is_stray = |kind: Kind| if is_time { kind != Kind::Date } else { !kind.is_number() };
        let Some(row) = axis.has_kind(is_stray).set_indices().next() else { return Ok(axis) };
        match axis.values().get(row).kind() {
            kind if is_time => fail!(5429513, "a range with a unit needs dates to sort by, not {kind}"),
            Kind::Date => fail!(5429413, "a range of dates needs a unit"),
            kind => fail!(5429414, "a range needs numbers to sort by, not {kind}"),
        }
    }

    /// For each row, the first row of its frame, or else the row after the last.
    fn edges(&self, run: &Run, axis: Option<&Column>, bound: &Bound, is_end: bool) -> Result<Vec<u32>> {
        let mut edges = Vec::with_capacity(run.len());
        match (bound, axis) {
            (Bound::Unbounded, _) => {
                run.partitions()
                    .for_each(|rows| edges.resize(rows.end, if is_end { rows.end } else { rows.start } as u32));
            }
            (Bound::Offset(offset), Some(axis)) => {
                let (values, offset) = (axis.values(), offset.get());
                let moved = |value| match (self.scale, value) {
                    (Scale::Time(unit), Value::Date(date)) => {
                        unit.add(date, offset.as_whole().unwrap_or_default()).map(Value::Date)
                    }
                    _ => add(value, offset),
                };
                for rows in run.partitions() {
                    let mut edge = rows.start;
                    for row in rows.clone() {
                        let limit = moved(values.get(row))?;
                        let is_before = |order: std::cmp::Ordering| order.is_lt() || (is_end && order.is_eq());
                        while edge < rows.end && is_before(compare(values.get(edge), limit)) {
                            edge += 1;
                        }
                        edges.push(edge as u32);
                    }
                }
            }
            _ => {
                let offset = bound.offset().and_then(Value::as_whole).unwrap_or_default() + i64::from(is_end);
                for rows in run.partitions() {
                    let (start, end) = (rows.start as i64, rows.end as i64);
                    edges.extend((start..end).map(|row| (row + offset).clamp(start, end) as u32));
                }
            }
        }
        Ok(edges)
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unbounded => f.write_str("\"unbounded\""),
            Self::Current => f.write_str("\"current\""),
            Self::Offset(offset) => offset.fmt(f),
        }
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { scale, lower, upper } = self;
        match scale {
            Scale::Documents => write!(f, "{{documents: [{lower}, {upper}]}}"),
            Scale::Numbers => write!(f, "{{range: [{lower}, {upper}]}}"),
            Scale::Time(unit) => write!(f, "{{range: [{lower}, {upper}], unit: \"{unit}\"}}"),
        }
    }
}
