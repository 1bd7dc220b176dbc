//! The quicker ways that only large batches take, beside a run in batches too small for any of them.

#[expect(dead_code, reason = "each test file uses a part")]
mod common;

use std::num::NonZeroUsize;
use std::path::Path;

use aggrow::{Engine, Settings, Source};
use common::{collection, engine, run, show};

/// The dates straddle 1970, `word` is sorted, and `x` has nulls and, late, doubles that equal its ints.
fn stored(folder: &Path) -> Source {
    let fill = "[{$documents: [{i: {$range: [0, 40000]}}]}, {$unwind: '$i'},
        {$set: {r: {$mod: [{$multiply: ['$i', '$i', 7919]}, 1009]}}},
        {$project: {_id: '$i', k: {$mod: ['$r', 7]}, d: {$divide: [{$subtract: ['$r', 500]}, 8]},
            t: {$toDate: {$multiply: [{$subtract: ['$i', 9000]}, NumberLong(450000)]}},
            word: {$concat: ['w', {$toString: {$add: [1000, {$floor: {$divide: ['$i', 50]}}]}}]},
            text: {$concat: [{$substrBytes: ['the quick brown fox jumps over a lazy dog', 0, {$mod: ['$r', 41]}]},
                {$toString: '$i'}]},
            x: {$cond: [{$lt: ['$r', 40]}, null, {$cond: [{$gt: ['$i', 39000]}, {$toDouble: '$r'}, {$toInt: '$r'}]}]}}},
        {$out: 'c'}]";
    run(&engine(), &collection(folder, "absent"), fill).unwrap();
    collection(folder, "c")
}

#[test]
fn large_batches_give_what_small_ones_do() {
    let folder = tempfile::tempdir().unwrap();
    let (source, batch_rows) = (stored(folder.path()), NonZeroUsize::new(31).unwrap());
    let plain =
        Engine::new(Settings { batch_rows, threads: NonZeroUsize::MIN, rewrites: false, ..Settings::default() });
    let counts = |key: &str| format!("[{{$group: {{_id: {key}, n: {{$sum: 1}}}}}}, {{$sort: {{_id: 1}}}}]");
    let passing = |filter: &str| format!("[{{$match: {filter}}}, {{$group: {{_id: null, ids: {{$sum: '$_id'}}}}}}]");
    let sums = |key: &str, term: &str| {
        format!("[{{$group: {{_id: {key}, sum: {{$sum: {term}}}, mean: {{$avg: {term}}}}}}}, {{$sort: {{_id: 1}}}}]")
    };
    let pipelines = [
        counts("{k: '$k', h: {$hour: '$t'}}"),
        counts("{y: {$year: '$t'}, w: {$isoWeek: '$t'}}"),
        counts("{$dateTrunc: {date: '$t', unit: 'hour', binSize: 5}}"),
        counts("{$dateToString: {date: '$t', format: '%Y-%m-%d %H'}}"),
        counts("{$dateToString: {date: '$t', format: '%m-%d %H', timezone: 'America/New_York'}}"),
        counts("{$dateTrunc: {date: '$t', unit: 'day', timezone: 'America/Havana'}}"),
        counts("{$dateTrunc: {date: '$t', unit: 'week', timezone: '+05:45'}}"),
        counts("{$switch: {branches: [{case: {$lt: ['$k', 2]}, then: 'a'}, {case: '$x', then: 1}], default: 'b'}}"),
        counts("{$arrayElemAt: [[{k: '$k', x: '$x'}], 0]}"),
        counts("{x: '$x', text: {$substrBytes: ['$text', 0, 24]}}"),
        sums("'$k'", "'$d'"),
        sums("null", "'$x'"),
        sums("'$k'", "{$cond: [{$lt: ['$d', 0]}, '$_id', '$d']}"),
        sums("'$k'", "{$multiply: [{$round: [{$toDecimal: '$d'}, 3]}, '$x']}"),
        sums("'$k'", "{$cond: [{$lt: ['$d', 0]}, null, '$_id']}"),
        sums("null", "{$cond: [{$eq: [{$mod: ['$_id', 2]}, 0]}, 1e308, -1e308]}"),
        counts("{$lt: [{$toString: '$k'}, {$substrBytes: ['$word', 4, 1]}]}"),
        counts("{$gte: ['$text', {$concat: ['the quick', '$word']}]}"),
        "[{$sort: {d: -1, text: 1}}, {$group: {_id: '$x', last: {$last: '$$ROOT'}, t: {$first: '$t'}}}, {$sort: {_id: 1}}]".into(),
        "[{$setWindowFields: {partitionBy: '$x', sortBy: {d: 1}, output: {n: {$documentNumber: {}}}}}]".into(),
        "[{$sort: {k: 1, x: -1}}, {$group: {_id: '$k', a: {$first: '$_id'}, b: {$last: '$_id'}}}, {$sort: {_id: 1}}]".into(),
        "[{$sort: {x: 1, k: -1}}, {$limit: 40}]".into(),
        passing("{text: /fox j|g12/}"),
        passing("{text: /quick.*77$/}"),
        passing("{word: {$gte: 'w1650', $lt: 'w1660'}}"),
        passing("{_id: {$gt: 32766, $lt: 32770}, d: {$ne: 0}}"),
    ];
    for pipeline in pipelines {
        let [quick, plain] =
            [&engine(), plain.as_ref().unwrap()].map(|engine| run(engine, &source, &pipeline).unwrap());
        assert!(!plain.is_empty() && quick == plain, "{pipeline}");
    }
}

#[test]
fn an_extreme_is_the_one_value_of_its_list() {
    let folder = tempfile::tempdir().unwrap();
    let source = stored(folder.path());
    for (field, key) in [("x", "k"), ("x", "word"), ("d", "word"), ("t", "k"), ("_id", "d"), ("text", "k")] {
        let grouped = |fields: String| {
            let pipeline = format!("[{{$group: {{_id: '${key}', {fields}}}}}, {{$sort: {{_id: 1}}}}]");
            show(&run(&engine(), &source, &pipeline).unwrap())
        };
        let listed =
            format!("low: {{$minN: {{input: '${field}', n: 1}}}}, high: {{$maxN: {{input: '${field}', n: 1}}}}");
        let single = format!("low: {{$min: '${field}'}}, high: {{$max: '${field}'}}");
        assert_eq!(grouped(single), grouped(listed).replace(['[', ']'], ""), "{field} by {key}");
    }
}
