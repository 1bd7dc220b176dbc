//! Finds out which worker has which version of a query's collections, and keeps those pinned.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use aggrow_document::text::join;
use aggrow_document::{Error, Result, code, ensure, error};

use super::job::{Holding, Holdings, Job, Request, decode, encode};
use super::{Answer, HOST_UNREACHABLE, Transport};
use crate::catalog::Catalog;
use crate::run::lock;

/// The workers that are out of a query, each with why.
pub type Failures = Arc<Mutex<BTreeMap<usize, Error>>>;

pub struct Survey {
    pub job: Job,
    pub transport: Arc<dyn Transport>,
    /// The collections that workers have. The coordinator reads the others itself.
    pub spreads: HashMap<String, Spread>,
    /// The workers that can answer from a rollup.
    pub with_rollup: Vec<usize>,
    leases: Mutex<Vec<Box<dyn Send>>>,
    failures: Failures,
}

/// The latest version of a collection, and who has it.
pub struct Spread {
    pub version: Holding,
    pub holders: Vec<(usize, Holding)>,
    /// Whether the coordinator has all of it too.
    pub is_here: bool,
}

impl Survey {
    pub fn take(job: Job, transport: Arc<dyn Transport>, catalog: &Catalog, failures: Failures) -> Result<Self> {
        let asked: Vec<_> = (0..transport.addresses().len()).filter(|at| !lock(&failures).contains_key(at)).collect();
        let answers = transport.ask(&asked, &encode(&Request::Pin(job.clone())));
        let leases = Mutex::default();
        let mut survey = Self { job, transport, spreads: HashMap::new(), with_rollup: Vec::new(), leases, failures };
        let mut answered = Vec::new();
        for (worker, answer) in asked.into_iter().zip(answers) {
            let keep = |Answer { bytes, lease }| {
                lock(&survey.leases).push(lease);
                decode::<Holdings>(&bytes)
            };
            match answer.and_then(keep).map_err(|error| survey.blame(worker, error)) {
                Err(error) if error.code() == HOST_UNREACHABLE => drop(lock(&survey.failures).insert(worker, error)),
                holdings => answered.push((worker, holdings?)),
            }
        }
        ensure!(!answered.is_empty(), HOST_UNREACHABLE, "no worker answers{}", survey.losses());
        survey.with_rollup = answered.iter().filter(|(_, all)| all.has_rollup).map(|(worker, _)| *worker).collect();
        for (index, name) in survey.job.collections.clone().into_iter().enumerate() {
            let holders =
                answered.iter().filter_map(|(worker, all)| Some((*worker, all.collections.get(index)?.clone()?)));
            let spread = survey.spread(&name, holders.collect(), Holding::of(&*catalog.collection(&name)?)?)?;
            survey.spreads.extend(spread.map(|spread| (name, spread)));
        }
        Ok(survey)
    }

    /// The coordinator looked first, so a worker that is behind it has a stale copy.
    fn spread(&self, name: &str, mut holders: Vec<(usize, Holding)>, own: Option<Holding>) -> Result<Option<Spread>> {
        let Some((newest, version)) = holders.iter().max_by_key(|(_, holding)| holding.age).cloned() else {
            let is_known = own.is_some() || lock(&self.failures).is_empty();
            ensure!(is_known, HOST_UNREACHABLE, "no worker that answers has '{name}'{}", self.losses());
            return Ok(None);
        };
        let own = own.filter(Holding::is_whole);
        if own.as_ref().is_some_and(|own| own.age > (0, 0) && (own.lineage != version.lineage || own.age > version.age))
        {
            return Ok(None);
        }
        if let Some((other, _)) = holders.iter().find(|(_, holding)| holding.lineage != version.lineage) {
            let [first, second] = [*other, newest].map(|worker| self.address(worker));
            return Err(error!(
                code::ILLEGAL_OPERATION,
                "the workers {first} and {second} have different collections named '{name}'; \
                 give them the same files, or the shards of one import"
            ));
        }
        holders.retain(|(_, holding)| holding.age == version.age);
        let is_here = own.is_some_and(|own| (own.lineage, own.age) == (version.lineage.clone(), version.age));
        Ok(Some(Spread { version, holders, is_here }))
    }

    pub fn address(&self, worker: usize) -> &str {
        &self.transport.addresses()[worker]
    }

    fn blame(&self, worker: usize, error: Error) -> Error {
        error.within(format_args!("worker {}", self.address(worker)))
    }

    /// The workers that have failed, to end a message with.
    pub fn losses(&self) -> String {
        let failures = lock(&self.failures);
        if failures.is_empty() { String::new() } else { format!(" ({})", join(failures.values())) }
    }

    /// Finds the workers that are gone or have started anew, after a stream has broken off.
    pub fn lost_among(&self, workers: &[usize]) -> Vec<usize> {
        let answers = self.transport.ask(workers, &encode(&Request::Check(self.job.name.clone())));
        let lost = workers.iter().zip(answers).filter_map(|(&at, answer)| Some((at, self.blame(at, answer.err()?))));
        let lost: Vec<_> = lost.collect();
        lock(&self.failures).extend(lost.iter().cloned());
        lost.into_iter().map(|(worker, _)| worker).collect()
    }

    /// Whether the worker has the whole of every collection that the query reads.
    pub fn has_everything(&self, worker: usize) -> bool {
        let holds = |spread: &Spread| spread.holders.iter().any(|(at, holding)| *at == worker && holding.is_whole());
        self.job.collections.iter().all(|name| self.spreads.get(name).is_some_and(holds))
    }

    /// Stops whatever the workers still do for the query.
    pub fn release(&self) {
        lock(&self.leases).clear();
    }
}
