//! Parses JSON and mongosh's superset of it straight into BSON.

use super::{constructors, scalars, wrappers};
use crate::{Document, Error, Kind, OwnedValue, Result, Value, code, write};

const MAX_DEPTH: usize = Document::MAX_DEPTH;

/// What the text is for. It decides whether `{$regex: …, $options: …}` is a value or a query operator.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Data,
    Query,
}

#[derive(Debug)]
pub struct SyntaxError {
    /// Where in the text the fault is.
    pub offset: usize,
    pub message: String,
}

impl SyntaxError {
    /// Names the line and column of the fault in `text`, which starts after `lines_before` lines.
    pub fn locate(self, text: &[u8], lines_before: usize) -> Error {
        let before = &text[..self.offset];
        let line = lines_before + 1 + memchr::memchr_iter(b'\n', before).count();
        let line_start = memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1);
        let column = String::from_utf8_lossy(&before[line_start..]).chars().count() + 1;
        Error::new(code::FAILED_TO_PARSE, self.message).within(format_args!("line {line}, column {column}"))
    }
}

type Parsed<T> = Result<T, SyntaxError>;

/// Parses text that holds exactly one value.
pub fn parse(text: &str, purpose: Purpose) -> Result<OwnedValue> {
    let (mut parser, mut payload) = (Parser::new(text, purpose), Vec::new());
    let kind = parser.value(&mut payload).and_then(|kind| parser.finish().map(|()| kind));
    Ok(OwnedValue::from_payload(kind.map_err(|error| error.locate(text.as_bytes(), 0))?, &payload))
}

