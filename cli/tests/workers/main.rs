//! Pipelines over three worker processes.

#[path = "../../../engine/tests/corpus/cases.rs"]
mod cases;
mod cluster;

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use aggrow::shards::HOST_UNREACHABLE;
use aggrow::{Batch, Encode, Engine, Existing, Import, OwnedValue, Query, Result, Settings, Source, code};
use cluster::{Cluster, Layout, Worker, command};

const ROWS: usize = 1500;
/// Each worker needs many seconds for it.
const ENDLESS: &str = "[{$set: {a: {$range: [0, {$add: ['$n', 2000]}]}}}, {$unwind: '$a'},
    {$set: {b: {$range: [0, {$add: ['$n', 2000]}]}}}, {$unwind: '$b'}, {$group: {_id: '$n', s: {$sum: '$b'}}}]";

fn corpus(layout: Layout, step: usize) {
    let (cluster, scratch) = (Cluster::start(layout), tempfile::tempdir().unwrap());
    cases::run(&cluster.engine, step, scratch.path(), &|json, name| cluster.import(cases::files(&json), name));
    assert!(cluster.workers.iter().all(|worker| worker.tasks().0 > 0));
}

#[test]
fn some_of_the_corpus() {
    corpus(Layout::Shared, 16);
    corpus(Layout::Apart, 16);
}

#[test]
#[ignore = "takes minutes"]
fn the_corpus_in_a_shared_folder() {
    corpus(Layout::Shared, 1);
}

#[test]
#[ignore = "takes minutes"]
fn the_corpus_in_shards_apart() {
    corpus(Layout::Apart, 1);
}

/// Documents whose `_id`s are in no order, and whose equal numbers differ in type.
fn with_documents(layout: Layout) -> (Cluster, PathBuf) {
    let (cluster, mut text, mut rng) = (Cluster::start(layout), String::new(), fastrand::Rng::with_seed(1));
    for row in 0..ROWS {
        let (id, n, other) = (row * 7919 % ROWS, rng.u8(..40), rng.usize(..2 * ROWS));
        let (point, tags) = (["", ".0"][rng.usize(..2)], [rng.u8(..9), rng.u8(..9)]);
        writeln!(text, "{{_id: {id}, n: {n}{point}, other: {other}, tags: {tags:?}}}").unwrap();
    }
    let source = cluster.folder.path().join("c.json");
    std::fs::write(&source, text).unwrap();
    let database = cluster.import(vec![source], "db");
    (cluster, database)
}

fn query(database: &Path, pipeline: &str) -> Query {
    Query::parse(Source::Collection { database: database.into(), name: "c".into() }, pipeline).unwrap()
}

fn owned(batch: Batch) -> Result<Vec<OwnedValue>> {
    Ok(batch.iter().map(|document| document.to_value()).collect())
}

fn run(engine: &Engine, query: &Query) -> Result<Vec<OwnedValue>> {
    Ok(engine.plan(query)?.run(owned)?.collect::<Result<Vec<_>>>()?.concat())
}

/// The answer of one process over the JSON file itself.
fn alone(cluster: &Cluster, pipeline: &str) -> Vec<OwnedValue> {
    run(&Engine::new(Settings::default()).unwrap(), &query(cluster.folder.path(), pipeline)).unwrap()
}

fn eventually(holds: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    let pause = || std::thread::sleep(Duration::from_millis(5));
    std::iter::repeat_with(pause).take_while(|()| start.elapsed() < Duration::from_secs(60)).any(|()| holds())
}

