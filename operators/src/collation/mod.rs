//! How strings compare.

mod locales;
mod parse;
mod provider;

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use aggrow_document::column::{Builder, Data, MemoKey};
use aggrow_document::{Column, Kind, OwnedValue, Value, order, write};
use icu_collator::Collator;

/// A language's rules for comparing strings. The default is the simple collation, which compares their bytes.
#[derive(Clone, Default)]
pub struct Collation(Option<Arc<Rules>>);

struct Rules {
    collator: Collator,
    specification: OwnedValue,
    memo: MemoKey,
}

impl Collation {
    pub fn is_simple(&self) -> bool {
        self.0.is_none()
    }

    /// Whether values of this type may compare differently than they do under the simple collation.
    pub fn affects(&self, kind: Kind) -> bool {
        !self.is_simple() && may_hold_text(kind)
    }

    #[inline]
    pub fn compare(&self, a: Value, b: Value) -> Ordering {
        match (&self.0, a, b) {
            (Some(rules), Value::String(a), Value::String(b)) => rules.collator.as_borrowed().compare_utf8(a, b),
            _ if self.affects(a.kind()) && self.affects(b.kind()) => {
                order::compare(self.key(a).get(), self.key(b).get())
            }
            _ => order::compare(a, b),
        }
    }

    /// A value that compares plainly as this one does under the collation.
    pub fn key(&self, value: Value) -> OwnedValue {
        let Some(rules) = self.0.as_ref().filter(|_| may_hold_text(value.kind())) else { return value.into() };
        let mut payload = Vec::new();
        OwnedValue::from_payload(rules.write_key(value, &mut payload), &payload)
    }

    /// The [`key`](Self::key) of each row.
    pub fn keys(&self, column: &Column) -> Column {
        let Some(rules) = self.0.as_ref().filter(|_| column.has_kind(may_hold_text).has_true()) else {
            return column.clone();
        };
        let by_layout = match column.data() {
            Data::Constant(value) => Some(Column::constant(self.key(value.get()), column.len())),
            Data::Dictionary(dictionary) => dictionary.map(rules.memo, |entries| Some(self.keys(entries))),
            Data::Lists(lists) if column.gaps().is_none() => {
                Some(lists.with_elements(self.keys(lists.elements())).into())
            }
            _ => None,
        };
        by_layout.unwrap_or_else(|| {
            let mut keys = Builder::with_capacity(column.len());
            column.values().iter().for_each(|value| keys.push_with(|out| rules.write_key(value, out)));
            keys.finish()
        })
    }
}

fn may_hold_text(kind: Kind) -> bool {
    matches!(kind, Kind::String | Kind::Symbol | Kind::Document | Kind::Array)
}

impl Rules {
    /// Appends the BSON payload of a value's key. Field names are not collated.
    fn write_key(&self, value: Value, out: &mut Vec<u8>) -> Kind {
        match value {
            Value::String(text) | Value::Symbol(text) => {
                let start = write::begin(out);
                let Ok(()) = self.collator.as_borrowed().write_sort_key_utf8_to(text, out);
                out.push(0);
                let size = (out.len() - start - 4) as u32;
                out[start..start + 4].copy_from_slice(&size.to_le_bytes());
            }
            Value::Document(document) | Value::Array(document) => {
                let start = write::begin(out);
                for (name, value) in document.fields() {
                    write::field_with(out, name, |out| self.write_key(value, out));
                }
                write::end(out, start);
            }
            _ => value.encode(out),
        }
        value.kind()
    }
}

impl fmt::Debug for Collation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(rules) => rules.specification.fmt(f),
            None => f.write_str("{locale: \"simple\"}"),
        }
    }
}
