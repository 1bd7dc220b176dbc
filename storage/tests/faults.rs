//! Whichever file operation fails, a collection is the old one or the new one, and the next commit tidies up.

mod common;

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use aggrow_document::text::{self, Purpose};
use aggrow_document::{Column, Result};
use aggrow_storage::Blob;
use aggrow_storage::shred::{Chunk, Reader};
use aggrow_storage::store::{Hold, Local, Location, Nature, Store};
use aggrow_storage::stored::{Manifest, Scope, Table, Transaction};
use bytes::Bytes;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Before,
    /// The operation takes effect, and fails all the same.
    After,
    /// Half of a file is written, as when the disk fills up.
    Halfway,
}

#[derive(Debug)]
struct Faulty {
    fault: Fault,
    /// These operations fail, counting from zero.
    failing: std::ops::Range<usize>,
    count: AtomicUsize,
}

impl Faulty {
    fn run<T>(&self, operation: impl FnOnce(bool) -> io::Result<T>) -> io::Result<T> {
        if !self.failing.contains(&self.count.fetch_add(1, Ordering::Relaxed)) {
            return operation(false);
        }
        if self.fault != Fault::Before {
            drop(operation(self.fault == Fault::Halfway));
        }
        Err(io::ErrorKind::StorageFull.into())
    }
}

impl Store for Faulty {
    fn prefix(&self) -> &str {
        ""
    }
    fn nature(&self, path: &Path) -> io::Result<Nature> {
        self.run(|_| Local.nature(path))
    }
    fn list(&self, folder: &Path) -> io::Result<Vec<(PathBuf, Nature)>> {
        self.run(|_| Local.list(folder))
    }
    fn open(&self, path: &Path, len: u64) -> io::Result<Blob> {
        self.run(|_| Local.open(path, len))
    }
    fn stream(&self, path: &Path, len: u64) -> io::Result<Box<dyn Read + Send>> {
        self.run(|_| Local.stream(path, len))
    }
    fn put(&self, path: &Path, bytes: Bytes) -> io::Result<()> {
        self.run(|is_cut| Local.put(path, if is_cut { bytes.slice(..bytes.len() / 2) } else { bytes }))
    }
    fn publish(&self, path: &Path, draft: &Path, bytes: Bytes) -> io::Result<bool> {
        self.run(|is_cut| {
            if is_cut {
                Local.put(draft, bytes.slice(..bytes.len() / 2)).map(|()| false)
            } else {
                Local.publish(path, draft, bytes)
            }
        })
    }
    fn remove(&self, path: &Path) -> io::Result<()> {
        self.run(|_| Local.remove(path))
    }
    fn hold(&self, path: &Path) -> io::Result<Hold> {
        self.run(|_| Local.hold(path))
    }
    fn claim(&self, path: &Path, successor: &Path) -> io::Result<Option<Hold>> {
        self.run(|_| Local.claim(path, successor))
    }
}

fn documents(number: u32) -> Column {
    Column::constant(text::parse(&format!("{{n: {number}}}"), Purpose::Data).unwrap(), 3)
}

fn replace(folder: &Location, number: u32) -> Result<()> {
    let mut transaction = Transaction::begin(folder.clone())?;
    let files = [
        transaction.write(&Chunk::cut(&documents(number), Reader::Ourselves)?)?,
        transaction.write(&Chunk::cut(&documents(number), Reader::Ourselves)?)?,
    ];
    let manifest = Manifest { files: files.into(), ..Manifest::default() };
    Table::open(folder, &Arc::default()).custody(Scope::Everything)?.commit(transaction, |_, _| Ok(manifest.clone()))
}

#[test]
fn a_failure_at_any_step_leaves_the_old_collection_or_the_new() {
    let contents = |number| common::bytes_of(&Column::concat(&[documents(number), documents(number)]));
    let cases = [Fault::Before, Fault::After, Fault::Halfway].into_iter().flat_map(|fault| [(fault, 1), (fault, 1000)]);
    for ((fault, failures), exists) in cases.flat_map(|case| [(case, true), (case, false)]) {
        for first in 0.. {
            let scratch = tempfile::tempdir().unwrap();
            let healthy = Location::parse(&scratch.path().join("c")).unwrap();
            std::fs::create_dir(scratch.path().join("_keep")).unwrap();
            let old = if exists { replace(&healthy, 1).map(|()| contents(1)).unwrap() } else { Vec::new() };
            let store = Arc::new(Faulty { fault, failing: first..first + failures, count: 0.into() });
            let outcome = replace(&Location { store: store.clone(), ..healthy.clone() }, 2);

            let found = common::read(scratch.path(), 10).unwrap();
            assert!(found == contents(2) || (found == old && outcome.is_err()), "{store:?}");
            replace(&healthy, 3).unwrap();
            assert_eq!(common::read(&healthy.path, 10).unwrap(), contents(3));
            assert_eq!(
                (healthy.list().unwrap().len(), healthy.join("_aggrow").list().unwrap().len()),
                (3, 1),
                "{store:?}"
            );
            if store.count.load(Ordering::Relaxed) <= first {
                assert!(outcome.is_ok() && first > 8);
                break;
            }
        }
    }
}
