//! What the tests of storage share.

use std::path::Path;
use std::sync::Arc;

use aggrow_document::{Column, Need, Result, Value};
use aggrow_operators::query::Predicate;
use aggrow_storage::store::Location;
use aggrow_storage::{ReadOptions, Scan, locate};

pub fn bytes_of(documents: &Column) -> Vec<Vec<u8>> {
    let bytes = |value: Value| {
        if let Value::Document(document) = value {
            document.as_bytes().to_vec()
        } else {
            panic!("{value} is no document")
        }
    };
    documents.values().iter().map(bytes).collect()
}

pub fn scan(path: &Path, scan: &Scan, options: ReadOptions) -> Result<Vec<Vec<u8>>> {
    let (collection, mut documents) = (locate::collection(&Location::parse(path)?, &Arc::new(options))?, Vec::new());
    for part in collection.parts(collection.files().to_vec(), 1) {
        scan.run(part?, &mut |batch| {
            documents.extend(bytes_of(&batch.documents));
            Ok(())
        })?;
    }
    Ok(documents)
}

pub fn read(path: &Path, batch_rows: usize) -> Result<Vec<Vec<u8>>> {
    scan(path, &Scan::new(Predicate::ALWAYS, Need::Whole, batch_rows), ReadOptions::default())
}
