//! One form, and one hash, for all the values that MongoDB holds equal.

use std::hash::BuildHasher;

use aggrow_document::order::equal;
use aggrow_document::{Column, Value, sort_key};
use foldhash::fast::FixedState;

/// The plainest value that equals this one. `None` if only its sort key shows what it equals.
#[inline(always)]
pub fn plainest(value: Value) -> Option<Value> {
    match value {
        Value::Int(number) => Some(Value::Long(number.into())),
        Value::Symbol(text) => Some(Value::String(text)),
        Value::Undefined => Some(Value::Missing),
        Value::Double(_) | Value::Decimal(_) if value.is_nan() => Some(Value::Double(f64::NAN)),
        Value::Double(_) => Some(value.as_whole().map_or(value, Value::Long)),
        Value::Decimal(number) => {
            let double = || Some(Value::Double(number.to_f64())).filter(|&double| equal(double, value));
            Some(value.as_whole().map(Value::Long).or_else(double).unwrap_or_else(|| Value::Decimal(number.trimmed())))
        }
        Value::Document(_) | Value::Array(_) | Value::CodeWithScope(_) => None,
        _ => Some(value),
    }
}

#[inline(always)]
pub fn mix(word: u64) -> u64 {
    let product = u128::from(word ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

#[inline(always)]
fn hash(value: Value) -> u64 {
    match plainest(value) {
        Some(Value::Long(number) | Value::Date(number)) => number as u64,
        Some(Value::Double(number)) => number.to_bits(),
        Some(Value::String(text)) => FixedState::default().hash_one(text),
        Some(Value::ObjectId(id)) => FixedState::default().hash_one(id),
        Some(Value::Decimal(number)) => FixedState::default().hash_one(number.to_bytes()),
        _ => hash_sort_key(value),
    }
}

fn hash_sort_key(value: Value) -> u64 {
    let mut key = Vec::new();
    sort_key::append(&mut key, value, false);
    FixedState::default().hash_one(key)
}

/// A hash of each row's keys, which depends on their values alone.
#[expect(clippy::redundant_closure, reason = "the closure makes each typed loop inline the hash")]
pub fn hashes(keys: &[Column]) -> Vec<u64> {
    let hashes = keys.iter().map(|key| {
        key.map_to_words(
            #[inline(always)]
            |value| hash(value),
        )
    });
    let combine = |mut hashes: Vec<u64>, next: Vec<u64>| {
        hashes.iter_mut().zip(next).for_each(|(hash, next)| *hash = mix(*hash) ^ next);
        hashes
    };
    let mut hashes = hashes.reduce(combine).unwrap_or_default();
    // The multiplier differs from the tables', or all of a partition's groups would crowd the same slots.
    hashes.iter_mut().for_each(|hash| *hash = (*hash ^ *hash >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93));
    hashes
}

/// Which of 256 partitions each row belongs to, by the byte of its hash that is `level` below the highest.
pub fn partition(keys: &[Column], level: u32) -> Vec<u8> {
    hashes(keys).into_iter().map(|hash| (hash << (8 * level) >> 56) as u8).collect()
}
