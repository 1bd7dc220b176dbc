//! Random documents, rollups and pipelines, with every kind of write in between.

use aggrow::{Collection, Existing, Import, Settings, Value};
use fastrand::Rng;

use crate::{check, declare, document, insert, notes, open, parse, with_small_files};

const SCALARS: &[&str] = &[
    "1",
    "1.0",
    "Long(1)",
    "2",
    "0.0",
    "-0.0",
    "Decimal128('2.0')",
    "'x'",
    "'y'",
    "null",
    "{z: 1}",
    "{z: 1.0}",
    "[1, 2]",
];
const NUMBERS: &[&str] =
    &["1", "1.0", "2", "3", "2.5", "-4", "Long(7)", "2147483647", "Decimal128('0.5')", "null", "'x'"];
const DAY: &str = "{$dateTrunc: {date: '$t', unit: 'day', timezone: 'America/New_York'}}";
const HOUR: &str = "{$dateTrunc: {date: '$t', unit: 'hour'}}";

/// A key for a rollup, expressions that it gives, and conditions that it decides.
const KEYS: &[(&str, &[&str], &[&str])] = &[
    (
        "'$a'",
        &["{$type: '$a'}", "'$a.z'", "{$toString: '$a'}", "{$add: ['$a', 1]}"],
        &[
            "a: 1",
            "a: null",
            "a: {$type: 'long'}",
            "a: {$exists: false}",
            "'a.z': 1",
            "$expr: {$gt: [{$abs: '$a'}, 1]}",
        ],
    ),
    ("'$b'", &["{$toUpper: '$b'}"], &["b: 'p'", "b: {$in: ['p', 'r']}", "b: /q/", "$or: [{b: 'p'}, {b: {$gt: 'q'}}]"]),
    (
        "'$n.x'",
        &["{$ifNull: ['$n.x', 0]}"],
        &["'n.x': 1", "'n.x': null", "'n.x': {$size: 2}", "'n.x': {$exists: true}"],
    ),
    ("'$tags'", &["{$isArray: '$tags'}"], &["tags: 'u'", "tags: {$ne: 'v'}"]),
    (
        DAY,
        &[
            "{$month: {date: '$t', timezone: 'America/New_York'}}",
            "{$dateTrunc: {date: '$t', unit: 'week', timezone: 'America/New_York'}}",
            "{$month: '$t'}",
        ],
        &[
            "t: {$gte: ISODate('2024-03-10T05:00:00Z')}",
            "t: {$lt: ISODate('2024-03-11T04:00:00Z')}",
            "t: {$gt: ISODate('2024-03-10T05:00:00Z')}",
        ],
    ),
    (
        "{$dateToString: {date: '$t', format: '%Y-%m-%d', timezone: '-03:30'}}",
        &[
            "{$dateToString: {date: '$t', format: '%Y-%m', timezone: '-03:30'}}",
            "{$isoWeek: {date: '$t', timezone: '-03:30'}}",
        ],
        &["t: {$gte: ISODate('2024-03-01T03:30:00Z')}"],
    ),
    (
        HOUR,
        &[
            DAY,
            "{$dateToString: {date: '$t', format: '%Y-%m-%d %H', timezone: '+02'}}",
            "{$hour: {date: '$t', timezone: 'Asia/Kolkata'}}",
            "{$year: '$t'}",
        ],
        &["t: {$lte: ISODate('2024-03-10T06:59:59.999Z')}", "t: {$gte: ISODate('2024-03-10T06:30:00Z')}"],
    ),
];

/// An accumulator for a rollup, and others that have the same state.
const ACCUMULATORS: &[&[&str]] = &[
    &["$sum: '$v'", "$avg: '$v'"],
    &["$sum: 1", "$count: {}", "$sum: 3"],
    &["$stdDevPop: '$v'", "$stdDevSamp: '$v'"],
    &[
        "$median: {input: '$v', method: 'approximate'}",
        "$percentile: {input: '$v', p: [0.1, 0.9], method: 'approximate'}",
    ],
    &["$min: '$w'"],
    &["$max: '$w'"],
    &["$first: '$w'"],
    &["$first: '$_id'"],
    &["$first: {$add: ['$v', 1]}"],
    &["$last: '$w'"],
    &["$last: '$n'"],
    &["$top: {output: '$_id', sortBy: {v: 1}}"],
    &["$bottom: {output: ['$_id', '$w'], sortBy: {v: -1, b: 1}}"],
    &["$firstN: {input: '$w', n: 3}"],
    &["$lastN: {input: '$w', n: 2}"],
    &["$minN: {input: '$v', n: 3}"],
    &["$maxN: {input: '$v', n: 3}"],
    &["$topN: {output: '$_id', sortBy: {v: 1}, n: 3}"],
    &["$bottomN: {output: '$_id', sortBy: {v: 1}, n: 4}"],
    &["$push: '$w'"],
    &["$concatArrays: '$list'"],
    &["$addToSet: '$w'"],
    &["$setUnion: '$list'"],
    &["$mergeObjects: '$o'"],
];

