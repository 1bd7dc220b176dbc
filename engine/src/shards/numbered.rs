//! Runs stages over documents that carry their places in natural order, as those of shards and of shuffles do.

use std::sync::{Arc, Mutex};

use aggrow_document::{Column, Result, ensure};
use aggrow_storage::stored::shards::{PLACE, PLACE_SPACING, places, with_place, with_places, without_places};
use aggrow_translator::{Action, Stage};
use datafusion_execution::memory_pool::MemoryReservation;

use super::SPLIT_FAILED;
use crate::exec::Streaming;
use crate::run::{Flow, Morsel, Ordinals, Sink, Task, from_datafusion, lock, streaming};

/// The stage as one that passes the place on, if it passes on the fields that it does not name.
pub fn carrying(stage: &Stage) -> Option<Stage> {
    let reshapes = matches!(stage.action, Action::Project(_) | Action::ReplaceRoot(_));
    (!reshapes).then(|| Stage { output: with_place(&stage.output), ..stage.clone() })
}

/// Runs a stage that makes one document of each, and hands each its place back.
pub fn reshaped(input: Flow, stage: Stage) -> Flow {
    let stage = Streaming(stage);
    streaming(input, move |documents, sink| {
        let (places, mut done) = (documents.field(PLACE), 0);
        stage.apply(&without_places(documents), &mut |results| {
            let own = places.slice(done, results.len());
            done += results.len();
            sink(with_places(results, own))
        })
    })
}

/// The place of each row that a `$group` has taken, by the ordinal that it gave the row.
pub struct Ledger {
    morsels: Mutex<Vec<Vec<u64>>>,
    reservation: MemoryReservation,
}

impl Ledger {
    pub fn new(task: &Task) -> Arc<Self> {
        Arc::new(Self { morsels: Mutex::default(), reservation: task.reserve("the order of a shard", false) })
    }

    /// The flow without its places. The rows that one document has become get the places that follow its own.
    pub fn record(self: &Arc<Self>, input: Flow) -> Flow {
        let ledger = self.clone();
        Box::new(input.enumerate().map(move |(index, morsel)| {
            let (ledger, morsel) = (ledger.clone(), morsel?);
            Ok(Box::new(move |sink: Sink| {
                let mut own = Vec::new();
                morsel(&mut |documents| {
                    ledger.note(&documents, &mut own).and_then(|()| sink(without_places(documents)))
                })?;
                own.shrink_to_fit();
                let mut morsels = lock(&ledger.morsels);
                let len = morsels.len().max(index + 1);
                morsels.resize(len, Vec::new());
                morsels[index] = own;
                Ok(())
            }) as Morsel)
        }))
    }

    fn note(&self, documents: &Column, own: &mut Vec<u64>) -> Result<()> {
        self.reservation.try_grow(8 * documents.len()).map_err(from_datafusion)?;
        let (mut next, mut overflow) = (own.last().map_or(0, |last| last + 1), 0);
        own.extend(places(documents).into_iter().map(|place| {
            next = next.max(place) + 1;
            overflow |= (next - 1 - place) >> PLACE_SPACING;
            next - 1
        }));
        ensure!(overflow == 0, SPLIT_FAILED, "a document has become too many rows to keep their order");
        Ok(())
    }

    pub fn translate(&self, ordinals: &mut [u64]) {
        let morsels = lock(&self.morsels);
        for ordinal in ordinals {
            let (morsel, row) = Ordinals::split(*ordinal);
            *ordinal = morsels.get(morsel).and_then(|places| places.get(row)).copied().unwrap_or(*ordinal);
        }
    }
}
