//! The fields that `key=value` folders stand for, as Hive and Spark write them.

use std::collections::HashMap;
use std::path::Path;

use aggrow_document::{Name, OwnedValue, Value, text};
use percent_encoding::percent_decode_str;

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// The fields of each file. A key is a long or a date only if all of its values are.
pub fn fields<'a>(files: impl Iterator<Item = &'a Path>) -> Vec<Vec<(Name, OwnedValue)>> {
    let files: Vec<Vec<(Name, Option<String>)>> = files
        .map(|file| file.parent().into_iter().flatten().filter_map(|folder| pair(folder.to_str()?)).collect())
        .collect();
    let mut readers: HashMap<&Name, Vec<Reader>> = HashMap::new();
    for (key, value) in files.iter().flatten() {
        readers
            .entry(key)
            .or_insert_with(|| vec![long, date])
            .retain(|read| value.as_deref().is_none_or(|text| read(text).is_some()));
    }
    let field = |(key, text): &(Name, Option<String>)| {
        let value = text
            .as_deref()
            .map_or(Value::Null, |text| readers[key].first().and_then(|read| read(text)).unwrap_or(Value::text(text)));
        (key.clone(), value.into())
    };
    files.iter().map(|pairs| pairs.iter().map(field).collect()).collect()
}

fn pair(folder: &str) -> Option<(Name, Option<String>)> {
    let (key, value) = folder.split_once('=')?;
    let [key, value] = [key, value].map(|text| percent_decode_str(text).decode_utf8_lossy());
    (!key.is_empty() && !key.contains('\0'))
        .then(|| (key.into(), (value != NULL && !value.is_empty()).then(|| value.into())))
}

type Reader = fn(&str) -> Option<Value<'static>>;

fn long(text: &str) -> Option<Value<'static>> {
    text.parse().ok().filter(|number: &i64| number.to_string() == text).map(Value::Long)
}

fn date(text: &str) -> Option<Value<'static>> {
    matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _]).then(|| text::date(Value::text(text)).ok())?
}
