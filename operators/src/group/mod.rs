//! `$group`: its checked form, and the tables that compute it.

pub(crate) mod accumulation;
pub(crate) mod accumulators;
pub(crate) mod canonical;
mod census;
pub(crate) mod cutoffs;
mod fingerprint;
mod hashed;
pub(crate) mod index;

pub(crate) mod ordering;
mod parse;
pub(crate) mod payloads;
pub mod rollup;
mod sensitivity;
mod shortcut;
mod table;
mod team;
mod vocabulary;
mod words;

use std::fmt;

use aggrow_document::column::Field;
use aggrow_document::{Column, Kind, Name, Need, Path, Result};
pub use canonical::hashes;
pub use census::Census;
pub use table::Table;
pub use vocabulary::Vocabulary;
pub use words::{WordTable, first_rows};

use self::accumulation::{Accumulation, Criterion, FUNCTIONS};
use self::accumulators::read_words;
use self::team::Team;
use crate::collation::Collation;
use crate::expression::Resolution;
use crate::expression::{Expr, Scope};
use crate::sort::SortOrder;

#[derive(Clone, Debug)]
pub struct Grouping {
    /// The expressions that make up `_id`.
    keys: Vec<Expr>,
    /// The keys' field names, if `_id` is a document of them.
    key_names: Option<Vec<Name>>,

    aggregates: Vec<Aggregate>,
    /// The order that the accumulators go by, in place of the input's.
    order: Option<SortOrder>,
    collation: Collation,
    /// Whether a lazy accumulator keeps the document, to evaluate its argument on at the end.
    defers: bool,
    /// Whether each document holds the states of a group, and is not a row to add.
    resumes: bool,
    /// Whether its results are the states of its groups.
    suspends: bool,
}

#[derive(Clone, Debug)]
struct Aggregate {
    name: Name,
    call: Accumulation,
    /// The parts of the result that later stages read.
    need: Need,
}

impl Grouping {
    /// How many levels of partitions the hash of a key has.
    pub const LEVELS: u32 = u64::BITS / u8::BITS;

    #[must_use]
    pub fn collated(self, collation: &Collation) -> Self {
        Self { collation: collation.clone(), ..self }
    }

    /// The same grouping over unsorted input, if it only counts, or needs the sort only to find each group's leading rows.
    pub fn absorb_sort(&self, order: &SortOrder) -> Option<Self> {
        let mut functions = self.aggregates.iter().map(|aggregate| aggregate.call.function);
        let all_can = functions.clone().all(|function| function.is_statistic() || function.criterion().is_some());
        let pays = functions.any(|function| matches!(function.criterion(), Some(Criterion::First | Criterion::Last)));
        let pays = pays || Team::all(self).iter().all(|team| team.step().is_some());
        let rounds = |call: &Accumulation| call.function.is_statistic() && call.argument.is_inexact();
        let all_can = all_can && !self.aggregates.iter().any(|aggregate| rounds(&aggregate.call));
        (self.order.is_none() && all_can && pays).then(|| Self { order: Some(order.clone()), ..self.clone() })
    }

    /// The field of the input that a path of the results is the key of.
    pub fn key_source(&self, path: &Path) -> Option<&Path> {
        let position = match (&path[..], &self.key_names) {
            ([id], None) if &**id == "_id" => 0,
            ([id, name], Some(names)) if &**id == "_id" => names.iter().position(|known| known == name)?,
            _ => return None,
        };
        self.keys[position].as_field().filter(|_| !self.resumes)
    }

    /// Notes which parts of the results are read, so that a set that is only counted need not keep its members.
    pub fn prune(&mut self, output: &Need) {
        self.aggregates.retain(|aggregate| output.field(&aggregate.name).is_some() || aggregate.call.can_fail());
        for aggregate in &mut self.aggregates {
            aggregate.need = output.field(&aggregate.name).cloned().unwrap_or(Need::OUTLINE);
        }
    }

    /// What must be read of each input document.
    pub fn need(&self) -> Need {
        if self.resumes {
            return Need::Whole;
        }
        let mut need = self.order.as_ref().map_or(Need::OUTLINE, SortOrder::need);
        self.keys.iter().for_each(|key| key.add_need(&Need::Whole, &mut need));
        self.aggregates.iter().for_each(|aggregate| aggregate.call.add_need(&aggregate.need, &mut need));
        need
    }

    /// The top-level fields of which it reads only date parts, such as the month.
    pub fn coarse_dates(&self) -> Vec<(Name, Resolution)> {
        let Need::Fields(fields) = self.need() else { return Vec::new() };
        let calls = || self.aggregates.iter().map(|aggregate| &aggregate.call);
        let is_sorted_by = |name: &Name| {
            self.order
                .iter()
                .chain(calls().flat_map(|call| &call.order))
                .any(|order| order.need().field(name).is_some())
        };
        let resolution =
            |name: &Name| Expr::finest_resolution(self.keys.iter().chain(calls().map(|call| &call.argument)), name);
        fields
            .into_keys()
            .filter(|name| !is_sorted_by(name))
            .filter_map(|name| Some((name.clone(), resolution(&name)?)))
            .collect()
    }