const STARTS: &[&str] = &[
    "",
    "",
    "",
    "{$match: {v: {$gt: 1}}},",
    "{$unwind: '$tags'},",
    "{$unwind: {path: '$tags', preserveNullAndEmptyArrays: true}}, {$match: {b: {$ne: 'r'}}},",
];

struct Declared {
    start: &'static str,
    keys: Vec<usize>,
    accumulators: Vec<usize>,
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

fn some<T: Copy>(random: &mut Rng, choices: &[T], most: usize) -> Vec<T> {
    let count = random.usize(..=most);
    random.choose_multiple(choices.iter().copied(), count)
}

fn random_document(random: &mut Rng, id: usize, is_odd: bool) -> String {
    let (hour, minute) = (random.u32(..24), random.u32(..60));
    let mut time =
        format!("ISODate('2024-{}T{hour:02}:{minute:02}:00Z')", pick(random, &["02-29", "03-01", "03-10", "03-11"]));
    let mut nested = format!("{{x: {}}}", pick(random, &SCALARS[..12]));
    if is_odd && random.u32(..30) == 0 {
        time = pick(
            random,
            &["null", "ObjectId('65ed8a000000000000000000')", "ISODate('1880-01-01T04:58:00Z')", "'never'"],
        )
        .into();
        nested = pick(random, &["[{x: 1}, {x: 2}]", "[{y: 1}]", "{x: [1, 2]}", "5"]).into();
    }
    let fields = [
        ("a", pick(random, SCALARS)),
        ("b", pick(random, &["'p'", "'q'", "'r'"])),
        ("n", &nested),
        ("tags", pick(random, &["[]", "['u']", "['u', 'v', 'u']", "'v'"])),
        ("t", &time),
        ("v", pick(random, NUMBERS)),
        ("w", pick(random, SCALARS)),
        ("list", pick(random, &["[]", "[1, 'x']", "[1.0, null]"])),
        ("o", pick(random, &["{p: 1}", "{q: 2, p: 3}", "{r: 4}", "null"])),
    ];
    let fields = fields.iter().filter(|_| random.u32(..8) > 0).map(|(name, value)| format!("{name}: {value}, "));
    format!("{{_id: {id}, {}padding: '{}'}}", fields.collect::<String>(), " ".repeat(4000))
}

fn group(keys: &[&str], accumulators: &[&str]) -> String {
    let id = match keys {
        [] => "null".into(),
        [only] => only.to_string(),
        _ => format!("{{{}}}", keys.iter().zip(0..).map(|(key, at)| format!("k{at}: {key}, ")).collect::<String>()),
    };
    let fields = accumulators.iter().zip(0..).map(|(accumulator, at)| format!(", f{at}: {{{accumulator}}}"));
    format!("{{$group: {{_id: {id}{}}}}}", fields.collect::<String>())
}

fn random_rollup(random: &mut Rng, collection: &Collection, name: &str) -> Option<Declared> {
    let (keys, accumulators) = (Vec::from_iter(0..KEYS.len()), Vec::from_iter(0..ACCUMULATORS.len()));
    let declared = Declared {
        start: pick(random, STARTS),
        keys: some(random, &keys, 3),
        accumulators: some(random, &accumulators, 8),
    };
    let keys: Vec<_> = declared.keys.iter().map(|&key| KEYS[key].0).collect();
    let accumulators: Vec<_> = declared.accumulators.iter().map(|&at| ACCUMULATORS[at][0]).collect();
    let pipeline = format!("[{} {}]", declared.start, group(&keys, &accumulators));
    match collection.create_rollup(name, parse(&pipeline).get()) {
        // Some document has a time that is no date.
        Err(error) if matches!(error.code(), 5166307 | 16006) => None,
        created => Some(declared).inspect(|_| drop(created.unwrap())),
    }
}

fn random_pipeline(random: &mut Rng, declared: &Declared) -> String {
    let mut keys = Vec::new();
    for (key, derived, _) in some(random, &declared.keys, 2).into_iter().map(|key| KEYS[key]) {
        keys.push(if random.bool() { key } else { pick(random, derived) });
    }
    let mut accumulators: Vec<String> = Vec::new();
    for at in some(random, &declared.accumulators, 5) {
        accumulators.push(pick(random, ACCUMULATORS[at]).into());
    }
    for key in some(random, &declared.keys, 1) {
        accumulators.push(format!("{}: {}", pick(random, &["$min", "$max", "$first", "$addToSet"]), KEYS[key].0));
    }
    let mut filters = [String::new(), String::new()];
    for key in some(random, &declared.keys, 2) {
        filters[random.usize(..2)] += &format!("{{$match: {{{}}}}},", pick(random, KEYS[key].2));
    }
    // A set has no order, and the last digits of a deviation depend on how the rows were shared out.
    let mut settled = String::new();
    for (accumulator, at) in accumulators.iter().zip(0..) {
        settled += &match accumulator.split(':').next().unwrap() {
            "$addToSet" if random.bool() => format!(", {{$set: {{f{at}: {{$size: '$f{at}'}}}}}}"),
            "$addToSet" | "$setUnion" => {
                format!(", {{$set: {{f{at}: {{$sortArray: {{input: '$f{at}', sortBy: 1}}}}}}}}")
            }
            "$stdDevPop" | "$stdDevSamp" => {
                format!(", {{$set: {{f{at}: {{$round: [{{$ln: {{$add: ['$f{at}', 1]}}}}, 6]}}}}}}")
            }
            _ => String::new(),
        };
    }
    let accumulators: Vec<_> = accumulators.iter().map(String::as_str).collect();
    format!("[{} {} {} {}{settled}]", filters[0], declared.start, filters[1], group(&keys, &accumulators))
}

/// Gives how many of its pipelines a rollup answered, and how many there were.
fn run(seed: u64) -> (usize, usize) {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), Rng::with_seed(seed));
    let (database, export) = (folder.path().join("db"), folder.path().join("more.json"));
    let writer = open(&database, with_small_files());
    let reader = open(
        &database,
        Settings { batch_rows: pick(&mut random, &[7, 8192]).try_into().unwrap(), ..Settings::default() },
    );
    let (is_odd, mut next_id, mut rollups, mut counts) = (seed.is_multiple_of(3), 0, Vec::new(), (0, 0));
    declare(&writer, "total", "[{$count: 'n'}]");
    for step in 0..14 {
        let count = pick(&mut random, &[1, 5, 40, 50]);
        let documents: Vec<_> = (next_id..next_id + count).map(|id| random_document(&mut random, id, is_odd)).collect();
        next_id += count;
        match random.u32(..8) {
            0..3 => {
                let json = |text: &String| {
                    let mut json = String::new();
                    aggrow::text::print(&mut json, parse(text).get(), aggrow::text::Style::Canonical)
                        .map(|()| json + "\n")
                        .unwrap()
                };
                std::fs::write(&export, documents.iter().map(json).collect::<String>()).unwrap();
                let (sources, collection) = (vec![export.clone()], Some("facts".into()));
                let import = Import {
                    sources,
                    database: database.clone(),
                    collection,
                    existing: Existing::Append,
                    ..Import::default()
                };
                writer.engine().import(&import).unwrap();
            }
            3..6 => insert(&writer, documents),
            kind => {
                let id = random.usize(..next_id);
                let replacement = parse(&random_document(&mut random, id, is_odd));
                let edit = |editor: &mut aggrow::Editor| {
                    let Some(found) = editor.find_id(Value::Int(id as i32))?.unwrap().pop() else { return Ok(()) };
                    if kind == 6 { editor.delete(&found) } else { editor.replace(&found, document(replacement.get())) }
                };
                writer.edit(edit).unwrap();
            }
        }
        if random.u32(..3) == 0 {
            writer.flush().unwrap();
        }
        if step % 5 == 0 {
            rollups.extend(random_rollup(&mut random, &writer, &format!("rollup {step}")));
        }
        for declared in &rollups {
            let pipeline = random_pipeline(&mut random, declared);
            check(&reader, &pipeline);
            counts = (counts.0 + usize::from(notes(&reader, &pipeline).contains(": used")), counts.1 + 1);
        }
    }
    counts
}

#[test]
fn rollups_never_change_an_answer() {
    let seeds = std::env::var("AGGROW_TEST_SEEDS").map_or(12, |seeds| seeds.parse().unwrap());
    let (used, all) = (0..seeds).map(run).fold((0, 0), |sum, counts| (sum.0 + counts.0, sum.1 + counts.1));
    assert!(3 * used > 2 * all, "only {used} of {all} pipelines used a rollup");
}
