//! Merges streams of documents that are each in the order of their keys. Among equals, the earlier stream comes first.

use aggrow_document::column::Spans;
use aggrow_document::{Column, Result};

pub struct Keyed {
    pub keys: Spans,
    pub documents: Column,
}

struct Head<S> {
    stream: S,
    batch: Option<Keyed>,
    taken: usize,
}

impl<S: Iterator<Item = Result<Keyed>>> Head<S> {
    /// False once the stream has ended.
    fn fill(&mut self) -> Result<bool> {
        while self.batch.as_ref().is_none_or(|batch| self.taken == batch.keys.len()) {
            let Some(batch) = self.stream.next() else { return Ok(false) };
            (self.batch, self.taken) = (Some(batch?), 0);
        }
        Ok(true)
    }
}

pub fn merge<S: Iterator<Item = Result<Keyed>>>(streams: Vec<S>) -> impl Iterator<Item = Result<Column>> {
    let mut heads: Vec<_> = streams.into_iter().map(|stream| Head { stream, batch: None, taken: 0 }).collect();
    std::iter::from_fn(move || {
        let outcome = next_round(&mut heads).transpose();
        if let Some(Err(_)) = outcome {
            heads.clear();
        }
        outcome
    })
}

/// All the rows that no later batch can come before.
fn next_round<S: Iterator<Item = Result<Keyed>>>(heads: &mut Vec<Head<S>>) -> Result<Option<Column>> {
    let mut are_open = heads.iter_mut().map(Head::fill).collect::<Result<Vec<_>>>()?.into_iter();
    heads.retain(|_| are_open.next() == Some(true));
    let batches: Vec<_> = heads.iter().filter_map(|head| Some((head.batch.as_ref()?, head.taken))).collect();
    let ends = batches.iter().enumerate().map(|(stream, (batch, _))| (batch.keys.get(batch.keys.len() - 1), stream));
    let Some(bound) = ends.min() else { return Ok(None) };

    let (mut keys, mut parts) = (Vec::new(), Vec::new());
    for (stream, &(batch, taken)) in batches.iter().enumerate() {
        let before = keys.len();
        keys.extend((taken..batch.keys.len()).map(|row| batch.keys.get(row)).take_while(|&key| (key, stream) <= bound));
        parts.push(batch.documents.slice(taken, keys.len() - before));
    }
    let order = (!keys.is_sorted()).then(|| {
        let mut rows: Vec<u32> = (0..keys.len() as u32).collect();
        rows.sort_by_key(|&row| keys[row as usize]);
        rows
    });
    heads.iter_mut().zip(&parts).for_each(|(head, part)| head.taken += part.len());
    parts.retain(|part| !part.is_empty());
    let documents = if parts.len() == 1 { parts.remove(0) } else { Column::concat(&parts) };
    Ok(Some(order.map_or(documents.clone(), |order| documents.take(&order))))
}
