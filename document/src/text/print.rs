//! Prints values as Extended JSON or as mongosh shows them.

use std::fmt::{self, Write};

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;

use super::scalars::OLD_BINARY;
use crate::calendar::Moment;
use crate::raw::split_string;
use crate::{Document, Result, Value, code, error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Extended JSON that keeps every type.
    Canonical,
    /// Extended JSON with plain numbers and readable dates.
    Relaxed,
    Shell,
}

/// The dates from 1970 to 9999, which relaxed Extended JSON spells out.
const READABLE_DATES: std::ops::Range<i64> = 0..253_402_300_800_000;

pub fn print(out: &mut String, value: Value, style: Style) -> Result<()> {
    Printer { out, style }.value(value).map_err(|_| error!(code::INVALID_BSON, "a string is not valid UTF-8"))
}

impl Value<'_> {
    /// Appends an int, a long or a double as relaxed Extended JSON does, but with no `.0`. Other types add nothing.
    #[inline]
    pub fn write_numeral(self, out: &mut Vec<u8>) {
        if let Some(whole) = self.as_integer() {
            out.extend_from_slice(itoa::Buffer::new().format(whole).as_bytes());
        } else if let Self::Double(number) = self {
            let mut buffer = ryu::Buffer::new();
            let numeral = double(number, &mut buffer);
            out.extend_from_slice(numeral.strip_suffix(".0").unwrap_or(numeral).as_bytes());
        }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Printer { out: f, style: Style::Shell }.value(*self)
    }
}

struct Printer<'a, W> {
    out: &'a mut W,
    style: Style,
}

