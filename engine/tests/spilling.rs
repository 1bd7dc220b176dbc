//! Under a low memory limit, stages spill and give the answer that they give without one.

#[expect(dead_code, reason = "each test file uses a part")]
mod common;

use std::sync::Arc;

use aggrow::{Engine, Query, Settings, Source};
use aggrow_datasets::{Dataset, Generator};
use common::{engine, run};

#[test]
fn group_and_sort_spill() {
    let source =
        Source::Supplied(Arc::new(Generator { dataset: Dataset::Entries, rows: 60_000, seed: 1, is_untidy: true }));
    let settings = Settings {
        memory_limit: Some(4 << 20),
        threads: 2.try_into().unwrap(),
        batch_rows: 512.try_into().unwrap(),
        ..Settings::default()
    };
    let limited = Engine::new(settings).unwrap();
    for (pipeline, is_ordered) in [
        ("[{$group: {_id: '$_id', n: {$sum: '$amount'}, last: {$last: '$region'}}}]", false),
        ("[{$group: {_id: {$mod: ['$_id', 5000]}, all: {$push: '$$ROOT'}}}]", false),
        ("[{$group: {_id: {$mod: ['$_id', 5000]}, all: {$push: '$$ROOT'}}}, {$sort: {_id: 1}}]", true),
        ("[{$sort: {region: 1, fiscal_year: -1}}]", true),
    ] {
        let [mut expected, mut found] = [&engine(), &limited].map(|engine| run(engine, &source, pipeline).unwrap());
        if !is_ordered {
            expected.sort();
            found.sort();
        }
        assert!(found == expected, "{pipeline}");
        let analysis = limited.plan(&Query::parse(source.clone(), pipeline).unwrap()).unwrap().analyze().unwrap();
        assert!(analysis.contains("spill_count=") && !analysis.contains("spill_count=0"), "{analysis}");
    }
}
