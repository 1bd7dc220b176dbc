//! Runs a stage for many local documents at once, each on its own matches.

use aggrow_document::column::{Data, Field, Lists, Mask, rows_of};
use aggrow_document::{Column, Name, Need, Result};

use super::numbering::as_column;
use crate::Unwind;
use crate::expression::Scope;
use crate::group::Grouping;

use crate::sort::{SortOrder, abbreviate, compare_keys};

/// No path can name it. It holds no zero byte, as the documents may be assembled into BSON.
const OWNER: &str = "$.owner";

/// The matches of some local documents, one's after another's.
pub struct Segments {
    /// The local document of each match, ascending.
    pub owners: Vec<u32>,
    pub documents: Column,
}

impl Segments {
    pub fn new(lists: &Lists) -> Self {
        Self { owners: lists.parents(), documents: lists.elements().clone() }
    }

    /// The matches of each of `count` local documents.
    pub fn into_lists(self, count: usize) -> Lists {
        let mut offsets = vec![0; count + 1];
        self.owners.iter().for_each(|&owner| offsets[owner as usize + 1] += 1);
        (0..count).for_each(|owner| offsets[owner + 1] += offsets[owner]);
        Lists::new(offsets, self.documents)
    }

    /// The matches with their local documents' variables.
    pub fn scope(&self, variables: &[(Name, Column)]) -> Scope<'_> {
        let spread = |values: &Column| match (self.owners.first(), self.owners.last()) {
            (Some(&first), Some(&last)) if first == last => {
                Column::constant(values.slice(first as usize, 1).values().get(0), self.owners.len())
            }
            _ if matches!(values.data(), Data::Lists(_) | Data::Documents(_)) => {
                values.repeat(&self.owners.clone().into())
            }
            _ => values.take(&self.owners),
        };
        variables.iter().fold(Scope::new(&self.documents), |scope, (name, values)| scope.bind(name, spread(values)))
    }

    fn take(&self, rows: &[u32], output: &Need) -> Self {
        let owners = rows.iter().map(|&row| self.owners[row as usize]).collect();
        Self { owners, documents: self.documents.prune(output).take(rows) }
    }

    #[must_use]
    pub fn filter(&self, kept: &Mask, output: &Need) -> Self {
        self.take(&rows_of(kept), output)
    }

    /// Keeps what `pick` leaves of each segment's rows.
    fn pick(&self, output: &Need, mut pick: impl FnMut(&mut Vec<u32>)) -> Self {
        let (mut picked, mut rows, mut start) = (Vec::new(), Vec::new(), 0);
        for segment in self.owners.chunk_by(u32::eq) {
            rows.extend(start..start + segment.len() as u32);
            start += segment.len() as u32;
            pick(&mut rows);
            picked.append(&mut rows);
        }
        self.take(&picked, output)
    }

    #[must_use]
    pub fn slice(&self, skip: usize, limit: usize, output: &Need) -> Self {
        self.pick(output, |rows| {
            rows.truncate(skip.saturating_add(limit));
            rows.drain(..skip.min(rows.len()));
        })
    }

    pub fn sort(&self, order: &SortOrder, limit: usize, output: &Need) -> Result<Self> {
        let (keys, descending) = (order.evaluate(&self.documents)?, order.directions());
        let rough = abbreviate(&keys[0], descending[0]);
        let keys: Vec<_> = keys.iter().map(Column::values).collect();
        let of = |row: u32| keys.iter().map(move |key| key.get(row as usize));
        let compare = |&a: &u32, &b: &u32| {
            let exactly = || compare_keys(of(a), of(b), &descending).then(a.cmp(&b));
            rough[a as usize].cmp(&rough[b as usize]).then_with(exactly)
        };
        Ok(self.pick(output, |rows| {
            if limit < rows.len() {
                rows.select_nth_unstable_by(limit, compare);
                rows.truncate(limit);
            }
            rows.sort_unstable_by(compare);
        }))
    }

    pub fn group(&self, grouping: &Grouping, variables: &[(Name, Column)]) -> Result<Self> {
        let (owners, documents) = grouping.apply_within(&self.scope(variables), &self.owners)?;
        Ok(Self { owners, documents })
    }

    #[must_use]
    pub fn unwind(self, unwind: &Unwind, output: &Need) -> Self {
        let (name, mut need) = (Name::from(OWNER), output.clone());
        need.add(std::slice::from_ref(&name), &Need::Whole);
        let marked = self.documents.with_field(Field::stored(name.clone(), as_column(self.owners)));
        let (mut owners, mut parts) = (Vec::new(), Vec::new());
        for part in unwind.apply(&marked, &need) {
            let words = part.field(OWNER).map_to_words(|owner| owner.as_integer().unwrap_or_default() as u64);
            owners.extend(words.iter().map(|&owner| owner as u32));
            parts.push(part.with_replaced_field(name.clone(), Column::missing(words.len())));
        }
        Self { owners, documents: if parts.len() == 1 { parts.remove(0) } else { Column::concat(&parts) } }
    }
}
