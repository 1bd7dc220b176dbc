//! Indexes, which are recorded and listed but not built. The engine takes them as advice on bloom filters.

use aggrow::{Document, Encode, Kind, Object, Properties, Result, Value, code, ensure, error, fail, object};

use super::collections::refuse_view;
use super::{Access, Command, cursor};
use crate::errors::*;
use crate::options::*;
use crate::request::Request;
use crate::service::now;

pub const COMMANDS: &[Command] = &[
    Command::new(
        "createIndexes",
        Access::Write,
        &[("indexes", NULLABLE_ARRAY), ("ignoreUnknownIndexOptions", NULLABLE_TRUTH), ("commitQuorum", ANY)],
        create_indexes,
    ),
    Command::new(
        "dropIndexes",
        Access::Write,
        &[("index", &[Kind::String, Kind::Document, Kind::Array])],
        drop_indexes,
    ),
    Command::new("listIndexes", Access::Read, &[("cursor", NULLABLE_DOCUMENT)], list_indexes),
];

const MAX_INDEXES: usize = 64;
const ID_INDEX: &str = "_id_";

const OPTIONS: &Known = &[
    ("v", &[Kind::Int, Kind::Long, Kind::Double, Kind::Decimal]),
    ("key", DOCUMENT),
    ("name", &[Kind::String]),
    ("ns", ANY),
    ("background", TRUTH),
    ("unique", TRUTH),
    ("sparse", TRUTH),
    ("hidden", BOOL),
    ("expireAfterSeconds", ANY),
    ("partialFilterExpression", DOCUMENT),
    ("wildcardProjection", DOCUMENT),
    ("collation", DOCUMENT),
    ("storageEngine", DOCUMENT),
];

pub fn id_index() -> Object {
    object! {"v": 2, "key": object! {"_id": 1}, "name": ID_INDEX}
}

/// A collection's indexes, starting with the one on `_id`.
pub fn all(properties: &Properties) -> Vec<Object> {
    let recorded = if let Value::Array(recorded) = properties.get("indexes") { recorded } else { Document::EMPTY };
    let recorded = recorded
        .values()
        .filter_map(|index| if let Value::Document(index) = index { Some(index.into()) } else { None });
    [id_index()].into_iter().chain(recorded).collect()
}

fn record(properties: &mut Properties, indexes: &[Object]) {
    properties.set("indexes", indexes[1..].to_value().get());
}

/// What a client may know an index by: its name, or its key.
fn is_called(index: &Object, name_or_key: Value) -> bool {
    ["name", "key"].iter().any(|field| aggrow::order::equal(index.document().get(field), name_or_key))
}

/// A hint changes nothing, but as in MongoDB it must name an index that exists.
pub fn check_hint(request: &Request) -> Result<()> {
    check_hint_on(request, request.options.all().get("hint"), || request.collection())
}

pub fn check_hint_on(
    request: &Request,
    hint: Value,
    collection: impl Fn() -> Result<aggrow::Collection>,
) -> Result<()> {
    match hint {
        Value::Missing => Ok(()),
        Value::Document(key) if key.is_empty() || !key.get("$natural").is_missing() => Ok(()),
        Value::Document(_) | Value::String(_) => {
            let exists = |properties| all(&properties).iter().any(|index| is_called(index, hint));
            let is_valid = collection()?.describe()?.is_none_or(|found| exists(found.properties));
            ensure!(is_valid, code::BAD_VALUE, "the hint {hint} of {} names no index", request.name);
            Ok(())
        }
        _ => fail!(code::FAILED_TO_PARSE, "a hint is the name or the key of an index, not {}", hint.kind()),
    }
}

fn check_key(key: Document) -> Result<()> {
    ensure!((1..=32).contains(&key.len()), CANNOT_CREATE_INDEX, "an index has 1 to 32 fields");
    for (path, kind) in key.entries() {
        let is_name =
            |name: &str| !name.is_empty() && (!name.starts_with('$') || matches!(name, "$**" | "$ref" | "$id" | "$db"));
        ensure!(path.split('.').all(is_name), CANNOT_CREATE_INDEX, "'{path}' cannot be indexed");
        let is_plain = kind.as_f64().is_some_and(|direction| direction.abs() > 0.0) || kind.as_str() == Some("hashed");
        ensure!(is_plain, CANNOT_CREATE_INDEX, "'{path}' must be indexed as 1, -1 or \"hashed\", not as {kind}");
    }
    Ok(())
}

/// The specification as it is recorded and listed.
fn parse(specification: Document, ignores_unknown: bool) -> Result<Object> {
    let is_known = |name: &str| OPTIONS.iter().any(|(known, _)| *known == name);
    let unknown = specification.entries().find(|(name, _)| !is_known(name)).filter(|_| !ignores_unknown);
    let known: Object = specification.entries().filter(|(name, _)| is_known(name)).collect();
    let options = Options::new(known.document(), OPTIONS)?;
    options.document("key").map(check_key).transpose()?;
    if let Some((name, _)) = unknown {
        fail!(INVALID_INDEX_OPTION, "an index has no option '{name}'");
    }
    let (Some(key), Some(name)) = (options.document("key"), options.string("name")) else {
        fail!(code::FAILED_TO_PARSE, "an index needs a key and a name");
    };
    ensure!(!name.is_empty() && !name.contains('\0'), CANNOT_CREATE_INDEX, "that cannot be the name of an index");
    ensure!(name != "*", code::BAD_VALUE, "* cannot be the name of an index");
    let version = if options.has("v") { options.get("v").as_whole() } else { Some(2) };
    ensure!(matches!(version, Some(1 | 2)), CANNOT_CREATE_INDEX, "the version of an index is 1 or 2");
    if key.len() == 1
        && let Some(direction) = key.get("_id").as_f64()
    {
        ensure!(direction == 1.0, code::BAD_VALUE, "the index on _id is ascending");
        let has_option = ["unique", "sparse", "expireAfterSeconds"].iter().any(|name| options.has(name));
        ensure!(!has_option, INVALID_INDEX_OPTION, "the index on _id takes no options");
        return Ok(id_index());
    }
    ensure!(
        !options.is_set("unique"),
        CANNOT_CREATE_INDEX,
        "the index {name} cannot be unique: only _id is kept unique"
    );
    ensure!(
        !options.has("expireAfterSeconds"),
        CANNOT_CREATE_INDEX,
        "the index {name} cannot expire documents; create the collection with partitionBy and expireAfterSeconds"
    );
    let first =
        [("v", Value::integer(version.unwrap_or(2))), ("key", Value::Document(key)), ("name", Value::text(name))];
    let rest = options.all().entries().filter(|(name, _)| !matches!(*name, "v" | "key" | "name" | "ns"));
    Ok(first.into_iter().chain(rest).collect())
}

