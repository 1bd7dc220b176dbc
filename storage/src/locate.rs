//! Finds the files of a collection.

use std::fs;
use std::path::{Path, PathBuf};

use aggrow_document::{Error, Result, code, ensure, error, fail};

use crate::in_file;

const EXTENSIONS: [&str; 5] = ["parquet", "pq", "json", "jsonl", "ndjson"];

/// The files at a path or glob, in the order of their names. A folder stands for all the data below it.
pub fn files(source: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let pattern = source.to_str().filter(|pattern| pattern.contains(['*', '?', '[']) && !source.exists());
    let Some(pattern) = pattern else { return collect(source, &mut files).map(|()| files) };
    for path in glob::glob(pattern).map_err(|fault| error!(code::BAD_VALUE, "{pattern}: {fault}"))? {
        let path = path.map_err(|fault| error!(code::FILE_STREAM_FAILED, "{fault}"))?;
        if !is_hidden(&path) {
            collect(&path, &mut files)?;
        }
    }
    ensure!(!files.is_empty(), code::NON_EXISTENT_PATH, "no file matches {pattern}");
    // A pattern with `**` can match both a folder and what is in it.
    files.sort();
    files.dedup();
    Ok(files)
}

/// The file or folder that holds a database's collection, if there is one.
pub fn in_database(database: &Path, name: &str) -> Result<Option<PathBuf>> {
    let is_valid = !name.is_empty() && !name.starts_with('.') && !name.contains(['/', '\\', '\0']);
    ensure!(is_valid, code::INVALID_NAMESPACE, "'{name}' is not the name of a collection");
    let mut found = entries(database)?;
    found.retain(|path| collection_name(path) == Some(name));
    if let [first, second, ..] = &found[..] {
        fail!(
            code::NAMESPACE_EXISTS,
            "both {} and {} claim to be the collection '{name}'",
            first.display(),
            second.display()
        );
    }
    Ok(found.pop())
}

/// The names of a database's collections.
pub fn collection_names(database: &Path) -> Result<Vec<String>> {
    let paths = entries(database)?;
    Ok(paths
        .iter()
        .filter(|path| !is_hidden(path))
        .filter_map(|path| collection_name(path))
        .map(str::to_owned)
        .collect())
}

fn collection_name(path: &Path) -> Option<&str> {
    let name = path.file_name()?.to_str()?;
    if path.is_dir() && !name.ends_with(".parquet") {
        return Some(name);
    }
    let (stem, extension) = name.rsplit_once('.')?;
    EXTENSIONS.iter().any(|known| known.eq_ignore_ascii_case(extension)).then_some(stem)
}

fn collect(path: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    if !fs::metadata(path).map_err(|error| in_file(error.into(), path))?.is_dir() {
        files.push(path.into());
        return Ok(());
    }
    entries(path)?.iter().filter(|path| !is_hidden(path)).try_for_each(|path| collect(path, files))
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.map_err(|error| in_file(Error::from(error), folder))?;
    paths.sort();
    Ok(paths)
}

/// Writers keep their markers and checksums under such names.
fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| matches!(name.as_encoded_bytes().first(), Some(b'.' | b'_')))
}
