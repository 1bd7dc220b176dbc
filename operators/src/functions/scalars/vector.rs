//! Binary data of the vector subtype: a byte for the elements' type, a count of padding bits, and the elements.

use aggrow_document::{Document, Result, Value, ensure, fail};

use super::convert::binary::ByteOrder;

pub const SUBTYPE: u8 = 9;

const BITS: u8 = 0x10;
const BYTES: u8 = 0x03;
const FLOATS: u8 = 0x27;

/// The elements, as booleans, ints or doubles.
pub fn unpack(vector: &[u8], order: ByteOrder) -> Result<Vec<Value<'static>>> {
    let (kind, padding, data) = match vector {
        [] => return Ok(Vec::new()),
        [_] => fail!(10506601, "a vector's header is cut short"),
        [kind, padding, data @ ..] => (*kind, usize::from(*padding), data),
    };
    ensure!(matches!(kind, BITS | BYTES | FLOATS), 10506600, "a vector has the unknown element type {kind:#04x}");
    ensure!(padding < if kind == BITS { 8 } else { 1 }, 10506606, "this vector cannot have {padding} bits of padding");
    Ok(match kind {
        BITS => {
            let bits = 0..(8 * data.len()).saturating_sub(padding);
            bits.map(|bit| Value::Bool(data[bit / 8] & (0x80 >> (bit % 8)) != 0)).collect()
        }
        BYTES => data.iter().map(|&byte| Value::Int((byte as i8).into())).collect(),
        _ => {
            let (floats, rest) = data.as_chunks();
            ensure!(rest.is_empty(), 10506602, "a vector of floats ends in the middle of one");
            floats.iter().map(|&bytes| Value::Double(f32::from_le_bytes(order.arrange(bytes)).into())).collect()
        }
    })
}

/// The narrowest vector that holds the array, if there is one.
pub fn pack(array: Document, order: ByteOrder) -> Result<Option<Vec<u8>>> {
    let mut kind = BITS;
    for element in array.values() {
        let is_byte = element.as_whole().is_some_and(|whole| i8::try_from(whole).is_ok());
        match element {
            Value::Bool(_) | Value::Int(0 | 1) => {}
            Value::Int(_) | Value::Double(_) if is_byte => kind = if kind == BITS { BYTES } else { kind },
            Value::Double(_) => kind = FLOATS,
            _ => return Ok(None),
        }
    }
    let mut vector = vec![kind, 0];
    for (index, element) in array.values().enumerate() {
        match (kind, element.as_f64()) {
            (BITS, _) => {
                vector.resize(3 + index / 8, 0);
                vector[2 + index / 8] |= u8::from(element.is_truthy()) << (7 - index % 8);
                vector[1] = 7 - (index % 8) as u8;
            }
            (BYTES, Some(number)) => vector.push(number as i8 as u8),
            (_, Some(number)) => vector.extend(order.arrange((number as f32).to_le_bytes())),
            (_, None) => fail!(if kind == BYTES { 16003 } else { 16005 }, "a vector cannot mix booleans and numbers"),
        }
    }
    Ok(Some(vector))
}
