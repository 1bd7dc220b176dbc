//! Whatever is stored or exported comes back byte for byte, and answers queries as the original does.

mod common;

use std::fs::{self, File};
use std::path::Path;

use aggrow::text::{self, Purpose};
use aggrow::{Import, Kind, Query, Source, Tabular, Value, code};
use aggrow_document::write;
use common::{collection, engine, run, show, supplied};
use fastrand::Rng;

const SCALARS: &str = r#"[1, -7, 2147483647, Long(5), Long('9007199254740993'), 2.75, -0.0, 3.0, NaN, Infinity, 'a', '', 'é\u0000', true, false,
    null, undefined, MinKey, MaxKey, ISODate('2024-03-01'), new Date(-9000000000000000), ObjectId('65f1a2b3c4d5e6f7a8000001'),
    Decimal128('2.50'), Decimal128('2.5'), Decimal128('-0.00'), Decimal128('1E+40'), Decimal128('NaN'), Timestamp(1, 2), /a/i,
    BinData(0, 'AQI='), BinData(2, 'AQI='), UUID('9e1e52aa-07d3-4b6f-8e21-000000000001'), BSONSymbol('s'), Code('f'), Code('f', {a: 1}),
    {$dbPointer: {$ref: 'c', $id: {$oid: '65f1a2b3c4d5e6f7a8000001'}}}]"#;
const TAME_NAMES: [&[u8]; 4] = [b"a", b"b", b"c", b"d"];
const WILD_NAMES: [&[u8]; 12] =
    [b"a", b"b", b"A", b"", b"a.b", b"$ref", b"$rest", b"$other_a", b"$oid", b"int", b"\xff", b"__index_level_0__"];

/// A document has the same outline as the others of its seed, except where `noise` strikes.
struct Maker<'a> {
    scalars: &'a [Value<'a>],
    /// Without it, keys are plain and distinct, and the bytes are ones that MongoDB would write.
    is_wild: bool,
    noise: Rng,
    rows_per_change: u32,
}

impl Maker<'_> {
    fn strikes(&mut self) -> bool {
        self.noise.u32(..self.rows_per_change) == 0
    }

    fn value(&mut self, outline: u64, depth: u32, out: &mut Vec<u8>) -> Kind {
        let mut outline = Rng::with_seed(if self.strikes() { self.noise.u64(..) } else { outline });
        let value = match outline.u32(..if depth > 0 { 10 } else { 6 }) {
            0 => Value::Int(self.noise.i32(0..5)),
            1 => Value::Double(f64::from(self.noise.i32(0..10)) / 2.0),
            2 if self.is_wild && self.strikes() => Value::String(b"\xc3"),
            2 => Value::text(["x", "y", "z"][self.noise.usize(..3)]),
            3..6 => self.scalars[outline.usize(..self.scalars.len())],
            6 | 7 => return self.document(&mut outline, depth - 1, out),
            _ => {
                let (start, element) = (write::begin(out), outline.u64(..));
                for index in 0..self.noise.u8(..4) {
                    let key = if self.is_wild && self.strikes() { b'x' } else { b'0' + index };
                    write::field_with(out, &[key], |out| self.value(element, depth - 1, out));
                }
                write::end(out, start);
                return Kind::Array;
            }
        };
        value.encode(out);
        value.kind()
    }

    fn document(&mut self, outline: &mut Rng, depth: u32, out: &mut Vec<u8>) -> Kind {
        let name = |index, outline: &mut Rng| {
            if self.is_wild { WILD_NAMES[outline.usize(..WILD_NAMES.len())] } else { TAME_NAMES[index] }
        };
        let mut fields: Vec<_> = (0..4).map(|index| (name(index, outline), outline.u64(..))).collect();
        if self.strikes() {
            self.noise.shuffle(&mut fields);
        }
        fields.retain(|(name, _)| if *name == b"d" { self.noise.u32(..2000) == 0 } else { !self.strikes() });
        let start = write::begin(out);
        fields
            .into_iter()
            .for_each(|(name, outline)| write::field_with(out, name, |out| self.value(outline, depth, out)));
        write::end(out, start);
        Kind::Document
    }
}

fn random_documents(seed: u64, is_wild: bool, most: usize) -> Vec<Vec<u8>> {
    let scalars = text::parse(SCALARS, Purpose::Data).unwrap();
    let Value::Array(scalars) = scalars.get() else { unreachable!() };
    let mut noise = Rng::with_seed(!seed);
    let (count, rows_per_change) = (noise.usize(..most), [3, 20, 200][noise.usize(..3)]);
    let mut maker = Maker { scalars: &scalars.values().collect::<Vec<_>>(), is_wild, noise, rows_per_change };
    let document = |_| {
        let mut bytes = Vec::new();
        maker.document(&mut Rng::with_seed(seed), 3, &mut bytes);
        bytes
    };
    (0..count).map(document).collect()
}

fn store(documents: &[Vec<u8>], folder: &Path) -> aggrow::Result<Source> {
    fs::write(folder.join("c.bson"), documents.concat()).unwrap();
    engine().import(&Import {
        sources: vec![folder.join("c.bson")],
        database: folder.join("db"),
        ..Import::default()
    })?;
    Ok(collection(&folder.join("db"), "c"))
}

fn export(documents: &[Vec<u8>], format: Tabular, path: &Path) -> Source {
    let plan = engine().plan(&Query::parse(supplied(documents.to_vec()), "[]").unwrap()).unwrap();
    assert_eq!(plan.export(format, &mut File::create(path).unwrap()).unwrap(), documents.len());
    Source::Path(path.into())
}

