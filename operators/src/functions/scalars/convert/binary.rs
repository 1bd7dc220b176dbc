//! Binary data as text and as numbers. `None` is a failure.

use aggrow_document::{Kind, Value};
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::{Engine, alphabet};
use bumpalo::Bump;

pub const UUID: u8 = 4;

pub const LOWER_HEX: &[u8; 16] = b"0123456789abcdef";
pub const UPPER_HEX: &[u8; 16] = b"0123456789ABCDEF";

const LENIENT: GeneralPurposeConfig = GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
pub const BASE64: GeneralPurpose = GeneralPurpose::new(&alphabet::STANDARD, LENIENT);
const BASE64_URL: GeneralPurpose = GeneralPurpose::new(
    &alphabet::URL_SAFE,
    LENIENT.with_encode_padding(false).with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// A UUID's own spelling, or else base64. It cannot be decoded.
    Auto,
    Base64,
    Base64Url,
    Hex,
    Utf8,
    Uuid,
}

impl Format {
    pub fn encode(self, subtype: u8, bytes: &[u8]) -> Option<Vec<u8>> {
        let mut text = Vec::new();
        match self {
            Self::Auto | Self::Uuid if subtype == UUID && bytes.len() == 16 => {
                for group in [0..4, 4..6, 6..8, 8..10, 10..16] {
                    write_hex(&bytes[group], LOWER_HEX, &mut text);
                    text.push(b'-');
                }
                text.pop();
            }
            Self::Uuid => return None,
            Self::Auto | Self::Base64 => text = BASE64.encode(bytes).into(),
            Self::Base64Url => text = BASE64_URL.encode(bytes).into(),
            Self::Hex => write_hex(bytes, UPPER_HEX, &mut text),
            Self::Utf8 => text = str::from_utf8(bytes).ok()?.into(),
        }
        Some(text)
    }

    pub fn decode(self, text: &[u8], subtype: u8) -> Option<Vec<u8>> {
        match self {
            _ if (self == Self::Uuid) != (subtype == UUID) => None,
            Self::Auto => None,
            Self::Base64 => BASE64.decode(text).ok(),
            Self::Base64Url => BASE64_URL.decode(text).ok(),
            Self::Hex => read_hex(text),
            Self::Utf8 => str::from_utf8(text).ok().map(Vec::from),
            Self::Uuid => {
                let uuid = bson::Uuid::parse_str(str::from_utf8(text).ok().filter(|text| text.len() == 36)?).ok()?;
                Some(uuid.bytes().into())
            }
        }
    }
}

#[inline]
pub fn write_hex(bytes: &[u8], digits: &[u8; 16], out: &mut Vec<u8>) {
    out.extend(bytes.iter().flat_map(|&byte| [digits[usize::from(byte >> 4)], digits[usize::from(byte & 15)]]));
}

fn read_hex(text: &[u8]) -> Option<Vec<u8>> {
    let (pairs, []) = text.as_chunks() else { return None };
    let digit = |byte: u8| char::from(byte).to_digit(16);
    pairs.iter().map(|&[high, low]| Some((digit(high)? << 4 | digit(low)?) as u8)).collect()
}

pub fn object_id(text: &[u8]) -> Option<Value<'static>> {
    Some(Value::ObjectId(bson::oid::ObjectId::parse_str(str::from_utf8(text).ok()?).ok()?.bytes()))
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum ByteOrder {
    #[default]
    Little,
    Big,
}

impl ByteOrder {
    /// Turns bytes in this order into little-endian ones, or the other way round.
    pub fn arrange<const N: usize>(self, mut bytes: [u8; N]) -> [u8; N] {
        if self == Self::Big {
            bytes.reverse();
        }
        bytes
    }

    pub fn read(self, bytes: &[u8], kind: Kind) -> Option<Value<'static>> {
        let whole = match *bytes {
            [a] => (a as i8).into(),
            [a, b] => i16::from_le_bytes(self.arrange([a, b])).into(),
            [a, b, c, d] => i32::from_le_bytes(self.arrange([a, b, c, d])).into(),
            _ => i64::from_le_bytes(self.arrange(bytes.try_into().ok()?)),
        };
        match (kind, bytes.len()) {
            (Kind::Int, ..=4) => Some(Value::Int(whole as i32)),
            (Kind::Long, _) => Some(Value::Long(whole)),
            (Kind::Double, 4) => Some(Value::Double(f32::from_bits(whole as u32).into())),
            (Kind::Double, 8) => Some(Value::Double(f64::from_bits(whole as u64))),
            _ => None,
        }
    }

    pub fn write<'a>(self, number: Value, arena: &'a Bump) -> Option<&'a [u8]> {
        match number {
            Value::Int(number) => Some(arena.alloc(self.arrange(number.to_le_bytes()))),
            Value::Long(number) => Some(arena.alloc(self.arrange(number.to_le_bytes()))),
            Value::Double(number) => Some(arena.alloc(self.arrange(number.to_le_bytes()))),
            _ => None,
        }
    }
}