#[test]
fn order_survives_shuffles() {
    const JOIN: &str = "{$lookup: {from: 'c', localField: 'other', foreignField: '_id', as: 'found'}}";
    for layout in [Layout::Shared, Layout::Apart] {
        let (cluster, database) = with_documents(layout);
        for pipeline in [
            "[]".into(),
            "[{$unwind: '$tags'}, {$project: {tags: 1}}, {$skip: 1400}, {$limit: 30}]".into(),
            "[{$set: {m: '$$ROOT'}}, {$sort: {n: -1}}]".into(),
            "[{$unwind: '$tags'}, {$group: {_id: '$n', all: {$push: '$tags'}, last: {$last: '$_id'}, top: {$max: '$n'},
                mean: {$avg: '$other'}, some: {$firstN: {input: '$_id', n: 3}}}}, {$sort: {_id: 1}}]"
                .into(),
            "[{$sort: {tags: 1}}, {$group: {_id: '$n', first: {$first: '$_id'}}}, {$sort: {_id: 1}}, {$limit: 7}]"
                .into(),
            format!("[{JOIN}]"),
            format!("[{JOIN}, {{$unwind: '$found'}}, {{$group: {{_id: null, all: {{$push: '$found.n'}}}}}}]"),
            "[{$match: {_id: {$lt: 40}}}, {$lookup: {from: 'c', localField: 'tags', foreignField: '_id', as: 'f'}}]"
                .into(),
            "[{$limit: 2}, {$unionWith: {coll: 'c', pipeline: [{$count: 'n'}]}}]".into(),
        ] {
            let (pipeline, single): (String, _) = (pipeline, Engine::new(Settings::default()).unwrap());
            let expected = alone(&cluster, &pipeline);
            assert!(run(&cluster.engine, &query(&database, &pipeline)).unwrap() == expected, "{pipeline}");
            assert!(run(&single, &query(&cluster.whole("db"), &pipeline)).unwrap() == expected, "{pipeline}");
        }
        let explained = cluster.engine.plan(&query(&database, &format!("[{JOIN}]"))).unwrap().explain();
        assert_eq!(explained.contains("shuffle by the key of the join"), layout == Layout::Apart, "{explained}");
    }
}

#[test]
fn a_match_on_the_shard_key_runs_on_one_worker() {
    let (mut cluster, database) = with_documents(Layout::Apart);
    let pipeline = "[{$match: {_id: NumberDecimal('17.0')}}, {$count: 'n'}]";
    let one = query(&database, pipeline);
    assert!(cluster.engine.plan(&one).unwrap().explain().contains("2 of 3 shards skipped"));
    assert_eq!(run(&cluster.engine, &one).unwrap(), alone(&cluster, pipeline));
    cluster.workers.retain(|worker| worker.tasks().0 > 0);
    assert_eq!(cluster.workers.len(), 1);
    assert_eq!(run(&cluster.engine, &one).unwrap(), alone(&cluster, pipeline));
    assert_eq!(run(&cluster.engine, &query(&database, "[]")).unwrap_err().code(), HOST_UNREACHABLE);
}

#[test]
fn a_worker_that_dies_or_hangs_is_replaced_or_named() {
    const SLOW: &str = "[{$set: {a: {$range: [0, {$add: ['$n', 10]}]}}}, {$unwind: '$a'},
        {$group: {_id: '$n', s: {$sum: '$a'}}}, {$sort: {_id: 1}}]";
    for (layout, signal) in [Layout::Shared, Layout::Apart].into_iter().flat_map(|it| [(it, "KILL"), (it, "STOP")]) {
        let (cluster, database) = with_documents(layout);
        let (victim, plan) = (&cluster.workers[1], cluster.engine.plan(&query(&database, SLOW)).unwrap());
        // No task can end while the last worker is stopped, as each waits for its share of the shuffle.
        cluster.workers[2].signal("STOP");
        let outcome = std::thread::scope(|scope| {
            let running =
                scope.spawn(|| Ok::<_, aggrow::Error>(plan.run(owned)?.collect::<Result<Vec<_>>>()?.concat()));
            assert!(eventually(|| victim.tasks().0 > 0));
            victim.signal(signal);
            cluster.workers[2].signal("CONT");
            running.join().unwrap()
        });
        match layout {
            Layout::Shared => assert_eq!(outcome.unwrap(), alone(&cluster, SLOW)),
            Layout::Apart => {
                let error = outcome.unwrap_err().to_string();
                assert!(error.contains(&victim.address) && error.contains("shard 1"), "{error}");
            }
        }
    }
}

#[test]
fn a_cancelled_query_stops_on_all_workers() {
    let (cluster, database) = with_documents(Layout::Apart);
    let endless = query(&database, ENDLESS);
    std::thread::scope(|scope| {
        let running = scope.spawn(|| run(&cluster.engine, &endless));
        let has_started = eventually(|| cluster.workers.iter().all(|worker| worker.tasks().1 == 2));
        endless.cancellation.cancel();
        assert!(has_started);
        assert_eq!(running.join().unwrap().unwrap_err().code(), code::INTERRUPTED);
    });
    assert!(eventually(|| cluster.workers.iter().all(|worker| worker.tasks().1 == 0)));
}

