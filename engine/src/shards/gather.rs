//! The merged results of a step, as a collection that the coordinator reads.

use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use aggrow_document::text::join;
use aggrow_document::{Column, Error, Result, error};
use aggrow_storage::Collection;
use aggrow_translator::Stage;

use super::job::{Intake, Outlet, Portion, encode};
use super::merge::merge;
use super::rows::Received;
use super::split::Piece;
use super::survey::Survey;
use super::{HOST_UNREACHABLE, Step, Stream};
use crate::run::{Spool, Task};

/// Results of less than this are awaited whole, so that a failure anywhere can still be repaired.
pub const SMALL_BYTES: u64 = 16 << 20;

pub struct Gather {
    pub piece: Piece,
    pub survey: Arc<Survey>,
    pub task: Arc<Task>,
    pub bytes: AtomicUsize,
}

/// A task whose results are only shuffled would not notice that a cancelled query has stopped reading.
struct Reading(Arc<Gather>);

impl Reading {
    fn gather(&self) -> &Gather {
        &self.0
    }
}

impl Drop for Reading {
    fn drop(&mut self) {
        if self.0.task.check().is_err() {
            self.0.survey.release();
        }
    }
}

impl Piece {
    /// The library runs a step of one task on the coordinator, so such a step gets a second with nothing to read.
    fn step(&self) -> Step {
        let workers = self.workers.iter().cycle().take(self.workers.len().max(2)).copied().collect();
        Step { fragment: encode(&self.fragment), workers, inputs: self.inputs.iter().map(Self::step).collect() }
    }

    /// The steps that read collections.
    fn scans(&self) -> Vec<(&Self, &str, &[Portion])> {
        match &self.fragment.intake {
            Intake::Scan(name, portions) => vec![(self, name, portions)],
            _ => self.inputs.iter().flat_map(Self::scans).collect(),
        }
    }

    /// Each task that reads a collection: its worker, and what it reads.
    fn readers(&self) -> impl Iterator<Item = (usize, String)> {
        self.scans().into_iter().flat_map(|(piece, name, portions)| {
            let describe = move |portion: &Portion| match portion {
                Portion::Everything => format!("all of '{name}'"),
                Portion::Slice(index, count) => format!("part {} of {count} of '{name}'", index + 1),
                Portion::Shard(shard) => format!("shard {shard} of '{name}'"),
            };
            piece.workers.iter().copied().zip(portions.iter().map(describe))
        })
    }

    /// For `explain`. `stages` gives those of a step's pipeline.
    pub fn describe<'a>(&self, survey: &Survey, stages: &dyn Fn(&Self) -> &'a [Stage], out: &mut String) {
        self.inputs.iter().for_each(|input| input.describe(survey, stages, out));
        let (own, all) = (self.fragment.stages.clone(), stages(self));
        _ = match &self.fragment.intake {
            Intake::Scan(name, portions) => {
                let readers = self.readers().map(|(worker, what)| format!("{what} on {}", survey.address(worker)));
                let shards = survey.spreads[name].version.sharding().map(|sharding| sharding.count as usize);
                let skipped = shards.map(|count| format!("; {} of {count} shards skipped", count - portions.len()));
                writeln!(out, "Read: {}{}", join(readers), skipped.unwrap_or_default())
            }
            _ => writeln!(out, "Resume on {}", join(self.workers.iter().map(|&worker| survey.address(worker)))),
        };
        all[own.clone()].iter().for_each(|stage| _ = writeln!(out, "  {}", stage.action));
        _ = match self.fragment.outlet {
            Outlet::Results => writeln!(out, "  send to the coordinator"),
            Outlet::States => writeln!(out, "  shuffle the partial states of {}", all[own.end].action),
            Outlet::Locals | Outlet::Foreigns => writeln!(out, "  shuffle by the key of the join"),
        };
    }
}

impl Gather {
    pub fn input_bytes(&self) -> u64 {
        self.piece.scans().iter().map(|(_, name, _)| self.survey.spreads[*name].version.bytes).sum()
    }

    pub fn collection(self: Arc<Self>) -> Collection {
        Collection::produced("the workers", Arc::new(move || self.clone().start()))
    }

    fn start(self: Arc<Self>) -> Result<Box<dyn Iterator<Item = Result<Column>> + Send>> {
        let task = self.task.clone();
        let streams = self.survey.transport.start(&self.piece.step(), Arc::new(move || task.check()))?;
        let receive = |stream: Stream| {
            let reading = Reading(self.clone());
            stream.map(move |batch| {
                let gather = reading.gather();
                let received = Received::new(&batch.map_err(|error| gather.diagnose(error))?);
                gather.bytes.fetch_add(received.size(), Relaxed);
                Ok(received.keyed())
            })
        };
        let merged = merge(streams.into_iter().map(receive).collect());
        if self.input_bytes() >= SMALL_BYTES {
            return Ok(Box::new(merged));
        }
        let mut spool = Spool::new(&self.task);
        merged.into_iter().try_for_each(|batch| spool.push(batch?))?;
        Ok(Box::new((0..spool.batch_count()).map(move |index| spool.batch(index))))
    }

    /// A broken stream may only have passed on another worker's failure, so each is asked.
    fn diagnose(&self, error: Error) -> Error {
        if error.code() != HOST_UNREACHABLE {
            return error;
        }
        let mut workers: Vec<_> = self.piece.scans().iter().flat_map(|(piece, ..)| piece.workers.clone()).collect();
        workers.sort_unstable();
        workers.dedup();
        let lost = self.survey.lost_among(&workers);
        let unread: Vec<_> =
            self.piece.readers().filter(|(worker, _)| lost.contains(worker)).map(|(_, it)| it).collect();
        if unread.is_empty() {
            error
        } else {
            error!(HOST_UNREACHABLE, "{} was lost{}", join(unread), self.survey.losses())
        }
    }
}
