//! Seeded documents, in which each field's name says what it usually holds.

use aggrow::Value;
use aggrow_document::Decimal;
use aggrow_document::calendar::{MILLIS_PER_DAY, Moment};
use fastrand::Rng;

use crate::tree::Tree;

#[rustfmt::skip]
pub const FIELDS: [&str; 22] = [
    "int", "small", "long", "double", "ratio", "decimal", "bool", "date", "word", "text", "numeral", "day", "unit", "zone",
    "id", "stamp", "binary", "ints", "words", "vector", "doc", "docs",
];

const WORDS: [&str; 12] = ["apple", "Apple", "banana", "fig", "a", "b", "cherry", "éclair", "Zoë", "10", "9", "kiwi"];
const UNITS: [&str; 9] = ["year", "quarter", "month", "week", "day", "hour", "minute", "second", "millisecond"];
const ZONES: [&str; 7] =
    ["UTC", "America/New_York", "Europe/London", "Asia/Kolkata", "Australia/Lord_Howe", "America/Sao_Paulo", "-03:30"];
/// Days on which some of those zones change their clocks, and the end of a leap February.
const ODD_DAYS: [i64; 7] = [18_700, 18_938, 18_714, 18_931, 18_720, 17_839, 18_321];

pub fn pick<T: Clone>(random: &mut Rng, items: &[T]) -> T {
    items[random.usize(..items.len())].clone()
}

/// A value of the kind that the field usually holds.
pub fn usual(random: &mut Rng, field: &str) -> Tree {
    let several = |random: &mut Rng, field| Tree::Array((0..random.usize(..5)).map(|_| usual(random, field)).collect());
    let value = match field {
        "int" if random.bool() => Value::Int(random.i32(-3..8)),
        "int" => Value::Int(random.i32(-1000..1000)),
        "small" => Value::Int(random.i32(1..6)),
        "long" => Value::Long(random.i64(-1 << 40..1 << 40) >> random.u32(..40)),
        "double" => Value::Double(f64::from(random.i32(-40_000..40_000) >> random.u32(..12)) / 8.0),
        "ratio" => Value::Double(f64::from(random.i32(0..1000)) / 1000.0),
        "decimal" => Value::Decimal(Decimal::from_scaled(random.i128(-99_999..99_999), 2)),
        "bool" => Value::Bool(random.bool()),
        "date" => Value::Date(date(random)),
        "word" => Value::text(pick(random, &WORDS)),
        "unit" => Value::text(pick(random, &UNITS)),
        "zone" => Value::text(pick(random, &ZONES)),
        "id" => Value::ObjectId(std::array::from_fn(|index| if index == 0 { 0x60 } else { random.u8(..) })),
        "stamp" => Value::Timestamp(random.u64(1 << 32..1 << 63)),
        "binary" => return Value::Binary(0, &random.u32(..).to_le_bytes()).into(),
        "text" => {
            return Tree::text(&(0..random.usize(..6)).map(|_| pick(random, &WORDS)).collect::<Vec<_>>().join(" "));
        }
        "numeral" => return Tree::text(&random.i32(-99..9999).to_string()),
        "day" => return Tree::text(&Moment(date(random)).to_string()[..10]),
        "ints" => return several(random, "int"),
        "words" => return several(random, "word"),
        "docs" => return several(random, "entry"),
        "vector" => return Tree::Array((0..3).map(|_| usual(random, "double")).collect()),
        "doc" => return Tree::document([("a", usual(random, "int")), ("b", usual(random, "word"))]),
        "entry" => return Tree::document([("k", usual(random, "word")), ("v", usual(random, "int"))]),
        _ => Value::Null,
    };
    value.into()
}

fn date(random: &mut Rng) -> i64 {
    match random.u8(..4) {
        0 => pick(random, &ODD_DAYS) * MILLIS_PER_DAY + random.i64(-48..48) * 1_800_000,
        _ => random.i64(1_500_000_000_000..1_700_000_000_000),
    }
}

/// The document in a row, which has that number in `_id` and `n`.
pub fn document(row: usize, mut value: impl FnMut(&str) -> Tree) -> Tree {
    let number = Tree::from(Value::Int(row as i32));
    Tree::document(
        [("_id", number.clone()), ("n", number)].into_iter().chain(FIELDS.map(|field| (field, value(field)))),
    )
}

/// Documents in which every field holds its usual kind of value.
pub fn tidy(seed: u64, rows: usize) -> impl Iterator<Item = Tree> {
    let mut random = Rng::with_seed(seed);
    (0..rows).map(move |row| document(row, |field| usual(&mut random, field)))
}