pub struct Parser<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
    purpose: Purpose,
    /// Whether the outermost value has had a name without double quotes, and so is JavaScript.
    pub(super) is_shell: bool,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, purpose: Purpose) -> Self {
        Self { text, at: 0, depth: 0, purpose, is_shell: false }
    }

    /// Moves to an offset that lies inside `depth` documents and arrays.
    #[must_use]
    pub fn at(self, at: usize, depth: usize) -> Self {
        Self { at, depth, ..self }
    }

    pub fn offset(&self) -> usize {
        self.at
    }

    /// Skips blanks and comments, and returns the byte after them.
    #[inline]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match self.rest() {
                [b' ' | b'\t' | b'\n' | b'\r', ..] => self.at += 1,
                [b'/', b'/', ..] => self.skip_past("\n"),
                [b'/', b'*', ..] => self.skip_past("*/"),
                [0xef, 0xbb, 0xbf, ..] => self.at += '\u{feff}'.len_utf8(),
                [0xc2, 0xa0, ..] => self.at += '\u{a0}'.len_utf8(),
                rest => return rest.first().copied(),
            }
        }
    }

    /// Appends the next value's BSON payload and returns its type.
    pub fn value(&mut self, out: &mut Vec<u8>) -> Parsed<Kind> {
        match self.peek() {
            Some(b'{') => self.document(out),
            Some(b'[') => self.sequence(b']', out).map(|()| Kind::Array),
            Some(b'"' | b'\'') => {
                let start = write::begin(out);
                self.string(out)?;
                out.push(0);
                let size = (out.len() - start - 4) as u32;
                out[start..start + 4].copy_from_slice(&size.to_le_bytes());
                Ok(Kind::String)
            }
            Some(b'/') => self.regex(out),
            Some(b'0'..=b'9' | b'-' | b'+' | b'.') => self.number(out),
            _ => self.word(out),
        }
    }

    fn finish(&mut self) -> Parsed<()> {
        self.eat(b';');
        if self.peek().is_none() { Ok(()) } else { Err(self.expected("the end of the text")) }
    }

    #[inline]
    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    fn skip_past(&mut self, end: &str) {
        self.at = self.text[self.at..].find(end).map_or(self.text.len(), |found| self.at + found + end.len());
    }

    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    #[inline]
    fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a str {
        let start = self.at;
        self.at += self.rest().iter().take_while(|&&byte| wanted(byte)).count();
        &self.text[start..self.at]
    }

    fn identifier(&mut self) -> &'a str {
        self.take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..))
    }

    #[cold]
    fn expected(&self, what: &str) -> SyntaxError {
        match self.text[self.at..].chars().next() {
            Some(found) => fault(self.at, format!("expected {what}, found {found:?}")),
            None => fault(self.at, format!("expected {what}, but the text ends")),
        }
    }

    /// Parses the items between the opening bracket at the cursor and `close`, as the fields of a BSON document.
    #[inline]
    fn items(
        &mut self,
        close: u8,
        out: &mut Vec<u8>,
        mut name: impl FnMut(&mut Self, &mut Vec<u8>) -> Parsed<()>,
    ) -> Parsed<()> {
        if self.depth == MAX_DEPTH {
            return Err(fault(self.at, format!("values are nested more than {MAX_DEPTH} levels deep")));
        }
        self.depth += 1;
        self.at += 1;
        let start = write::begin(out);
        while !self.eat(close) {
            let header = out.len();
            out.push(0);
            name(self, out)?;
            out.push(0);
            out[header] = self.value(out)? as u8;
            if !self.eat(b',') && self.peek() != Some(close) {
                return Err(self.expected(&format!("',' or '{}'", char::from(close))));
            }
        }
        write::end(out, start);
        self.depth -= 1;
        self.is_shell &= self.depth > 0;
        Ok(())
    }

    fn sequence(&mut self, close: u8, out: &mut Vec<u8>) -> Parsed<()> {
        let mut index = 0usize;
        self.items(close, out, |_, out| {
            out.extend_from_slice(itoa::Buffer::new().format(index).as_bytes());
            index += 1;
            Ok(())
        })
    }

    fn document(&mut self, out: &mut Vec<u8>) -> Parsed<Kind> {
        let (offset, start) = (self.at, out.len());
        self.items(b'}', out, Self::name)?;
        if out.get(start + 5) != Some(&b'$') {
            return Ok(Kind::Document);
        }
        let (end, purpose) = (out.len(), self.purpose);
        let wrapper = out[start..].to_vec();
        match wrappers::unwrap(Document::new(&wrapper), purpose, out).map_err(|message| fault(offset, message))? {
            None => Ok(Kind::Document),
            Some(kind) => {
                out.drain(start..end);
                Ok(kind)
            }
        }
    }

    fn name(&mut self, out: &mut Vec<u8>) -> Parsed<()> {
        let (offset, start) = (self.at, out.len());
        self.is_shell |= self.peek() != Some(b'"');
        if matches!(self.peek(), Some(b'"' | b'\'')) {
            self.string(out)?;
            if out[start..].contains(&0) {
                return Err(fault(offset, "a field name cannot contain a zero byte"));
            }
        } else {
            match self.identifier() {
                "" => return Err(self.expected("a field name")),
                _ if self.rest().starts_with(b".") => {
                    return Err(fault(offset, "a field name with a dot needs quotes"));
                }
                name => out.extend_from_slice(name.as_bytes()),
            }
        }
        if self.eat(b':') { Ok(()) } else { Err(self.expected("':'")) }
    }

    /// Appends the characters of the quoted string at the cursor.
    #[inline]
    fn string(&mut self, out: &mut Vec<u8>) -> Parsed<()> {
        let (offset, quote) = (self.at, self.rest()[0]);
        self.at += 1;
        loop {
            let rest = self.rest();
            let Some(stop) = memchr::memchr3(quote, b'\\', b'\n', rest).filter(|&stop| rest[stop] != b'\n') else {
                return Err(fault(offset, "this string has no closing quote"));
            };
            out.extend_from_slice(&rest[..stop]);
            self.at += stop + 1;
            if rest[stop] == quote {
                return Ok(());
            }
            out.extend_from_slice(self.escape()?.encode_utf8(&mut [0; 4]).as_bytes());
        }
    }

    fn escape(&mut self) -> Parsed<char> {
        let letter = self.text[self.at..].chars().next().ok_or_else(|| self.expected("an escape"))?;
        self.at += letter.len_utf8();
        Ok(match letter {
            'b' => '\u{8}',
            'f' => '\u{c}',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'v' => '\u{b}',
            '0' => '\0',
            'x' => char::from(self.hex_digits(2)? as u8),
            'u' => {
                let mut units = vec![self.hex_digits(4)?];
                if (0xd800..0xdc00).contains(&units[0])
                    && matches!(self.rest(), [b'\\', b'u', b'd' | b'D', b'c'..=b'f' | b'C'..=b'F', ..])
                {
                    self.at += 2;
                    units.push(self.hex_digits(4)?);
                }
                char::decode_utf16(units).flatten().next().unwrap_or(char::REPLACEMENT_CHARACTER)
            }
            // JavaScript drops the backslash, which silently changes a pattern such as "\d".
            _ if letter.is_ascii_alphanumeric() => {
                return Err(fault(
                    self.at - 2,
                    format!("\\{letter} is not an escape; write \\\\{letter} for a backslash"),
                ));
            }
            _ => letter,
        })
    }

    fn hex_digits(&mut self, count: usize) -> Parsed<u16> {
        let digits = self.text.get(self.at..self.at + count).filter(|digits| !digits.starts_with('+'));
        let unit = digits.and_then(|digits| u16::from_str_radix(digits, 16).ok());
        let unit = unit.ok_or_else(|| self.expected(&format!("{count} hexadecimal digits")))?;
        self.at += count;
        Ok(unit)
    }

    fn regex(&mut self, out: &mut Vec<u8>) -> Parsed<Kind> {
        let (offset, mut in_class) = (self.at, false);
        loop {
            self.at += 1;
            match self.rest() {
                [] | [b'\n', ..] => return Err(fault(offset, "this regular expression has no closing '/'")),
                [b'\\', _, ..] => self.at += 1,
                [bracket @ (b'[' | b']'), ..] => in_class = *bracket == b'[',
                [b'/', ..] if !in_class => break,
                _ => {}
            }
        }
        let pattern = &self.text[offset + 1..self.at];
        self.at += 1;
        scalars::regex(pattern, self.identifier(), out).map_err(|message| fault(offset, message))
    }

    fn number(&mut self, out: &mut Vec<u8>) -> Parsed<Kind> {
        let offset = self.at;
        let numeral = self.take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.'));
        let number = match numeral.parse() {
            Ok(0) if self.is_shell && numeral.starts_with('-') => Value::Double(-0.0),
            Ok(whole) => Value::integer(whole),
            Err(_) => Value::Double(scalars::double(numeral).map_err(|message| fault(offset, message))?),
        };
        Ok(scalars::emit(number, out))
    }

    fn word(&mut self, out: &mut Vec<u8>) -> Parsed<Kind> {
        let offset = self.at;
        let mut word = self.identifier();
        let is_new = word == "new";
        if is_new {
            self.peek();
            word = self.identifier();
        }
        let value = match word {
            "" => return Err(self.expected("a value")),
            "true" => Value::Bool(true),
            "false" => Value::Bool(false),
            "null" => Value::Null,
            "undefined" => Value::Undefined,
            "NaN" => Value::Double(f64::NAN),
            "Infinity" => Value::Double(f64::INFINITY),
            _ => {
                self.take_while(|byte| byte.is_ascii_alphanumeric() || byte == b'.');
                let name = self.text[offset..self.at].rsplit(char::is_whitespace).next().unwrap_or(word);
                let mut arguments = Vec::new();
                if self.peek() == Some(b'(') {
                    self.sequence(b')', &mut arguments)?;
                } else if is_new || matches!(name, "MinKey" | "MaxKey") {
                    write::array(&mut arguments, []);
                } else {
                    return Err(fault(offset, format!("expected a value, found {name}; a string needs quotes")));
                }
                let arguments: Vec<Value> = Document::new(&arguments).values().collect();
                return constructors::call(name, &arguments, out).map_err(|message| fault(offset, message));
            }
        };
        Ok(scalars::emit(value, out))
    }
}

fn fault(offset: usize, message: impl Into<String>) -> SyntaxError {
    SyntaxError { offset, message: message.into() }
}
