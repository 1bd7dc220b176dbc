//! Parses JSON and mongosh's superset of it straight into BSON.

use super::{Selection, constructors, scalars, skim, wrappers};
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

type Parsed<T> = Result<T, Box<SyntaxError>>;

/// Parses text that holds exactly one value.
pub fn parse(text: &str, purpose: Purpose) -> Result<OwnedValue> {
    let (mut parser, mut payload) = (Parser::new(text, purpose), Vec::new());
    let kind = parser.value(&Selection::All, &mut payload).and_then(|kind| parser.finish().map(|()| kind));
    Ok(OwnedValue::from_payload(kind.map_err(|error| error.locate(text.as_bytes(), 0))?, &payload))
}

pub struct Parser<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
    purpose: Purpose,
    /// Whether the outermost value has had a name without double quotes, and so is JavaScript.
    is_shell: bool,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, purpose: Purpose) -> Self {
        Self { text, at: 0, depth: 0, purpose, is_shell: false }
    }

    pub fn offset(&self) -> usize {
        self.at
    }

    /// Skips blanks and comments, and returns the byte after them.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        match self.text.as_bytes().get(self.at) {
            Some(&byte @ (b'!'..=b'.' | b'0'..0x80)) => Some(byte),
            _ => self.peek_past_blanks(),
        }
    }

    fn peek_past_blanks(&mut self) -> Option<u8> {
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

    /// Appends the next value's BSON payload, with at least the selected fields, and returns its type.
    #[inline(always)]
    pub fn value(&mut self, selection: &Selection, out: &mut Vec<u8>) -> Parsed<Kind> {
        match self.peek() {
            Some(b'{') => self.document(selection, out),
            Some(b'[') => self.sequence(b']', selection, out).map(|()| Kind::Array),
            Some(quote @ (b'"' | b'\'')) => {
                let start = write::begin(out);
                self.string(quote, out)?;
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

    #[inline(always)]
    fn skip_value(&mut self) -> Parsed<()> {
        match skim::value_end(self.text.as_bytes(), self.at) {
            Some(end) => self.at = end,
            None => self.skip_unusual_value()?,
        }
        Ok(())
    }

    #[cold]
    fn skip_unusual_value(&mut self) -> Parsed<()> {
        self.value(&Selection::All, &mut Vec::new()).map(drop)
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

    #[inline(always)]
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
    fn expected(&self, what: &str) -> Box<SyntaxError> {
        match self.text[self.at..].chars().next() {
            Some(found) => fault(self.at, format!("expected {what}, found {found:?}")),
            None => fault(self.at, format!("expected {what}, but the text ends")),
        }
    }

    /// Parses the items between the opening bracket at the cursor and `close`, as the fields of a BSON document.
    #[inline(always)]
    fn items(
        &mut self,
        close: u8,
        out: &mut Vec<u8>,
        mut item: impl FnMut(&mut Self, &mut Vec<u8>) -> Parsed<()>,
    ) -> Parsed<()> {
        if self.depth == MAX_DEPTH {
            return Err(fault(self.at, format!("values are nested more than {MAX_DEPTH} levels deep")));
        }
        self.depth += 1;
        self.at += 1;
        let start = write::begin(out);
        while !self.eat(close) {
            item(self, out)?;
            if !self.eat(b',') && self.peek() != Some(close) {
                return Err(self.expected(&format!("',' or '{}'", char::from(close))));
            }
        }
        write::end(out, start);
        self.depth -= 1;
        self.is_shell &= self.depth > 0;
        Ok(())
    }

    fn sequence(&mut self, close: u8, selection: &Selection, out: &mut Vec<u8>) -> Parsed<()> {
        let mut index = 0usize;
        self.items(close, out, |parser, out| {
            let header = out.len();
            match index {
                ..10 => out.extend_from_slice(&[0, b'0' + index as u8, 0]),
                _ => out.extend([0].iter().chain(itoa::Buffer::new().format(index).as_bytes()).chain(&[0])),
            }
            index += 1;
            out[header] = parser.value(selection, out)? as u8;
            Ok(())
        })
    }

    fn document(&mut self, selection: &Selection, out: &mut Vec<u8>) -> Parsed<Kind> {
        let (offset, start) = (self.at, out.len());
        if let Some(kind) = self.plain_wrapper(out)? {
            return Ok(kind);
        }
        let (mut selection, mut is_first, mut may_wrap) = (selection, true, false);
        self.items(b'}', out, |parser, out| {
            let header = out.len();
            out.push(0);
            parser.name(out)?;
            // A wrapper's fields are not those of the value that it stands for.
            if std::mem::take(&mut is_first) && out.get(header + 1) == Some(&b'$') {
                (selection, may_wrap) = (&Selection::All, true);
            }
            let Some(inner) = selection.field(&out[header + 1..]) else {
                out.truncate(header);
                return parser.skip_value();
            };
            out.push(0);
            out[header] = parser.value(inner, out)? as u8;
            Ok(())
        })?;
        if !may_wrap {
            return Ok(Kind::Document);
        }
        let (end, wrapper) = (out.len(), out[start..].to_vec());
        match wrappers::unwrap(Document::new(&wrapper), self.purpose, out).map_err(|message| fault(offset, message))? {
            None => Ok(Kind::Document),
            Some(kind) => {
                out.drain(start..end);
                Ok(kind)
            }
        }
    }

    /// Reads `{"$name":"text"}` as exports write it, without building the document first.
    #[inline(always)]
    fn plain_wrapper(&mut self, out: &mut Vec<u8>) -> Parsed<Option<Kind>> {
        let bytes = self.text.as_bytes();
        if !self.rest().starts_with(b"{\"$") {
            return Ok(None);
        }
        let name = self.at + 2..skim::string_stop(bytes, self.at + 2, b'"');
        let inner = name.end + 3..skim::string_stop(bytes, name.end + 3, b'"');
        if bytes.get(name.end..inner.start) != Some(b"\":\"") || bytes.get(inner.end..inner.end + 2) != Some(b"\"}") {
            return Ok(None);
        }
        let kind = wrappers::unwrap_single(&self.text[name], Value::String(&bytes[inner.clone()]), self.purpose, out);
        let kind = kind.map_err(|message| fault(self.at, message))?;
        kind.inspect(|_| self.at = inner.end + 2);
        Ok(kind)
    }

    #[inline(always)]
    fn name(&mut self, out: &mut Vec<u8>) -> Parsed<()> {
        if !(self.peek() == Some(b'"') && self.plain_string(b'"', out)) {
            self.unusual_name(out)?;
        }
        if self.eat(b':') { Ok(()) } else { Err(self.expected("':'")) }
    }

    fn unusual_name(&mut self, out: &mut Vec<u8>) -> Parsed<()> {
        let (first, offset, start) = (self.peek(), self.at, out.len());
        self.is_shell |= first != Some(b'"');
        match first {
            Some(quote @ (b'"' | b'\'')) => self.string(quote, out)?,
            _ => match self.identifier() {
                "" => return Err(self.expected("a field name")),
                _ if self.rest().starts_with(b".") => {
                    return Err(fault(offset, "a field name with a dot needs quotes"));
                }
                name => out.extend_from_slice(name.as_bytes()),
            },
        }
        if out[start..].contains(&0) { Err(fault(offset, "a field name cannot contain a zero byte")) } else { Ok(()) }
    }

    /// Appends the quoted string at the cursor, unless it has an escape or a control character.
    #[inline(always)]
    fn plain_string(&mut self, quote: u8, out: &mut Vec<u8>) -> bool {
        let (bytes, start) = (self.text.as_bytes(), self.at + 1);
        let end = skim::string_stop(bytes, start, quote);
        if bytes.get(end) != Some(&quote) {
            return false;
        }
        if end - start <= 16 {
            // A copy of a fixed size is two instructions, not a call.
            let len = out.len() + end - start;
            out.extend_from_slice(&skim::window(bytes, start));
            out.truncate(len);
        } else {
            out.extend_from_slice(&bytes[start..end]);
        }
        self.at = end + 1;
        true
    }

    /// Appends the characters of the quoted string at the cursor.
    #[inline(always)]
    fn string(&mut self, quote: u8, out: &mut Vec<u8>) -> Parsed<()> {
        if self.plain_string(quote, out) { Ok(()) } else { self.escaped_string(quote, out) }
    }

    fn escaped_string(&mut self, quote: u8, out: &mut Vec<u8>) -> Parsed<()> {
        let offset = self.at;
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

    #[inline(always)]
    fn number(&mut self, out: &mut Vec<u8>) -> Parsed<Kind> {
        let (bytes, start) = (self.text.as_bytes(), self.at);
        let end = skim::digits_end(bytes, start);
        if !matches!((end - start, bytes.get(end)), (1..=18, Some(b',' | b'}' | b']'))) {
            return self.any_number(out);
        }
        self.at = end;
        let whole = bytes[start..end].iter().fold(0, |whole, digit| 10 * whole + i64::from(digit - b'0'));
        Ok(scalars::emit(Value::integer(whole), out))
    }

    fn any_number(&mut self, out: &mut Vec<u8>) -> Parsed<Kind> {
        let offset = self.at;
        self.at = skim::number_end(self.text.as_bytes(), offset).unwrap_or(offset);
        self.take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.'));
        let numeral = &self.text[offset..self.at];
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
                    self.sequence(b')', &Selection::All, &mut arguments)?;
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

#[cold]
fn fault(offset: usize, message: impl Into<String>) -> Box<SyntaxError> {
    Box::new(SyntaxError { offset, message: message.into() })
}
