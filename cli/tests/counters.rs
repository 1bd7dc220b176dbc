//! Concurrent increments lose no count, whether the server runs on or is killed.

#[path = "common/served.rs"]
mod served;
#[expect(dead_code, reason = "each user of it needs a part")]
#[path = "../../benches/wire.rs"]
mod wire;

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use aggrow::{Document, Value};
use served::Server;
use wire::{Connection, Request};

const WRITERS: usize = 4;
const DOCUMENTS: usize = 3;

/// Adds one to the total and to the writer's own counter, in one of the ways that there are.
fn increment(writer: usize, turn: usize) -> Request {
    let (key, own) = (turn % DOCUMENTS, format!("by.w{writer}"));
    let operators = format!("{{$inc: {{total: 1, '{own}': 1}}, $setOnInsert: {{key: {key}, padding: '{:200}'}}}}", "");
    let plus_one = |path: &str| format!("'{path}': {{$add: [{{$ifNull: ['${path}', 0]}}, 1]}}");
    let pipeline = format!("[{{$set: {{{}, {}}}}}]", plus_one("total"), plus_one(&own));
    let command = match (writer + turn) % 4 {
        0 => format!("findAndModify: 'c', query: {{_id: {key}}}, update: {operators}, upsert: true"),
        1 => format!("update: 'c', updates: [{{q: {{_id: {key}}}, u: {pipeline}, upsert: true}}]"),
        _ => format!("update: 'c', updates: [{{q: {{_id: {key}}}, u: {operators}, upsert: true}}]"),
    };
    Request::new("test", &command)
}

/// Increments until it has had its turns or the server is gone, and tells how often that was acknowledged.
fn write(address: SocketAddr, writer: usize, turns: usize, progress: &AtomicUsize) -> i64 {
    let Ok(mut connection) = Connection::open(address) else { return 0 };
    let mut send = |turn: &usize| {
        // So counters move between the log and the files, and some kills fall within that.
        if writer == 0 && turn % 5 == 4 {
            drop(connection.send(&Request::new("test", "compact: 'c'")));
        }
        connection.send(&increment(writer, *turn)).inspect(|_| _ = progress.fetch_add(1, Relaxed)).is_ok()
    };
    (0..turns).take_while(&mut send).count() as i64
}

/// Each writer's count. In every document they must add up to the total, as an update is atomic.
fn counts(address: SocketAddr) -> [i64; WRITERS] {
    fn inner(value: Value<'_>) -> Document<'_> {
        let (Value::Document(inner) | Value::Array(inner)) = value else { panic!("{value} holds nothing") };
        inner
    }
    let mut connection = Connection::open(address).unwrap();
    let reply = connection.send(&Request::new("test", "find: 'c'")).unwrap();
    let documents = inner(inner(reply.get("cursor")).get("firstBatch"));
    assert!(documents.len() <= DOCUMENTS, "an upsert was doubled");
    let mut counts = [0; WRITERS];
    for document in documents.values().map(inner) {
        let own = |writer| inner(document.get("by")).get(&format!("w{writer}")).as_integer().unwrap_or(0);
        assert_eq!(document.get("total").as_integer(), Some((0..WRITERS).map(own).sum()));
        (0..WRITERS).for_each(|writer| counts[writer] += own(writer));
    }
    counts
}

#[test]
fn increments_through_two_servers_on_one_folder_all_count() {
    let (root, progress) = (tempfile::tempdir().unwrap(), &AtomicUsize::new(0));
    let servers = [(); 2].map(|()| Server::start(root.path()));
    let acknowledged = thread::scope(|scope| {
        let start = |writer: usize| {
            let address = servers[writer % 2].address;
            scope.spawn(move || write(address, writer, 100, progress))
        };
        std::array::from_fn::<_, WRITERS, _>(start).map(|writer| writer.join().unwrap())
    });
    assert_eq!(acknowledged, [100; WRITERS]);
    servers.iter().for_each(|server| assert_eq!(counts(server.address), acknowledged));
}

#[test]
fn every_acknowledged_increment_outlives_a_kill() {
    let (root, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let mut least = [0; WRITERS];
    for round in 0..50 {
        let server = Server::start(root.path());
        let (address, progress) = (server.address, &AtomicUsize::new(0));
        let stored = counts(address);
        // The one increment that each writer had under way may have been stored or not.
        let is_right = stored.iter().zip(least).all(|(stored, least)| (least..=least + 1).contains(stored));
        assert!(is_right, "round {round} has {stored:?} of {least:?}");
        let wanted = random.usize(1..80);
        least = thread::scope(|scope| {
            let start = |writer| scope.spawn(move || stored[writer] + write(address, writer, usize::MAX, progress));
            let writers: [_; WRITERS] = std::array::from_fn(start);
            while progress.load(Relaxed) < wanted && !writers.iter().any(|writer| writer.is_finished()) {
                thread::yield_now();
            }
            let has_failed = writers.iter().any(|writer| writer.is_finished());
            drop(server);
            assert!(!has_failed, "an increment failed in round {round}");
            writers.map(|writer| writer.join().unwrap())
        });
    }
}
