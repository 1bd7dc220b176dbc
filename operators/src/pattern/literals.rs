//! Looks for the text that a match must contain in a whole batch of strings at once.

use aggrow_document::column::{Mask, Spans};
use memchr::memmem::Finder;
use regex_syntax::hir::literal::{ExtractKind, Extractor};
use regex_syntax::hir::{Hir, Look};

/// Each costs a pass over the batch.
const MAX_LITERALS: usize = 4;
/// Shorter ones rule out too little.
const MIN_LEN: usize = 3;

/// Every match holds one of these.
#[derive(Clone, Debug)]
pub struct Literals {
    finders: Vec<Finder<'static>>,
    /// Whether a string that holds one is sure to match.
    pub are_exact: bool,
}

impl Literals {
    pub fn of(pattern: &Hir) -> Option<Self> {
        let properties = pattern.properties();
        // The automaton rejects most strings at their first byte then.
        if properties.look_set_prefix().contains(Look::Start) {
            return None;
        }
        let ends = [ExtractKind::Suffix, ExtractKind::Prefix].map(|end| Extractor::new().kind(end).extract(pattern));
        let usable =
            ends.into_iter().filter(|set| set.len() <= Some(MAX_LITERALS) && set.min_literal_len() >= Some(MIN_LEN));
        let set = usable.max_by_key(|set| set.min_literal_len())?;
        let finders = set.literals()?.iter().map(|literal| Finder::new(literal.as_bytes()).into_owned()).collect();
        Some(Self { finders, are_exact: set.is_exact() && properties.look_set().is_empty() })
    }

    /// The strings that hold a literal, if they lie in order and close together.
    pub fn find(&self, strings: &Spans) -> Option<Mask> {
        let ((starts, ends), bytes) = (strings.bounds(), strings.packed()?);
        let mut words = vec![0u64; strings.len().div_ceil(64)];
        for finder in &self.finders {
            let (mut at, mut row) = (starts[0] as usize, 0);
            while let Some(found) = finder.find(&bytes[at..]).map(|offset| (at + offset) as u64) {
                row += ends[row..].iter().take_while(|&&end| end <= found).count();
                let is_within = starts[row] <= found && found + finder.needle().len() as u64 <= ends[row];
                words[row / 64] |= u64::from(is_within) << (row % 64);
                at = if starts[row] <= found { ends[row] } else { starts[row] } as usize;
            }
        }
        Some(Mask::new(words.into(), 0, strings.len()))
    }
}
