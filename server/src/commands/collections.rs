//! Creates, changes, renames and drops collections and views.

use aggrow::{Description, Document, Encode, Object, Properties, Result, Value, code, ensure, fail, object};

use super::{Access, Command, indexes};
use crate::Role;
use crate::errors::*;
use crate::options::*;
use crate::request::Request;
use crate::root::{NO_COLLECTION, check_collection_name};

pub const COMMANDS: &[Command] = &[
    Command::new(
        "create",
        Access::Write,
        &[
            ("viewOn", NULLABLE_STRING),
            ("pipeline", NULLABLE_ARRAY),
            ("partitionBy", ANY),
            ("expireAfterSeconds", NULLABLE_NUMBER),
            ("idIndex", NULLABLE_DOCUMENT),
            ("collation", NULLABLE_DOCUMENT),
            ("capped", NULLABLE_TRUTH),
            ("size", NULLABLE_NUMBER),
            ("max", NULLABLE_NUMBER),
            ("validator", NULLABLE_DOCUMENT),
            ("validationLevel", NULLABLE_STRING),
            ("validationAction", NULLABLE_STRING),
            ("timeseries", NULLABLE_DOCUMENT),
            ("clusteredIndex", ANY),
            ("changeStreamPreAndPostImages", NULLABLE_DOCUMENT),
            ("storageEngine", NULLABLE_DOCUMENT),
            ("indexOptionDefaults", NULLABLE_DOCUMENT),
            ("flags", NULLABLE_NUMBER),
        ],
        create,
    ),
    Command::new("collMod", Access::Write, &[("viewOn", NULLABLE_STRING), ("pipeline", NULLABLE_ARRAY)], change_view),
    Command::lenient("compact", Access::Write, |request| request.target()?.flush().map(|()| object! {"bytesFreed": 0})),
    Command::new("fsync", Access::Admin, &[("lock", NULLABLE_TRUTH), ("async", NULLABLE_TRUTH)], flush_all),
    Command::new("drop", Access::Write, &[], drop_collection),
    Command::new("dropDatabase", Access::Write, &[("dropDatabase", NULLABLE_NUMBER)], drop_database),
    Command::new(
        "renameCollection",
        Access::Admin,
        &[
            ("renameCollection", NULLABLE_STRING),
            ("to", NULLABLE_STRING),
            ("dropTarget", BOOL),
            ("stayTemp", NULLABLE_BOOL),
        ],
        rename,
    ),
];

/// The options that a collection was created with.
pub fn options_of(properties: &Properties) -> Options<'_> {
    Options::unchecked(if let Value::Document(options) = properties.get("options") { options } else { Document::EMPTY })
}

pub fn is_view(properties: &Properties) -> bool {
    options_of(properties).has("viewOn")
}

pub fn refuse_view(properties: &Properties, request: &Request) -> Result<()> {
    ensure!(!is_view(properties), NOT_SUPPORTED_ON_VIEW, "{} does not work on a view", request.name);
    Ok(())
}

/// An option that would change what is stored or found is refused, since ignoring it would break its promise.
fn check_promises(options: Options) -> Result<()> {
    let is_capped = options.is_set("capped") || options.has("size") || options.has("max");
    ensure!(!is_capped, INVALID_OPTIONS, "capped collections are not supported");
    for name in ["timeseries", "clusteredIndex"] {
        ensure!(!options.is_set(name), INVALID_OPTIONS, "{name} is not supported; an ordinary collection is columnar");
    }
    ensure!(options.document_or_empty("validator").is_empty(), INVALID_OPTIONS, "validators are not supported");
    let is_simple = |collation: Document| collation.get("locale").as_str() == Some("simple");
    ensure!(
        options.document("collation").is_none_or(is_simple),
        INVALID_OPTIONS,
        "a default collation is not supported; give each query its collation"
    );
    for (name, known) in
        [("validationLevel", ["off", "strict", "moderate"]), ("validationAction", ["error", "warn", "errorAndLog"])]
    {
        ensure!(options.string(name).is_none_or(|given| known.contains(&given)), code::BAD_VALUE, "{name} is unknown");
    }
    options.document("idIndex").map_or(Ok(()), indexes::check_id_index)
}

