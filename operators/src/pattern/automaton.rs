//! Answers whether a plain pattern matches with a finite automaton, several times as fast as PCRE2.

use regex_automata::Input;
use regex_automata::dfa::{Automaton as _, StartKind, dense};
use regex_automata::util::syntax;

use super::literals::Literals;

const MAX_BYTES: usize = 1 << 20;

#[derive(Clone, Debug)]
pub struct Automaton {
    dfa: dense::DFA<Vec<u32>>,
    pub literals: Option<Literals>,
}

impl Automaton {
    /// `None` unless the pattern, which PCRE2 has accepted, is sure to mean the same here.
    pub fn new(source: &str, options: &str) -> Option<Self> {
        let source = translate(source).filter(|_| !options.contains(['m', 'x']))?;
        let is_caseless = options.contains('i');
        // Ignoring case, `\w` would take in the Kelvin sign here and not there.
        if is_caseless && (source.contains("[:word:]") || !source.is_ascii()) {
            return None;
        }
        let limits = dense::Config::new()
            .start_kind(StartKind::Unanchored)
            .dfa_size_limit(Some(MAX_BYTES))
            .determinize_size_limit(Some(MAX_BYTES));
        let syntax = syntax::Config::new().case_insensitive(is_caseless).dot_matches_new_line(options.contains('s'));
        let dfa = dense::Builder::new().configure(limits).syntax(syntax).build(&source).ok()?;
        Some(Self { dfa, literals: Literals::of(&syntax::parse_with(&source, &syntax).ok()?) })
    }

    #[inline]
    pub fn is_match(&self, text: &[u8]) -> Option<bool> {
        self.dfa.try_search_fwd(&Input::new(text).earliest(true)).ok().map(|found| found.is_some())
    }
}

/// Lets through only the syntax that both dialects read alike, and respells PCRE2's ASCII classes and its `$`.
fn translate(source: &str) -> Option<String> {
    let (mut out, mut rest, mut in_class) = (String::new(), source, false);
    while let Some(letter) = rest.chars().next() {
        let mut len = letter.len_utf8();
        match (letter, &rest[len..]) {
            ('\\', after) => {
                len += 1;
                match after.chars().next()? {
                    'd' => out.push_str("[[:digit:]]"),
                    's' => out.push_str("[[:space:]]"),
                    'w' => out.push_str("[[:word:]]"),
                    escaped if "nrt\\.+*?()|[]{}^$-/".contains(escaped) => out.push_str(&rest[..len]),
                    _ => return None,
                }
                if in_class && out.ends_with(":]]") && rest[len..].starts_with('-') && !rest[len..].starts_with("-]") {
                    return None;
                }
            }
            ('[' | '&' | '~', _) if in_class => return None,
            ('-', after) if in_class && after.starts_with('-') => return None,
            (_, _) if in_class => {
                in_class = letter != ']';
                out.push(letter);
            }
            ('[', after) if after.starts_with([']', ':']) || after.starts_with("^]") => return None,
            ('(', after) if after.starts_with("?:") => {
                len += 2;
                out.push('(');
            }
            ('(', after) if after.starts_with(['?', '*']) => return None,
            ('*' | '+' | '?' | '}', after) if after.starts_with(['+', '*', '{']) => return None,
            ('{', after) if !is_count(after.split_once('}')?.0) => return None,
            ('$', "") => out.push_str(r"\n?\z"),
            ('$', _) => return None,
            _ => {
                in_class = letter == '[';
                out.push(letter);
            }
        }
        rest = &rest[len..];
    }
    Some(out)
}

fn is_count(bounds: &str) -> bool {
    bounds.starts_with(|first: char| first.is_ascii_digit())
        && bounds.chars().all(|letter| matches!(letter, '0'..='9' | ','))
}

#[cfg(test)]
mod tests {
    use aggrow_document::{Column, Value};

    use super::super::Pattern;

    #[test]
    fn agrees_with_pcre2() {
        const PIECES: &str = r"a b K é . * + ? | ( ) (?: [ [^ ] - ^ $ \d \w \s \. \- \n {1,2} {2} {,2} { } & : 1 / \/";
        let (mut random, pieces) = (fastrand::Rng::with_seed(1), PIECES.split(' ').collect::<Vec<_>>());
        let mut compared = 0;
        for _ in 0..6000 {
            let source: String = (0..random.usize(1..6)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let options = ["", "i", "s"][random.usize(..3)];
            let Ok(Pattern { compiled, automaton: Some(automaton), .. }) =
                Pattern::new(source.as_bytes(), options.as_bytes())
            else {
                continue;
            };
            for _ in 0..20 {
                let letters = ['a', 'b', 'A', 'k', '\u{212a}', 'é', 'É', '1', ' ', '\n', '\r', '-', '.', ']', '}', '/'];
                let text: String = (0..random.usize(..5)).map(|_| letters[random.usize(..letters.len())]).collect();
                let expected = compiled.is_match(text.as_bytes()).ok();
                assert_eq!(automaton.is_match(text.as_bytes()), expected, "/{source}/{options} on {text:?}");
            }
            compared += 1;
        }
        assert!(compared > 1000, "only {compared} patterns were plain");
    }

    #[test]
    fn a_batch_matches_as_its_strings_do() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut text = || (0..random.usize(..9)).map(|_| random.u8(b'a'..b'd')).collect::<Vec<_>>();
        let texts: Vec<_> = (0..2000).map(|_| text()).collect();
        let values = || texts.iter().map(|text| if text.len() == 4 { Value::Null } else { Value::String(text) });
        for source in ["aba", "(aab|cc)a", "abc$", "a.*bca", "abb+c", "ca(b|c)a?"] {
            let pattern = Pattern::new(source.as_bytes(), b"").unwrap();
            assert!(pattern.automaton.as_ref().unwrap().literals.is_some());
            let expected = values().map(|value| matches!(value, Value::String(text) if pattern.matches(text).unwrap()));
            let column: Column = values().collect();
            for column in [column.compacted(), column] {
                assert!(
                    crate::query::evaluate::matches(&pattern, &column).unwrap().iter().eq(expected.clone()),
                    "/{source}/"
                );
            }
        }
    }
}
