//! The changes that logs and patches are made of.

use aggrow_document::{Document, Result};

use crate::corrupt;

/// A position counts rows, deleted ones too: through a manifest's files, and then through the inserts of its logs.
#[derive(Clone, Copy)]
pub enum Change<'a> {
    Insert(Document<'a>),
    Replace(u64, Document<'a>),
    Delete(u64),
    /// Overwrites some bytes of a document that an earlier change of these logs gave whole.
    Amend(u64, &'a [u8]),
    /// The log is complete, and the next one follows.
    Seal,
}

/// An amendment is a series of words, each after its offset. The last word of a document may be short.
const WORD: usize = 8;

pub fn malformed() -> aggrow_document::Error {
    corrupt("a change is malformed")
}

/// The document, or amendment, that starts with its own size.
fn take_sized<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    bytes.split_off(..u32::from_le_bytes(*bytes.first_chunk()?) as usize)
}

fn take_position(bytes: &mut &[u8]) -> Option<u64> {
    Some(u64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?))
}

impl<'a> Change<'a> {
    pub fn encode(self, out: &mut Vec<u8>) {
        let (tag, position, payload) = match self {
            Self::Insert(document) => (b'I', None, document.as_bytes()),
            Self::Replace(position, document) => (b'R', Some(position), document.as_bytes()),
            Self::Delete(position) => (b'D', Some(position), &[][..]),
            Self::Amend(position, amendment) => (b'A', Some(position), amendment),
            Self::Seal => (b'S', None, &[][..]),
        };
        out.push(tag);
        position.inspect(|position| out.extend_from_slice(&position.to_le_bytes()));
        out.extend_from_slice(payload);
    }

    pub fn decode_all(mut bytes: &'a [u8]) -> impl Iterator<Item = Result<Self>> {
        std::iter::from_fn(move || {
            let tag = *bytes.split_off_first()?;
            Some(Self::decode(tag, &mut bytes).ok_or_else(malformed))
        })
    }

    fn decode(tag: u8, bytes: &mut &'a [u8]) -> Option<Self> {
        let document = |bytes: &mut &'a [u8]| Document::parse(take_sized(bytes)?).ok();
        Some(match tag {
            b'I' => Self::Insert(document(bytes)?),
            b'R' => Self::Replace(take_position(bytes)?, document(bytes)?),
            b'D' => Self::Delete(take_position(bytes)?),
            b'A' => Self::Amend(take_position(bytes)?, take_sized(bytes)?),
            b'S' => Self::Seal,
            _ => return None,
        })
    }
}

/// What turns `old` into `new`, if that is much shorter than `new`, as when counters have risen.
pub fn amendment(old: &[u8], new: &[u8]) -> Option<Vec<u8>> {
    const STRIDE: usize = 16 * WORD;
    if old.len() != new.len() {
        return None;
    }
    let mut amendment = vec![0; 4];
    let strides = old.chunks(STRIDE).zip(new.chunks(STRIDE)).zip((0u32..).step_by(STRIDE));
    for ((old, new), start) in strides.filter(|((old, new), _)| old != new) {
        let words = old.chunks(WORD).zip(new.chunks(WORD)).zip((start..).step_by(WORD));
        for ((_, word), offset) in words.filter(|((old, new), _)| old != new) {
            amendment.extend_from_slice(&offset.to_le_bytes());
            amendment.extend_from_slice(word);
        }
    }
    let size = amendment.len();
    amendment[..4].copy_from_slice(&(size as u32).to_le_bytes());
    (2 * size < new.len()).then_some(amendment)
}

pub fn amended(old: &[u8], amendment: &[u8]) -> Option<Vec<u8>> {
    let mut new = old.to_vec();
    for entry in amendment.get(4..)?.chunks(4 + WORD) {
        let (offset, word) = entry.split_first_chunk()?;
        new.get_mut(u32::from_le_bytes(*offset) as usize..)?.get_mut(..word.len())?.copy_from_slice(word);
    }
    Some(new)
}
