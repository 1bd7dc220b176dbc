//! Reads strict JSON, in which `{"$date": …}` is a document like any other. `None` is a failure.

use std::borrow::Cow;

use aggrow_document::{Document, Kind, Value, write};
use hashbrown::HashMap;

pub const MAX_DEPTH: usize = 200;

/// The type and BSON payload of the one value in the text, which ends at any zero byte.
pub fn parse(text: &str) -> Option<(Kind, Vec<u8>)> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text).split('\0').next()?;
    let (mut reader, mut payload) = (Reader(text), Vec::new());
    let kind = reader.value(0, &mut payload)?;
    reader.peek().is_none().then_some((kind, payload))
}

struct Reader<'a>(&'a str);

impl<'a> Reader<'a> {
    fn peek(&mut self) -> Option<u8> {
        self.0 = self.0.trim_start_matches([' ', '\t', '\n', '\r']);
        self.0.bytes().next()
    }

    fn take(&mut self, size: usize) -> &'a str {
        let (taken, rest) = self.0.split_at(size);
        self.0 = rest;
        taken
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.take(found.into());
        found
    }

    fn value(&mut self, depth: usize, out: &mut Vec<u8>) -> Option<Kind> {
        let value = match self.peek()? {
            b'[' => return self.items(Kind::Array, depth + 1, out),
            b'{' => return self.items(Kind::Document, depth + 1, out),
            b'"' => return self.string().map(|text| Value::text(&text).encode(out)).map(|()| Kind::String),
            _ => match self.take(self.0.find([',', ']', '}', ' ', '\t', '\n', '\r']).unwrap_or(self.0.len())) {
                "null" => Value::Null,
                "true" => Value::Bool(true),
                "false" => Value::Bool(false),
                numeral => number(numeral)?,
            },
        };
        value.encode(out);
        Some(value.kind())
    }

    fn items(&mut self, kind: Kind, depth: usize, out: &mut Vec<u8>) -> Option<Kind> {
        let close = if kind == Kind::Array { b']' } else { b'}' };
        let (start, mut count) = (write::begin(out), 0);
        self.take(1);
        (depth <= MAX_DEPTH).then_some(())?;
        while !self.eat(close) {
            (count == 0 || self.eat(b',')).then_some(())?;
            let name = match kind {
                Kind::Array => count.to_string().into(),
                _ => self.string().filter(|name| !name.contains('\0') && self.eat(b':'))?,
            };
            let mut field = None;
            write::field_with(out, name.as_bytes(), |out| {
                field = self.value(depth, out);
                field.unwrap_or(Kind::Missing)
            });
            field?;
            count += 1;
        }
        write::end(out, start);
        if kind == Kind::Document && count > 1 {
            merge_repeated_names(out, start);
        }
        Some(kind)
    }

    fn string(&mut self) -> Option<Cow<'a, str>> {
        self.eat(b'"').then_some(())?;
        let mut text = Cow::Borrowed("");
        loop {
            text += self.take(self.0.bytes().position(|byte| matches!(byte, b'"' | b'\\' | ..0x20))?);
            match self.take(1) {
                "\"" => return Some(text),
                "\\" => text.to_mut().push(self.escape()?),
                _ => return None,
            }
        }
    }

    fn escape(&mut self) -> Option<char> {
        if let Some(index) = br#""\/bfnrt"#.iter().position(|&letter| self.0.bytes().next() == Some(letter)) {
            self.take(1);
            return Some(b"\"\\/\x08\x0c\n\r\t"[index].into());
        }
        let first = self.code_unit("u")?;
        char::from_u32(first.into()).or_else(|| char::decode_utf16([first, self.code_unit("\\u")?]).next()?.ok())
    }

    fn code_unit(&mut self, prefix: &str) -> Option<u16> {
        let (digits, rest) = self.0.strip_prefix(prefix)?.split_at_checked(4)?;
        self.0 = rest;
        u16::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
    }
}

fn number(numeral: &str) -> Option<Value<'static>> {
    let is_digit_at = |text: &str, at| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    let unsigned = numeral.strip_prefix('-').unwrap_or(numeral);
    let is_strict = is_digit_at(unsigned, 0)
        && !(unsigned.starts_with('0') && is_digit_at(unsigned, 1))
        && unsigned.find('.').is_none_or(|point| is_digit_at(unsigned, point + 1));
    let double = || numeral.parse().ok().filter(|number: &f64| number.is_finite()).map(Value::Double);
    numeral.parse().ok().map(Value::integer).or_else(double).filter(|_| is_strict)
}

/// A repeated name of the document at `start` keeps its first place and its last value.
fn merge_repeated_names(out: &mut Vec<u8>, start: usize) {
    let fields = Document::new(&out[start..]).fields();
    let mut latest: HashMap<&[u8], Value> = fields.clone().collect();
    if latest.len() < fields.clone().count() {
        let mut merged = Vec::new();
        write::document(&mut merged, fields.filter_map(|(name, _)| Some((name, latest.remove(name)?))));
        drop(latest);
        out.splice(start.., merged);
    }
}
