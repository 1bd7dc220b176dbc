//! A `$lookup` whose foreign side does not fit in memory.
//!
//! The local documents are cut into chunks. A join of the keys' hashes, partition by partition, gives each chunk its
//! share of the foreign documents: those that may match. Each chunk is then an ordinary join, so all order is kept.

use std::sync::Arc;

use aggrow_document::{Column, Result};
use aggrow_operators::expression::Scope;
use aggrow_operators::join::Keys;
use hashbrown::HashMap;

use super::Join;
use super::joiner::{Joiner, Recipe};
use super::table::INDEX_BYTES_PER_ROW;
use crate::run::{
    Dealer, Flow, Morsel, PARTITIONS, Page, Sink, Sorter, Spool, Task, fold, in_order, merge, pair, tightened, unpair,
    until_failure,
};

const MAX_CHUNKS: usize = 1 << 14;
const BYTES_PER_WISH: usize = 32;

pub struct Sharing {
    join: Arc<Join>,
    recipe: Arc<Recipe>,
    task: Arc<Task>,
    local: Spool,
    chunk_rows: usize,
}

/// The chunks that want each hash, as linked lists.
#[derive(Default)]
struct Wishes {
    heads: HashMap<u64, usize>,
    /// A chunk, and the link before it.
    links: Vec<(u16, Option<u32>)>,
}

pub fn words(column: &Column) -> Vec<u64> {
    column.map_to_words(|word| word.as_integer().unwrap_or_default() as u64)
}

pub fn column_of(words: impl Iterator<Item = u64>) -> Column {
    Column::longs(words.map(|word| word as i64).collect::<Vec<_>>())
}

impl Sharing {
    pub fn open(join: Arc<Join>, recipe: Arc<Recipe>, task: &Arc<Task>, flow: Flow, foreign: Spool) -> Result<Flow> {
        // The documents before a failure still count, as a later `$limit` may be content with them.
        let mut local = Spool::new(task);
        let failure = in_order(task, || Ok(flow), Ok)?.try_for_each(|batch| local.push(batch?)).err().map(Err);
        let (rows, foreign_bytes) = (local.row_count(), foreign.weight() + INDEX_BYTES_PER_ROW * foreign.row_count());
        if rows == 0 {
            return Ok(Box::new(failure.into_iter()));
        }
        // Each local document is taken to have a match, and each foreign one too.
        let chunk_count = (foreign_bytes * rows.div_ceil(foreign.row_count())).div_ceil(task.working_bytes());
        let chunk_rows = rows.div_ceil(chunk_count.min(MAX_CHUNKS));
        let sharing = Arc::new(Self { join, recipe, task: task.clone(), local, chunk_rows });
        let shares = sharing.shares(foreign).map_err(|error| sharing.join.origin.blame(error))?;
        let morsel = move |(chunk, share)| {
            let sharing = sharing.clone();
            Ok(Box::new(move |sink: Sink| sharing.join_chunk(chunk, share, sink)) as Morsel)
        };
        Ok(Box::new(shares.into_iter().enumerate().map(morsel).chain(failure)))
    }

    /// For each chunk, pages of foreign documents with their numbers. They are in no order, and some may repeat.
    fn shares(&self, foreign: Spool) -> Result<Vec<Vec<Page>>> {
        let wishes = self.partition(&self.local, |batch, start| Ok(self.wishes(&batch, start)))?;
        let (task, room) = (&self.task, self.task.working_bytes() / BYTES_PER_WISH);
        let start = |_| Dealer::new(task, self.local.row_count().div_ceil(self.chunk_rows));
        if wishes.iter().flatten().map(|page| page.rows().len()).sum::<usize>() <= room {
            let wishes = Wishes::read(&mut wishes.into_iter().flatten(), usize::MAX)?;
            let grant = |dealer: &mut _, index, start| wishes.grant(self.offers(foreign.batch(index)?, start)?, dealer);
            return Dealer::finish(task, fold(task, foreign.starts().map(Ok), start, grant)?);
        }
        let offers = self.partition(&foreign, |batch, start| self.offers(batch, start))?;
        drop(foreign);
        let dealers = fold(task, wishes.into_iter().zip(offers).map(Ok), start, |dealer, _, (wishes, offers)| {
            let mut pages = wishes.into_iter();
            while pages.len() > 0 {
                let wishes = Wishes::read(&mut pages, room)?;
                offers.iter().try_for_each(|page| wishes.grant(page.load()?, dealer))?;
            }
            Ok(())
        });
        Dealer::finish(task, dealers?)
    }

