//! `find`, `count` and `distinct`, as the pipelines that they stand for.

mod projection;

use aggrow_document::{Document, Kind, OwnedValue, Path, Result, Value, code, ensure, fail};

use crate::{Encode, Object, object};

/// The arguments of `find`. An empty document or a zero asks for nothing.
#[derive(Clone, Copy, Debug)]
pub struct Find<'a> {
    pub filter: Document<'a>,
    /// It may use `$slice`, `$elemMatch` and the positional `$`.
    pub projection: Document<'a>,
    /// It may be `{$natural: -1}`.
    pub sort: Document<'a>,
    pub skip: i64,
    pub limit: i64,
}

impl Default for Find<'_> {
    fn default() -> Self {
        Self { filter: Document::EMPTY, projection: Document::EMPTY, sort: Document::EMPTY, skip: 0, limit: 0 }
    }
}

impl<'a> Find<'a> {
    pub fn pipeline(&self) -> Result<OwnedValue> {
        Ok(self.stages()?.to_value())
    }

    pub fn stages(&self) -> Result<Vec<Object>> {
        let mut stages = Vec::from_iter(matching(self.filter));
        stages.extend(sorting(self.sort)?);
        stages.extend((self.skip != 0).then(|| object! {"$skip": self.skip}));
        stages.extend((self.limit != 0).then(|| object! {"$limit": self.limit}));
        stages.extend(projection::stages(self.projection, self.filter)?);
        Ok(stages)
    }

    /// A pipeline that gives `{n}`, the number of documents that would be found, or nothing if there are none.
    pub fn counting(&self) -> Result<OwnedValue> {
        let mut stages = Self { projection: Document::EMPTY, sort: Document::EMPTY, ..*self }.stages()?;
        stages.push(object! {"$count": "n"});
        Ok(stages.to_value())
    }

    /// The value that `_id` must equal, if the filter asks for nothing else.
    pub fn wanted_id(&self) -> Option<Value<'a>> {
        let id = match only_field(self.filter, "_id")? {
            Value::Document(test) if test.entries().any(|(name, _)| name.starts_with('$')) => only_field(test, "$eq")?,
            id => id,
        };
        // Null also matches a document without `_id`, which other people's files may hold.
        Some(id).filter(|id| !id.is_nullish() && !matches!(id.kind(), Kind::Regex | Kind::Array))
    }
}

fn only_field<'a>(document: Document<'a>, name: &str) -> Option<Value<'a>> {
    Some(document.get(name)).filter(|value| !value.is_missing() && document.len() == 1)
}

fn matching(filter: Document) -> Option<Object> {
    (!filter.is_empty()).then(|| object! {"$match": filter})
}

fn sorting(sort: Document) -> Result<Vec<Object>> {
    if sort.get("$natural").is_missing() {
        return Ok(Vec::from_iter((!sort.is_empty()).then(|| object! {"$sort": sort})));
    }
    match only_field(sort, "$natural").and_then(Value::as_whole) {
        Some(1) => Ok(Vec::new()),
        // Sorts are stable, so one by a field that no document has numbers them as they come.
        Some(-1) => Ok(vec![
            object! {"$replaceWith": object! {"document": "$$ROOT"}},
            object! {"$setWindowFields": object! {
                "sortBy": object! {"none": 1},
                "output": object! {"number": object! {"$documentNumber": object! {}}},
            }},
            object! {"$sort": object! {"number": -1}},
            object! {"$replaceWith": "$document"},
        ]),
        _ => fail!(code::BAD_VALUE, "$natural must be 1 or -1, and the only field of the sort"),
    }
}

/// A pipeline that gives `{value}` for each distinct value at the dotted `key`, in ascending order.
///
/// Each array on the way stands for its elements, unless the next part of the key is a position in it.
pub fn distinct(key: &str, filter: Document) -> Result<OwnedValue> {
    ensure!(!key.contains('\0'), 31032, "the key cannot hold a zero byte");
    ensure!(key.split('.').count() <= Document::MAX_DEPTH, code::OVERFLOW, "the key has too many parts");
    let keep = |value: &dyn Encode| object! {"$project": object! {"_id": 0, "value": value}};
    let unwind = object! {"$unwind": object! {"path": "$value", "preserveNullAndEmptyArrays": true}};
    let mut parts = key.split('.');
    let mut stages = Vec::from_iter(matching(filter));
    stages.push(keep(&field_of("$$ROOT", parts.next().unwrap_or_default())));
    for part in parts {
        let position = Path::position(part);
        let element = position.map(|position| object! {"$arrayElemAt": ("$value", position)});
        stages.extend(position.is_none().then(|| unwind.clone()));
        let otherwise = element.map_or("$$REMOVE".to_value(), |element| {
            object! {"$cond": (object! {"$isArray": "$value"}, element, "$$REMOVE")}.to_value()
        });
        stages.push(keep(&object! {"$cond": (is_document("$value"), field_of("$value", part), otherwise)}));
    }
    stages.extend([
        unwind,
        object! {"$match": object! {"value": object! {"$exists": true}}},
        object! {"$group": object! {"_id": "$value"}},
        // Inside a document, an array sorts as a whole and not by its least element.
        object! {"$project": object! {"_id": 0, "whole": object! {"value": "$_id"}}},
        object! {"$sort": object! {"whole": 1}},
        object! {"$replaceWith": "$whole"},
    ]);
    Ok(stages.to_value())
}

fn is_document(expression: &str) -> Object {
    object! {"$eq": (object! {"$type": expression}, "object")}
}

/// The expression for a field of any name. A path is preferred, since it lets the scan read less.
fn field_of(document: &str, name: &str) -> OwnedValue {
    match name.is_empty() || name.starts_with('$') {
        true => object! {"$getField": object! {"input": document, "field": object! {"$literal": name}}}.to_value(),
        false if document == "$$ROOT" => format!("${name}").to_value(),
        false => format!("{document}.{name}").to_value(),
    }
}
