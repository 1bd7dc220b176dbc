//! Turns columns back into BSON.

use arrow_buffer::Buffer;

use super::documents::{Base, Documents};
use super::{Column, Data, Spans};
use crate::raw::payload_size;
use crate::{Document, Kind, Value, write};

impl Column {
    pub(super) fn assemble(&self) -> Self {
        Self::concat_assembled(std::slice::from_ref(self))
    }

    /// Appends a row's BSON payload and returns its type.
    pub fn encode_row(&self, row: usize, out: &mut Vec<u8>) -> Kind {
        let is_filled = || self.gaps.as_ref().is_none_or(|gaps| gaps.filled.value(row));
        match &self.data {
            Data::Dictionary(dictionary) => {
                dictionary.entries().column().encode_row(dictionary.codes()[row] as usize, out)
            }
            Data::Documents(documents) if is_filled() => {
                let start = write::begin(out);
                documents.encode_fields(row, out);
                write::end(out, start);
                Kind::Document
            }
            Data::Lists(lists) if is_filled() => {
                let start = write::begin(out);
                for (index, element) in lists.range(row).enumerate() {
                    let mut name = itoa::Buffer::new();
                    write::field_with(out, name.format(index).as_bytes(), |out| {
                        lists.elements().encode_row(element, out)
                    });
                }
                write::end(out, start);
                Kind::Array
            }
            _ => {
                let value = self.scalar(row);
                value.encode(out);
                value.kind()
            }
        }
    }

    /// Appends each row's type byte and payload, for [`Column::deserialize`] to read back.
    pub fn serialize(&self, out: &mut Vec<u8>) {
        for row in 0..self.len {
            let header = out.len();
            out.push(0);
            out[header] = self.encode_row(row, out) as u8;
        }
    }

    /// Reads `len` rows from the front of `bytes`, and advances past them.
    pub fn deserialize(bytes: &mut Buffer, len: usize) -> Self {
        let (mut kinds, mut starts, mut ends) =
            (Vec::with_capacity(len), Vec::with_capacity(len), Vec::with_capacity(len));
        let mut at = 0;
        for _ in 0..len {
            kinds.push(bytes[at]);
            starts.push(at as u64 + 1);
            at += 1 + payload_size(Kind::from_byte(bytes[at]), &bytes[at + 1..]);
            ends.push(at as u64);
        }
        let payloads = Spans::new(starts, ends, bytes.slice_with_length(0, at));
        bytes.advance(at);
        Self::dynamic(kinds, payloads)
    }
}

impl Documents {
    fn encode_fields(&self, row: usize, out: &mut Vec<u8>) {
        let encode_field = |index: usize, out: &mut Vec<u8>| {
            let field = &self.fields[index];
            write::field_with(out, field.name.as_bytes(), |out| field.column.encode_row(row, out));
        };
        let Some(Base { column, is_visible }) = &self.base else {
            return (0..self.fields.len()).for_each(|index| encode_field(index, out));
        };
        let mut assembled = Vec::new();
        let base = match column.scalar(row) {
            Value::Document(base) if !base.is_empty() => base,
            _ if column.encode_row(row, &mut assembled) == Kind::Document => Document::new(&assembled),
            _ => Document::EMPTY,
        };
        let mut pending: Vec<usize> = (0..self.fields.len()).collect();
        for (name, value) in base.fields() {
            match pending.iter().position(|&index| self.fields[index].name.as_bytes() == name) {
                Some(position) => encode_field(pending.remove(position), out),
                None if *is_visible => write::field(out, name, value),
                None => {}
            }
        }
        pending.into_iter().for_each(|index| encode_field(index, out));
    }
}