    /// Deals out what `rows` makes of each batch and its first row's number, by the hashes in its first column.
    fn partition(
        &self,
        spool: &Spool,
        rows: impl Fn(Column, usize) -> Result<Vec<Column>> + Sync,
    ) -> Result<Vec<Vec<Page>>> {
        let dealers = fold(
            &self.task,
            spool.starts().map(Ok),
            |_| Dealer::new(&self.task, PARTITIONS),
            |dealer, index, start| {
                let columns = rows(spool.batch(index)?, start)?;
                let hashes = words(&columns[0]);
                dealer.add(columns, hashes.into_iter().map(|hash| (hash >> 56) as u16))
            },
        );
        Dealer::finish(&self.task, dealers?)
    }

    /// The hashes of local keys, and the chunk of each. A key that fails does so again when its chunk is joined.
    fn wishes(&self, documents: &Column, mut start: usize) -> Vec<Column> {
        let (mut hashes, mut chunks) = (Vec::new(), Vec::new());
        let keys = |documents: &Column| self.recipe.local_keys(documents, &Scope::new(documents));
        drop(until_failure(documents, &keys, &mut |documents, keys| {
            let (owners, found) = Keys::hashes(&keys);
            hashes.extend(found);
            chunks.extend(owners.into_iter().map(|row| ((start + row as usize) / self.chunk_rows) as i32));
            start += documents.len();
            Ok(())
        }));
        vec![column_of(hashes.into_iter()), Column::ints(chunks)]
    }

    /// The hashes of foreign keys, and the number and the document that each belongs to.
    fn offers(&self, documents: Column, start: usize) -> Result<Vec<Column>> {
        let (owners, hashes) = Keys::hashes(&self.recipe.foreign_keys(&documents)?);
        let numbers = column_of(owners.iter().map(|&row| start as u64 + u64::from(row)));
        Ok(vec![column_of(hashes.into_iter()), numbers, documents.take(&owners)])
    }

    fn join_chunk(&self, chunk: usize, share: Vec<Page>, sink: Sink) -> Result<()> {
        let task = Arc::new(self.task.inline());
        let joiner = Joiner::of_share(&self.recipe, in_original_order(&task, share.iter().map(Page::load)));
        let rows = chunk * self.chunk_rows..self.local.row_count().min((chunk + 1) * self.chunk_rows);
        self.local.slices(rows).try_for_each(|documents| self.join.apply(&joiner, &documents?, sink))
    }
}

/// Takes batches of numbers and documents, and keeps one document of each number.
pub fn in_original_order(task: &Arc<Task>, batches: impl Iterator<Item = Result<Vec<Column>>>) -> Result<Spool> {
    let (mut sorter, mut count) = (Sorter::new(task, &[false]), 0);
    for batch in batches {
        let [numbers, documents] = batch?.try_into().expect("a batch has numbers and documents");
        let first = count;
        count += numbers.len() as u64;
        sorter.add(vec![numbers.clone()], first, pair(numbers, documents))?;
    }
    let (mut spool, mut last) = (Spool::new(task), u64::MAX);
    for morsel in merge(task, vec![sorter], &[false])? {
        morsel?(&mut |batch| {
            let (numbers, documents) = unpair(&batch);
            let is_new = words(&numbers).into_iter().map(|number| std::mem::replace(&mut last, number) != number);
            spool.push(documents.filter(&is_new.collect()))
        })?;
    }
    Ok(spool)
}

impl Wishes {
    /// Takes pages until it has over `room` wishes.
    fn read(pages: &mut impl Iterator<Item = Page>, room: usize) -> Result<Self> {
        let mut wishes = Self::default();
        while wishes.links.len() <= room
            && let Some(page) = pages.next()
        {
            let columns = page.load()?;
            for (hash, chunk) in words(&columns[0]).into_iter().zip(words(&columns[1])) {
                let (chunk, next) = (chunk as u16, wishes.links.len());
                let head = wishes.heads.entry(hash).or_insert(next);
                if wishes.links.get(*head).is_none_or(|&(latest, _)| latest != chunk) {
                    let before = std::mem::replace(head, next);
                    wishes.links.push((chunk, (before < next).then_some(before as u32)));
                }
            }
        }
        Ok(wishes)
    }

    /// Deals each offer to the chunks that want it.
    fn grant(&self, offers: Vec<Column>, dealer: &mut Dealer) -> Result<()> {
        let (mut rows, mut chunks, len) = (Vec::new(), Vec::new(), offers[0].len());
        for (row, hash) in words(&offers[0]).into_iter().enumerate() {
            let mut link = self.heads.get(&hash).copied();
            while let Some((chunk, before)) = link.map(|link| self.links[link]) {
                rows.push(row as u32);
                chunks.push(chunk);
                link = before.map(|before| before as usize);
            }
            if rows.len() >= len || (row + 1 == len && !rows.is_empty()) {
                dealer
                    .add(offers[1..].iter().map(|column| tightened(column.take(&rows))).collect(), chunks.drain(..))?;
                rows.clear();
            }
        }
        Ok(())
    }
}
