//! The server under many clients, and under SIGKILL.

#[path = "common/served.rs"]
mod served;
#[path = "../../benches/wire.rs"]
mod wire;

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use aggrow::{Document, Value};
use served::Server;
use wire::{Connection, Request};

fn request(fields: &str) -> Request {
    Request::new("test", fields)
}

fn inner<'a>(document: Document<'a>, name: &str) -> Document<'a> {
    let (Value::Document(inner) | Value::Array(inner)) = document.get(name) else { panic!("no {name}") };
    inner
}

/// The only result of a pipeline.
fn only<'a>(connection: &'a mut Connection, stages: &str) -> Document<'a> {
    let reply = connection.send(&request(&format!("aggregate: 'c', pipeline: [{stages}]"))).unwrap();
    inner(inner(reply, "result"), "0")
}

fn insert(ids: std::ops::Range<i64>, fields: &str) -> Request {
    let write =
        |out: &mut Vec<u8>| ids.for_each(|id| wire::parse(&format!("{{_id: {id}, {fields}}}")).get().encode(out));
    request("insert: 'c'").with_sequence("documents", write)
}

#[test]
fn every_acknowledged_insert_outlives_a_kill_exactly_once() {
    let (root, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let mut acknowledged = Vec::new();
    for round in 0..=100 {
        let server = Server::start(root.path());
        let address = server.address;
        if round > 0 {
            let mut connection = Connection::open(address).unwrap();
            let ids = inner(only(&mut connection, "{$group: {_id: null, ids: {$push: '$_id'}}}"), "ids");
            let stored: HashSet<i64> = ids.values().filter_map(Value::as_integer).collect();
            assert_eq!(stored.len(), ids.len(), "round {round} stored a document twice");
            assert!(acknowledged.iter().all(|id| stored.contains(id)), "round {round} lost a document");
        }
        let (replies, wanted) = (AtomicUsize::new(0), random.usize(1..40));
        let write = |writer: i64| {
            let Ok(mut connection) = Connection::open(address) else { return Vec::new() };
            let batches =
                (0..).map(|batch| (round * 4 + writer) * 1_000_000 + batch * 10).map(|id| id..id + 1 + writer * 3);
            // One writer also makes the log into Parquet, so that some kills fall within that.
            let mut send = |ids: &std::ops::Range<i64>| {
                let is_acknowledged = connection.send(&insert(ids.clone(), "text: 'some words'")).is_ok();
                replies.fetch_add(1, Ordering::Relaxed);
                if writer == 0 && round % 3 == 0 {
                    drop(connection.send(&request("compact: 'c'")));
                }
                is_acknowledged
            };
            batches.take_while(&mut send).flatten().collect()
        };
        thread::scope(|scope| {
            let writers = [0, 1, 2, 3].map(|writer| scope.spawn(move || write(writer)));
            while replies.load(Ordering::Relaxed) < wanted {
                assert!(!writers.iter().any(|writer| writer.is_finished()), "an insert failed in round {round}");
                thread::sleep(std::time::Duration::from_micros(200));
            }
            drop(server);
            acknowledged.extend(writers.into_iter().flat_map(|writer| writer.join().unwrap()));
        });
    }
    assert!(acknowledged.len() > 1000);
}

#[test]
fn two_hundred_clients_get_right_answers_in_level_memory() {
    let root = tempfile::tempdir().unwrap();
    let server = Server::start(root.path());
    let mut clients: Vec<_> = (0..200).map(|_| Connection::open(server.address).unwrap()).collect();
    let mix = |connection: &mut Connection, client: i64| {
        for step in 1..=3 {
            let first = client * 1000 + step * 10;
            connection.send(&insert(first..first + 5, &format!("client: {client}, step: {step}"))).unwrap();
            let stages = format!("{{$match: {{client: {client}}}}}, {{$group: {{_id: 0, sum: {{$sum: '$step'}}}}}}");
            assert_eq!(only(connection, &stages).get("sum").as_integer(), Some(5 * step * (step + 1) / 2));
            let found = connection.send(&request(&format!("find: 'c', filter: {{_id: {first}}}"))).unwrap();
            assert_eq!(inner(inner(inner(found, "cursor"), "firstBatch"), "0").get("step").as_integer(), Some(step));
        }
    };
    let round = |_| {
        thread::scope(|scope| {
            clients
                .iter_mut()
                .zip(0..)
                .for_each(|(connection, client)| drop(scope.spawn(move || mix(connection, client))));
        });
        assert_eq!(only(&mut clients[0], "{$count: 'n'}").get("n").as_integer(), Some(200 * 15));
        clients[0].send(&request("drop: 'c'")).unwrap();
        inner(clients[0].send(&request("serverStatus: 1")).unwrap(), "mem").get("resident").as_integer().unwrap()
    };
    let mebibytes: Vec<i64> = (0..10).map(round).collect();
    println!("resident MiB after each round: {mebibytes:?}");
    let (early, late) = (mebibytes[..4].iter().max().unwrap(), mebibytes[7..].iter().min().unwrap());
    assert!(*late <= early + early / 6, "{mebibytes:?}");
}
