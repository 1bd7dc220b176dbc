//! Digests of strings and bytes, and the key of a hashed index.

use aggrow_document::column::Builder;
use aggrow_document::{Column, Document, Kind, Result, Rounding, Value, code, fail};
use md5::{Digest, Md5};
use sha2::Sha256;
use xxhash_rust::xxh64::xxh64;

use super::convert::binary::{UPPER_HEX, write_hex};
use super::rows::{self, Row, Wrote};
use super::stringify::code_and_scope;
use crate::expression::Expr;
use crate::expression::operator::{Absent, Kernel, Named, Operator, Signature};

pub const OPERATORS: &[Operator] = &[
    Operator::new("$hash", DIGEST, Kernel::Columns(hash)).unfolded().guarded_by(1),
    Operator::new("$hexHash", DIGEST, Kernel::Columns(hex_hash)).unfolded().guarded_by(1),
    Operator::new(
        "$toHashedIndexKey",
        Signature::Custom(|_, operand, context| Ok(vec![Expr::parse_operand(operand, context)?])),
        Kernel::Columns(|only| Ok(hashed_index_keys(&only[0]))),
    )
    .unoptimized()
    .infallible(),
];

const DIGEST: Signature = Signature::Named(&Named {
    parameters: &[("input", Absent::Fails(code::FAILED_TO_PARSE)), ("algorithm", Absent::Fails(code::FAILED_TO_PARSE))],
    not_a_document: code::FAILED_TO_PARSE,
    unknown: code::FAILED_TO_PARSE,
});

/// Hands on the digest of the row's input, unless that is null.
#[inline]
fn digest<T>(row: Row, take: impl FnOnce(&[u8]) -> T) -> Result<Option<T>> {
    let input = match row.get(0) {
        Value::String(bytes) | Value::Binary(_, bytes) => bytes,
        input if input.is_nullish() => return Ok(None),
        input => fail!(10754000, "only a string or binary data can be hashed, not {}", input.kind()),
    };
    Ok(Some(match row.get(1) {
        Value::String(b"md5") => take(&Md5::digest(input)),
        Value::String(b"sha256") => take(&Sha256::digest(input)),
        Value::String(b"xxh64") => take(&xxh64(input, 0).to_be_bytes()),
        name @ Value::String(_) => fail!(10754002, "the algorithm of a hash is md5, sha256 or xxh64, not {name}"),
        name => fail!(10754001, "the algorithm of a hash must be a string, not {}", name.kind()),
    }))
}

fn hash(columns: &[Column]) -> Result<Column> {
    let mut digests = Builder::with_capacity(columns[0].len());
    rows::each(columns, |row| {
        if digest(row, |bytes| digests.push(Value::Binary(0, bytes)))?.is_none() {
            digests.push(Value::Null);
        }
        Ok(())
    })?;
    Ok(digests.finish())
}

fn hex_hash(columns: &[Column]) -> Result<Column> {
    rows::strings(columns, |row, out| {
        Ok(digest(row, |bytes| write_hex(bytes, UPPER_HEX, out))?.map_or(Wrote::Null, |()| Wrote::String))
    })
}

fn hashed_index_keys(column: &Column) -> Column {
    const SEED: [u8; 4] = [0; 4];
    let (values, mut message) = (column.values(), SEED.to_vec());
    let keys = values.iter().map(|value| {
        message.truncate(SEED.len());
        describe(value.or_null(), None, &mut message);
        let digest = Md5::digest(&message);
        i64::from_le_bytes(std::array::from_fn(|at| digest[at]))
    });
    Column::longs(keys.collect::<Vec<_>>())
}

/// Appends the bytes that a hashed index digests, in which every number is a long.
fn describe(value: Value, name: Option<&[u8]>, out: &mut Vec<u8>) {
    out.extend_from_slice(&canonical_type(value.kind()).to_le_bytes());
    if let Some(name) = name {
        out.extend_from_slice(name);
        out.push(0);
    }
    let long = match value {
        Value::Document(fields) | Value::Array(fields) => return describe_fields(fields, out),
        Value::CodeWithScope(payload) => {
            let (code, scope) = code_and_scope(payload);
            out.extend_from_slice(code);
            out.push(0);
            return describe_fields(scope, out);
        }
        Value::Int(number) => number.into(),
        // MongoDB's conversion wraps around at this one value, and indexes on disk depend on it.
        Value::Double(number) if number == -(i64::MIN as f64) => i64::MIN,
        Value::Double(number) => number as i64,
        Value::Decimal(number) => number.to_i64(Rounding::HalfEven).unwrap_or_else(|| number.to_f64() as i64),
        _ => return value.encode(out),
    };
    out.extend_from_slice(&long.to_le_bytes());
}

fn describe_fields(fields: Document, out: &mut Vec<u8>) {
    fields.fields().for_each(|(name, field)| describe(field, Some(name), out));
    describe(Value::Missing, None, out);
}

/// MongoDB's number for each place in the sort order.
fn canonical_type(kind: Kind) -> i32 {
    const BY_RANK: [i32; 17] = [-1, 0, 5, 10, 15, 20, 25, 30, 35, 40, 45, 47, 50, 55, 60, 65, 127];
    BY_RANK[usize::from(kind.rank()) - 1]
}
