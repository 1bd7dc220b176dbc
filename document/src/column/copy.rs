//! Copies strings end to end.

use arrow_buffer::Buffer;

use super::Spans;
use crate::prefix::{append_long, append_part};

/// Copying this many bytes of a short string takes no call and no branch, so that cache misses overlap.
const WINDOW: usize = 64;

impl Spans {
    /// The strings of all the parts in a buffer of their own.
    pub(super) fn concat<'a>(parts: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let mut offsets = Vec::with_capacity(1 + parts.clone().map(Self::len).sum::<usize>());
        let mut total = 0;
        offsets.push(0);
        for (starts, ends) in parts.clone().map(Self::bounds) {
            offsets.extend(starts.iter().zip(ends).map(|(start, end)| {
                total += end - start;
                total
            }));
        }
        let mut bytes = Vec::with_capacity(total as usize + WINDOW);
        parts.for_each(|part| part.append_to(&mut bytes));
        Self::contiguous(offsets.into(), Buffer::from_vec(bytes))
    }

    pub(super) fn append_to(&self, out: &mut Vec<u8>) {
        if let ([first, later @ ..], [earlier @ .., last]) = self.bounds()
            && later == earlier
        {
            return out.extend_from_slice(&self.bytes()[*first as usize..*last as usize]);
        }
        for (bytes, len) in self.windows() {
            match bytes.first_chunk::<WINDOW>() {
                Some(window) if len <= WINDOW => append_part(out, window, len),
                _ => append_long(out, &bytes[..len]),
            }
        }
    }
}
