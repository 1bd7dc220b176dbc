//! Reads record after record of plain JSON, several times as fast as [`Parser`], to which it leaves all the rest.
//!
//! It learns which name follows which, with the punctuation around it, and so passes over both in one comparison.

use hashbrown::HashMap;
use wide::u8x16;

use super::{Parser, Purpose, scalars, wrappers};
use crate::prefix::{Prefix, append_range};
use crate::{Kind, Need, Value, write};

/// Keys may be data, so it stops learning new ones at some point.
const MAX_FIELDS: usize = 4096;
const MAX_DEPTH: usize = 32;

pub struct Records<'a> {
    text: &'a str,
    /// The first is the record itself.
    fields: Vec<Field<'a>>,
    by_name: HashMap<(usize, &'a str), usize>,
}

struct Field<'a> {
    name: &'a str,
    /// `None` if it is only checked.
    need: Option<&'a Need>,
    /// Its name as in BSON, after a byte for the type.
    header: Prefix,
    /// The latest two ways in which its own documents began, and in which its parent's went on after it.
    steps: [[Option<Step>; 2]; 2],
}

/// What stands between two values, and the field that the second belongs to.
struct Step {
    spelling: Prefix,
    field: usize,
}

/// Where the steps out of a position are: at a document's start, or after one of its fields.
#[derive(Clone, Copy)]
struct Place {
    field: usize,
    is_after: bool,
}

#[inline(always)]
fn byte(bytes: &[u8], at: usize) -> u8 {
    bytes.get(at).copied().unwrap_or_default()
}

#[inline(always)]
fn past_blanks(bytes: &[u8], mut at: usize) -> usize {
    while matches!(byte(bytes, at), found @ ..=b' ' if b" \n\r\t".contains(&found)) {
        at += 1;
    }
    at
}

/// The first byte from `at` on that `stops` marks. `None` within sixteen bytes of the end.
#[inline(always)]
fn find(bytes: &[u8], mut at: usize, stops: impl Fn(u8x16) -> u8x16) -> Option<usize> {
    loop {
        match stops(u8x16::from_array(*bytes.get(at..)?.first_chunk()?)).to_bitmask() {
            0 => at += 16,
            found => return Some(at + found.trailing_zeros() as usize),
        }
    }
}

/// The closing quote of a string without escapes whose characters start at `at`.
#[inline(always)]
fn closing_quote(bytes: &[u8], at: usize) -> Option<usize> {
    let is = |window: u8x16, wanted| window.simd_eq(u8x16::splat(wanted));
    find(bytes, at, |window| is(window, b'"') | is(window, b'\\') | is(window, b'\n')).filter(|&end| bytes[end] == b'"')
}

#[inline(always)]
fn digits_end(bytes: &[u8], at: usize) -> Option<usize> {
    let is_other =
        |window: u8x16| window.max(u8x16::splat(b':')).simd_eq(window) | window.min(u8x16::splat(b'/')).simd_eq(window);
    find(bytes, at, is_other).filter(|&end| end > at)
}

#[inline(always)]
fn word<const KEEPS: bool, const N: usize>(
    bytes: &[u8],
    at: usize,
    word: &[u8; N],
    value: Value,
    out: &mut Vec<u8>,
) -> Option<(Kind, usize)> {
    if bytes[at..].first_chunk() != Some(word) {
        return None;
    }
    Some((if KEEPS { scalars::emit(value, out) } else { Kind::Null }, at + N))
}

/// The value of one to eight digits. At least eight bytes follow `at`.
#[inline(always)]
fn short_number(bytes: &[u8], at: usize, len: usize) -> u64 {
    let digits = (bytes[at..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word)) & 0x0f0f_0f0f_0f0f_0f0f)
        << (64 - 8 * len);
    let pairs = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

impl<'a> Records<'a> {
    pub fn new(text: &'a str, need: &'a Need) -> Self {
        let root = Field { name: "", need: Some(need), header: Prefix::default(), steps: Default::default() };
        Self { text, fields: vec![root], by_name: HashMap::new() }
    }

