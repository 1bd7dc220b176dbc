//! Lists databases and collections, with their sizes.

use aggrow::reads::Find;
use aggrow::{Database, Description, Object, Result, Value, object};

use super::collections::{is_view, options_of, refuse_view};
use super::{Access, Command, cursor, indexes, reads};
use crate::options::*;
use crate::request::Request;

pub const COMMANDS: &[Command] = &[
    Command::new(
        "listDatabases",
        Access::Admin,
        &[("filter", NULLABLE_DOCUMENT), ("nameOnly", NULLABLE_TRUTH), ("authorizedDatabases", NULLABLE_BOOL)],
        list_databases,
    ),
    Command::new(
        "listCollections",
        Access::Read,
        &[
            ("filter", NULLABLE_DOCUMENT),
            ("nameOnly", NULLABLE_BOOL),
            ("authorizedCollections", NULLABLE_BOOL),
            ("cursor", NULLABLE_DOCUMENT),
        ],
        list_collections,
    ),
    Command::new("dbStats", Access::Read, DATABASE_STATS, database_stats),
    Command::new("dbstats", Access::Read, DATABASE_STATS, database_stats),
    Command::new("collStats", Access::Read, &[("scale", NULLABLE_NUMBER)], collection_stats),
];

const DATABASE_STATS: &Known = &[("scale", NULLABLE_NUMBER), ("freeStorage", NULLABLE_TRUTH)];

/// The collections whose names are wanted. One that is damaged is listed too, or a backup would pass it over in silence.
fn describe_all(database: &Database, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<(String, Description)>> {
    let unreadable = |error| {
        tracing::warn!("{error}");
        Some(Description {
            is_stored: false,
            documents: Some(0),
            bytes: 0,
            bson_bytes: 0,
            properties: Default::default(),
        })
    };
    let describe = |name: String| {
        let found = database.collection(&name).and_then(|collection| collection.describe());
        Some((name, found.unwrap_or_else(unreadable)?))
    };
    Ok(database.collections()?.into_iter().filter(|name| is_wanted(name)).filter_map(describe).collect())
}

fn list_databases(request: &Request) -> Result<Object> {
    let (service, names_only) = (request.service, request.options.is_set("nameOnly"));
    let mut databases = Vec::new();
    for name in service.root.names(&service.engine)? {
        // A folder that cannot be opened, such as `lost+found`, must not hide the others.
        let collections = service.database(&name).and_then(|database| describe_all(&database, |_| true));
        let collections = collections.inspect_err(|error| tracing::warn!("{error}")).unwrap_or_default();
        let bytes: i64 = collections.iter().map(|(_, found)| found.bytes as i64).sum();
        if !collections.is_empty() || service.root.is_one_database() {
            databases.push(object! {"name": name, "sizeOnDisk": bytes, "empty": collections.is_empty()});
        }
    }
    let databases = cursor::filtered(request, databases, request.options.document_or_empty("filter"))?;
    if names_only {
        return Ok(object! {"databases": only(&databases, &["name"])});
    }
    let bytes: i64 = databases.iter().filter_map(|database| database.document().get("sizeOnDisk").as_integer()).sum();
    Ok(object! {"databases": databases, "totalSize": bytes, "totalSizeMb": bytes >> 20})
}

fn only(entries: &[Object], fields: &[&str]) -> Vec<Object> {
    entries.iter().map(|entry| entry.document().entries().filter(|(name, _)| fields.contains(name)).collect()).collect()
}

fn list_collections(request: &Request) -> Result<Object> {
    cursor::batch_size(request)?;
    let filter = request.options.document_or_empty("filter");
    let is_wanted = |name: &str| filter.get("name").as_str().is_none_or(|wanted| wanted == name);
    let entry = |(name, Description { properties, is_stored, .. }): (String, Description)| {
        let is_view = is_view(&properties);
        let uuid = if is_view { Value::Missing } else { properties.get("uuid") };
        object! {
            "name": name,
            "type": if is_view { "view" } else { "collection" },
            "options": options_of(&properties).all(),
            "info": object! {"readOnly": is_view || !is_stored || request.service.is_read_only, "uuid": uuid},
            "idIndex": (!is_view).then(indexes::id_index),
        }
    };
    let entries = describe_all(&request.open_database()?, is_wanted)?.into_iter().map(entry).collect();
    let entries = cursor::filtered(request, entries, filter)?;
    let entries = if request.options.is_set("nameOnly") { only(&entries, &["name", "type"]) } else { entries };
    Ok(cursor::whole(&format!("{}.$cmd.listCollections", request.database), entries))
}

/// Other people's files have to be counted.
fn count_of(request: &Request, name: &str, found: &Description) -> Result<i64> {
    let count = || reads::counted(request, &request.query(name, Find::default().counting()?)?);
    found.documents.map_or_else(count, |count| Ok(count as i64))
}

fn database_stats(request: &Request) -> Result<Object> {
    let scale = request.options.at_least("scale", 1)?.unwrap_or(1);
    let all = describe_all(&request.open_database()?, |_| true)?.into_iter();
    let (views, collections): (Vec<_>, Vec<_>) = all.partition(|(_, found)| is_view(&found.properties));
    let sum = |size: fn(&Description) -> i64| collections.iter().map(|(_, found)| size(found)).sum::<i64>();
    let count = collections.iter().map(|(name, found)| count_of(request, name, found)).sum::<Result<i64>>()?;
    let data = sum(|found| found.bson_bytes as i64);
    let scaled = |bytes: i64| bytes as f64 / scale as f64;
    let stored = scaled(sum(|found| found.bytes as i64));
    Ok(object! {
        "db": request.database,
        "collections": collections.len() as i64,
        "views": views.len() as i64,
        "objects": count,
        "avgObjSize": data as f64 / count.max(1) as f64,
        "dataSize": scaled(data),
        "storageSize": stored,
        "indexes": sum(|found| indexes::all(&found.properties).len() as i64),
        "indexSize": 0.0,
        "totalSize": stored,
        "scaleFactor": scale,
    })
}

fn collection_stats(request: &Request) -> Result<Object> {
    let (namespace, scale) = (request.namespace()?, request.options.at_least("scale", 1)?.unwrap_or(1));
    let found = request.collection()?.describe()?;
    found.as_ref().map(|found| refuse_view(&found.properties, request)).transpose()?;
    let count = found.as_ref().map_or(Ok(0), |found| count_of(request, request.collection_name()?, found))?;
    let (data, stored) = found.as_ref().map_or((0, 0), |found| (found.bson_bytes as i64, found.bytes as i64));
    let indexes = found.map(|found| indexes::all(&found.properties)).unwrap_or_default();
    let sizes = indexes.iter().filter_map(|index| Some((index.document().get("name").as_str()?, 0)));
    Ok(object! {
        "ns": namespace,
        "size": Value::integer(data / scale),
        "count": Value::integer(count),
        "avgObjSize": data.checked_div(count).map(Value::integer),
        "numOrphanDocs": 0,
        "storageSize": Value::integer(stored / scale),
        "capped": false,
        "nindexes": indexes.len(),
        "totalIndexSize": 0,
        "indexSizes": Object::from_iter(sizes),
        "totalSize": Value::integer(stored / scale),
        "scaleFactor": Value::integer(scale),
    })
}
