//! The breadth-first search of `$graphLookup`, over row numbers.

use aggrow_document::column::rows_of;
use aggrow_document::{Result, code, ensure};
use hashbrown::HashSet;

use super::buckets::Buckets;
use super::{Hits, Index, Keys};
use crate::query::read_as_operators;

pub struct Graph {
    index: Index,
    /// The numbers of the keys that each row leads on to.
    edges: Buckets,
    /// The rows that lead on by a key that MongoDB refuses, in rising order.
    dead_ends: Vec<u32>,
}

/// The rows that each of some searches reached, with the depth at which it did.
#[derive(Default)]
pub struct Reach {
    pub rows: Vec<u32>,
    pub depths: Vec<i64>,
    /// Where each search's rows end.
    pub ends: Vec<u32>,
    visited: HashSet<u32, foldhash::fast::RandomState>,
}

impl Graph {
    /// A row leads to every row that has one of its `from` keys among the `to` keys.
    pub fn new(from: Keys, to: Keys) -> Self {
        let (rows, dead_ends) = (to.rows, rows_with_operators(&from));
        let index = Index::new(&[to], rows);
        let hits = index.probe(&[from], rows);
        let edges = (0..rows).flat_map(|row| hits.numbers(row).iter().map(move |&number| (row as u32, number)));
        Self { edges: Buckets::new(rows, edges), index, dead_ends }
    }

    pub fn starts(&self, keys: Keys) -> Result<Hits<'_>> {
        let rows = keys.rows;
        check_keys(rows_with_operators(&keys).is_empty())?;
        Ok(self.index.probe(&[keys], rows))
    }

    /// Adds one search to `reach`, whose rows serve as its queue.
    pub fn search(&self, starts: &[u32], max_depth: i64, reach: &mut Reach) -> Result<()> {
        // Keys are marked too, or a key that many rows share and lead to would be followed once for each of them.
        let first_key = self.edges.len() as u32;
        let follow = |numbers: &[u32], depth, Reach { rows, depths, visited, .. }: &mut Reach| {
            for number in numbers {
                if visited.insert(first_key + number) {
                    rows.extend(self.index.rows(number).iter().filter(|&&row| visited.insert(row)));
                }
            }
            depths.resize(rows.len(), depth);
        };
        let mut next = reach.rows.len();
        follow(starts, 0, reach);
        while let Some(&depth) = reach.depths.get(next).filter(|&&depth| depth < max_depth) {
            check_keys(self.dead_ends.binary_search(&reach.rows[next]).is_err())?;
            follow(self.edges.get(reach.rows[next] as usize), depth + 1, reach);
            next += 1;
        }
        reach.ends.push(reach.rows.len() as u32);
        // Clearing takes time in proportion to the capacity, which one large search must not set for all the rest.
        let used = reach.visited.len();
        reach.visited.clear();
        reach.visited.shrink_to(4 * used.max(64));
        Ok(())
    }

    pub fn memory_size(&self) -> usize {
        self.index.memory_size() + self.edges.memory_size()
    }
}

fn rows_with_operators(keys: &Keys) -> Vec<u32> {
    let mut rows = rows_of(&read_as_operators(&keys.values));
    if let Some(owners) = &keys.owners {
        rows.iter_mut().for_each(|row| *row = owners[*row as usize]);
        rows.sort_unstable();
    }
    rows
}

/// MongoDB puts the keys into a query.
fn check_keys(are_plain: bool) -> Result<()> {
    ensure!(are_plain, code::BAD_VALUE, "a document to search for cannot start with a name that has '$'");
    Ok(())
}
