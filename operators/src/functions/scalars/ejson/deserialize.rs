//! Replaces each wrapper with the value that it stands for. The rules are stricter than those for reading a file.

use aggrow_document::calendar::{MILLIS_PER_DAY, days_from_civil};
use aggrow_document::{Decimal, Document, Kind, Result, Value, code, error, fail, write};
use jiff::civil::Time;

use super::{emit, nest};
use crate::functions::scalars::convert::binary::{Format, UUID, object_id};
use crate::functions::scalars::convert::numbers::parse_double;

const WRAPPERS: [&str; 17] = [
    "$binary",
    "$code",
    "$date",
    "$dbPointer",
    "$maxKey",
    "$minKey",
    "$numberDecimal",
    "$numberDouble",
    "$numberInt",
    "$numberLong",
    "$oid",
    "$regularExpression",
    "$scope",
    "$symbol",
    "$timestamp",
    "$undefined",
    "$uuid",
];

pub fn value(input: Value, depth: usize, out: &mut Vec<u8>) -> Result<Kind> {
    match input {
        Value::Document(fields)
            if fields.entries().any(|(name, _)| name.starts_with('$') && WRAPPERS.contains(&name)) =>
        {
            unwrap(fields, depth, out)
                .ok_or_else(|| error!(code::CONVERSION_FAILURE, "{input} is not valid Extended JSON"))
        }
        Value::Document(fields) | Value::Array(fields) => {
            nest(input.kind(), fields.fields(), depth, out, |field, out| value(field, depth + 1, out))
        }
        Value::Null | Value::Bool(_) | Value::Int(_) | Value::Long(_) | Value::Double(_) | Value::String(_) => {
            Ok(emit(input, out))
        }
        _ => fail!(code::CONVERSION_FAILURE, "Extended JSON cannot hold a bare {}", input.kind()),
    }
}

/// The values of a document that has exactly these fields.
fn parts<'a, const N: usize>(document: Value<'a>, names: [&str; N]) -> Option<[Value<'a>; N]> {
    let Value::Document(fields) = document else { return None };
    Some(names.map(|name| fields.get(name)))
        .filter(|parts| fields.len() == N && !parts.iter().any(|part| part.is_missing()))
}

fn unwrap(wrapper: Document, depth: usize, out: &mut Vec<u8>) -> Option<Kind> {
    if let Some([Value::String(code), scope]) = parts(Value::Document(wrapper), ["$code", "$scope"]) {
        let start = write::begin(out);
        Value::Code(code).encode(out);
        value(scope, depth + 1, out).ok().filter(|&kind| kind == Kind::Document)?;
        // The payload begins with its size as a document does, and the scope's last byte is its last.
        out.pop();
        write::end(out, start);
        return Some(Kind::CodeWithScope);
    }
    let (name, inner) = wrapper.entries().next().filter(|_| wrapper.len() == 1)?;
    let value = match (name, inner) {
        ("$numberInt", _) => Value::Int(integer(inner)?.try_into().ok()?),
        ("$numberLong", _) => Value::Long(integer(inner)?),
        ("$numberDouble", _) => Value::Double(parse_double(numeral(inner)?)?),
        ("$numberDecimal", _) => Value::Decimal(Decimal::parse_truncating(numeral(inner)?)?),
        ("$oid", Value::String(text)) => object_id(text)?,
        ("$symbol", Value::String(text)) => Value::Symbol(text),
        ("$code", Value::String(text)) => Value::Code(text),
        ("$minKey", Value::Int(1)) => Value::MinKey,
        ("$maxKey", Value::Int(1)) => Value::MaxKey,
        ("$undefined", Value::Bool(true)) => Value::Undefined,
        ("$date", Value::String(_)) => Value::Date(date(inner.as_str()?)?),
        ("$date", _) => Value::Date(integer(parts(inner, ["$numberLong"])?[0])?),
        ("$timestamp", _) => {
            let [seconds, counter] = parts(inner, ["t", "i"])?.map(|part| Some(u64::from(part.as_integer()? as u32)));
            Value::Timestamp(seconds? << 32 | counter?)
        }
        ("$uuid", Value::String(text)) => {
            return Some(emit(Value::Binary(UUID, &Format::Uuid.decode(text, UUID)?), out));
        }
        ("$binary", _) => {
            let [Value::String(base64), subtype] = parts(inner, ["base64", "subType"])? else { return None };
            let subtype = u8::from_str_radix(subtype.as_str().filter(|digits| !digits.starts_with('+'))?, 16).ok()?;
            return Some(emit(Value::Binary(subtype, &Format::Base64.decode(base64, 0)?), out));
        }
        ("$regularExpression", _) => {
            for part in parts(inner, ["pattern", "options"])? {
                out.extend_from_slice(part.as_str().filter(|text| !text.contains('\0'))?.as_bytes());
                out.push(0);
            }
            return Some(Kind::Regex);
        }
        ("$dbPointer", _) => {
            let [namespace @ Value::String(_), Value::String(id)] = parts(inner, ["$ref", "$id"])? else { return None };
            namespace.encode(out);
            object_id(id)?.encode(out);
            return Some(Kind::DbPointer);
        }
        _ => return None,
    };
    Some(emit(value, out))
}