#[test]
fn a_query_reads_one_version_and_workers_use_rollups() {
    const COUNT: &str = "[{$group: {_id: null, n: {$sum: 1}}}]";
    let (cluster, database) = with_documents(Layout::Shared);
    let (before, plan) = (alone(&cluster, COUNT), cluster.engine.plan(&query(&database, COUNT)).unwrap());
    let collection = cluster.engine.database(&database).unwrap().collection("c").unwrap();
    collection.insert(&[aggrow::object! { "n": 1 }.document()], true).unwrap();
    assert_eq!(plan.run(owned).unwrap().next().unwrap().unwrap(), before);

    let create = ["rollup", "create", "by_n", "c", "[{$group: {_id: '$n', n: {$sum: 1}}}]", "--db"];
    assert!(command().args(create).arg(&database).output().unwrap().status.success());
    assert!(cluster.engine.plan(&query(&database, COUNT)).unwrap().explain().contains("all of 'c' on"));
    assert_eq!(run(&cluster.engine, &query(&database, COUNT)).unwrap()[0].to_string(), "{_id: null, n: 1501}");
}

#[test]
fn shards_of_different_versions_are_never_mixed() {
    let (cluster, database) = with_documents(Layout::Apart);
    let (source, own) = (cluster.folder.path().join("more.json"), cluster.folder.path().join("own0/db"));
    std::fs::write(&source, "{_id: 'late'}").unwrap();
    let append = |database| {
        let (sources, collection) = (vec![source.clone()], Some("c".into()));
        cluster.engine.import(&Import {
            sources,
            collection,
            database,
            existing: Existing::Append,
            ..Import::default()
        })
    };
    append(cluster.whole("db")).unwrap();
    let last = run(&Engine::new(Settings::default()).unwrap(), &query(&cluster.whole("db"), "[{$skip: 1500}]"));
    assert_eq!(last.unwrap()[0].to_string(), r#"{_id: "late"}"#);
    append(own).unwrap();
    let error = run(&cluster.engine, &query(&database, "[]")).unwrap_err();
    assert!(error.message().contains("of the latest version of 'c'"), "{error}");
}

#[test]
fn a_worker_admits_only_its_cluster_and_reads_only_its_folder() {
    let (cluster, _) = with_documents(Layout::Shared);
    let (folder, address) = (cluster.folder.path(), cluster.workers[0].address.as_str());
    std::os::unix::fs::symlink(folder.join("c.json"), folder.join("all/linked.json")).unwrap();
    let outcome = |token: &str, arguments: &[&str]| {
        let mut command = command();
        let output = command.env("AGGROW_CLUSTER_TOKEN", token).args(arguments).current_dir(folder.join("all/db/c"));
        let output = output.output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let ask = |token, name| outcome(token, &["query", name, "[{$count: 'n'}]", "--workers", address]);
    assert_eq!(ask(cluster::TOKEN, "db"), "{\"n\":1500}\n");
    assert_eq!(ask(cluster::TOKEN, "linked"), "");
    assert!(ask(cluster::TOKEN, "../c").starts_with("error[73]"));
    assert!(ask("another", "db").starts_with("error[18]"));
    assert!(ask("", "db").contains("AGGROW_CLUSTER_TOKEN"));
    assert!(
        outcome(cluster::TOKEN, &["worker", "--db", ".", "--listen", "0.0.0.0:0"]).contains("needs a TLS certificate")
    );
}

#[test]
fn workers_shuffle_over_tls() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let certify = |name| {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        std::fs::write(path(name), made.cert.pem() + &made.signing_key.serialize_pem()).unwrap();
    };
    ["ours.pem", "other.pem"].into_iter().for_each(certify);
    let start = |log| {
        let mut command = command();
        command.env("AGGROW_CLUSTER_CA", path("ours.pem")).args(["worker", "--tls-cert"]).arg(path("ours.pem"));
        Worker::start(&mut command, &path("db"), path(log))
    };
    let workers = ["0.log", "1.log"].map(start);
    std::fs::write(path("db/c.json"), "{a: 1} {a: 2}").unwrap();
    let sum = |authority| {
        let addresses = format!("{},{}", workers[0].address, workers[1].address);
        let mut command = command();
        command.args(["query", "c", "[{$group: {_id: 0, a: {$sum: '$a'}}}]", "--workers", &addresses]);
        command.env("AGGROW_CLUSTER_CA", path(authority)).current_dir(folder.path()).output().unwrap()
    };
    assert_eq!(sum("ours.pem").stdout, b"{\"_id\":0,\"a\":3}\n");
    assert!(String::from_utf8(sum("other.pem").stderr).unwrap().contains("certificate"));
}
