//! One row for each group, in columns. A row that is replaced stays where it is until it pays to drop it.

use aggrow_document::column::Values;
use aggrow_document::{Column, Value};

use super::Groups;

/// Replaced rows may take this much beyond what the others do.
const SLACK_BYTES: usize = 16 << 10;
const NOWHERE: Place = Place { chunk: u32::MAX, row: 0 };

pub struct Champions {
    width: usize,
    key_count: usize,
    chunks: Vec<Chunk>,
    places: Vec<Place>,
    bytes: usize,
    /// What the chunks took when they last had no replaced rows.
    settled_bytes: usize,
}

struct Chunk {
    columns: Vec<Column>,
    /// The first few columns, to compare by.
    keys: Vec<Values>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Place {
    chunk: u32,
    row: u32,
}

impl Champions {
    pub fn new(width: usize, key_count: usize) -> Self {
        Self { width, key_count, chunks: Vec::new(), places: Vec::new(), bytes: 0, settled_bytes: 0 }
    }

    /// Offers each of the `rows` to its group. It is taken if it `wins`, given its keys and those of the group's row if any.
    pub fn offer(
        &mut self,
        Groups { of_rows: groups, count }: Groups,
        columns: &[Column],
        rows: &[u32],
        mut wins: impl FnMut(u32, Keys, Option<Keys>) -> bool,
    ) {
        self.places.resize(count, NOWHERE);
        let keys: Vec<Values> = columns[..self.key_count].iter().map(|key| key.take(rows).values()).collect();
        let chunk = self.chunks.len() as u32;
        for (&row, offered) in rows.iter().zip(0..) {
            let place = &mut self.places[groups[row as usize] as usize];
            let columns = self.chunks.get(place.chunk as usize).map_or(&keys, |chunk| &chunk.keys);
            let held = (*place != NOWHERE).then_some(Keys { columns, row: place.row as usize });
            if wins(row, Keys { columns: &keys, row: offered as usize }, held) {
                *place = Place { chunk, row: offered };
            }
        }
        let mut winners = Vec::new();
        for (&row, offered) in rows.iter().zip(0..) {
            let place = &mut self.places[groups[row as usize] as usize];
            if *place == (Place { chunk, row: offered }) {
                place.row = winners.len() as u32;
                winners.push(row);
            }
        }
        if !winners.is_empty() {
            self.add(columns.iter().map(|column| column.take(&winners)));
        }
        if self.bytes > 2 * self.settled_bytes + SLACK_BYTES {
            self.settle();
        }
    }

    fn add(&mut self, columns: impl Iterator<Item = Column>) {
        let assembled = |(index, column): (usize, Column)| match index < self.key_count {
            true => column.values().into_column().compacted(),
            false => column.compacted(),
        };
        let columns: Vec<Column> = columns.enumerate().map(assembled).collect();
        self.bytes += columns.iter().map(|column| column.memory_size().max(column.weight())).sum::<usize>();
        self.chunks.push(Chunk { keys: columns[..self.key_count].iter().map(Column::values).collect(), columns });
    }

    /// Drops the replaced rows, if there are any.
    fn settle(&mut self) {
        let held: usize = self.chunks.iter().map(|chunk| chunk.columns[0].len()).sum();
        if held > self.places.iter().filter(|&&place| place != NOWHERE).count() {
            let columns = self.columns();
            (self.chunks, self.bytes) = (Vec::new(), 0);
            self.add(columns.into_iter());
            let filled = self.places.iter_mut().zip(0..).filter(|(place, _)| **place != NOWHERE);
            filled.for_each(|(place, row)| *place = Place { chunk: 0, row });
        }
        self.settled_bytes = self.bytes;
    }

    /// Each group's row, which is null if it has none.
    pub fn columns(&self) -> Vec<Column> {
        let mut starts = vec![0];
        self.chunks.iter().for_each(|chunk| starts.push(starts[starts.len() - 1] + chunk.columns[0].len() as u32));
        let start = |place: &Place| starts[(place.chunk as usize).min(self.chunks.len())];
        let rows: Vec<u32> = self.places.iter().map(|place| start(place) + place.row).collect();
        let null = Column::constant(Value::Null, self.places.contains(&NOWHERE).into());
        let column = |index: usize| {
            let parts = self.chunks.iter().map(|chunk| &chunk.columns[index]).chain([&null]);
            Column::concat(&parts.cloned().collect::<Vec<_>>()).take(&rows)
        };
        (0..self.width).map(column).collect()
    }

    pub fn memory_size(&self) -> usize {
        self.bytes + size_of::<Place>() * self.places.capacity()
    }
}

/// The keys of one row.
#[derive(Clone, Copy)]
pub struct Keys<'a> {
    columns: &'a [Values],
    row: usize,
}

impl<'a> Keys<'a> {
    pub fn iter(self) -> impl Iterator<Item = Value<'a>> {
        self.columns.iter().map(move |values| values.get(self.row))
    }
}
