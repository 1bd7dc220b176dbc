//! Finds the matches of patterns in the rows of one batch.

use std::ops::Range;

use aggrow_document::Result;
use hashbrown::HashMap;
use pcre2::bytes::{CaptureLocations, Regex};

use super::{Pattern, in_expression};

const MAX_CACHED: usize = 1024;

/// A searcher for each pattern that an operator meets.
pub struct Searchers {
    constant: Option<Searcher>,
    /// By the pattern, a zero byte and the options.
    varying: HashMap<Vec<u8>, Searcher>,
    key: Vec<u8>,
}

impl Searchers {
    pub fn new(constant: Option<&Pattern>) -> Self {
        Self { constant: constant.cloned().map(Searcher::new), varying: HashMap::new(), key: Vec::new() }
    }

    pub fn is_constant(&self) -> bool {
        self.constant.is_some()
    }

    /// With a constant pattern, the arguments are not looked at.
    #[inline]
    pub fn get(&mut self, source: &[u8], options: &[u8]) -> Result<&mut Searcher> {
        if let Some(constant) = &mut self.constant {
            return Ok(constant);
        }
        self.key.clear();
        [source, b"\0", options].into_iter().for_each(|part| self.key.extend_from_slice(part));
        if self.varying.len() > MAX_CACHED {
            self.varying.clear();
        }
        Ok(match self.varying.entry_ref(&self.key[..]) {
            hashbrown::hash_map::EntryRef::Occupied(known) => known.into_mut(),
            hashbrown::hash_map::EntryRef::Vacant(new) => {
                new.insert(Searcher::new(Pattern::compile(source, options, false).map_err(in_expression)?))
            }
        })
    }
}

/// A pattern with the memory that matching it needs.
pub struct Searcher {
    pattern: Pattern,
    locations: CaptureLocations,
}

impl Searcher {
    fn new(pattern: Pattern) -> Self {
        Self { locations: pattern.compiled.capture_locations(), pattern }
    }

    #[inline]
    pub fn is_match(&mut self, text: &[u8]) -> Result<bool> {
        let automaton = self.pattern.automaton.as_ref().filter(|_| !self.pattern.repeats_a_group);
        match automaton.and_then(|automaton| automaton.is_match(text)) {
            Some(is_match) => Ok(is_match),
            None => Ok(self.search(text).next_match()?.is_some()),
        }
    }

    #[inline]
    pub fn search<'a>(&'a mut self, text: &'a [u8]) -> Search<'a> {
        Search {
            pattern: &self.pattern,
            engine: self.pattern.engine(text),
            locations: &mut self.locations,
            text,
            from: 0,
        }
    }
}

/// A pass over one text.
pub struct Search<'a> {
    pattern: &'a Pattern,
    engine: &'a Regex,
    locations: &'a mut CaptureLocations,
    text: &'a [u8],
    from: usize,
}

impl<'a> Search<'a> {
    /// After an empty match, the search goes on one code point later.
    #[inline]
    pub fn next_match(&mut self) -> Result<Option<Range<usize>>> {
        self.advance(|_, end| end)
    }

    /// To split or replace, MongoDB steps over an empty match by the size of the code point where it began to look.
    #[inline]
    pub fn next_separator(&mut self) -> Result<Option<Range<usize>>> {
        self.advance(|from, _| from)
    }

    #[inline]
    fn advance(&mut self, measured_at: fn(usize, usize) -> usize) -> Result<Option<Range<usize>>> {
        if self.from > self.text.len() {
            return Ok(None);
        }
        let found = self.engine.captures_read_at(self.locations, self.text, self.from);
        let found = found.map_err(|error| self.pattern.failure(&error))?;
        Ok(found.map(|found| {
            // `\K` can move a match's start outside the part that was searched.
            let end = found.end().max(self.from);
            let range = found.start().clamp(self.from, end)..end;
            let step = self.text.get(measured_at(self.from, end)).map_or(1, |lead| lead.leading_ones().max(1));
            self.from = end + if range.is_empty() { step as usize } else { 0 };
            range
        }))
    }

    /// What each group took in the latest match.
    #[inline]
    pub fn captures(&self) -> impl Iterator<Item = Option<&'a [u8]>> {
        (1..self.locations.len())
            .map(|group| self.locations.get(group).and_then(|(start, end)| self.text.get(start..end)))
    }

    pub fn is_at_end(&self) -> bool {
        self.from >= self.text.len()
    }
}
