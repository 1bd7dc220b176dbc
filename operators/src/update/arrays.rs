//! `$push` and `$addToSet`.

use std::cmp::Ordering;

use aggrow_document::code::{BAD_VALUE, TYPE_MISMATCH};
use aggrow_document::{Document, Path, Result, Value, ensure, error, fail, write};

use crate::collation::Collation;
use crate::options::Options;

pub struct Push<'a> {
    pub items: Vec<Value<'a>>,
    /// Where the items go. If negative, it counts from the end.
    position: i64,
    /// Each key's path in an element, and whether it is descending.
    sort: Vec<(Path, bool)>,
    /// How many elements are kept: the first, or if negative the last.
    slice: i64,
}

impl<'a> Push<'a> {
    pub fn parse(operand: Value<'a>) -> Result<Self> {
        let modifiers = match operand {
            Value::Document(modifiers) if !modifiers.get("$each").is_missing() => modifiers,
            _ => return Ok(Self { items: vec![operand], position: i64::MAX, sort: Vec::new(), slice: i64::MAX }),
        };
        let options = Options::new(modifiers, &["$each", "$position", "$slice", "$sort"])
            .map_err(|error| error!(BAD_VALUE, "$push: {}", error.message()))?;
        let whole = |name| match options.raw(name) {
            Some(given) => {
                given.as_whole().ok_or_else(|| error!(BAD_VALUE, "{name} takes a whole number, not {given}"))
            }
            None => Ok(i64::MAX),
        };
        Ok(Self {
            items: each(modifiers, BAD_VALUE)?,
            position: whole("$position")?,
            sort: options.raw("$sort").map(sort_keys).transpose()?.unwrap_or_default(),
            slice: whole("$slice")?,
        })
    }

    /// Appends the new array and returns true, unless the old one stays.
    pub fn apply(&self, old: Value, collation: &Collation, out: &mut Vec<u8>) -> Result<bool> {
        let mut elements: Vec<Value> = elements(old, "$push")?.values().collect();
        let at = boundary(self.position, elements.len());
        elements.splice(at..at, self.items.iter().copied());
        if !self.sort.is_empty() {
            elements.sort_by(|&a, &b| self.compare(a, b, collation));
        }
        let (front, back) = elements.split_at(boundary(self.slice, elements.len()));
        let kept = if self.slice < 0 { back } else { front };
        let changes =
            old.is_missing() || !self.items.is_empty() || !self.sort.is_empty() || kept.len() < elements.len();
        if changes {
            write::array(out, kept.iter().copied());
        }
        Ok(changes)
    }

    fn compare(&self, a: Value, b: Value, collation: &Collation) -> Ordering {
        let order = |(path, is_descending): &(Path, bool)| {
            let order = collation.compare(sort_key(a, path), sort_key(b, path));
            if *is_descending { order.reverse() } else { order }
        };
        self.sort.iter().map(order).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }
}

/// The place that is so many elements from the start or, if negative, from the end.
fn boundary(distance: i64, len: usize) -> usize {
    let within = distance.unsigned_abs().min(len as u64) as usize;
    if distance < 0 { len - within } else { within }
}

fn sort_keys(sort: Value) -> Result<Vec<(Path, bool)>> {
    let key = |path, direction: Value| match direction.as_f64() {
        Some(sign @ (1.0 | -1.0)) => Ok((path, sign < 0.0)),
        _ => fail!(BAD_VALUE, "$sort takes 1, -1 or a document of them, not {direction}"),
    };
    let field = |(name, direction): (&str, Value)| {
        ensure!(!name.split('.').any(str::is_empty), BAD_VALUE, "the path '{name}' in $sort has an empty part");
        key(Path::parse_lenient(name)?, direction)
    };
    match sort {
        Value::Document(fields) if !fields.is_empty() => fields.entries().map(field).collect(),
        _ => Ok(vec![key(Path::default(), sort)?]),
    }
}

/// A path starts in a document, and enters an array only by a position.
fn sort_key<'a>(element: Value<'a>, path: &Path) -> Value<'a> {
    let step = |value, (level, name): (usize, &aggrow_document::Name)| match value {
        Value::Document(fields) => fields.get(name),
        Value::Array(items) if level > 0 => items.get(name),
        _ => Value::Missing,
    };
    path.iter().enumerate().fold(element, step).or_null()
}

pub struct AddToSet<'a> {
    pub items: Vec<Value<'a>>,
    /// The first of each set of equal items, in sort order.
    distinct: Vec<usize>,
}

impl<'a> AddToSet<'a> {
    pub fn parse(operand: Value<'a>, collation: &Collation) -> Result<Self> {
        let items = match operand {
            Value::Document(modifiers) if matches!(modifiers.fields().next(), Some((b"$each", _))) => {
                let items = each(modifiers, TYPE_MISMATCH)?;
                ensure!(modifiers.len() == 1, BAD_VALUE, "$addToSet takes nothing beside $each");
                items
            }
            _ => vec![operand],
        };
        let mut distinct: Vec<usize> = (0..items.len()).collect();
        distinct.sort_by(|&a, &b| collation.compare(items[a], items[b]));
        distinct.dedup_by(|a, b| collation.compare(items[*a], items[*b]).is_eq());
        Ok(Self { items, distinct })
    }

    /// Appends the new array and returns true, unless the old one stays.
    pub fn apply(&self, old: Value, collation: &Collation, out: &mut Vec<u8>) -> Result<bool> {
        let elements = elements(old, "$addToSet")?;
        let mut new = vec![Value::Missing; self.items.len()];
        self.distinct.iter().for_each(|&item| new[item] = self.items[item]);
        for element in elements.values() {
            if let Ok(at) = self.distinct.binary_search_by(|&item| collation.compare(self.items[item], element)) {
                new[self.distinct[at]] = Value::Missing;
            }
        }
        new.retain(|item| !item.is_missing());
        let changes = old.is_missing() || !new.is_empty();
        if changes {
            write::array(out, elements.values().chain(new));
        }
        Ok(changes)
    }
}

fn each(modifiers: Document<'_>, code: i32) -> Result<Vec<Value<'_>>> {
    match modifiers.get("$each") {
        Value::Array(items) => Ok(items.values().collect()),
        other => fail!(code, "$each takes an array, not {}", other.kind()),
    }
}

fn elements<'a>(old: Value<'a>, operator: &str) -> Result<Document<'a>> {
    match old {
        Value::Array(elements) => Ok(elements),
        Value::Missing => Ok(Document::EMPTY),
        _ => fail!(BAD_VALUE, "{operator} needs an array, but found {}", old.kind()),
    }
}
