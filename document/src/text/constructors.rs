//! The constructors of mongosh and the legacy shell, such as `ISODate(…)`.

use super::scalars::{self, Read, emit, integer, string};
use crate::{Kind, Value};

/// Appends the value that the constructor makes.
pub fn call(name: &str, arguments: &[Value], out: &mut Vec<u8>) -> Read<Kind> {
    let value = match (name, arguments) {
        ("ObjectId", &[id]) => scalars::object_id(string(id)?)?,
        ("ISODate" | "Date", []) => Value::Date(jiff::Timestamp::now().as_millisecond()),
        ("ISODate" | "Date", &[date]) => scalars::date(date)?,
        ("NumberInt" | "Int32", &[number]) => Value::Int(integer(number)?),
        ("NumberLong" | "Long", &[number]) => Value::Long(integer(number)?),
        ("Double", &[number]) => Value::Double(scalars::double(&numeral(number))?),
        ("NumberDecimal" | "Decimal128", &[number]) => scalars::decimal(&numeral(number))?,
        ("Timestamp", &[Value::Document(parts)]) => scalars::timestamp(parts.get("t"), parts.get("i"))?,
        ("Timestamp", &[seconds, counter]) => scalars::timestamp(seconds, counter)?,
        ("MinKey", []) => Value::MinKey,
        ("MaxKey", []) => Value::MaxKey,
        ("BSONSymbol", &[Value::String(symbol)]) => Value::Symbol(symbol),
        ("Code", &[Value::String(code)]) => Value::Code(code),
        ("Code", &[Value::String(code), Value::Document(scope)]) => {
            return Ok(scalars::code_with_scope(code, scope, out));
        }
        ("UUID", &[text]) => return scalars::uuid(string(text)?, out),
        ("RegExp" | "BSONRegExp", &[pattern]) => return scalars::regex(string(pattern)?, "", out),
        ("RegExp" | "BSONRegExp", &[pattern, options]) => {
            return scalars::regex(string(pattern)?, string(options)?, out);
        }
        ("Binary.createFromBase64", &[text]) => return call(name, &[text, Value::Int(0)], out),
        ("BinData", &[subtype, text]) | ("Binary.createFromBase64", &[text, subtype]) => {
            return Ok(scalars::binary(integer(subtype)?, scalars::base64(string(text)?)?, out));
        }
        ("HexData", &[subtype, text]) => {
            return Ok(scalars::binary(integer(subtype)?, scalars::hex(string(text)?)?, out));
        }
        _ => {
            return Err(format!(
                "{name}({}) is not a known constructor; JavaScript is not run",
                super::join(arguments)
            ));
        }
    };
    Ok(emit(value, out))
}

fn numeral(number: Value) -> String {
    match number {
        Value::Long(number) => number.to_string(),
        Value::Double(number) => number.to_string(),
        _ => number.as_str().map_or_else(|| number.to_string(), str::to_owned),
    }
}
