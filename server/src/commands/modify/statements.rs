//! Checks the statements of a batch of writes.

use aggrow::{Document, Kind, Result, Selection, Update, Value, Write, code, ensure, fail};

use super::KEEPS_EMPTY_TIMESTAMPS;
use crate::commands::insert;
use crate::options::*;
use crate::request::Request;

pub struct Statement<'a> {
    pub write: Write<'a>,
    pub hint: Value<'a>,
}

/// `bulkWrite` has names of its own for the same things.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spelling {
    Command,
    Bulk,
}

pub const HINT: (&str, Kinds) = ("hint", ANY);
pub const COLLATION: (&str, Kinds) = ("collation", NULLABLE_DOCUMENT);
pub const SORT: (&str, Kinds) = ("sort", NULLABLE_DOCUMENT);
pub const ARRAY_FILTERS: (&str, Kinds) = ("arrayFilters", NULLABLE_ARRAY);
const MULTI: (&str, Kinds) = ("multi", NULLABLE_BOOL);
const UPSERT: (&str, Kinds) = ("upsert", NULLABLE_BOOL);

impl<'a> Statement<'a> {
    pub fn update(request: &Request<'a>, statement: Document<'a>, spelling: Spelling) -> Result<Self> {
        let [filter, change, constants] = match spelling {
            Spelling::Command => ["q", "u", "c"],
            Spelling::Bulk => ["filter", "updateMods", "constants"],
        };
        #[rustfmt::skip]
        let known = [
            ("update", NULLABLE_NUMBER), (filter, NULLABLE_DOCUMENT), (change, ANY), UPSERT, MULTI,
            (constants, NULLABLE_DOCUMENT), SORT, COLLATION, HINT, ARRAY_FILTERS,
        ];
        let options = Options::new(statement, &known[usize::from(spelling == Spelling::Command)..])?;
        let selection = selection(request, options, required(options.document(filter), filter)?);
        let update = Update { constants: options.document(constants), ..update(options, selection, change)? };
        if spelling == Spelling::Command {
            ensure!(!(selection.is_many && options.has("sort")), code::FAILED_TO_PARSE, "multi takes no sort");
        }
        Ok(Self { write: Write::Update(update), hint: hint(options)? })
    }

    pub fn delete(request: &Request<'a>, statement: Document<'a>, spelling: Spelling) -> Result<Self> {
        let (filter, known): (_, &Known) = match spelling {
            Spelling::Command => ("q", &[("q", NULLABLE_DOCUMENT), ("limit", ANY), COLLATION, HINT]),
            Spelling::Bulk => {
                ("filter", &[("delete", NULLABLE_NUMBER), ("filter", NULLABLE_DOCUMENT), MULTI, COLLATION, HINT])
            }
        };
        let options = Options::new(statement, known)?;
        let mut selection = selection(request, options, required(options.document(filter), filter)?);
        if spelling == Spelling::Command {
            selection.is_many = match given(options, "limit")? {
                limit if limit.as_whole() == Some(1) => false,
                limit if limit.as_whole() == Some(0) => true,
                // MongoDB reads whatever is no number as 0, and so deletes every match on a slip such as "1".
                limit => fail!(code::FAILED_TO_PARSE, "the limit of a delete is 0 or 1, not {limit}"),
            };
        }
        Ok(Self { write: Write::Delete(selection), hint: hint(options)? })
    }
}

/// A required option, which may be null.
fn given<'a>(options: Options<'a>, name: &str) -> Result<Value<'a>> {
    required(Some(options.all().get(name)).filter(|value| !value.is_missing()), name)
}

pub fn selection<'a>(request: &Request<'a>, options: Options<'a>, filter: Document<'a>) -> Selection<'a> {
    let natural = options.document("hint").filter(|hint| !hint.get("$natural").is_missing());
    let is_many = options.is_set("multi");
    Selection {
        filter,
        is_many,
        sort: options.document("sort").or(natural.filter(|_| !is_many)).unwrap_or(Document::EMPTY),
        collation: options.document_or_empty("collation"),
        variables: request.options.document_or_empty("let"),
    }
}

/// The update whose operators, replacement or pipeline are the option of that name.
pub fn update<'a>(options: Options<'a>, selection: Selection<'a>, name: &str) -> Result<Update<'a>> {
    let change = given(options, name)?;
    match change {
        Value::Document(_) => {}
        Value::Array(stages) => stages.values().try_for_each(aggrow::check_stage)?,
        _ => fail!(code::FAILED_TO_PARSE, "{name} must be a document or a pipeline, not {}", change.kind()),
    }
    let has_array_filters = options.items("arrayFilters", DOCUMENT)?.is_some_and(|filters| !filters.is_empty());
    Ok(Update { selection, change, is_upsert: options.is_set("upsert"), constants: None, has_array_filters })
}

pub fn hint(options: Options<'_>) -> Result<Value<'_>> {
    let hint = options.all().get("hint");
    let is_valid = matches!(hint.kind(), Kind::Missing | Kind::String | Kind::Document);
    ensure!(is_valid, code::FAILED_TO_PARSE, "a hint is the name or the key of an index, not {}", hint.kind());
    Ok(hint)
}

/// The whole document that a write stores, if it has empty timestamps to fill in.
pub fn stamped(request: &Request, write: Write) -> Option<Vec<u8>> {
    let (Write::Insert(whole) | Write::Update(Update { change: Value::Document(whole), .. })) = write else {
        return None;
    };
    insert::stamped(whole).filter(|_| !request.options.is_set(KEEPS_EMPTY_TIMESTAMPS.0))
}

pub fn with_document<'a>(write: Write<'a>, whole: &'a Option<Vec<u8>>) -> Write<'a> {
    match (write, whole.as_deref().map(Document::new)) {
        (Write::Insert(_), Some(whole)) => Write::Insert(whole),
        (Write::Update(update), Some(whole)) => Write::Update(Update { change: Value::Document(whole), ..update }),
        _ => write,
    }
}