/// The options of a view, once its pipeline and its source have been checked.
fn view(request: &Request, source: &str) -> Result<Object> {
    ensure!(!source.is_empty(), code::BAD_VALUE, "viewOn cannot be empty");
    check_collection_name(source)?;
    let stages = request.options.items("pipeline", DOCUMENT)?.unwrap_or_default();
    let saves = |stage: &Value| matches!(stage, Value::Document(stage) if ["$out", "$merge"].iter().any(|name| !stage.get(name).is_missing()));
    ensure!(!stages.iter().any(saves), OPTION_NOT_SUPPORTED_ON_VIEW, "a view cannot use $out or $merge");
    request.service.engine.plan(&request.query(NO_COLLECTION, stages.to_value())?)?;
    Ok(object! {"viewOn": source, "pipeline": stages})
}

fn create(request: &Request) -> Result<Object> {
    let (collection, given) = (request.target()?, request.options);
    given.items("pipeline", DOCUMENT)?;
    check_promises(given)?;
    let options = match given.string("viewOn") {
        Some(source) => view(request, source)?,
        None if given.has("pipeline") => fail!(INVALID_OPTIONS, "a pipeline needs viewOn"),
        None => ["partitionBy", "expireAfterSeconds"].into_iter().map(|name| (name, given.get(name))).collect(),
    };
    let mut properties = Properties::default();
    properties.set("options", Value::Document(options.document()));
    match collection.create(properties) {
        // As in MongoDB, one that exists with the same options is no error.
        Err(error) if error.code() == code::NAMESPACE_EXISTS => {
            let is_same =
                |found: &Description| found.is_stored && Object::from(options_of(&found.properties).all()) == options;
            collection.describe()?.filter(is_same).map(|_| object! {}).ok_or(error)
        }
        created => created.map(|()| object! {}),
    }
}

fn change_view(request: &Request) -> Result<Object> {
    let (collection, given) = (request.target()?, request.options);
    let Some(found) = collection.describe()? else {
        fail!(code::NAMESPACE_NOT_FOUND, "{} does not exist", request.namespace()?)
    };
    if given.has("viewOn") || given.has("pipeline") {
        ensure!(is_view(&found.properties), INVALID_OPTIONS, "only a view has viewOn and a pipeline");
        ensure!(given.has("viewOn") && given.has("pipeline"), INVALID_OPTIONS, "give both viewOn and the pipeline");
        let options = view(request, given.string("viewOn").unwrap_or_default())?;
        collection.revise(|properties| {
            properties.set("options", Value::Document(options.document()));
            Ok(())
        })?;
    }
    Ok(object! {})
}

fn drop_collection(request: &Request) -> Result<Object> {
    let collection = request.target()?;
    let Some(found) = collection.describe()? else { return Ok(object! {}) };
    collection.remove()?;
    let count = (!is_view(&found.properties)).then(|| indexes::all(&found.properties).len());
    Ok(object! {"nIndexesWas": count, "ns": request.namespace()?})
}

fn drop_database(request: &Request) -> Result<Object> {
    ensure!(required(request.operand.as_f64(), "dropDatabase")?.trunc() == 1.0, 5255100, "dropDatabase takes 1");
    request.open_database()?.remove().map(|()| object! {})
}

fn flush_all(request: &Request) -> Result<Object> {
    ensure!(!request.options.is_set("lock"), code::NOT_SUPPORTED, "fsync cannot lock out writes");
    ensure!(request.role == Role::ReadWrite, code::UNAUTHORIZED, "not authorized: this user may only read");
    request.service.engine.flush().map(|()| object! {"numFiles": 1})
}

fn rename(request: &Request) -> Result<Object> {
    let from = required(request.operand.as_str(), "renameCollection")?;
    let to = required(request.options.string("to"), "to")?;
    let (source, target) = (request.target_named(from)?, request.target_named(to)?);
    ensure!(from != to, code::ILLEGAL_OPERATION, "a collection cannot be renamed to its own name");
    let Some(found) = source.describe()? else { fail!(code::NAMESPACE_NOT_FOUND, "{from} does not exist") };
    refuse_view(&found.properties, request)?;
    let replaces_view = target.describe()?.is_some_and(|found| is_view(&found.properties));
    ensure!(!replaces_view, code::NAMESPACE_EXISTS, "{to} is a view");
    source.rename(&target, request.options.is_set("dropTarget")).map(|()| object! {})
}
