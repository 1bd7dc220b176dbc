//! Runs one task of a fragment on a worker.

use std::collections::BTreeMap;
use std::sync::Arc;

use aggrow_document::{Column, Need, Result, code, error, fail};
use aggrow_operators::group::{Grouping, rollup};
use aggrow_storage::Collection;
use aggrow_storage::stored::shards::{PLACE_SPACING, places, with_place, with_places, without_places};
use aggrow_translator::{Action, Lookup, Pipeline, Slice, Source, Stage};
use arrow_array::RecordBatch;

use super::job::{Branch, Fragment, Intake, Outlet, Portion};
use super::merge::{Keyed, merge};
use super::numbered::{Ledger, carrying, reshaped};
use super::rows::{Outgoing, Received, binaries, spans, word_keys};
use super::worker::Pin;
use super::{SPLIT_FAILED, Stream};
use crate::catalog::Catalog;
use crate::exec;
use crate::run::{Flow, Morsel, Ordinals, Sink, Spool, Task, in_order, ready};

/// The top bits of a place in one of several consecutive slices are the number of the slice.
const SLICE_SHIFT: u32 = 54;

pub struct Run {
    pub pin: Arc<Pin>,
    pub fragment: Fragment,
    pub main: Pipeline,
    pub index: usize,
    pub task: Arc<Task>,
}

/// The pipeline that a stage of the main one reads.
pub fn within(main: &Pipeline, index: usize) -> Option<&Pipeline> {
    match &main.stages.get(index)?.action {
        Action::Union(pipeline) => Some(pipeline),
        Action::Lookup(lookup) => Some(&lookup.foreign),
        Action::GraphLookup(lookup) => Some(&lookup.foreign),
        _ => None,
    }
}

fn mismatch() -> aggrow_document::Error {
    error!(code::BAD_VALUE, "the fragment does not fit its pipeline")
}

fn grouping(stage: Option<&Stage>) -> Result<&Grouping> {
    if let Some(Action::Group(grouping)) = stage.map(|stage| &stage.action) { Ok(grouping) } else { Err(mismatch()) }
}

fn lookup(stage: Option<&Stage>) -> Result<&Lookup> {
    if let Some(Action::Lookup(lookup)) = stage.map(|stage| &stage.action) { Ok(lookup) } else { Err(mismatch()) }
}

/// Where a task's documents come from.
enum Origin {
    Files(Collection),
    Everything,
    Shuffle(Flow),
}

impl Run {
    pub fn start(self, inputs: Vec<Stream>) -> Result<Stream> {
        let mut branch = match &self.fragment.branch {
            Branch::Main => self.main.clone(),
            Branch::Within(index) => within(&self.main, *index).ok_or_else(mismatch)?.clone(),
            Branch::Plain(name) => Pipeline::new(Source::Collection(name.clone())),
        };
        let rest = branch.stages.get(self.fragment.stages.end..).ok_or_else(mismatch)?.to_vec();
        branch.output = rest.first().map_or(branch.output.clone(), Stage::need);
        branch.stages = branch.stages.get(self.fragment.stages.clone()).ok_or_else(mismatch)?.to_vec();
        branch.is_silent = false;
        let mut catalog = self.pin.catalog.fork();
        let (origins, is_numbered) = self.intake(&mut branch, &mut catalog, inputs)?;
        if !matches!(origins[..], [Origin::Everything]) {
            widen_tail(&mut branch);
        }
        let index = self.index;
        let run = move |origin| {
            let outgoing = self.outlet(origin, branch.clone(), rest.first(), &catalog, is_numbered);
            outgoing.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
        };
        Ok(Box::new(origins.into_iter().flat_map(run).map(move |outgoing| Ok(outgoing?.into_batch(index)))))
    }

