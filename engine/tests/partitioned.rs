//! Accumulators and windows give one answer however their input is split among batches, threads and spill files.

#[expect(dead_code, reason = "each test file uses a part")]
mod common;

use std::sync::Arc;

use aggrow::{Engine, Settings, Source};
use aggrow_datasets::{Dataset, Generator};
use common::run;

fn assert_same_when_split(pipelines: &[&str]) {
    let source =
        Source::Supplied(Arc::new(Generator { dataset: Dataset::Entries, rows: 40_000, seed: 2, is_untidy: true }));
    let whole = Settings { threads: 1.try_into().unwrap(), rewrites: false, ..Settings::default() };
    let split = Settings {
        memory_limit: Some(6 << 20),
        threads: 3.try_into().unwrap(),
        batch_rows: 512.try_into().unwrap(),
        ..Settings::default()
    };
    let engines = [whole, split].map(|settings| Engine::new(settings).unwrap());
    for pipeline in pipelines {
        let [mut expected, mut found] = engines.each_ref().map(|engine| run(engine, &source, pipeline).unwrap());
        if pipeline.contains("$group") {
            expected.sort();
            found.sort();
        }
        assert!(!expected.is_empty() && found == expected, "{pipeline}");
    }
}

#[test]
fn accumulators_merge_their_states() {
    assert_same_when_split(&[
        "[{$set: {one: ['$fiscal_year']}},
          {$group: {_id: {$mod: ['$_id', 3000]},
              first: {$firstN: {input: '$region', n: 3}}, last: {$lastN: {input: '$amount', n: 40}},
              low: {$minN: {input: '$amount', n: 2}}, top: {$top: {output: '$_id', sortBy: {region: -1}}},
              bottom: {$bottomN: {output: '$_id', sortBy: {fiscal_year: 1, region: 1}, n: 4}},
              p: {$percentile: {input: '$amount', p: [0.2, 0.9], method: 'approximate'}},
              deviation: {$stdDevSamp: '$_id'}, all: {$concatArrays: '$one'}, set: {$setUnion: '$one'},
              merged: {$mergeObjects: {$cond: [{$mod: ['$_id', 7]}, {a: '$_id'}, {b: '$region', a: 0}]}}}},
          {$set: {deviation: {$round: ['$deviation', 3]}, set: {$sortArray: {input: '$set', sortBy: 1}}}}]",
        "[{$sort: {region: 1}},
          {$group: {_id: {$mod: [{$cond: [{$mod: ['$_id', 7]}, '$_id', {$toDouble: '$_id'}]}, 100]},
              first: {$first: '$_id'}, last: {$lastN: {input: '$_id', n: 2}}, year: {$max: '$fiscal_year'}}}]",
        "[{$project: {amount: 1}},
          {$bucketAuto: {groupBy: '$amount', buckets: 7, output: {n: {$count: {}}, last: {$last: '$_id'}}}}]",
    ]);
}

#[test]
fn windows_keep_partitions_whole_and_in_order() {
    assert_same_when_split(&[
        "[{$setWindowFields: {partitionBy: {$mod: ['$_id', 97]}, sortBy: {fiscal_year: -1}, output: {
              number: {$documentNumber: {}}, total: {$sum: '$amount', window: {documents: [-2, 1]}}}}}]",
        "[{$setWindowFields: {partitionBy: '$payer.name', sortBy: {amount: -1}, output: {rank: {$rank: {}}}}},
          {$match: {rank: {$lte: 3}}}]",
        "[{$setWindowFields: {partitionBy: '$payer.name', sortBy: {fiscal_year: 1}, output: {rank: {$denseRank: {}}}}},
          {$match: {rank: 2}}]",
    ]);
}