    /// Appends at least the needed parts of the document at `at`, and returns its end. If not, it appends nothing.
    pub fn read(&mut self, at: usize, out: &mut Vec<u8>) -> Option<usize> {
        let start = out.len();
        let read = (byte(self.text.as_bytes(), at) == b'{').then(|| self.document::<true>(0, at, 1, out)).flatten();
        let end = read.filter(|(kind, _)| *kind == Kind::Document).map(|(_, end)| end);
        if end.is_none() {
            out.truncate(start);
        }
        end
    }

    /// Gives a value's type and end. Unless it `KEEPS` the value, it only checks the syntax, and the type means nothing.
    #[inline(always)]
    fn value<const KEEPS: bool>(
        &mut self,
        field: usize,
        at: usize,
        depth: usize,
        out: &mut Vec<u8>,
    ) -> Option<(Kind, usize)> {
        let (bytes, start) = (self.text.as_bytes(), out.len());

        let read = match byte(bytes, at) {
            b'"' if let Some(end) = closing_quote(bytes, at + 1) => {
                if KEEPS {
                    // The closing quote makes room for the zero byte.
                    out.extend_from_slice(&((end - at) as u32).to_le_bytes());
                    append_range(out, bytes, at + 1, end - at);
                    out[start + 3 + end - at] = 0;
                }
                Some((Kind::String, end + 1))
            }
            b'0'..=b'9' | b'-' => self.number::<KEEPS>(at, out),
            b'{' | b'[' if depth == MAX_DEPTH => None,
            b'{' => return self.document::<KEEPS>(field, at, depth + 1, out),
            b'[' => return self.array::<KEEPS>(field, at, depth + 1, out),
            b't' => word::<KEEPS, _>(bytes, at, b"true", Value::Bool(true), out),
            b'f' => word::<KEEPS, _>(bytes, at, b"false", Value::Bool(false), out),
            _ => word::<KEEPS, _>(bytes, at, b"null", Value::Null, out),
        };
        if read.is_some() { read } else { self.unusual_value(at, depth, KEEPS, out) }
    }

    #[cold]
    fn unusual_value(&self, at: usize, depth: usize, keeps: bool, out: &mut Vec<u8>) -> Option<(Kind, usize)> {
        let (mut parser, start) = (Parser::new(self.text, Purpose::Data).at(at, depth), out.len());
        // Shell text changes what the rest of the record means.
        let kind = parser.value(out).ok().filter(|_| !parser.is_shell)?;
        out.truncate(if keeps { out.len() } else { start });
        Some((kind, parser.offset()))
    }

    #[inline(always)]
    fn number<const KEEPS: bool>(&self, at: usize, out: &mut Vec<u8>) -> Option<(Kind, usize)> {
        let bytes = self.text.as_bytes();
        let start = if bytes[at] == b'-' { at + 1 } else { at };
        let point = digits_end(bytes, start)?;
        let end = if bytes[point] == b'.' { digits_end(bytes, point + 1)? } else { point };
        if bytes[end] | 0x20 == b'e' || point - start > 16 {
            return None;
        }
        let number = match point - start {
            _ if !KEEPS => return Some((Kind::Null, end)),
            _ if end > point => Value::Double(self.text[at..end].parse().ok()?),
            len => {
                let high = if len > 8 { short_number(bytes, start, len - 8) * 100_000_000 } else { 0 };
                let whole = (high + short_number(bytes, point - len.min(8), len.min(8))) as i64;
                Value::integer(if start > at { Some(-whole).filter(|&whole| whole < 0)? } else { whole })
            }
        };
        Some((scalars::emit(number, out), end))
    }

