//! Logs and manifests that were cut short, damaged or forged.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use aggrow_document::{Document, Need, Result, Value, code, write};
use aggrow_operators::query::Predicate;
use aggrow_storage::Scan;
use aggrow_storage::shred::{Chunk, Reader};
use aggrow_storage::store::Location;
use aggrow_storage::stored::{Manifest, Scope, Table, Transaction};

const HEADER: usize = 28;

fn table(folder: &Path) -> Arc<Table> {
    Table::open(&Location::parse(folder).unwrap(), &Arc::default())
}

fn document(id: i32, n: i32) -> Vec<u8> {
    let (mut bytes, text) = (Vec::new(), "x".repeat(40));
    write::document(&mut bytes, [(&b"_id"[..], Value::Int(id)), (b"n", Value::Int(n)), (b"s", Value::text(&text))]);
    bytes
}

/// The `n` of each document.
fn read(folder: &Path) -> Result<Vec<i64>> {
    let (table, mut numbers) = (table(folder), Vec::new());
    let collection = table.read()?.map(|version| version.collection(&Arc::default())).unwrap_or_default();
    for part in collection.parts(collection.files().to_vec(), 1) {
        Scan::new(Predicate::ALWAYS, Need::Whole, 100).run(part?, &mut |batch| {
            numbers.extend(batch.documents.field("n").values().iter().filter_map(Value::as_integer));
            Ok(())
        })?;
    }
    table.find(Value::Int(0)).map(|_| numbers)
}

fn change(folder: &Path, position: Option<u64>, id: i32, n: Option<i32>) {
    let table = table(folder);
    let custody = table.custody(Scope::Everything).unwrap();
    let (mut writer, bytes) = (custody.writer().unwrap().unwrap(), document(id, n.unwrap_or_default()));
    match (position, n) {
        (None, _) => writer.insert(Document::new(&bytes)),
        (Some(position), Some(_)) => writer.replace(position, Document::new(&bytes)),
        (Some(position), None) => writer.delete(position),
    }
    .and_then(|()| writer.submit()?.wait())
    .unwrap();
}

fn control_file(folder: &Path, extension: &str) -> PathBuf {
    let mut files = fs::read_dir(folder.join("_aggrow")).unwrap().map(|entry| entry.unwrap().path());
    files.find(|path| path.extension().unwrap() == extension).unwrap()
}

/// A file, and a log with each kind of change. Gives the log's length and the contents after each frame.
fn build(folder: &Path) -> Vec<(usize, Vec<i64>)> {
    let (mut transaction, first) = (Transaction::begin(Location::parse(folder).unwrap()).unwrap(), document(0, 0));
    let documents = [Value::Document(Document::new(&first))].into_iter().collect();
    let files = vec![transaction.write(&Chunk::cut(&documents, Reader::Ourselves).unwrap()).unwrap()];
    let manifest = Manifest { files, ..Manifest::default() };
    table(folder).custody(Scope::Everything).unwrap().commit(transaction, |_, _| Ok(manifest.clone())).unwrap();
    let mut states = vec![(0, vec![0])];
    for (position, id, n) in [(None, 1, Some(1)), (Some(0), 0, Some(2)), (Some(0), 0, Some(3)), (Some(1), 1, None)] {
        change(folder, position, id, n);
        states.push((fs::read(control_file(folder, "log")).unwrap().len(), read(folder).unwrap()));
    }
    assert_eq!(
        states.iter().map(|state| &state.1[..]).collect::<Vec<_>>(),
        [&[0][..], &[0, 1], &[2, 1], &[3, 1], &[3]]
    );
    states
}

#[test]
fn a_log_that_was_cut_short_keeps_its_whole_frames_and_takes_more() {
    let folder = tempfile::tempdir().unwrap();
    let (states, log) = (build(folder.path()), control_file(folder.path(), "log"));
    let whole = fs::read(&log).unwrap();
    for len in (0..whole.len()).step_by(3) {
        fs::write(&log, [&whole[..len], &[0xff; 50][..len % 2 * 50]].concat()).unwrap();
        let expected = &states.iter().rfind(|state| state.0 <= len).unwrap().1;
        assert_eq!(&read(folder.path()).unwrap(), expected);
        change(folder.path(), None, 9, Some(9));
        assert_eq!(read(folder.path()).unwrap(), [&expected[..], &[9]].concat());
    }
}

#[test]
fn damage_before_the_last_frame_is_reported() {
    let folder = tempfile::tempdir().unwrap();
    let (states, log) = (build(folder.path()), control_file(folder.path(), "log"));
    let whole = fs::read(&log).unwrap();
    for at in 0..states[states.len() - 2].0 {
        let mut damaged = whole.clone();
        damaged[at] ^= 0x10;
        fs::write(&log, damaged).unwrap();
        assert_eq!(read(folder.path()).unwrap_err().code(), code::DATA_CORRUPTION, "{at}");
    }
}

/// Whatever stands behind right checksums gives documents or an error, and no panic.
#[test]
fn forged_logs_and_manifests_are_read_or_refused() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let states = build(folder.path());
    let paths = ["log", "manifest"].map(|extension| control_file(folder.path(), extension));
    let (originals, mut refusals) = (paths.each_ref().map(|path| fs::read(path).unwrap()), 0);
    for round in 0..3000 {
        let (which, mut bytes) = (round % 2, originals[round % 2].clone());
        for _ in 0..rng.usize(1..3) {
            let at = rng.usize(..bytes.len());
            bytes[at] = [0, 1, 0x7f, 0xff, rng.u8(..)][rng.usize(..5)];
        }
        let mut sign = |at: usize, signed: std::ops::Range<usize>, more: &[u8]| {
            let checksum = crc32fast::hash(&[&bytes[signed], more].concat());
            bytes[at..at + 4].copy_from_slice(&checksum.to_le_bytes());
        };
        if which == 0 {
            for (start, end) in states.windows(2).map(|pair| (pair[0].0, pair[1].0)) {
                sign(start + 4, start + HEADER..end, &[]);
                sign(start + HEADER - 4, start..start + HEADER - 4, &(start as u64).to_le_bytes());
            }
        } else {
            sign(originals[1].len() - 4, 0..originals[1].len() - 4, &[]);
        }
        fs::write(&paths[which], bytes).unwrap();
        refusals += usize::from(read(folder.path()).is_err());
        fs::write(&paths[which], &originals[which]).unwrap();
    }
    assert!((300..2700).contains(&refusals), "{refusals}");
}
