//! Remembers a lookup's results, so that local documents that look alike cost one computation.

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use aggrow_document::column::Entries;
use aggrow_document::{Column, OwnedValue, Result, ensure};
use aggrow_operators::join::{Hits, MATCHES_PER_BATCH};
use datafusion_execution::memory_pool::MemoryReservation;
use hashbrown::HashMap;

use super::joiner::{ArraySink, Probe, emit};
use crate::run::{MAX_ARRAY_BYTES, Task, lock};

/// With fewer matches than this for each local document, computing is as cheap as remembering.
const FEW_MATCHES: usize = 16;
/// The bytes of results that count as much as one match when batches are cut.
const BYTES_PER_MATCH: usize = 256;

pub struct Memo {
    /// Arrays by the signature of their local documents.
    known: Mutex<HashMap<Vec<u8>, OwnedValue>>,
    matches_seen: AtomicUsize,
    budget: usize,
    reservation: MemoryReservation,
}

/// Consecutive local documents, and the distinct results that they have.
#[derive(Default)]
struct Run {
    codes: Vec<u32>,
    by_signature: HashMap<Vec<u8>, u32>,
    /// Missing where it has yet to be computed.
    results: Vec<OwnedValue>,
    /// A local document for each of those.
    pending: Vec<u32>,
}

/// Appends bytes that are the same for local documents only if their results are.
fn sign(Probe { hits, variables, .. }: &Probe, row: usize, out: &mut Vec<u8>) {
    for (_, values) in variables {
        let kind_at = out.len();
        out.push(0);
        out[kind_at] = values.encode_row(row, out) as u8;
    }
    out.extend(hits.numbers(row).iter().flat_map(|number| number.to_le_bytes()));
}

impl Memo {
    pub fn new(task: &Task) -> Self {
        let (budget, reservation) = (task.resources.memory_limit / 8, task.reserve("remembered matches", true));
        Self { known: Mutex::default(), matches_seen: AtomicUsize::new(0), budget, reservation }
    }

    /// Whether local documents have many matches, and the foreign ones have been matched several times over.
    pub fn is_worthwhile(&self, hits: &Hits, foreign_count: usize) -> bool {
        let matches = hits.total_weight();
        matches > FEW_MATCHES * hits.probe_count()
            && self.matches_seen.fetch_add(matches, Relaxed) + matches > 4 * foreign_count
    }

    /// `compute` gives the arrays of some of the local documents.
    pub fn results(&self, probe: &Probe, compute: &dyn Fn(&[u32]) -> Result<Column>, sink: ArraySink) -> Result<()> {
        let mut start = 0;
        while start < probe.hits.probe_count() {
            let mut run = self.next_run(probe, start);
            if !run.pending.is_empty() {
                let Ok(computed) = compute(&run.pending) else {
                    emit(compute, start..start + run.codes.len(), sink)?;
                    start += run.codes.len();
                    continue;
                };
                self.complete(&mut run, &computed);
            }
            let entries = Entries::new(&run.results.iter().map(OwnedValue::get).collect());
            // A later stage may copy the array for each document, so a batch has only as many as that allows.
            let largest = run.results.iter().map(OwnedValue::heap_size).max().unwrap_or_default();
            ensure!(largest <= MAX_ARRAY_BYTES, 4568, "one document's matches are over 100 MiB");
            for codes in run.codes.chunks((BYTES_PER_MATCH * MATCHES_PER_BATCH / largest.max(1)).max(1)) {
                sink(start, Column::dictionary(codes.to_vec(), entries.clone()))?;
                start += codes.len();
            }
        }
        Ok(())
    }

    fn next_run(&self, probe: &Probe, start: usize) -> Run {
        let (mut run, mut signature, mut weight) = (Run::default(), Vec::new(), 0);
        for row in start..probe.hits.probe_count() {
            signature.clear();
            sign(probe, row, &mut signature);
            if let Some(&code) = run.by_signature.get(&signature) {
                run.codes.push(code);
                continue;
            }
            if weight >= MATCHES_PER_BATCH {
                break;
            }
            let known = lock(&self.known).get(&signature).cloned();
            weight +=
                known.as_ref().map_or_else(|| probe.hits.weight(row), |known| known.heap_size() / BYTES_PER_MATCH);
            run.pending.extend(known.is_none().then_some(row as u32));
            run.codes.push(run.results.len() as u32);
            run.by_signature.insert(signature.clone(), run.results.len() as u32);
            run.results.push(known.unwrap_or_default());
        }
        run
    }

    /// Fills in the pending results, and remembers them while there is room.
    fn complete(&self, run: &mut Run, computed: &Column) {
        let pending = run.results.iter_mut().filter(|result| result.get().is_missing());
        pending.zip(computed.values().iter()).for_each(|(result, array)| *result = array.into());
        let mut known = lock(&self.known);
        for (signature, code) in run.by_signature.drain() {
            let result = &run.results[code as usize];
            let size = 2 * size_of::<(Vec<u8>, OwnedValue)>() + signature.len() + result.heap_size();
            let has_room = || self.reservation.size() + size <= self.budget && self.reservation.try_grow(size).is_ok();
            if !known.contains_key(&signature) && has_room() {
                known.insert(signature, result.clone());
            }
        }
    }
}
