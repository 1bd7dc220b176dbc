//! `$mergeObjects`: a field has the place of its earliest occurrence and the value of its latest.

use aggrow_document::column::{Builder, Lists};
use aggrow_document::{Column, OwnedValue, Value, write};
use hashbrown::HashMap;

use super::{Accumulator, Groups, States, next_elements, read_words, words_column};
use crate::group::ordering::group_offsets;

#[derive(Default)]
pub struct Merge {
    group_count: usize,
    names: Vec<Box<[u8]>>,
    name_numbers: HashMap<Box<[u8]>, u32>,
    /// Where in `fields` each pair of a group and a name's number is.
    positions: HashMap<(u32, u32), u32>,
    fields: Vec<Field>,
    heap_bytes: usize,
}

struct Field {
    group: u32,
    name: u32,
    /// The ordinal of the earliest document that has it, and its position there.
    first: (u64, u64),
    last: u64,
    value: OwnedValue,
}

impl Merge {
    fn offer(&mut self, group: u32, name: &[u8], first: (u64, u64), last: u64, value: Value) {
        let name = *self.name_numbers.entry_ref(name).or_insert_with(|| {
            self.names.push(name.into());
            self.heap_bytes += 2 * name.len();
            self.names.len() as u32 - 1
        });
        let position = *self.positions.entry((group, name)).or_insert_with(|| {
            self.fields.push(Field { group, name, first, last, value: OwnedValue::MISSING });
            self.fields.len() as u32 - 1
        });
        let field = &mut self.fields[position as usize];
        field.first = field.first.min(first);
        if last >= field.last {
            self.heap_bytes -= field.value.heap_size();
            (field.last, field.value) = (last, value.into());
            self.heap_bytes += field.value.heap_size();
        }
    }

    /// Puts the fields in their order, group after group, and gives where each group's start.
    fn sort(&mut self) -> Vec<u32> {
        self.fields.sort_unstable_by_key(|field| (field.group, field.first));
        group_offsets(&self.fields.iter().map(|field| field.group).collect::<Vec<_>>(), self.group_count)
    }
}

impl Accumulator for Merge {
    fn update(&mut self, groups: Groups, inputs: &[Column], first_ordinal: u64) {
        self.group_count = groups.count;
        for ((&group, value), ordinal) in groups.of_rows.iter().zip(inputs[0].values().iter()).zip(first_ordinal..) {
            let Value::Document(document) = value else { continue };
            for ((name, value), position) in document.fields().zip(0..) {
                self.offer(group, name, (ordinal, position), ordinal, value);
            }
        }
    }

    fn merge(&mut self, groups: Groups, states: &mut States) {
        self.group_count = groups.count;
        let ((owners, names), (_, values)) = (next_elements(groups, states), next_elements(groups, states));
        let [firsts, positions, lasts] = std::array::from_fn(|_| read_words(&next_elements(groups, states).1));
        for (row, (name, value)) in names.values().iter().zip(values.values().iter()).enumerate() {
            let Value::String(name) = name else { unreachable!("names are kept as strings") };
            self.offer(owners[row], name, (firsts[row], positions[row]), lasts[row], value);
        }
    }

    fn into_states(mut self: Box<Self>) -> Vec<Column> {
        let offsets = self.sort();
        let words = |word: fn(&Field) -> u64| words_column(self.fields.iter().map(word).collect());
        let columns = [
            self.fields.iter().map(|field| Value::String(&self.names[field.name as usize])).collect(),
            self.fields.iter().map(|field| field.value.get()).collect(),
            words(|field| field.first.0),
            words(|field| field.first.1),
            words(|field| field.last),
        ];
        columns.map(|column| Lists::new(offsets.clone(), column).into()).into()
    }

    fn finish(mut self: Box<Self>) -> Vec<Column> {
        let mut documents = Builder::with_capacity(self.group_count);
        for pair in self.sort().windows(2) {
            let fields = self.fields[pair[0] as usize..pair[1] as usize].iter();
            documents.push_with(|out| {
                write::document(out, fields.map(|field| (&*self.names[field.name as usize], field.value.get())));
                aggrow_document::Kind::Document
            });
        }
        vec![documents.finish()]
    }

    fn memory_size(&self) -> usize {
        let tables = self.name_numbers.allocation_size() + self.positions.allocation_size();
        tables + size_of::<Field>() * self.fields.capacity() + self.heap_bytes
    }
}