impl<W: Write> Printer<'_, W> {
    fn value(&mut self, value: Value) -> fmt::Result {
        match value {
            Value::Null => self.out.write_str("null"),
            Value::Bool(flag) => self.out.write_str(if flag { "true" } else { "false" }),
            Value::String(text) => self.string(text),
            Value::Document(document) => self.items(document, false),
            Value::Array(array) => self.items(array, true),
            Value::Int(number) if self.style != Style::Canonical => {
                self.out.write_str(itoa::Buffer::new().format(number))
            }
            Value::Long(number) if self.style == Style::Relaxed => {
                self.out.write_str(itoa::Buffer::new().format(number))
            }
            Value::Double(number)
                if self.style == Style::Shell || (self.style == Style::Relaxed && number.is_finite()) =>
            {
                self.out.write_str(double(number, &mut ryu::Buffer::new()))
            }
            _ if self.style == Style::Shell => self.constructor(value),
            _ => self.wrapper(value),
        }
    }

    fn items(&mut self, document: Document, is_array: bool) -> fmt::Result {
        let (comma, colon) = if self.style == Style::Shell { (", ", ": ") } else { (",", ":") };
        self.out.write_char(if is_array { '[' } else { '{' })?;
        for (index, (name, value)) in document.fields().enumerate() {
            if index > 0 {
                self.out.write_str(comma)?;
            }
            if !is_array {
                self.name(name)?;
                self.out.write_str(colon)?;
            }
            self.value(value)?;
        }
        self.out.write_char(if is_array { ']' } else { '}' })
    }

    fn name(&mut self, name: &[u8]) -> fmt::Result {
        let is_bare = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$');
        if self.style == Style::Shell && !name.is_empty() && name.iter().all(is_bare) {
            return name.iter().try_for_each(|&byte| self.out.write_char(byte.into()));
        }
        self.string(name)
    }

    fn string(&mut self, bytes: &[u8]) -> fmt::Result {
        let text = match str::from_utf8(bytes) {
            Ok(text) => text.into(),
            Err(_) if self.style == Style::Shell => String::from_utf8_lossy(bytes),
            Err(_) => return Err(fmt::Error),
        };
        let mut rest = &*text;
        self.out.write_char('"')?;
        while let Some(stop) = rest.bytes().position(|byte| matches!(byte, ..0x20 | b'"' | b'\\')) {
            self.out.write_str(&rest[..stop])?;
            match rest.as_bytes()[stop] {
                b'\n' => self.out.write_str("\\n"),
                b'\r' => self.out.write_str("\\r"),
                0x08 => self.out.write_str("\\b"),
                0x0c => self.out.write_str("\\f"),
                b'\t' => self.out.write_str("\\t"),
                byte @ (b'"' | b'\\') => write!(self.out, "\\{}", char::from(byte)),
                byte => write!(self.out, "\\u{byte:04x}"),
            }?;
            rest = &rest[stop + 1..];
        }
        self.out.write_str(rest)?;
        self.out.write_char('"')
    }

    fn wrapped_numeral(&mut self, wrapper: &str, numeral: &str) -> fmt::Result {
        ["{\"", wrapper, "\":\"", numeral, "\"}"].into_iter().try_for_each(|piece| self.out.write_str(piece))
    }

    /// Prints the template with a value in place of each `?`.
    fn fill(&mut self, template: &str, values: &[Value]) -> fmt::Result {
        let mut values = values.iter();
        template.split('?').try_for_each(|piece| {
            self.out.write_str(piece)?;
            values.next().map_or(Ok(()), |&value| self.value(value))
        })
    }

    fn wrapper(&mut self, value: Value) -> fmt::Result {
        match value {
            Value::Int(number) => self.wrapped_numeral("$numberInt", itoa::Buffer::new().format(number)),
            Value::Long(number) => self.wrapped_numeral("$numberLong", itoa::Buffer::new().format(number)),
            Value::Double(number) => self.wrapped_numeral("$numberDouble", double(number, &mut ryu::Buffer::new())),
            Value::Decimal(number) => self.wrapped_numeral("$numberDecimal", &number.to_string()),
            Value::ObjectId(id) => self.wrapped_numeral("$oid", &bson::oid::ObjectId::from_bytes(id).to_hex()),
            Value::Date(millis) if self.style == Style::Relaxed && READABLE_DATES.contains(&millis) => {
                let text = Moment(millis).to_string();
                write!(self.out, r#"{{"$date":"{}Z"}}"#, text.trim_end_matches(".000"))
            }
            Value::Date(millis) => write!(self.out, r#"{{"$date":{{"$numberLong":"{millis}"}}}}"#),
            Value::Timestamp(stamp) => {
                write!(self.out, r#"{{"$timestamp":{{"t":{},"i":{}}}}}"#, stamp >> 32, stamp as u32)
            }
            Value::Binary(subtype, bytes) => {
                write!(self.out, r#"{{"$binary":{{"base64":"{}","subType":"{subtype:02x}"}}}}"#, base64(subtype, bytes))
            }
            Value::Regex(regex) => self.fill(
                r#"{"$regularExpression":{"pattern":?,"options":?}}"#,
                &[Value::String(regex.pattern()), Value::String(regex.options())],
            ),
            Value::Symbol(text) => self.fill(r#"{"$symbol":?}"#, &[Value::String(text)]),
            Value::Code(text) => self.fill(r#"{"$code":?}"#, &[Value::String(text)]),
            Value::CodeWithScope(payload) => {
                let (code, scope) = split_string(&payload[4..]);
                self.fill(r#"{"$code":?,"$scope":?}"#, &[Value::String(code), Value::Document(Document::new(scope))])
            }
            Value::DbPointer(payload) => {
                let (namespace, id) = split_string(payload);
                let parts = [Value::String(namespace), Value::decode(crate::Kind::ObjectId, id)];
                self.fill(r#"{"$dbPointer":{"$ref":?,"$id":?}}"#, &parts)
            }
            Value::MinKey => self.out.write_str(r#"{"$minKey":1}"#),
            Value::MaxKey => self.out.write_str(r#"{"$maxKey":1}"#),
            _ => self.out.write_str(r#"{"$undefined":true}"#),
        }
    }

    fn constructor(&mut self, value: Value) -> fmt::Result {
        match value {
            Value::Missing => self.out.write_str("missing"),
            Value::Undefined => self.out.write_str("undefined"),
            Value::MinKey => self.out.write_str("MinKey()"),
            Value::MaxKey => self.out.write_str("MaxKey()"),
            Value::Long(number) => write!(self.out, "Long(\"{number}\")"),
            Value::Decimal(number) => write!(self.out, "Decimal128(\"{number}\")"),
            Value::ObjectId(id) => write!(self.out, "ObjectId(\"{}\")", bson::oid::ObjectId::from_bytes(id)),
            Value::Date(millis) if (0..=9999).contains(&Moment(millis).date().year) => {
                write!(self.out, "ISODate(\"{}Z\")", Moment(millis))
            }
            Value::Date(millis) => write!(self.out, "new Date({millis})"),
            Value::Timestamp(stamp) => write!(self.out, "Timestamp({}, {})", stamp >> 32, stamp as u32),
            Value::Binary(subtype, bytes) => write!(self.out, "BinData({subtype}, \"{}\")", base64(subtype, bytes)),
            Value::Regex(regex) => {
                self.fill("RegExp(?, ?)", &[Value::String(regex.pattern()), Value::String(regex.options())])
            }
            _ => self.wrapper(value),
        }
    }
}

fn double(number: f64, buffer: &mut ryu::Buffer) -> &str {
    match number {
        f64::INFINITY => "Infinity",
        f64::NEG_INFINITY => "-Infinity",
        _ => buffer.format(number),
    }
}

fn base64(subtype: u8, bytes: &[u8]) -> impl fmt::Display {
    let bytes = if subtype == OLD_BINARY { bytes.get(4..).unwrap_or_default() } else { bytes };
    Base64Display::new(bytes, &BASE64_STANDARD)
}
