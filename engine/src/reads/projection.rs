//! Writes the projection of a `find` as stages.
//!
//! `$elemMatch` is a computed field. `$slice` and the positional `$` keep their field, which a later stage cuts down.

use aggrow_document::{Document, Name, OwnedValue, Path, Result, Value, ensure, fail};

use super::{is_document, only_field};
use crate::{Encode, Object, object};

/// Carries the position that the filter matched past the `$project` that may drop what the filter reads.
const POSITION: &str = "__matched position__";

/// The expressions for a cut nest a few levels for each part of its path.
const MAX_CUT_DEPTH: usize = 16;

/// What a projection says about one path.
enum Entry<'a> {
    Listed(bool),
    Computed(Value<'a>),
    /// The arguments that follow the array.
    Slice(Vec<i32>),
    Element(Document<'a>),
    Positional,
}

pub fn stages(projection: Document, filter: Document) -> Result<Vec<Object>> {
    let mut entries = Vec::new();
    gather("", projection, &mut entries)?;
    if entries.iter().all(|(_, entry)| matches!(entry, Entry::Listed(_) | Entry::Computed(_))) {
        return Ok(Vec::from_iter((!projection.is_empty()).then(|| object! {"$project": projection})));
    }
    check_collisions(&entries)?;
    let includes = is_inclusion(&entries);
    let (mut project, mut cuts) = (Object::default(), Vec::new());
    let set = |name: &str, value: Object| object! {"$set": object! {name: value}};
    for (path, entry) in &entries {
        let name = path.to_string();
        match entry {
            Entry::Listed(is_kept) => project.push(&name, is_kept),
            Entry::Computed(expression) => project.push(&name, expression),
            Entry::Element(query) if includes => project.push(&name, first_match(&name, *query)),
            Entry::Element(query) => cuts.push(set(&name, first_match(&name, *query))),
            Entry::Slice(arguments) => {
                project.push(&name, includes.then_some(true));
                cuts.push(set(&path[0], sliced(&format!("${}", path[0]), &path[1..], arguments)));
            }
            Entry::Positional => {
                project.push(&name, true);
                project.push(POSITION, object! {"$_matchedPosition": filter});
                cuts.insert(0, set(&path[0], matched(&format!("${}", path[0]), &path[1..])));
                cuts.push(object! {"$unset": POSITION});
            }
        }
    }
    let project = (!project.document().is_empty()).then(|| object! {"$project": project});
    Ok(project.into_iter().chain(cuts).collect())
}

fn gather<'a>(prefix: &str, fields: Document<'a>, entries: &mut Vec<(Path, Entry<'a>)>) -> Result<()> {
    for (name, value) in fields.entries() {
        let written = format!("{prefix}{name}");
        ensure!(!written.contains(".$."), 31394, "the positional $ in '{written}' must end its path");
        let has = |wanted: fn(&Entry) -> bool| entries.iter().any(|(_, entry)| wanted(entry));
        let has_positional = || has(|entry| matches!(entry, Entry::Positional));
        let is_flag = value.is_number() || matches!(value, Value::Bool(_));
        let entry = match value {
            _ if written.ends_with(".$") => {
                ensure!(!matches!(value, Value::Document(_)), 31271, "'{written}' takes no expression or document");
                ensure!(is_flag, 31308, "'{written}' takes no literal");
                ensure!(value.is_truthy(), 31395, "'{written}' cannot be excluded");
                ensure!(!has_positional(), 31276, "a projection has at most one positional $");
                ensure!(!has(|entry| matches!(entry, Entry::Element(_))), 31256, "$ cannot be used with $elemMatch");
                ensure!(written != ".$", 5392900, "the positional $ must follow a field");
                Entry::Positional
            }
            Value::Document(call) if let Some(query) = only_field(call, "$elemMatch") => {
                let Value::Document(query) = query else { fail!(31274, "$elemMatch takes a document") };
                ensure!(!written.contains('.'), 31275, "$elemMatch cannot project the nested field '{written}'");
                ensure!(!has_positional(), 31255, "$elemMatch cannot be used with the positional $");
                Entry::Element(query)
            }
            Value::Document(call) if let Some(arguments) = only_field(call, "$slice").and_then(slice_arguments) => {
                Entry::Slice(arguments)
            }
            Value::Document(nested) if nested.entries().next().is_some_and(|(name, _)| !name.starts_with('$')) => {
                gather(&format!("{written}."), nested, entries)?;
                continue;
            }
            _ if is_flag => Entry::Listed(value.is_truthy()),
            _ => Entry::Computed(value),
        };
        let path = Path::parse(written.strip_suffix(".$").unwrap_or(&written))?;
        let is_too_deep = matches!(entry, Entry::Slice(_) | Entry::Positional) && path.len() > MAX_CUT_DEPTH;
        ensure!(!is_too_deep, 15, "$slice and $ apply to paths of at most {MAX_CUT_DEPTH} parts");
        entries.push((path, entry));
    }
    Ok(())
}

/// `None` if it is not `limit` or `[skip, limit]`, and so is the expression of the same name.
fn slice_arguments(operand: Value) -> Option<Vec<i32>> {
    let whole = |value: Value| value.as_f64().map(|number| number as i32);
    let Value::Array(items) = operand else { return whole(operand).map(|limit| vec![limit]) };
    items.values().map(whole).collect::<Option<Vec<_>>>().filter(|items| matches!(items[..], [_, 1..=i32::MAX]))
}

fn check_collisions(entries: &[(Path, Entry)]) -> Result<()> {
    for (position, (path, _)) in entries.iter().enumerate() {
        for (earlier, _) in &entries[..position] {
            ensure!(!earlier.starts_with(path), 31250, "the path '{path}' collides with another");
            ensure!(!path.starts_with(earlier), 31249, "the path '{path}' collides with one that leads to it");
        }
    }
    Ok(())
}

/// The first entry that takes a side decides. `_id` and the operators have a say only if none does.
fn is_inclusion(entries: &[(Path, Entry)]) -> bool {
    let is_id = |path: &Path| matches!(&path[..], [only] if &**only == "_id");
    let has = |wanted: fn(&Entry) -> bool| entries.iter().any(|(_, entry)| wanted(entry));
    let side = entries.iter().find_map(|(path, entry)| match entry {
        Entry::Listed(is_kept) if !is_id(path) => Some(*is_kept),
        Entry::Computed(_) | Entry::Positional => Some(true),
        _ => None,
    });
    side.unwrap_or(has(|entry| matches!(entry, Entry::Listed(true))) || !has(|entry| matches!(entry, Entry::Slice(_))))
}

fn first_match(name: &str, query: Document) -> Object {
    let position = object! {"$_matchedPosition": object! {name: object! {"$elemMatch": query}}};
    let element = object! {"$slice": (format!("${name}"), "$$position", 1)};
    let result = object! {"$cond": (object! {"$isNumber": "$$position"}, element, "$$REMOVE")};
    object! {"$let": object! {"vars": object! {"position": position}, "in": result}}
}

fn if_array(value: &str, then: impl Encode, otherwise: impl Encode) -> Object {
    object! {"$cond": (object! {"$isArray": value}, then, otherwise)}
}

/// `value`, with its field `name` changed if it is a document.
fn with_field(value: &str, name: &str, change: impl Fn(&str) -> Object) -> Object {
    let changed = object! {"field": name, "input": value, "value": change(&format!("{value}.{name}"))};
    object! {"$cond": (is_document(value), object! {"$setField": changed}, value)}
}

/// `value`, with the arrays at `path` inside it sliced. The path leads through arrays, but not through nested ones.
fn sliced(value: &str, path: &[Name], arguments: &[i32]) -> Object {
    let Some((name, rest)) = path.split_first() else {
        let operands = [Value::text(value)].into_iter().chain(arguments.iter().copied().map(Value::Int));
        return if_array(value, object! {"$slice": Vec::from_iter(operands)}, value);
    };
    // A document is treated as an array of one, so that the rest of the path is written out only once.
    let each = with_field("$$this", name, |field| sliced(field, rest, arguments));
    let all = object! {"$map": object! {"input": if_array(value, value, [value]), "in": each}};
    let one = object! {"$cond": (is_document(value), object! {"$first": "$$all"}, value)};
    let result = object! {"$cond": (object! {"$isArray": value}, "$$all", one)};
    object! {"$let": object! {"vars": object! {"all": all}, "in": result}}
}

/// `value`, with the first array on the way to `path` reduced to the element that the filter matched.
fn matched(value: &str, path: &[Name]) -> Object {
    let otherwise: OwnedValue = match path.split_first() {
        Some((name, rest)) => with_field(value, name, |field| matched(field, rest)).to_value(),
        None => value.to_value(),
    };
    if_array(value, object! {"$_matchedElement": (value, format!("${POSITION}"))}, otherwise)
}