    fn array<const KEEPS: bool>(
        &mut self,
        field: usize,
        at: usize,
        depth: usize,
        out: &mut Vec<u8>,
    ) -> Option<(Kind, usize)> {
        let (bytes, start) = (self.text.as_bytes(), if KEEPS { write::begin(out) } else { 0 });
        let (mut at, mut index) = (past_blanks(bytes, at + 1), 0);
        while byte(bytes, at) != b']' {
            if index > 0 {
                at = (byte(bytes, at) == b',').then(|| past_blanks(bytes, at + 1))?;
            }
            let header = out.len();
            if KEEPS {
                write::element_header(out, index);
            }
            let (kind, end) = self.value::<KEEPS>(field, at, depth, out)?;
            if KEEPS {
                out[header] = kind as u8;
            }
            (at, index) = (past_blanks(bytes, end), index + 1);
        }
        if KEEPS {
            write::end(out, start);
        }
        Some((Kind::Array, at + 1))
    }

    fn document<const KEEPS: bool>(
        &mut self,
        parent: usize,
        opening: usize,
        depth: usize,
        out: &mut Vec<u8>,
    ) -> Option<(Kind, usize)> {
        let (bytes, start) = (self.text.as_bytes(), if KEEPS { write::begin(out) } else { 0 });
        let (mut at, mut place) = (opening + 1, Place { field: parent, is_after: false });
        while byte(bytes, at) != b'}' {
            let known =
                |step: &Option<Step>| step.as_ref().and_then(|step| Some((step.field, step.spelling.end(bytes, at)?)));
            let [latest, earlier] = &self.fields[place.field].steps[usize::from(place.is_after)];
            let (field, value) = match known(latest).or_else(|| known(earlier)) {
                Some(step) => step,
                None if byte(bytes, past_blanks(bytes, at)) == b'}' => {
                    at = past_blanks(bytes, at);
                    break;
                }
                None if let Some(step) = self.learn(parent, place, at) => step,
                None => {
                    out.truncate(if KEEPS { start } else { out.len() });
                    return self.unusual_value(opening, depth - 1, KEEPS, out);
                }
            };
            let Field { name, need, header, .. } = &self.fields[field];
            if KEEPS && !place.is_after && name.starts_with('$') {
                out.truncate(start);
                return self.wrapper(field, value, depth, out).or_else(|| {
                    out.truncate(start);
                    self.unusual_value(opening, depth - 1, true, out)
                });
            }
            at = if KEEPS && need.is_some() {
                let kind_at = out.len();
                header.append_to(out);
                let (kind, end) = self.value::<true>(field, value, depth, out)?;
                out[kind_at] = kind as u8;
                end
            } else {
                self.value::<false>(field, value, depth, out)?.1
            };
            place = Place { field, is_after: true };
        }
        if KEEPS {
            write::end(out, start);
        }
        Some((Kind::Document, at + 1))
    }

    /// Reads the rest of a wrapper of one field that holds a string, or a date's wrapper of a long.
    fn wrapper(&mut self, field: usize, at: usize, depth: usize, out: &mut Vec<u8>) -> Option<(Kind, usize)> {
        let (bytes, name, start) = (self.text.as_bytes(), self.fields[field].name, out.len());
        let (inner, end) = match byte(bytes, at) {
            b'"' => closing_quote(bytes, at + 1).map(|end| (Value::String(&bytes[at + 1..end]), end + 1))?,
            b'{' if name == "$date" && depth < MAX_DEPTH => match self.document::<true>(field, at, depth + 1, out)? {
                (Kind::Long, end) => (Value::Long(Value::decode(Kind::Long, &out[start..]).as_integer()?), end),
                _ => return None,
            },
            _ => return None,
        };
        let end = Some(past_blanks(bytes, end)).filter(|&end| byte(bytes, end) == b'}')?;
        out.truncate(start);
        Some((wrappers::unwrap_single(name, inner, Purpose::Data, out).ok()??, end + 1))
    }

