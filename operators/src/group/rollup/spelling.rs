//! An extra key that keeps apart the values that MongoDB holds equal, such as 1 and 1.0.

use aggrow_document::column::Builder;
use aggrow_document::{Column, Kind, Value};

/// Whether another type has values that equal this one's, and is taken as the plainer.
fn is_marked(kind: Kind) -> bool {
    matches!(kind, Kind::Long | Kind::Double) || is_spelled_out(kind)
}

/// Whether equal values may differ even within the type.
fn is_spelled_out(kind: Kind) -> bool {
    use Kind::*;
    matches!(kind, Decimal | Symbol | Undefined | Document | Array | CodeWithScope)
}

fn is_negative_zero(value: Value) -> bool {
    matches!(value, Value::Double(number) if number == 0.0 && number.is_sign_negative())
}

fn spell(out: &mut Vec<u8>, position: usize, value: Value) {
    if is_marked(value.kind()) {
        out.extend((position as u16).to_le_bytes());
        out.push(value.kind() as u8);
        if is_spelled_out(value.kind()) || is_negative_zero(value) {
            value.encode(out);
        }
    }
}

/// Two rows whose keys are equal have the same spelling only if the keys are identical.
pub fn spelling(keys: &[Column], len: usize) -> Column {
    let marked: Vec<_> = keys.iter().enumerate().filter(|(_, key)| key.has_kind(is_marked).has_true()).collect();
    let is_uniform = |key: &Column| {
        let is_all = |kind| !key.has_kind(|other| other == kind).has_false();
        is_all(Kind::Long) || (is_all(Kind::Double) && !key.test(is_negative_zero).has_true())
    };
    let rows = if marked.iter().all(|(_, key)| is_uniform(key)) { 1 } else { len };
    let marked: Vec<_> = marked.into_iter().map(|(position, key)| (position, key.slice(0, rows).values())).collect();
    let (mut spellings, mut bytes) = (Builder::with_capacity(rows), Vec::new());
    for row in 0..rows {
        bytes.clear();
        marked.iter().for_each(|(position, values)| spell(&mut bytes, *position, values.get(row)));
        spellings.push(Value::Binary(0, &bytes));
    }
    let spellings = spellings.finish();
    if rows == 1 { Column::constant(spellings.values().get(0), len) } else { spellings }
}
