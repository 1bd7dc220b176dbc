//! The fields that a parser keeps, in a form that is quick to ask.

use crate::{Name, Need};

pub enum Selection {
    All,
    Fields {
        /// A bit for the length of each name, which turns most other names away at once.
        lengths: u64,
        fields: Vec<(Name, Selection)>,
    },
}

impl Selection {
    pub fn new(need: &Need) -> Self {
        let fields: Vec<(Name, Self)> = match need {
            Need::Whole => return Self::All,
            Need::Length => Vec::new(),
            Need::Fields(fields) => fields.iter().map(|(name, need)| (name.clone(), Self::new(need))).collect(),
        };
        Self::Fields { lengths: fields.iter().fold(0, |lengths, (name, _)| lengths | 1 << (name.len() % 64)), fields }
    }

    #[inline(always)]
    pub(super) fn field(&self, name: &[u8]) -> Option<&Self> {
        match self {
            Self::All => Some(self),
            Self::Fields { lengths, .. } if lengths >> (name.len() % 64) & 1 == 0 => None,
            Self::Fields { fields, .. } => {
                let is_it = |known: &[u8]| known.len() == name.len() && known.iter().zip(name).all(|(a, b)| a == b);
                fields.iter().find(|(known, _)| is_it(known.as_bytes())).map(|(_, selection)| selection)
            }
        }
    }
}