    /// Reads up to the next value, and remembers the way.
    #[cold]
    fn learn(&mut self, parent: usize, place: Place, start: usize) -> Option<(usize, usize)> {
        let bytes = self.text.as_bytes();
        let past = |at: usize, wanted: u8| {
            Some(past_blanks(bytes, at)).filter(|&at| byte(bytes, at) == wanted).map(|at| at + 1)
        };
        let name = past(if place.is_after { past(start, b',')? } else { start }, b'"')?;
        let name_end = closing_quote(bytes, name)?;
        let (name, value) = (&self.text[name..name_end], past_blanks(bytes, past(name_end + 1, b':')?));
        let field = match self.by_name.get(&(parent, name)) {
            Some(&field) => field,
            None if self.fields.len() == MAX_FIELDS || name.contains('\0') => return None,
            None => {
                let (need, header) = (
                    self.fields[parent].need.and_then(|need| need.field(name)),
                    [b"\0", name.as_bytes(), b"\0"].concat(),
                );
                self.fields.push(Field { name, need, header: Prefix::new(&header), steps: Default::default() });
                *self.by_name.entry((parent, name)).or_insert(self.fields.len() - 1)
            }
        };
        let [latest, earlier] = &mut self.fields[place.field].steps[usize::from(place.is_after)];
        *(if latest.is_none() { latest } else { earlier }) =
            Some(Step { spelling: Prefix::new(&bytes[start..value]), field });
        Some((field, value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Document;

    fn random_value(random: &mut fastrand::Rng, depth: u32) -> String {
        const SCALARS: &str = r#"0 -0 7 -12 12345678 123456789 -9999999999999999 12345678901234567890 1.5 -0.25 1e3 2.E 0x1 - true false null
            nullx "" "a" "é\n" "a_string_of_more_than_thirty_two_bytes" 'b' NaN {"$oid":"65f1a2b3c4d5e6f7a8000001"} {"$oid":"x"}
            {"$date":"2024-02-29T23:59:59.250Z"} {"$date":{"$numberLong":"-5"}} {"$date":7} {"$numberInt":"5","x":1} {"$x":"y"} {a:1} [1,] ] ,"#;
        const NAMES: [&str; 6] =
            ["a", "b", "a_name_of_twenty_bytes", "a_name_that_is_longer_than_the_window", "$ref", "\\u0061"];
        let (blank, kind) = (["", "", " ", "\n  "][random.usize(..4)], if depth == 3 { 0 } else { random.u32(..8) });
        let mut items = |item: &dyn Fn(&mut fastrand::Rng) -> String| {
            (0..random.usize(..4)).map(|_| item(random)).collect::<Vec<_>>().join(&format!(",{blank}"))
        };
        match kind {
            0 if depth > 0 => format!(
                "{{{}{blank}}}",
                items(&|random| format!(
                    "\"{}\":{blank}{}",
                    random.choice(NAMES).unwrap(),
                    random_value(random, depth - 1)
                ))
            ),
            1 if depth > 0 => format!("[{blank}{}]", items(&|random| random_value(random, depth - 1))),
            _ => random.choice(SCALARS.split_whitespace().collect::<Vec<_>>()).unwrap().into(),
        }
    }

    #[test]
    fn agrees_with_the_parser() {
        let mut random = fastrand::Rng::with_seed(1);
        let lines: Vec<String> = (0..20_000).map(|_| random_value(&mut random, 3) + "\n").collect();
        let (text, only_a) = (lines.concat(), Need::Fields([("a".into(), Need::Whole)].into()));
        let (mut whole, mut part, mut at, mut count) =
            (Records::new(&text, &Need::Whole), Records::new(&text, &only_a), 0, 0);
        for line in &lines {
            let (mut parser, [mut expected, mut found, mut pruned]) =
                (Parser::new(&text, Purpose::Data).at(at, 0), Default::default());
            let end = parser.value(&mut expected).ok().map(|_| parser.offset());
            if let Some(found_end) = whole.read(at, &mut found) {
                assert_eq!((Some(found_end), &found), (end, &expected), "{line}");
                count += 1;
            }
            // What a wrapper holds is checked only where it is needed.
            if let Some(pruned_end) = part.read(at, &mut pruned).filter(|_| end.is_some() || !line.contains("{\"$")) {
                assert_eq!(Some(pruned_end), end, "{line}");
                assert_eq!(
                    Document::new(&pruned).get("a").to_string(),
                    Document::new(&expected).get("a").to_string(),
                    "{line}"
                );
                count += 1;
            }
            at += line.len();
        }
        assert!(count > 20_000);
    }
}
