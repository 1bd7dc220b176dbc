//! Times a web tracker against a running server, with counter documents or with raw hits and rollups.

mod counting;
mod hits;
mod recording;
#[path = "../wire.rs"]
mod wire;

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use aggrow_document::{Result, Value};
use clap::Parser;
use hits::Hit;
use wire::{Connection, Request};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// One way to keep the seven reports.
trait Tracker: Sync {
    /// Empties the database, and declares its indexes or rollups.
    fn prepare(&self) -> Vec<Request>;

    /// The journaled writes that record some hits.
    fn record(&self, hits: &[Hit]) -> Vec<Request>;

    /// Stores what recording so many hits would, as quickly as it can be done.
    fn fill(&self, connection: &mut Connection, hits: u64) -> Result<()>;

    /// The reads that make up one site's dashboard.
    fn dashboard(&self, site: usize) -> Vec<Request>;
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Way {
    /// Seven upserts a hit
    Counters,
    /// Raw hits with seven rollups, counting uniques by a cookie as the counters do
    Hits,
    /// The same, but counting distinct visitors
    Visitors,
}

#[derive(Parser)]
struct Arguments {
    /// The server. Its database bench_counters or bench_hits is overwritten
    address: SocketAddr,
    way: Way,
    #[command(subcommand)]
    step: Step,
    /// Ignored. Cargo passes it
    #[arg(long, global = true, hide = true)]
    bench: bool,
}

#[derive(clap::Subcommand)]
enum Step {
    /// Start afresh with a month of history
    Fill { hits: u64 },
    /// Record more hits at full speed
    Ingest {
        hits: u64,
        /// Hits in a request
        #[arg(long, default_value_t = 1)]
        batch: usize,
        #[arg(long, default_value_t = 16)]
        clients: usize,
    },
    /// Read dashboards while hits arrive one by one
    Dashboard {
        /// Hits a second
        #[arg(long, default_value_t = 200)]
        rate: u32,
        #[arg(long, default_value_t = 5)]
        seconds: u32,
    },
}

fn main() -> Result<()> {
    let Arguments { address, way, step, .. } = Arguments::parse();
    let tracker: &dyn Tracker = match way {
        Way::Counters => &counting::Counting,
        Way::Hits => &recording::Recording { counts_visitors: false },
        Way::Visitors => &recording::Recording { counts_visitors: true },
    };
    match step {
        Step::Fill { hits } => {
            let (mut connection, started) = (Connection::open(address)?, Instant::now());
            send_all(&mut connection, &tracker.prepare())?;
            tracker.fill(&mut connection, hits)?;
            println!("filled with {hits} hits in {:.1?}", started.elapsed());
            Ok(())
        }
        Step::Ingest { hits, batch, clients } => ingest(address, &encode(tracker, hits, batch), hits, clients),
        Step::Dashboard { rate, seconds } => dashboard(address, tracker, rate, seconds),
    }
}

/// Requests are encoded before the clock starts, so that the client only moves bytes.
fn encode(tracker: &dyn Tracker, hits: u64, batch: usize) -> Vec<Vec<Request>> {
    hits::latest(hits).collect::<Vec<_>>().chunks(batch).map(|hits| tracker.record(hits)).collect()
}

fn send_all(connection: &mut Connection, requests: &[Request]) -> Result<()> {
    requests.iter().try_for_each(|request| connection.send(request).map(drop))
}

fn ingest(address: SocketAddr, batches: &[Vec<Request>], hits: u64, clients: usize) -> Result<()> {
    let connections = (0..clients).map(|_| Connection::open(address)).collect::<Result<Vec<_>>>()?;
    let (next, started) = (AtomicUsize::new(0), Instant::now());
    let work = |mut connection: Connection| {
        let mut claimed = std::iter::from_fn(|| batches.get(next.fetch_add(1, Relaxed)));
        claimed.try_for_each(|requests| send_all(&mut connection, requests))
    };
    thread::scope(|scope| {
        let workers: Vec<_> = connections.into_iter().map(|connection| scope.spawn(|| work(connection))).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("a client does not panic"))
    })?;
    println!("{:.0} hits a second", hits as f64 / started.elapsed().as_secs_f64());
    Ok(())
}

fn dashboard(address: SocketAddr, tracker: &dyn Tracker, rate: u32, seconds: u32) -> Result<()> {
    let arrivals = encode(tracker, u64::from(rate * seconds), 1);
    let sites = [("the busiest site", 0), ("a median site", hits::SITES / 2)];
    let dashboards = sites.map(|(_, site)| tracker.dashboard(site));
    let (mut reader, mut writer) = (Connection::open(address)?, Connection::open(address)?);
    for request in dashboards.iter().flatten() {
        let Value::Document(cursor) = reader.send(request)?.get("cursor") else { panic!("a read gives a cursor") };
        assert!(matches!(cursor.get("firstBatch"), Value::Array(rows) if !rows.is_empty()), "fill the server first");
    }
    let (is_done, started, mut times) = (AtomicBool::new(false), Instant::now(), [Vec::new(), Vec::new()]);
    thread::scope(|scope| {
        let ingest = scope.spawn(|| {
            let outcome = arrivals.iter().zip(0..).try_for_each(|(requests, number)| {
                thread::sleep((Duration::from_secs(number) / rate).saturating_sub(started.elapsed()));
                send_all(&mut writer, requests)
            });
            is_done.store(true, Relaxed);
            outcome
        });
        while !is_done.load(Relaxed) {
            for (requests, times) in dashboards.iter().zip(&mut times) {
                // Hits arrive between one reading and the next, so no answer can be kept.
                thread::sleep(Duration::from_secs(2) / rate);
                let asked = Instant::now();
                send_all(&mut reader, requests)?;
                times.push(asked.elapsed());
            }
        }
        ingest.join().expect("a client does not panic")
    })?;
    println!("during {:.0} hits a second:", arrivals.len() as f64 / started.elapsed().as_secs_f64());
    for ((name, _), times) in sites.iter().zip(&mut times) {
        times.sort();
        let [median, slow] = [50, 95].map(|percent| times[times.len() * percent / 100]);
        println!("  {name}: median {median:.2?}, 95th percentile {slow:.2?}, of {} dashboards", times.len());
    }
    Ok(())
}
