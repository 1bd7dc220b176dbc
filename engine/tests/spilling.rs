//! Under a low memory limit, stages spill and give the answer that they give without one.

#[expect(dead_code, reason = "each test file uses a part")]
mod common;

use std::sync::Arc;

use aggrow::{Engine, Query, Settings, Source};
use aggrow_datasets::{Dataset, Generator};
use common::{engine, run};

fn entries(rows: u64) -> Source {
    Source::Supplied(Arc::new(Generator { dataset: Dataset::Entries, rows, seed: 1, is_untidy: true }))
}

fn settings(limit: usize) -> Settings {
    let (threads, batch_rows) = (2.try_into().unwrap(), 512.try_into().unwrap());
    Settings { memory_limit: Some(limit), threads, batch_rows, ..Settings::default() }
}

/// The pipeline's first stage must spill.
fn check(pipeline: &str, is_ordered: bool) {
    let (source, limited) = (entries(12_000), Engine::new(settings(256 << 10)).unwrap());
    let [mut expected, mut found] = [&engine(), &limited].map(|engine| run(engine, &source, pipeline).unwrap());
    if !is_ordered {
        expected.sort();
        found.sort();
    }
    assert!(!found.is_empty() && found == expected, "{pipeline}");
    let query = Query::parse(source, pipeline).unwrap();
    let analysis = limited.plan(&query).unwrap().analyze().unwrap();
    assert!(analysis.contains("spill_count="), "{analysis}");
    let refusal = limited.plan(&Query { may_spill: false, ..query }).unwrap().analyze().unwrap_err();
    assert_eq!(refusal.code(), 292, "{pipeline}");
}

#[test]
fn groups_spill() {
    check("[{$group: {_id: '$_id', n: {$sum: '$amount'}, last: {$last: '$region'}}}]", false);
    check("[{$group: {_id: {$mod: ['$_id', 5000]}, all: {$push: '$$ROOT'}}}]", false);
    check("[{$group: {_id: {$mod: ['$_id', 5000]}, all: {$push: '$$ROOT'}}}, {$sort: {_id: 1}}]", true);
}

#[test]
fn giant_groups_are_counted_in_shares() {
    let sets = "ids: {$addToSet: '$_id'}, n: {$sum: 1}, amounts: {$addToSet: '$amount'}";
    let sizes = "{$project: {ids: {$size: '$ids'}, n: 1, amounts: {$size: '$amounts'}}}";
    check(&format!("[{{$group: {{_id: null, {sets}}}}}, {sizes}]"), false);
    check(&format!("[{{$group: {{_id: {{$min: ['$_id', 3000]}}, {sets}}}}}, {sizes}]"), false);
}

#[test]
fn sorts_spill() {
    check("[{$sort: {region: 1, fiscal_year: -1}}]", true);
    check("[{$sort: {amount: -1}}, {$limit: 9000}]", true);
}

#[test]
fn no_query_loses_a_race_for_the_pool() {
    let (source, shared) = (entries(600), Engine::new(settings(1 << 20)).unwrap());
    let pipelines = [
        "[{$sort: {region: 1, amount: -1}}]",
        "[{$group: {_id: {$mod: ['$_id', 50]}, all: {$push: '$$ROOT'}}}, {$sort: {_id: 1}}]",
    ];
    let expected = pipelines.map(|pipeline| run(&engine(), &source, pipeline).unwrap());
    std::thread::scope(|scope| {
        for (pipeline, expected) in pipelines.iter().zip(&expected).cycle().take(200) {
            scope.spawn(|| assert!(run(&shared, &source, pipeline).unwrap() == *expected));
        }
    });
}

#[test]
fn a_folder_that_cannot_take_spills_is_named() {
    let limited = Engine::new(Settings { temp_dir: "/no/such/folder".into(), ..settings(0) }).unwrap();
    let error = run(&limited, &entries(100), "[{$sort: {amount: 1}}]").unwrap_err();
    assert!(error.message().starts_with("cannot spill to /no/such/folder"), "{error}");
}

#[test]
fn windows_spill_even_within_a_partition() {
    let frames =
        ["documents: [-3, 2]", "documents: ['unbounded', -1]", "range: [-40, 0]", "range: ['unbounded', 9]", ""];
    let over = |call: &str| frames.map(|frame| format!("{{{call}, window: {{{frame}}}}}"));
    let others = [
        "{$rank: {}}",
        "{$denseRank: {}}",
        "{$documentNumber: {}}",
        "{$shift: {output: '$region', by: -700}}",
        "{$locf: {$cond: [{$mod: ['$_id', 4001]}, null, '$_id']}}",
        "{$maxN: {input: '$_id', n: 2}, window: {documents: [5, 'unbounded']}}",
    ];
    let calls = ["$sum: '$_id'", "$avg: '$_id'", "$min: '$amount'", "$last: '$region'"]
        .into_iter()
        .flat_map(over)
        .chain(others.map(String::from));
    let output = aggrow::text::join(calls.enumerate().map(|(index, call)| format!("f{index}: {call}")));
    let keys = "{$set: {at: {$mod: ['$_id', 1777]}, part: {$cond: [{$mod: ['$_id', 3]}, 50, {$mod: ['$_id', 100]}]}}}";
    check(
        &format!("[{keys}, {{$setWindowFields: {{partitionBy: '$part', sortBy: {{at: 1}}, output: {{{output}}}}}}}]"),
        true,
    );
}

#[test]
fn series_and_buckets_spill() {
    let range = "range: {step: 3, bounds: 'partition'}";
    let keys = "{$project: {part: {$mod: ['$_id', 7]}}}";
    check(&format!("[{keys}, {{$densify: {{field: '_id', partitionByFields: ['part'], {range}}}}}]"), true);
    check("[{$bucketAuto: {groupBy: '$amount', buckets: 9, output: {n: {$sum: 1}, first: {$first: '$_id'}}}}]", true);
}

#[test]
fn an_idle_reader_gives_way_to_others() {
    let (source, shared) = (entries(12_000), Engine::new(settings(24 << 20)).unwrap());
    let plan = shared.plan(&Query::parse(source.clone(), "[{$sort: {amount: 1}}]").unwrap()).unwrap();
    let mut idle = plan.run(|batch| Ok(batch.iter().len())).unwrap();
    let first = idle.next().unwrap().unwrap();
    let heavy = "[{$set: {n: {$range: [0, 12]}}}, {$unwind: '$n'}, {$sort: {region: 1}}, {$skip: 143999}]";
    assert_eq!(run(&shared, &source, heavy).unwrap().len(), 1);
    assert_eq!(first + idle.map(Result::unwrap).sum::<usize>(), 12_000);
}

#[test]
fn a_long_expression_notices_cancellation() {
    let count =
        |body: &str| format!("{{$reduce: {{input: {{$range: [0, 1000000]}}, initialValue: '$_id', in: {body}}}}}");
    let query =
        Query::parse(entries(1), &format!("[{{$set: {{a: {}}}}}]", count(&count("{$add: ['$$value', 1]}")))).unwrap();
    let mut results = engine().plan(&query).unwrap().run(|_| Ok(())).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(200));
    query.cancellation.cancel();
    assert_eq!(results.next().unwrap().unwrap_err().code(), aggrow::code::INTERRUPTED);
}
