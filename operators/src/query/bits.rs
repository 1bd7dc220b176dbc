//! `$bitsAllSet` and its relatives.

use std::fmt;

use aggrow_document::code::{BAD_VALUE, FAILED_TO_PARSE};
use aggrow_document::text::join;
use aggrow_document::{Result, Value, error, fail};

#[derive(Clone, Debug)]
pub(super) struct Bits {
    /// Whether all of the bits must be as wanted, rather than any.
    needs_all: bool,
    wants_set: bool,
    positions: Vec<u32>,
    /// The positions in a number, whose sign extends for ever.
    mask: u64,
}

impl Bits {
    pub fn parse(name: &str, operand: Value) -> Result<Self> {
        let position = |position: Value| {
            let whole = position.as_whole().filter(|whole| (0..=i32::MAX.into()).contains(whole));
            whole.map(|whole| whole as u32).ok_or_else(|| error!(BAD_VALUE, "{position} is not the position of a bit"))
        };
        let set_in = |bytes: &[u8]| (0..8 * bytes.len() as u32).filter(|&position| is_set(bytes, position)).collect();
        let positions: Vec<u32> = match (operand, operand.as_whole()) {
            (Value::Array(positions), _) => positions.values().map(position).collect::<Result<_>>()?,
            (Value::Binary(_, bytes), _) => set_in(bytes),
            (_, Some(mask @ 0..)) => set_in(&mask.to_le_bytes()),
            _ if operand.is_number() => fail!(FAILED_TO_PARSE, "{name} needs a whole number from 0, not {operand}"),
            _ => fail!(BAD_VALUE, "{name} needs a number, an array or binary data, not {}", operand.kind()),
        };
        let mask = positions.iter().fold(0, |mask, &position| mask | 1 << position.min(63));
        Ok(Self { needs_all: name.starts_with("$bitsAll"), wants_set: name.ends_with("Set"), positions, mask })
    }

    #[inline]
    pub fn passes(&self, value: Value) -> bool {
        if let Value::Binary(_, bytes) = value {
            let mut results = self.positions.iter().map(|&position| is_set(bytes, position) == self.wants_set);
            return if self.needs_all { results.all(|result| result) } else { results.any(|result| result) };
        }
        value.as_whole().is_some_and(|number| {
            let as_wanted = if self.wants_set { number } else { !number } as u64 & self.mask;
            if self.needs_all { as_wanted == self.mask } else { as_wanted != 0 }
        })
    }
}

fn is_set(bytes: &[u8], position: u32) -> bool {
    bytes.get(position as usize / 8).is_some_and(|byte| byte >> (position % 8) & 1 != 0)
}

impl fmt::Display for Bits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (quantity, state) =
            (if self.needs_all { "All" } else { "Any" }, if self.wants_set { "Set" } else { "Clear" });
        write!(f, "$bits{quantity}{state}: [{}]", join(&self.positions))
    }
}
