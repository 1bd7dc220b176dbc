//! Regular expressions, run by PCRE2 as they are in MongoDB.

mod automaton;
mod literals;
mod search;

use std::fmt;
use std::sync::Arc;

use aggrow_document::column::{Mask, Spans};
use aggrow_document::{Error, Result, code, ensure, error};
use pcre2::bytes::{Regex, RegexBuilder};

use self::automaton::Automaton;
pub use self::search::{Searcher, Searchers};

/// How much backtracking MongoDB allows.
const LIMITS: &str = "(*LIMIT_MATCH=200000)(*LIMIT_DEPTH=4000)";
const INVALID: i32 = 51091;

#[derive(Clone, Debug)]
pub struct Pattern {
    compiled: Regex,
    /// The same pattern for ASCII texts, which spares PCRE2 checking the rest of the text before each match.
    ascii: Option<Regex>,
    automaton: Option<Arc<Automaton>>,
    options: String,
    /// Only PCRE2's interpreter reaches the limits exactly where MongoDB does, so it runs such a pattern.
    repeats_a_group: bool,
}

impl Pattern {
    /// Spends time now to match many texts quickly.
    pub fn new(source: &[u8], options: &[u8]) -> Result<Self> {
        Self::compile(source, options, true)
    }

    fn compile(source: &[u8], options: &[u8], optimize: bool) -> Result<Self> {
        let (source, options) = (String::from_utf8_lossy(source), String::from_utf8_lossy(options));

        ensure!(
            options.chars().all(|flag| "imsxu".contains(flag)),
            51108,
            "invalid flag in regex options: {options:?}"
        );
        ensure!(!source.contains('\0'), code::BAD_VALUE, "a regex cannot hold a zero byte");
        let repeats_a_group = repeats_a_group(&source);
        let mut builder = RegexBuilder::new();
        builder.caseless(options.contains('i')).multi_line(options.contains('m'));
        builder.dotall(options.contains('s')).extended(options.contains('x'));
        builder.jit_if_available(optimize && !repeats_a_group).max_jit_stack_size(Some(1 << 20));
        let limited = format!("{LIMITS}{source}");
        let compiled = builder.utf(true).build(&limited).map_err(|error| {
            // The text before the last colon gives an offset, which counts the limits.
            let message = error.to_string();
            error!(
                INVALID,
                "invalid regular expression /{source}/: {}",
                message.rsplit(": ").next().unwrap_or_default()
            )
        })?;
        Ok(Self {
            compiled,
            ascii: (optimize && source.is_ascii()).then(|| builder.utf(false).build(&limited).ok()).flatten(),
            automaton: optimize.then(|| Automaton::new(&source, &options)).flatten().map(Arc::new),
            options: options.into(),
            repeats_a_group,
        })
    }

    /// The test of a query. Reaching a limit is an error, where MongoDB would silently report no match.
    #[inline]
    pub fn matches(&self, text: &[u8]) -> Result<bool> {
        let quick = self.automaton.as_ref().and_then(|automaton| automaton.is_match(text));
        quick.map_or_else(|| self.engine(text).is_match(text), Ok).or_else(|error| match str::from_utf8(text) {
            Ok(_) => Err(self.failure(&error)),
            Err(_) => Ok(false),
        })
    }

    /// The strings that may match and whether those surely do, if one search through all of them can tell.
    pub fn screen(&self, strings: &Spans) -> Option<(Mask, bool)> {
        let literals = self.automaton.as_ref()?.literals.as_ref()?;
        Some((literals.find(strings)?, literals.are_exact))
    }

    #[cold]
    fn failure(&self, error: &pcre2::Error) -> Error {
        error!(51156, "the regular expression {self} failed: {error}")
    }

    /// Whether a stored regular expression is this very one.
    pub fn is_spelt(&self, regex: aggrow_document::Regex) -> bool {
        regex.pattern() == self.source().as_bytes() && regex.options() == self.options.as_bytes()
    }

    #[inline]
    fn engine(&self, text: &[u8]) -> &Regex {
        self.ascii.as_ref().filter(|_| text.is_ascii()).unwrap_or(&self.compiled)
    }

    fn source(&self) -> &str {
        &self.compiled.as_str()[LIMITS.len()..]
    }
}

/// May mistake a bracket in a class for a group, which costs only speed.
fn repeats_a_group(source: &str) -> bool {
    [")*", ")+", "){"]
        .into_iter()
        .flat_map(|end| source.match_indices(end))
        .any(|(at, _)| !source[..at].ends_with('\\'))
}

/// An expression has a code of its own for a pattern that does not compile.
pub fn in_expression(error: Error) -> Error {
    if error.code() == INVALID { Error::new(51111, error.message()) } else { error }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "/{}/{}", self.source(), self.options)
    }
}
