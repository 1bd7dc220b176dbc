//! Regular expressions, run by PCRE2 as they are in MongoDB.

mod automaton;

use std::fmt;
use std::sync::Arc;

use aggrow_document::{Result, code, ensure, error, fail};
use pcre2::bytes::{Regex, RegexBuilder};

use self::automaton::Automaton;

#[derive(Clone, Debug)]
pub struct Pattern {
    compiled: Regex,
    automaton: Option<Arc<Automaton>>,
    options: String,
}

impl Pattern {
    pub fn new(source: &[u8], options: &[u8]) -> Result<Self> {
        let (source, options) = (String::from_utf8_lossy(source), String::from_utf8_lossy(options));
        ensure!(!source.contains('\0') && !options.contains('\0'), code::BAD_VALUE, "a regex cannot hold a zero byte");
        let mut builder = RegexBuilder::new();
        builder.utf(true).jit_if_available(true).max_jit_stack_size(Some(8 << 20));
        for option in options.chars() {
            match option {
                'i' => builder.caseless(true),
                'm' => builder.multi_line(true),
                's' => builder.dotall(true),
                'x' => builder.extended(true),
                'u' => continue,
                _ => fail!(51108, "invalid flag in regex options: {option}"),
            };
        }
        let compiled = builder.build(&source).map_err(|error| error!(51091, "invalid regular expression: {error}"))?;
        Ok(Self { compiled, automaton: Automaton::new(&source, &options).map(Arc::new), options: options.into() })
    }

    #[inline]
    pub fn is_match(&self, text: &[u8]) -> Result<bool> {
        if let Some(is_match) = self.automaton.as_ref().and_then(|automaton| automaton.is_match(text)) {
            return Ok(is_match);
        }
        self.compiled.is_match(text).map_err(|error| error!(51156, "the regular expression {self} failed: {error}"))
    }

    /// Whether a stored regular expression is this very one.
    pub fn is_spelt(&self, regex: aggrow_document::Regex) -> bool {
        regex.pattern() == self.compiled.as_str().as_bytes() && regex.options() == self.options.as_bytes()
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "/{}/{}", self.compiled.as_str(), self.options)
    }
}
