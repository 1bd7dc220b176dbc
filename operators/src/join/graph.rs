//! The breadth-first search of `$graphLookup`, over row numbers.

use aggrow_document::column::rows_of;
use aggrow_document::{Column, Kind, Result, code, ensure};
use hashbrown::HashSet;

use super::buckets::Buckets;
use super::{Index, Keys};
use crate::collation::Collation;
use crate::group::Vocabulary;
use crate::query::read_as_operators;

pub struct Graph {
    index: Index,
    /// The keys of the index before they were collated, which is how a pattern sees them.
    targets: Keys,
    collation: Collation,
    edges: Links,
}

/// The numbers of the keys that each row leads on to.
pub struct Links {
    numbers: Buckets,
    /// MongoDB puts the keys into a query, which does not take these as values. They are numbered after the index's.
    queries: Column,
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

impl Links {
    /// Its queries follow the `earlier` ones.
    fn new(index: &Index, keys: Keys, earlier: &Column) -> Self {
        let is_query = &keys.values.has_kind(|kind| kind == Kind::Regex) | &read_as_operators(&keys.values);
        let (rows, queries) = (keys.rows, keys.clone().retain(&is_query));
        let (codes, distinct) = Vocabulary::distinct(&queries.values);
        let first = (index.key_count() + earlier.len()) as u32;
        let hits = index.probe(&[keys], rows);
        let equal = (0..rows).flat_map(|row| hits.numbers(row).iter().map(move |&number| (row as u32, number)));
        let numbers = Buckets::new(rows, equal.chain(queries.owners().zip(codes.iter().map(|code| first + code))));
        Self { numbers, queries: Column::concat(&[earlier.clone(), distinct]) }
    }

    pub fn of(&self, row: usize) -> &[u32] {
        self.numbers.get(row)
    }
}

impl Graph {
    /// A row leads to every row that has one of its `from` keys among the `to` keys.
    pub fn new(from: Keys, to: Keys, collation: &Collation) -> Self {
        let index = Index::new(&[to.clone().collated(collation)], to.rows);
        let edges = Links::new(&index, from.collated(collation), &Column::missing(0));
        Self { index, targets: to, collation: collation.clone(), edges }
    }

    pub fn starts(&self, keys: Keys) -> Links {
        Links::new(&self.index, keys.collated(&self.collation), &self.edges.queries)
    }

    /// Adds the search from one of the starts to `reach`, whose rows serve as its queue.
    pub fn search(&self, starts: &Links, start: usize, max_depth: i64, reach: &mut Reach) -> Result<()> {
        // Keys are marked too, or a key that many rows share and lead to would be followed once for each of them.
        let first_key = self.targets.rows as u32;
        let follow = |numbers: &[u32], depth, Reach { rows, depths, visited, .. }: &mut Reach| -> Result<()> {
            for number in numbers {
                if visited.insert(first_key + number) {
                    let found = match (*number as usize).checked_sub(self.index.key_count()) {
                        None => self.index.rows(number),
                        Some(query) => &self.run(&starts.queries.slice(query, 1))?,
                    };
                    rows.extend(found.iter().filter(|&&row| visited.insert(row)));
                }
            }
            depths.resize(rows.len(), depth);
            Ok(())
        };
        let mut next = reach.rows.len();
        follow(starts.of(start), 0, reach)?;
        while let Some(&depth) = reach.depths.get(next).filter(|&&depth| depth < max_depth) {
            follow(self.edges.of(reach.rows[next] as usize), depth + 1, reach)?;
            next += 1;
        }
        reach.ends.push(reach.rows.len() as u32);
        // Clearing takes time in proportion to the capacity, which one large search must not set for all the rest.
        let used = reach.visited.len();
        reach.visited.clear();
        reach.visited.shrink_to(4 * used.max(64));
        Ok(())
    }

    #[cold]
    fn run(&self, query: &Column) -> Result<Vec<u32>> {
        let is_pattern = !read_as_operators(query).has_true();
        ensure!(is_pattern, code::BAD_VALUE, "a document to search for cannot start with a name that has '$'");
        Ok(rows_of(&self.targets.matching(query)?))
    }

    pub fn memory_size(&self) -> usize {
        let Links { numbers, queries } = &self.edges;
        self.index.memory_size() + self.targets.memory_size() + numbers.memory_size() + queries.memory_size()
    }
}