pub fn check_id_index(specification: Document) -> Result<()> {
    ensure!(parse(specification, false)? == id_index(), code::BAD_VALUE, "idIndex must have the key {{_id: 1}}");
    Ok(())
}

/// Adds an index, unless there is one just like it.
fn add(indexes: &mut Vec<Object>, new: &Object) -> Result<()> {
    let name = new.document().get("name");
    for old in &*indexes {
        let same = |field: &&str| aggrow::order::equal(old.document().get(field), new.document().get(field));
        let is_alike = ["key", "sparse", "partialFilterExpression", "wildcardProjection", "collation"].iter().all(same);
        match (same(&"name"), is_alike) {
            (true, true) => return Ok(()),
            (true, false) => fail!(86, "another index is already named {name}"),
            (false, true) => fail!(85, "the index {name} already exists as {}", old.document().get("name")),
            (false, false) => {}
        }
    }
    ensure!(indexes.len() < MAX_INDEXES, CANNOT_CREATE_INDEX, "a collection has at most {MAX_INDEXES} indexes");
    indexes.push(new.clone());
    Ok(())
}

fn create_indexes(request: &Request) -> Result<Object> {
    let (collection, specifications) = (request.target()?, request.documents("indexes")?);
    ensure!(!specifications.is_empty(), code::BAD_VALUE, "give at least one index");
    ensure!(!request.options.has("commitQuorum"), code::BAD_VALUE, "a single server takes no commitQuorum");
    let ignores_unknown = request.options.is_set("ignoreUnknownIndexOptions");
    let wanted = specifications.iter().map(|index| parse(*index, ignores_unknown)).collect::<Result<Vec<_>>>()?;
    let is_new = match collection.create(Properties::default()) {
        Err(error) if error.code() == code::NAMESPACE_EXISTS => false,
        created => created.map(|()| true)?,
    };
    let (mut before, mut after) = (0, 0);
    collection.revise(|properties| {
        refuse_view(properties, request)?;
        let mut indexes = all(properties);
        before = indexes.len();
        wanted.iter().try_for_each(|index| add(&mut indexes, index))?;
        after = indexes.len();
        record(properties, &indexes);
        Ok(())
    })?;
    Ok(object! {
        "numIndexesBefore": before,
        "numIndexesAfter": after,
        "createdCollectionAutomatically": (after > before || is_new).then_some(is_new),
        "note": (after == before).then_some("all indexes already exist"),
    })
}

/// The indexes of the collection that the command names, which must exist.
fn existing(request: &Request) -> Result<Vec<Object>> {
    let (namespace, found) = (request.namespace()?, request.collection()?.describe()?);
    let found = found.ok_or_else(|| error!(code::NAMESPACE_NOT_FOUND, "{namespace} does not exist"))?;
    refuse_view(&found.properties, request).map(|()| all(&found.properties))
}

fn drop_indexes(request: &Request) -> Result<Object> {
    let (collection, chosen) = (request.target()?, request.options.get("index"));
    required((!chosen.is_missing()).then_some(()), "index")?;
    let count = existing(request)?.len();
    let is_all = chosen.as_str() == Some("*");
    let chosen = request.options.items("index", &[Kind::String])?.unwrap_or(vec![chosen]);
    let is_chosen = |index: &Object| chosen.iter().any(|called| is_called(index, *called));
    ensure!(!is_chosen(&id_index()), INVALID_OPTIONS, "the index on _id cannot be dropped");
    collection.revise(|properties| {
        let mut indexes = all(properties);
        indexes.retain(|index| !is_chosen(index));
        record(properties, if is_all { &indexes[..1] } else { &indexes });
        Ok(())
    })?;
    Ok(object! {"nIndexesWas": count, "msg": is_all.then_some("non-_id indexes dropped for collection")})
}

fn list_indexes(request: &Request) -> Result<Object> {
    cursor::batch_size(request)?;
    Ok(cursor::whole(&request.namespace()?, existing(request)?))
}

/// The documents that `$indexStats` gives.
pub fn stage(request: &Request, operand: Value) -> Result<Vec<Object>> {
    ensure!(matches!(operand, Value::Document(options) if options.is_empty()), 28803, "$indexStats takes {{}}");
    let describe = |index: Object| {
        object! {
            "name": index.document().get("name"),
            "key": index.document().get("key"),
            "host": request.service.host(),
            "accesses": object! {"ops": 0_i64, "since": now()},
            "spec": &index,
        }
    };
    Ok(request.collection()?.describe()?.into_iter().flat_map(|found| all(&found.properties)).map(describe).collect())
}