    /// Also tells whether the documents carry their places.
    fn intake(&self, branch: &mut Pipeline, catalog: &mut Catalog, inputs: Vec<Stream>) -> Result<(Vec<Origin>, bool)> {
        let mut inputs = inputs.into_iter();
        let mut next_input = || inputs.next().ok_or_else(mismatch);
        Ok(match &self.fragment.intake {
            Intake::Scan(name, portions) => {
                let collection = catalog.collection(name)?;
                branch.source = Source::Collection(name.clone());
                match portions.get(self.index) {
                    None => (Vec::new(), false),
                    Some(Portion::Everything) => (vec![Origin::Everything], false),
                    Some(Portion::Slice(index, count)) => {
                        (vec![Origin::Files(collection.slice(*index, *count)?)], false)
                    }
                    Some(Portion::Shard(shard)) => (self.shard(&collection, *shard)?, true),
                }
            }
            Intake::States => {
                let grouping = grouping(branch.stages.first())?.clone();

                branch.stages[0].action = Action::Group(grouping.resumed());
                let is_used = |batch: &Result<RecordBatch>| !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0);
                let states = move |batch| -> Morsel {
                    Box::new(move |sink: Sink| ready(rollup::pack(Received::new(&batch).states()))(sink))
                };
                (
                    vec![Origin::Shuffle(Box::new(next_input()?.filter(is_used).map(move |batch| batch.map(states))))],
                    false,
                )
            }
            Intake::Join => {
                let (locals, foreigns) = (self.collect(next_input()?)?, self.collect(next_input()?)?);
                let mut lookup = lookup(branch.stages.first())?.clone();
                let name = "\0foreigns";
                (lookup.foreign.source, lookup.foreign.stages) = (Source::Collection(name.into()), Vec::new());
                branch.stages[0].action = Action::Lookup(lookup.into());
                let foreigns = move || Ok(Box::new(in_natural_order(&foreigns).map(|it| it.map(without_places))) as _);
                *catalog = catalog.clone().with(name, Collection::produced("the shuffle", Arc::new(foreigns)));
                (vec![Origin::Shuffle(Box::new(in_natural_order(&locals).map(|batch| batch.map(ready))))], true)
            }
        })
    }

    /// A `$group` keeps the place of each of its rows, so it takes a long shard in parts.
    fn shard(&self, collection: &Collection, shard: u32) -> Result<Vec<Origin>> {
        let version = collection.version().ok_or_else(mismatch)?;
        let files = version.manifest().files.iter().filter(|file| file.partition == Some(shard.into()));
        let parts =
            (files.map(|file| file.rows).sum::<u64>() * 8).div_ceil(self.task.resources.memory_limit as u64 / 32 + 1);
        let parts = if self.fragment.outlet == Outlet::States { parts.max(1) as u32 } else { 1 };
        let shard = version.shard(shard, &self.pin.reading);
        (0..parts).map(|part| shard.slice(part, parts).map(Origin::Files)).collect()
    }

    /// A shuffle mixes its senders' batches, so they are held apart until all have come.
    fn collect(&self, input: Stream) -> Result<Vec<Arc<Spool>>> {
        let mut senders = BTreeMap::new();
        for batch in input {
            let received = Received::new(&batch?);
            let spool = senders.entry(received.sender).or_insert_with(|| Spool::new(&self.task));
            let Keyed { keys, documents } = received.keyed();
            let places = keys.iter().map(|key| key.try_into().map_or(0, i64::from_be_bytes));
            spool.push(with_places(documents, Column::longs(places.collect::<Vec<_>>())))?;
        }
        Ok(senders.into_values().map(Arc::new).collect())
    }

    fn open(&self, origin: Origin, mut pipeline: Pipeline, catalog: &Catalog) -> Result<Flow> {
        let (catalog, task) = (catalog.fork(), &self.task);
        let plan = match origin {
            Origin::Everything => exec::plan(&self.pin.with_rollups(pipeline, &catalog, task)?.lower(), &catalog, task),
            Origin::Files(files) => {
                pipeline.source = Source::Collection("\0portion".into());
                exec::plan(&pipeline.lower(), &catalog.with("\0portion", files), task)
            }
            Origin::Shuffle(flow) => {
                pipeline.source = Source::Given;
                exec::plan_over(&pipeline.lower(), flow, &catalog, task)
            }
        };
        plan?.open(task)
    }

    fn open_numbered(&self, mut origin: Origin, pipeline: &Pipeline, catalog: &Catalog) -> Result<Flow> {
        let part = |stages, output: &Need| Pipeline { stages, output: with_place(output), ..pipeline.clone() };
        let mut stages = Vec::new();
        for stage in &pipeline.stages {
            match carrying(stage) {
                Some(stage) => stages.push(stage),
                None => {
                    let input = self.open(origin, part(std::mem::take(&mut stages), &stage.need()), catalog)?;
                    origin = Origin::Shuffle(reshaped(input, stage.clone()));
                }
            }
        }
        self.open(origin, part(stages, &pipeline.output), catalog)
    }

    fn outlet(
        &self,
        origin: Origin,
        pipeline: Pipeline,
        next: Option<&Stage>,
        catalog: &Catalog,
        is_numbered: bool,
    ) -> Result<Box<dyn Iterator<Item = Result<Outgoing>> + Send>> {
        if self.fragment.outlet == Outlet::States {
            return self.states(origin, pipeline, next.ok_or_else(mismatch)?, catalog, is_numbered);
        }
        let order = match (&origin, pipeline.stages.last().map(|stage| &stage.action)) {
            (Origin::Everything, _) => None,
            (_, Some(Action::Sort(order) | Action::TopK(order, _))) => Some(order.clone()),
            _ => None,
        };
        let join = match (self.fragment.outlet, &self.fragment.branch) {
            (Outlet::Locals, _) => Some((lookup(next)?.clone(), true)),
            (Outlet::Foreigns, Branch::Within(index)) => Some((lookup(self.main.stages.get(*index))?.clone(), false)),
            _ => None,
        };
        let (first, counts) = ((self.index as u64) << SLICE_SHIFT, join.is_some() && !is_numbered);
        let need = pipeline.output.clone();
        let send = move |documents: Column| {
            let rows = documents.len();
            let (places, documents) = if is_numbered {
                (places(&documents), without_places(documents))
            } else {
                (vec![first; rows], documents)
            };
            let keys = match &order {
                Some(order) => {
                    let keys: Vec<_> = order.evaluate(&documents)?.iter().map(Column::values).collect();
                    binaries(rows, |row, out| order.append_key(out, &keys, row, places[row]))
                }
                None => word_keys(places),
            };
            let hashes = match &join {
                Some((lookup, is_local)) => match lookup.conditions[0].shares(&documents, *is_local, &lookup.collation)
                {
                    Some(shares) => shares,
                    None => fail!(SPLIT_FAILED, "a document has several keys, so the join cannot be shuffled"),
                },
                None => vec![0; rows],
            };
            Ok(Outgoing::new(hashes, keys, &documents.prune(&need).split_holes()))
        };
        let flow = if is_numbered {
            self.open_numbered(origin, &pipeline, catalog)
        } else {
            self.open(origin, pipeline, catalog)
        };
        let mut sent = 0;
        Ok(Box::new(in_order(&self.task, || flow, send)?.map(move |outgoing| {
            let mut outgoing: Outgoing = outgoing?;
            let rows = sent..sent + outgoing.hashes.len() as u64;
            sent = rows.end;
            if counts {
                outgoing.keys = word_keys(rows.map(|row| first | row << PLACE_SPACING));
            }
            Ok(outgoing)
        })))
    }

    /// The states hold ordinals, by which they merge in any order. Those become places in the whole collection.
    fn states(
        &self,
        origin: Origin,
        mut pipeline: Pipeline,
        group: &Stage,
        catalog: &Catalog,
        is_numbered: bool,
    ) -> Result<Box<dyn Iterator<Item = Result<Outgoing>> + Send>> {
        let (grouping, ledger) = (grouping(Some(group))?.clone(), Ledger::new(&self.task));
        let origin = match is_numbered {
            true => {
                let flow = ledger.record(self.open_numbered(origin, &pipeline, catalog)?);
                pipeline.stages.clear();
                Origin::Shuffle(flow)
            }
            false => origin,
        };
        pipeline.stages.push(Stage::new(Action::Group(grouping.clone().suspended()), group.origin));
        pipeline.output = Need::Whole;
        let (flow, first) = (self.open(origin, pipeline, catalog), (self.index as u64) << SLICE_SHIFT);
        let in_slice = move |ordinal: &mut u64| {
            let (morsel, row) = Ordinals::split(*ordinal);
            *ordinal = if *ordinal == u64::MAX { u64::MAX } else { first | (morsel as u64) << 32 | row as u64 };
        };
        let send = move |packed: Column| {
            let states = grouping.renumbered(&packed, &|ordinals| match is_numbered {
                true => ledger.translate(ordinals),
                false => ordinals.iter_mut().for_each(in_slice),
            });
            Ok(Outgoing::of_states(&grouping.partition(&states, 0), &states))
        };
        in_order(&self.task, || flow, send)
    }
}

/// A worker keeps the rows that the coordinator may skip, and the fields that it merges by.
fn widen_tail(pipeline: &mut Pipeline) {
    let Some(last) = pipeline.stages.last_mut() else { return };
    match &mut last.action {
        Action::Slice(Slice { skip, limit }) => (*skip, *limit) = (0, limit.map(|limit| limit.saturating_add(*skip))),
        Action::Sort(order) | Action::TopK(order, _) => last.output.add(&[], &order.need()),
        _ => {}
    }
}

fn in_natural_order(senders: &[Arc<Spool>]) -> impl Iterator<Item = Result<Column>> + Send + use<> {
    let keyed = |documents: Column| Keyed { keys: spans(&word_keys(places(&documents))), documents };
    let batches = |spool: Arc<Spool>| (0..spool.batch_count()).map(move |index| spool.batch(index).map(keyed));
    merge(senders.iter().cloned().map(batches).collect())
}
