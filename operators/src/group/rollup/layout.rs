//! What each column of an accumulator's state is. Stored rollups depend on it, so a change needs a new version of them.

use aggrow_document::{Name, Need, Value};

use crate::group::Grouping;
use crate::group::accumulation::{Accumulation, Function};
use crate::group::team::{Member, Team};

/// The field for the ordinal of a group's earliest row.
pub const AT: &str = "at";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// A word in which zero stands for no rows.
    Total,
    /// A value that may be merged twice without harm.
    Value,
    Ordinal,
    /// A list whose elements may be merged apart.
    Values,
    Ordinals,
}

/// One column of a table's states.
pub struct Slot {
    pub aggregate: usize,
    /// Its place among the columns of that aggregate's state.
    pub position: usize,
    pub part: Part,
}

pub fn field_name(aggregate: usize, position: usize) -> Name {
    format!("s{aggregate}_{position}").into()
}

fn counts(call: &Accumulation) -> bool {
    call.function == Function::Sum && matches!(call.argument.as_constant(), Some(Value::Int(_)))
}

/// Calls have the same name if they keep the same state, as `$sum` and `$avg` of one argument do.
pub fn state_name(call: &Accumulation) -> String {
    let function = match call.function {
        _ if counts(call) => return "count".into(),
        Function::Avg => Function::Sum,
        Function::StdDevSamp => Function::StdDevPop,
        Function::Percentile => Function::Median,
        function => function,
    };
    Accumulation { function, ..call.clone() }.to_string()
}

/// The columns of a team's state.
pub fn parts(team: &Team) -> Vec<Part> {
    use Part::*;
    match team.function {
        Function::Sum if team.step().is_some() => vec![Total],
        Function::Sum | Function::Avg => vec![Total; 10],
        Function::StdDevPop | Function::StdDevSamp => vec![Total; 3],
        Function::Median | Function::Percentile => vec![Values],
        Function::One(_) => [vec![Ordinal], vec![Value; team.width()]].concat(),
        Function::Several(_) => [vec![Value], vec![Values; team.width() - 2], vec![Ordinals, Values]].concat(),
        Function::AddToSet | Function::SetUnion if team.lead().is_some_and(|lead| lead.need == Need::Length) => {
            vec![Values]
        }
        Function::AddToSet | Function::SetUnion | Function::Push | Function::ConcatArrays => vec![Values, Ordinals],
        Function::MergeObjects => vec![Values, Values, Ordinals, Values, Ordinals],
    }
}

/// The columns of a table's states after its keys and their ordinal. The members of a team share all but their values.
pub fn slots(grouping: &Grouping) -> Vec<Slot> {
    let mut slots = Vec::new();
    for team in Team::all(grouping) {
        let parts = parts(&team);
        for (place, member) in team.members.iter().enumerate() {
            let &Member::Aggregate(aggregate) = member else { unreachable!("only a sort puts keys in a team") };
            let own = parts[..parts.len() + 1 - team.members.len()].iter().enumerate().skip(place.min(1));
            slots.extend(own.map(|(position, &part)| Slot { aggregate, position, part }));
        }
    }
    slots
}

/// The aggregate whose fields have a column of this one's state.
pub fn holder(grouping: &Grouping, aggregate: usize, position: usize) -> usize {
    let function = grouping.aggregates[aggregate].call.function;
    let is_member = |member: &Member| matches!(member, Member::Aggregate(other) if *other == aggregate);
    let is_shared = position == 0 && matches!(function, Function::One(_));
    let team = is_shared.then(|| Team::all(grouping).into_iter().find(|team| team.members.iter().any(is_member)));
    match team.flatten().map(|team| team.members[0]) {
        Some(Member::Aggregate(lead)) => lead,
        _ => aggregate,
    }
}
