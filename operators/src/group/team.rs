//! Which accumulator computes which fields of a group, and from which columns.

use aggrow_document::{Column, Need, Result, Value};

use super::accumulation::{Criterion, Function, count};
use super::accumulators::{
    Accumulator, Best, Count, Deviation, Extreme, Leaders, Merge, Percentiles, Push, Ranking, Set, Sum, words_column,
};
use super::{Aggregate, Grouping};
use crate::expression::Scope;
use crate::sort::SortOrder;

/// The fields that one accumulator computes. All the `$first`s come from one row, so they share it, as the `$last`s do.
pub struct Team<'a> {
    grouping: &'a Grouping,
    pub function: Function,
    pub members: Vec<Member>,
}

#[derive(Clone, Copy)]
pub enum Member {
    /// A key as it is in the first row of a sort, which decides whether it is 1 or 1.0.
    Key(usize),
    Aggregate(usize),
}

impl<'a> Team<'a> {
    pub fn all(grouping: &'a Grouping) -> Vec<Self> {
        let mut teams = Vec::new();
        for (position, aggregate) in grouping.aggregates.iter().enumerate() {
            Self::enlist(&mut teams, grouping, aggregate.call.function, Member::Aggregate(position));
        }
        for (position, key) in grouping.keys.iter().enumerate() {
            if grouping.order.is_some() && key.as_constant().is_none() {
                Self::enlist(&mut teams, grouping, Function::One(Criterion::First), Member::Key(position));
            }
        }
        teams
    }

    fn enlist(teams: &mut Vec<Self>, grouping: &'a Grouping, function: Function, member: Member) {
        let is_shared = matches!(function, Function::One(Criterion::First | Criterion::Last));
        match teams.iter_mut().find(|team| is_shared && team.function == function) {
            Some(team) => team.members.push(member),
            None => teams.push(Self { grouping, function, members: vec![member] }),
        }
    }

    pub fn lead(&self) -> Option<&'a Aggregate> {
        if let Member::Aggregate(position) = self.members[0] { Some(&self.grouping.aggregates[position]) } else { None }
    }

    fn ranking(&self, criterion: Criterion) -> Ranking {
        let directions = |order: Option<&SortOrder>| order.map(SortOrder::directions).unwrap_or_default();
        let own = directions(self.lead().and_then(|lead| lead.call.order.as_ref()));
        Ranking::new(criterion, own, directions(self.grouping.order.as_ref()))
    }

    /// Under the simple collation, the values of `$min` and `$max` are their own keys.
    fn values_are_keys(&self) -> bool {
        matches!(self.function, Function::One(criterion) if criterion.is_extreme())
            && self.grouping.collation.is_simple()
    }

    /// What it adds for each row, if it is the `$sum` of a constant int. Its state is then a count.
    pub fn step(&self) -> Option<i32> {
        match (self.function, self.lead()?.call.argument.as_constant()) {
            (Function::Sum, Some(Value::Int(step))) => Some(step),
            _ => None,
        }
    }

    /// How many columns [`Team::evaluate`] gives.
    pub fn width(&self) -> usize {
        let keys = self.function.criterion().map_or(0, |criterion| self.ranking(criterion).descending.len());
        let values = if self.values_are_keys() { 0 } else { self.members.len() };
        keys + values + usize::from(matches!(self.function, Function::Several(_)))
    }

    /// The keys that rank the rows, if any; each member's values; and `n`, if there is one.
    pub fn evaluate(&self, scope: &Scope, keys: &[Column], sort_keys: &[Column]) -> Result<Vec<Column>> {
        let values = self.members.iter().map(|&member| match member {
            Member::Key(position) => Ok(keys[position].clone()),
            Member::Aggregate(position) => {
                let Aggregate { name, call, .. } = &self.grouping.aggregates[position];
                if self.grouping.defers && call.is_lazy() {
                    return Ok(scope.documents(|| call.argument.need()).prune(&call.argument.need()));
                }
                call.values(scope).map_err(|error| error.in_field(name))
            }
        });
        let values = values.collect::<Result<Vec<_>>>()?;
        let Some(criterion) = self.function.criterion() else { return Ok(values) };
        let call = self.lead().map(|lead| &lead.call);
        let mut columns = match call.and_then(|call| call.order.as_ref()) {
            Some(order) => super::sort_keys(order, scope)?,
            None => Vec::from_iter(criterion.is_extreme().then(|| self.grouping.collation.keys(&values[0]))),
        };
        columns.extend_from_slice(sort_keys);
        columns.extend(values.into_iter().filter(|_| !self.values_are_keys()));
        if let Some(n) = call.and_then(|call| call.count.as_ref()) {
            columns.push(counts(&n.evaluate(&Scope::new(&self.grouping.id(keys)))?)?);
        }
        Ok(columns)
    }

    pub fn accumulator(&self) -> Box<dyn Accumulator> {
        let (lead, collation) = (self.lead(), &self.grouping.collation);
        let members_are_read = lead.is_some_and(|lead| lead.need != Need::Length);
        let fractions = || lead.map(|lead| lead.call.fractions.clone()).unwrap_or_default();
        match self.function {
            Function::Sum if let Some(step) = self.step() => Box::new(Count::new(step)),
            Function::Sum => Box::new(Sum::new(false)),
            Function::Avg => Box::new(Sum::new(true)),
            Function::StdDevPop => Box::new(Deviation::new(false)),
            Function::StdDevSamp => Box::new(Deviation::new(true)),
            Function::Median => Box::new(Percentiles::new(fractions(), false, true)),
            Function::Percentile => Box::new(Percentiles::new(fractions(), true, true)),
            Function::One(criterion) if self.values_are_keys() && self.width() == 1 => {
                Box::new(Extreme::new(Best::new(self.ranking(criterion), 1), criterion.is_reversed()))
            }
            Function::One(criterion) => Box::new(Best::new(self.ranking(criterion), self.width())),
            Function::Several(criterion) => Box::new(Leaders::new(self.ranking(criterion))),
            Function::Push => Box::new(Push::new(false)),
            Function::ConcatArrays => Box::new(Push::new(true)),
            Function::AddToSet => Box::new(Set::new(false, members_are_read, collation)),
            Function::SetUnion => Box::new(Set::new(true, members_are_read, collation)),
            Function::MergeObjects => Box::new(Merge::default()),
        }
    }
}

fn counts(n: &Column) -> Result<Column> {
    match n.as_constant() {
        Some(value) => Ok(Column::constant(Value::Long(count(value)? as i64), n.len())),
        None => n.values().iter().map(|n| Ok(count(n)? as u64)).collect::<Result<_>>().map(words_column),
    }
}