fn assert_comes_back(documents: &[Vec<u8>]) {
    let folder = tempfile::tempdir().unwrap();
    let exports = [(Tabular::Parquet, "c.parquet"), (Tabular::Arrow, "c.arrow")]
        .map(|(format, name)| export(documents, format, &folder.path().join(name)));
    for source in exports.into_iter().chain([store(documents, folder.path()).unwrap()]) {
        let found = run(&engine(), &source, "[]").unwrap();
        let row = (0..documents.len()).find(|&row| found.get(row) != Some(&documents[row]));
        assert!(row.is_none_or(|row| panic!(
            "{source:?}: {} for {}",
            show(&found[row..=row]),
            show(&documents[row..=row])
        )));
        assert_eq!(found.len(), documents.len());
    }
}

#[test]
fn any_documents_come_back() {
    (0..120).for_each(|seed| assert_comes_back(&random_documents(seed, seed % 4 > 0, 60)));
}

fn parsed(text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    text::parse(text, Purpose::Data).unwrap().get().encode(&mut bytes);
    bytes
}

#[test]
fn the_deepest_documents_come_back_and_deeper_ones_are_refused() {
    let nested = |pairs: usize| parsed(&format!("{{a: {}1{}}}", "[{a: ".repeat(pairs), "}]".repeat(pairs)));
    assert_comes_back(&[nested(90), nested(3), nested(90)]);
    assert_eq!(store(&[nested(91)], tempfile::tempdir().unwrap().path()).unwrap_err().code(), code::OVERFLOW);
}

#[test]
fn a_hundred_thousand_keys_come_back() {
    let keys = |range: std::ops::Range<u32>| {
        parsed(&format!("{{n: 1, seen: {{{}}}}}", text::join(range.map(|key| format!("k{key}: {key}")))))
    };
    assert_comes_back(
        &(0..1000).map(|row| keys(100 * row..100 * row + 100)).chain([keys(0..100_000)]).collect::<Vec<_>>(),
    );
}

#[test]
fn stored_documents_answer_as_the_originals_do() {
    const PIPELINES: [&str; 12] = [
        "[{$match: {P: {$gt: 2}}}]",
        "[{$match: {P: 'a'}}, {$project: {c: 1, b: 1, 'a.c': 1, 'a.a': 1}}]",
        "[{$match: {P: {$ne: null}}}, {$project: {Q: 0}}]",
        "[{$match: {P: {$in: [2.75, Long(5), true]}, Q: {$exists: true}}}, {$count: 'n'}]",
        "[{$match: {P: {$elemMatch: {a: {$lt: 0}}}}}]",
        "[{$match: {P: {$not: {$gte: 0}}}}, {$set: {Q: '$P'}}]",
        "[{$sort: {P: -1}}, {$limit: 3}]",
        "[{$sort: {P: 1}}, {$limit: 3}]",
        "[{$unwind: '$P'}, {$project: {v: '$P', w: {$type: '$Q'}}}]",
        "[{$group: {_id: '$P', n: {$sum: '$Q'}, low: {$min: '$Q'}, all: {$push: '$Q'}}}, {$sort: {n: 1}}, {$set: {k: {$toHashedIndexKey: ['$_id']}}}, {$sort: {k: 1}}]",
        "[{$project: {v: {$cond: [{$isNumber: '$P'}, {$multiply: ['$P', 2]}, {$ifNull: ['$Q', 0]}]}}}]",
        "[{$project: {v: {$eq: ['$P', '$Q']}, w: ['$P', {$isArray: '$Q'}]}}]",
    ];
    const PATHS: [&str; 8] = ["a", "b", "c", "d", "a.a", "b.c", "c.b.a", "a.d"];
    for seed in 0..40 {
        let (documents, folder, mut random) =
            (random_documents(seed, false, 400), tempfile::tempdir().unwrap(), Rng::with_seed(seed));
        let (stored, original) = (store(&documents, folder.path()).unwrap(), supplied(documents));
        for pipeline in PIPELINES.iter().cycle().take(2 * PIPELINES.len()) {
            let pipeline = pipeline.replace("P:", "'P':").replace("Q:", "'Q':");
            let pipeline = ['P', 'Q']
                .iter()
                .fold(pipeline, |pipeline, &name| pipeline.replace(name, PATHS[random.usize(..PATHS.len())]));
            let answer =
                |source| run(&engine(), source, &pipeline).map(|found| show(&found)).map_err(|error| error.code());
            assert!(answer(&stored) == answer(&original), "seed {seed}: {pipeline}");
        }
    }
}

#[test]
fn a_flipped_byte_is_an_error_and_never_another_answer() {
    let (documents, folder) = (random_documents(5, false, 30), tempfile::tempdir().unwrap());
    let source = store(&documents, folder.path()).unwrap();
    let files = ["db/c", "db/c/_aggrow"].into_iter().flat_map(|name| fs::read_dir(folder.path().join(name)).unwrap());
    let (files, engine): (Vec<_>, _) =
        (files.map(|entry| entry.unwrap().path()).filter(|path| path.is_file()).collect(), engine());
    assert_eq!(files.len(), 2);
    for path in files {
        let intact = fs::read(&path).unwrap();
        for at in (0..intact.len()).filter(|at| at % 7 == 0 || at + 12 > intact.len()) {
            let mut damaged = intact.clone();
            damaged[at] ^= 1 << (at % 8);
            fs::write(&path, damaged).unwrap();
            match run(&engine, &source, "[]") {
                Ok(found) => assert!(found == documents, "byte {at} of {}", path.display()),
                Err(error) => assert!(error.to_string().starts_with(path.to_str().unwrap()), "{error}"),
            }
        }
        fs::write(&path, intact).unwrap();
    }
}
