//! A grouping in two halves, with its states sent between them.

use aggrow_document::Column;

use super::layout::{Part, parts};
use super::unpack;
use crate::group::Grouping;
use crate::group::accumulators::{lists_of, read_words, words_column};
use crate::group::team::Team;

impl Grouping {
    /// The same grouping with its [packed](super::pack) states as its results.
    #[must_use]
    pub fn suspended(self) -> Self {
        Self { suspends: true, ..self }
    }

    fn state_parts(&self) -> Vec<Part> {
        let keys = std::iter::repeat_n(Part::Value, self.keys.len());
        keys.chain([Part::Ordinal]).chain(Team::all(self).iter().flat_map(parts)).collect()
    }

    /// The columns of packed states, after `renumber` has changed each ordinal in them.
    pub fn renumbered(&self, packed: &Column, renumber: &dyn Fn(&mut [u64])) -> Vec<Column> {
        let words = |column: &Column| {
            let mut ordinals = read_words(column).to_vec();
            renumber(&mut ordinals);
            words_column(ordinals)
        };
        let (states, parts) = (unpack(packed), self.state_parts());
        assert_eq!(states.len(), parts.len(), "each column of a state is described");
        let column = |(column, part): (Column, Part)| match part {
            Part::Ordinal => words(&column),
            Part::Ordinals => {
                let lists = lists_of(&column);
                lists.with_elements(words(lists.elements())).into()
            }
            _ => column,
        };
        states.into_iter().zip(parts).map(column).collect()
    }
}