/// As in C, `0x` begins a hexadecimal numeral and `0` an octal one.
fn integer(numeral: Value) -> Option<i64> {
    let text = numeral.as_str()?;
    let (radix, digits) = match text.strip_prefix(['+', '-']).unwrap_or(text) {
        digits if digits.starts_with("0x") || digits.starts_with("0X") => (16, &digits[2..]),
        digits => (if digits.starts_with('0') { 8 } else { 10 }, digits),
    };
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?);
    (if text.starts_with('-') { -magnitude } else { magnitude }).try_into().ok()
}

/// Refuses all but one spelling of NaN and of each infinity.
fn numeral(value: Value<'_>) -> Option<&str> {
    value.as_str().filter(|text| matches!(*text, "NaN" | "Infinity" | "-Infinity") || !text.contains(['n', 'N']))
}

/// `YYYY-MM-DDTHH:MM`, optional seconds and milliseconds, and a zone. Days past a month's end run into the next.
fn date(text: &str) -> Option<i64> {
    fn digits<T: std::str::FromStr>(text: &str, count: usize) -> Option<T> {
        text.parse().ok().filter(|_| text.len() == count && text.bytes().all(|byte| byte.is_ascii_digit()))
    }
    let (day, rest) = text.split_once('T')?;
    let (time, zone) = rest.split_at(rest.find(['Z', '+', '-'])?);
    let [year, month, day] = day.split('-').collect::<Vec<_>>().try_into().ok()?;
    let within = |text, count, least, most| digits(text, count).filter(|number| (least..=most).contains(number));
    let days = days_from_civil(within(year, 4, 1970, 9999)?, within(month, 2, 1, 12)?, 1) + within(day, 2, 1, 31)? - 1;
    let (clock, millis) = match time.split_once('.') {
        Some((clock, fraction)) if clock.len() == 8 && !fraction.is_empty() => {
            (clock, digits(&format!("{fraction:0<3}"), 3)?)
        }
        _ => (time, 0),
    };
    let zone_minutes = match zone.split_at(1) {
        ("Z", "") => 0,
        ("Z", _) => return None,
        (sign, offset) => {
            let (hours, minutes) = offset.split_once(':').or_else(|| offset.split_at_checked(2))?;
            let offset = Time::new(digits(hours, 2)?, digits(minutes, 2)?, 0, 0).ok()?.duration_since(Time::MIN);
            offset.as_mins() * if sign == "-" { -1 } else { 1 }
        }
    };
    let mut units = clock.splitn(3, ':').map(|unit| digits(unit, 2));
    let time = Time::new(units.next()??, units.next()??, units.next().unwrap_or(Some(0))?, 0).ok()?;
    let seconds = time.duration_since(Time::MIN).as_secs() - 60 * zone_minutes;
    Some(days * MILLIS_PER_DAY + 1000 * seconds + millis).filter(|&millis| millis >= 0)
}
