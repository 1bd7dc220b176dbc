//! Gives both engines the benchmark's collections, in folders that a later run can use again.

use std::path::{Path, PathBuf};
use std::time::Duration;

use aggrow::{Existing, Result, Settings};

use crate::documents::tidy;
use crate::local::{Local, Storage};
use crate::mongod::Mongod;
use crate::tree::Tree;

pub const MAIN: &str = "main";
const OTHER_ROWS: usize = 10;

pub fn aggrow(data: &Path, rows: usize) -> Result<Local> {
    let folder = folder(data, "aggrow", rows)?;
    let local = Local::open(Settings::default(), Storage::Imported, Some(&folder))?;
    fill(&folder, rows, 1_000_000, |name, documents, is_first| {
        local.write(name, documents, if is_first { Existing::Replace } else { Existing::Append })
    })?;
    Ok(local)
}

pub fn mongod(binary: &Path, data: &Path, rows: usize) -> Result<Mongod> {
    let folder = folder(data, "mongod", rows)?;
    let mut mongod = Mongod::open(binary, &folder, Duration::from_secs(600))?;
    fill(&folder, rows, 100_000, |name, documents, is_first| {
        is_first.then(|| mongod.remove(name)).transpose()?;
        mongod.insert(name, &documents.collect::<Vec<_>>()).and_then(|()| mongod.flush())
    })?;
    mongod.choose_engine("trySbeRestricted")?;
    Ok(mongod)
}

fn folder(data: &Path, engine: &str, rows: usize) -> Result<PathBuf> {
    let folder = data.join(format!("{engine}-{rows}"));
    std::fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// Hands `store` each collection in pieces, and whether a piece is the first, unless an earlier run has.
fn fill(
    folder: &Path,
    rows: usize,
    piece: usize,
    mut store: impl FnMut(&str, &mut dyn Iterator<Item = Tree>, bool) -> Result<()>,
) -> Result<()> {
    let mark = folder.join("filled");
    if mark.exists() {
        return Ok(());
    }
    let mut documents = tidy(1, rows);
    (0..rows).step_by(piece).try_for_each(|start| store(MAIN, &mut documents.by_ref().take(piece), start == 0))?;
    store("other", &mut tidy(2, OTHER_ROWS), true)?;
    Ok(std::fs::write(mark, "")?)
}