    /// The columns that a table takes: the keys, and then each accumulator's.
    pub fn evaluate(&self, documents: &Column) -> Result<Vec<Column>> {
        if self.resumes { Ok(rollup::unpack(documents)) } else { self.evaluate_in(&Scope::new(documents)) }
    }

    fn evaluate_in(&self, scope: &Scope) -> Result<Vec<Column>> {
        let mut order = self.order.as_ref().map(|order| sort_keys(order, scope)).transpose()?.unwrap_or_default();
        let mut keys = Vec::new();
        for key in &self.keys {
            let column = key.evaluate(scope).map_err(|error| error.in_field("_id"))?;
            // MongoDB tells missing from null only among several keys.
            keys.push(if self.keys.len() == 1 { column.or_null() } else { column });
        }
        // Sorting by a group's own key orders nothing within it, unless that is null or an array.
        for (sorted, by) in order.iter_mut().zip(self.order.iter().flat_map(|order| &order.keys)) {
            if let Some(key) = self.keys.iter().position(|key| key.as_field() == Some(&by.path)) {
                let may_differ = keys[key].has_kind(|kind| kind == Kind::Array || kind.is_nullish());
                *sorted = Column::choose(&may_differ, sorted, &Column::missing(sorted.len()));
            }
        }
        let mut columns = keys.clone();
        for team in Team::all(self) {
            columns.extend(team.evaluate(scope, &keys, &order)?);
        }
        Ok(columns)
    }

    /// The columns of [`Grouping::evaluate`] that accumulators may copy.
    pub fn arguments<'c>(&self, columns: &'c [Column]) -> &'c [Column] {
        &columns[self.keys.len()..]
    }

    /// Which of 256 partitions each row of a table's inputs or states belongs to. Each `level` divides them anew.
    pub fn partition(&self, columns: &[Column], level: u32) -> Vec<u8> {
        let keys = columns[..self.keys.len()].iter().map(|key| self.collation.keys(key));
        canonical::partition(&keys.collect::<Vec<_>>(), level)
    }

    /// Groups each segment of one batch apart. Gives each group's segment and its document, in order of occurrence.
    pub fn apply_within(&self, scope: &Scope, segments: &[u32]) -> Result<(Vec<u32>, Column)> {
        // The variables of the scope are gone by the time that a group's document is known.
        let grouping = self.clone().eager();
        let mut columns = grouping.evaluate_in(scope)?;
        columns.insert(
            self.keys.len(),
            Column::longs(segments.iter().map(|&segment| segment.into()).collect::<Vec<i64>>()),
        );
        let mut table = Table::with_key_count(&grouping, self.keys.len() + 1, 0);
        table.update(&columns, 0);
        let (keys, results) = table.finish_apart()?;
        let segments = read_words(&keys[self.keys.len()]).iter().map(|&segment| segment as u32).collect();
        Ok((segments, self.assemble(&keys, results)))
    }

    fn id(&self, keys: &[Column]) -> Column {
        let Some(names) = &self.key_names else { return keys[0].clone() };
        let fields = names.iter().zip(keys).map(|(name, key)| Field::stored(name.clone(), key.clone()));
        Column::documents(keys[0].len(), fields.collect())
    }

    fn assemble(&self, keys: &[Column], results: Vec<Column>) -> Column {
        let names = self.aggregates.iter().map(|aggregate| aggregate.name.clone());
        let fields = std::iter::once(("_id".into(), self.id(keys))).chain(names.zip(results));
        Column::documents(keys[0].len(), fields.map(|(name, column)| Field::stored(name, column)).collect())
    }

    /// Each accumulator's field, as it was written.
    pub(crate) fn outputs(&self) -> impl Iterator<Item = String> {
        self.aggregates.iter().map(|Aggregate { name, call, .. }| format!("{name}: {{{call}}}"))
    }
}

fn sort_keys(order: &SortOrder, scope: &Scope) -> Result<Vec<Column>> {
    order.evaluate(&scope.documents(|| order.need()))
}

/// The names of the accumulators.
pub fn accumulators() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.into_iter().map(|(name, _)| name).chain(["$count"])
}

impl fmt::Display for Grouping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let id = match &self.key_names {
            Some(names) => &Expr::Object(names.iter().cloned().zip(self.keys.iter().cloned()).collect()),
            None => &self.keys[0],
        };
        write!(f, "{{$group: {{_id: {id}")?;
        self.outputs().try_for_each(|output| write!(f, ", {output}"))?;
        f.write_str("}}")?;
        self.order.as_ref().map_or(Ok(()), |order| write!(f, " as if sorted by {order}"))
    }
}
