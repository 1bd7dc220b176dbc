//! Turns columns back into BSON.

use arrow_buffer::Buffer;

use super::documents::{Base, Documents, Field};
use super::{Column, Data, Lists, Spans};
use crate::prefix::append_range;
use crate::raw::payload_size;
use crate::{Document, Kind, OwnedValue, Value, write};

impl Column {
    pub(super) fn assemble(&self) -> Self {
        Self::concat_assembled(&[self.gathered()])
    }

    /// Looks up large dictionaries a column at a time. Row by row, each entry would be a cache miss of its own.
    fn gathered(&self) -> Self {
        const CACHED_ENTRIES: usize = 512;
        let data = match &self.data {
            Data::Documents(documents) => Data::Documents(documents.map(Self::gathered)),
            Data::Lists(lists) => Data::Lists(lists.with_elements(lists.elements().gathered())),
            Data::Dictionary(dictionary)
                if dictionary.entries().column().len > CACHED_ENTRIES && !dictionary.entries().column().is_nested() =>
            {
                return self.flatten().compacted();
            }
            _ => return self.clone(),
        };
        Self { len: self.len, data, gaps: self.gaps.clone() }
    }

    /// One row's value, whatever the layout.
    pub fn owned(&self, row: usize) -> OwnedValue {
        let mut bytes = Vec::new();
        let kind = self.encode_row(row, &mut bytes);
        OwnedValue::from_payload(kind, &bytes)
    }

    /// Appends a row's BSON payload and returns its type.
    pub fn encode_row(&self, row: usize, out: &mut Vec<u8>) -> Kind {
        self.encode_inline(row, out)
    }

    /// Each loop over fields or elements has a copy, so that only a document or an array costs a call.
    #[inline(always)]
    fn encode_inline(&self, row: usize, out: &mut Vec<u8>) -> Kind {
        let (column, row) = match &self.data {
            Data::Dictionary(dictionary) => (dictionary.entries().column(), dictionary.codes()[row] as usize),
            _ => (self, row),
        };
        let mut put = |kind, payload: &[u8]| {
            out.extend_from_slice(payload);
            kind
        };
        match &column.data {
            _ if column.gaps.as_ref().is_some_and(|gaps| !gaps.filled.value(row)) => column.encode_scalar(row, out),
            Data::Int(numbers) => put(Kind::Int, &numbers[row].to_le_bytes()),
            Data::Long(numbers) => put(Kind::Long, &numbers[row].to_le_bytes()),
            Data::Double(numbers) => put(Kind::Double, &numbers[row].to_le_bytes()),
            Data::Decimal(units, scale) => put(Kind::Decimal, &scale.of(units[row]).to_bytes()),
            Data::Date(millis) => put(Kind::Date, &millis[row].to_le_bytes()),
            Data::Bool(flags) => put(Kind::Bool, &[flags.value(row).into()]),
            Data::Dynamic(kinds, payloads) => put(Kind::from_byte(kinds[row]), payloads.get(row)),
            Data::String(strings) => {
                let (start, len) =
                    (strings.start(row) as usize, (strings.bounds().1[row] - strings.start(row)) as usize);
                put(Kind::String, &(len as u32 + 1).to_le_bytes());
                append_range(out, strings.bytes(), start, len);
                out.push(0);
                Kind::String
            }
            Data::Documents(documents) => documents.encode(row, out),
            Data::Lists(lists) => lists.encode(row, out),
            Data::Constant(_) | Data::Dictionary(_) => column.encode_scalar(row, out),
        }
    }

    #[inline(never)]
    fn encode_scalar(&self, row: usize, out: &mut Vec<u8>) -> Kind {
        let value = self.scalar(row);
        value.encode(out);
        value.kind()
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

impl Lists {
    #[inline(never)]
    fn encode(&self, row: usize, out: &mut Vec<u8>) -> Kind {
        let start = write::begin(out);
        for (index, element) in self.range(row).enumerate() {
            let header = out.len();
            write::element_header(out, index);
            match self.elements().encode_inline(element, out) {
                Kind::Missing => out.truncate(header),
                kind => out[header] = kind as u8,
            }
        }
        write::end(out, start);
        Kind::Array
    }
}

/// A short name as it stands in BSON, after a byte for the type. Copying all of it takes no call.
#[derive(Clone, Copy, Debug)]
pub(super) struct Header([u8; 24]);

impl Header {
    pub fn new(name: &str) -> Self {
        let mut bytes = [0; 24];
        if let Some(room) = bytes.get_mut(1..=name.len()) {
            room.copy_from_slice(name.as_bytes());
        }
        Self(bytes)
    }
}

impl Field {
    #[inline(always)]
    fn encode(&self, row: usize, out: &mut Vec<u8>) {
        let (start, size) = (out.len(), self.name.len() + 2);
        if size > self.header.0.len() {
            return write::field_with(out, self.name.as_bytes(), |out| self.column.encode_row(row, out));
        }
        out.extend_from_slice(&self.header.0);
        out.truncate(start + size);
        match self.column.encode_inline(row, out) {
            Kind::Missing => out.truncate(start),
            kind => out[start] = kind as u8,
        }
    }
}

impl Documents {
    #[inline(never)]
    fn encode(&self, row: usize, out: &mut Vec<u8>) -> Kind {
        let start = write::begin(out);
        match &self.base {
            Some(base) => self.encode_over(base, row, out),
            None => self.fields.iter().for_each(|field| field.encode(row, out)),
        }
        write::end(out, start);
        Kind::Document
    }

    fn encode_over(&self, Base { column, is_visible }: &Base, row: usize, out: &mut Vec<u8>) {
        let mut assembled = Vec::with_capacity(if column.is_nested() { 512 } else { 0 });
        let base = match column.scalar(row) {
            Value::Document(base) if !base.is_empty() => base,
            _ if column.encode_row(row, &mut assembled) == Kind::Document => Document::new(&assembled),
            _ => Document::EMPTY,
        };
        let mut pending: Vec<&Field> = self.fields.iter().collect();
        for (name, value) in base.fields() {
            match pending.iter().position(|field| field.name.as_bytes() == name) {
                Some(position) => pending.remove(position).encode(row, out),
                None if *is_visible => write::field(out, name, value),
                None => {}
            }
        }
        pending.into_iter().for_each(|field| field.encode(row, out));
    }
}
