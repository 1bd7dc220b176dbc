//! Makes one column out of several.

use std::sync::Arc;

use arrow_buffer::{ArrowNativeType, BooleanBufferBuilder, ScalarBuffer};

use super::exceptions::ROWS_PER_EXCEPTION;
use super::gaps::Exceptions;
use super::{Builder, Column, Data, Entries, Field, Gap, Gaps, Lists, Mask, Spans, spread, uniform};
use crate::Kind;
use crate::cpu::vectorized;

/// The payload of one variant of [`Data`] in each of the parts, which all have it.
macro_rules! each {
    ($parts:expr, $variant:path) => {
        $parts.iter().filter_map(|part| match &part.data {
            $variant(inner) => Some(inner),
            _ => None,
        })
    };
}

impl Column {
    /// The parts end to end. Strings are copied, so the result does not keep alive the pages that they came from.
    pub fn concat(parts: &[Self]) -> Self {
        let len = parts.iter().map(Self::len).sum();
        let parts: Vec<&Self> = parts.iter().filter(|part| !part.is_empty()).collect();
        if let Some(column) = Self::concat_shared(&parts, len) {
            return column;
        }
        let parts: Vec<Self> = parts.into_iter().map(Self::flatten).collect();
        Self::concat_typed(&parts, len)
            .or_else(|| Self::concat_dynamic(&parts))
            .or_else(|| Self::concat_with_holes(&parts))
            .unwrap_or_else(|| Self::concat_assembled(&parts))
    }

    pub(super) fn concat_assembled(parts: &[Self]) -> Self {
        let len = parts.iter().map(Self::len).sum();
        let mut builder = Builder::with_capacity(len);
        for (part, row) in parts.iter().flat_map(|part| (0..part.len).map(move |row| (part, row))) {
            builder.push_with(|out| part.encode_row(row, out));
            builder.reserve_by_sample(len);
        }
        builder.finish()
    }

    /// A copy that keeps nothing alive but its own values.
    #[must_use]
    pub fn compacted(&self) -> Self {
        match self.data {
            Data::Bool(_) | Data::Int(_) | Data::Long(_) | Data::Double(_) | Data::Decimal(..) | Data::Date(_) => {
                self.clone()
            }
            _ => Self::concat(std::slice::from_ref(self)),
        }
    }

    /// Joins parts that have the same constant or the same dictionary.
    fn concat_shared(parts: &[&Self], len: usize) -> Option<Self> {
        match &parts.first()?.data {
            Data::Constant(first) => {
                let is_same = |part: &&Self| matches!(&part.data, Data::Constant(value) if value == first);
                parts.iter().all(is_same).then(|| Self::constant(first.clone(), len))
            }
            Data::Dictionary(first) if first.entries().column().len <= len => {
                let shared = each!(parts, Data::Dictionary).filter(|part| Arc::ptr_eq(part.entries(), first.entries()));
                let codes = || join_numbers(shared.clone().map(|part| part.codes()), len);
                (shared.clone().count() == parts.len()).then(|| Self::dictionary(codes(), first.entries().clone()))
            }
            _ => None,
        }
    }

    fn concat_dynamic(parts: &[Self]) -> Option<Self> {
        let parts = parts.iter().map(|part| {
            if let Data::Dynamic(kinds, payloads) = &part.data { Some((&kinds[..], payloads)) } else { None }
        });
        let (kinds, payloads): (Vec<_>, Vec<_>) = parts.collect::<Option<_>>()?;
        Some(Self::dynamic(kinds.concat(), Spans::concat(payloads.iter().copied())))
    }

    fn concat_typed(parts: &[Self], len: usize) -> Option<Self> {
        let model = parts.iter().find(|part| part.is_typed())?;
        let parts: Vec<Self> = parts.iter().map(|part| part.laid_out_like(model)).collect::<Option<_>>()?;
        let column = match &model.data {
            Data::Bool(_) => Self::bools(join_masks(each!(parts, Data::Bool), len)),
            Data::Int(_) => Self::ints(join_numbers(each!(parts, Data::Int), len)),
            Data::Long(_) => Self::longs(join_numbers(each!(parts, Data::Long), len)),
            Data::Double(_) => Self::doubles(join_numbers(each!(parts, Data::Double), len)),
            &Data::Decimal(_, scale) => {
                let units = parts.iter().filter_map(|part| Some(part.units()?.0));
                Self::decimals(join_numbers(units, len), scale)
            }
            Data::Date(_) => Self::dates(join_numbers(each!(parts, Data::Date), len)),
            Data::String(_) => Self::strings(Spans::concat(each!(parts, Data::String))),
            Data::Lists(_) => {
                let mut offsets = vec![0];
                for lists in each!(parts, Data::Lists) {
                    let before = offsets[offsets.len() - 1];
                    offsets.extend(lists.offsets()[1..].iter().map(|offset| before + offset));
                }
                let elements: Vec<Self> = each!(parts, Data::Lists).map(|lists| lists.elements().clone()).collect();
                Lists::new(offsets, Self::concat(&elements)).into()
            }
            Data::Documents(documents) => {
                let field = |index| {
                    Field::concat(&each!(parts, Data::Documents).map(|part| &part.fields[index]).collect::<Vec<_>>())
                };
                Self::documents(len, (0..documents.fields.len()).map(field).collect())
            }
            Data::Constant(_) | Data::Dictionary(_) | Data::Dynamic(..) => return None,
        };
        let gaps = parts.iter().any(|part| part.gaps.is_some()).then(|| {
            let gaps: Vec<Gaps> = parts.iter().map(Self::gaps_or_none).collect();
            let starts = parts.iter().scan(0, |start, part| Some(std::mem::replace(start, *start + part.len as u32)));
            let exceptions = gaps
                .iter()
                .zip(starts)
                .flat_map(|(gaps, start)| gaps.each_exception().map(move |(row, value)| (start + row, value)));
            Gaps {
                filled: join_masks(gaps.iter().map(|gaps| &gaps.filled), len),
                null: join_masks(gaps.iter().map(|gaps| &gaps.null), len),
                exceptions: Exceptions::collect(exceptions),
            }
        });
        Some(column.with_gaps(gaps))
    }

    /// The same values in the layout of a typed column, if they fit it.
    fn laid_out_like(&self, model: &Self) -> Option<Self> {
        let gap = match (&self.data, &model.data) {
            (Data::Documents(ours), Data::Documents(theirs)) => {
                let same_names =
                    ours.fields.iter().map(|field| &field.name).eq(theirs.fields.iter().map(|field| &field.name));
                return (same_names && ours.base.is_none() && theirs.base.is_none()).then(|| self.clone());
            }
            (Data::Constant(value), _) if value.kind() == Kind::Null => Gap::Null,
            (Data::Constant(value), _) if value.kind() == Kind::Missing => Gap::Missing,
            _ if self.filled_kind() != model.filled_kind() => return None,
            (Data::Constant(value), _) => {
                let single = Self::from_iter([value.get()]);
                return single.is_typed().then(|| single.take(&vec![0; self.len]))?.laid_out_like(model);
            }
            (Data::Decimal(_, ours), Data::Decimal(_, theirs)) if ours != theirs => return None,
            _ => return Some(self.clone()),
        };
        let blank = match &model.data {
            Data::Documents(documents) => {
                Self::new(self.len, Data::Documents(documents.map(|_| Self::missing(self.len))))
            }
            Data::Lists(_) => Lists::new(vec![0; self.len + 1], Self::missing(0)).into(),
            Data::String(_) => Self::strings(std::iter::repeat_n(&[][..], self.len).collect()),
            _ => model.take(&vec![0; self.len]),
        };
        Some(blank.with_gaps(Some(Gaps::new(uniform(false, self.len), gap))))
    }

    /// Deals the values of `marked` out to the marked rows, in order, and those of `unmarked` to the rest.
    pub fn merge(mask: &Mask, marked: &Self, unmarked: &Self) -> Self {
        if unmarked.is_empty() || marked.is_empty() {
            return if marked.is_empty() { unmarked } else { marked }.clone();
        }
        if let (Some(marked), Some(unmarked)) = (marked.as_constant(), unmarked.as_constant()) {
            let words = mask.bit_chunks().iter_padded();
            let mut codes = Vec::with_capacity(mask.len() + 64);
            let halves = words.flat_map(|word| [word as u32, (word >> 32) as u32]);
            vectorized(
                #[inline(always)]
                || {
                    for half in halves {
                        codes.extend_from_slice(&std::array::from_fn::<_, 32, _>(|bit| half >> bit & 1));
                    }
                },
            );
            codes.truncate(mask.len());
            return Self::dictionary(codes, Entries::new(&Self::from_iter([unmarked, marked])));
        }
        if marked.as_constant().is_some() {
            return Self::merge(&!mask, unmarked, marked);
        }
        let gap = [Gap::Missing, Gap::Null].into_iter().find(|gap| unmarked.kind() == Some(gap.value().kind()));
        let are_exceptions = unmarked.len * ROWS_PER_EXCEPTION <= mask.len()
            && (marked.kind().is_none() || unmarked.kind() != marked.kind());
        if (gap.is_some() || are_exceptions) && marked.gaps.is_none() && marked.is_typed() && !marked.is_nested() {
            let spread = marked.spread(mask);
            return match gap {
                Some(gap) => spread.with_gaps(Some(Gaps::new(mask.clone(), gap))),
                None => spread.patched(&!mask, unmarked),
            };
        }
        if let (Data::Dictionary(dictionary), Some(gap)) = (&marked.data, gap)
            && dictionary.is_worth_a_pass()
        {
            return dictionary.entries().spread(dictionary.codes().clone(), mask, gap);
        }
        if let (Data::Dictionary(dictionary), Some(_)) = (&marked.data, unmarked.as_constant())
            && let entries = dictionary.entries().column()
            && entries.len <= marked.len
        {
            let codes = spread(dictionary.codes(), mask, entries.len as u32);
            return Self::dictionary(codes, Entries::new(&entries.followed_by(&unmarked.slice(0, 1))));
        }
        if let (Data::Dictionary(dictionary), true) = (&marked.data, are_exceptions)
            && dictionary.entries().column().len <= marked.len
        {
            let (entries, mut codes) = (dictionary.entries().column(), spread(dictionary.codes(), mask, 0));
            (!mask).set_indices().zip(entries.len as u32..).for_each(|(row, code)| codes[row] = code);
            return Self::dictionary(codes, Entries::new(&entries.followed_by(unmarked)));
        }
        let mut next = [marked.len as u32, 0];
        let source = |is_marked: bool| {
            let next = &mut next[usize::from(is_marked)];
            std::mem::replace(next, *next + 1)
        };
        let sources: Vec<u32> = mask.iter().map(source).collect();
        Self::concat(&[marked.clone(), unmarked.clone()]).take(&sources)
    }

    /// Takes each marked row from `marked` and each other row from `unmarked`. Both have a value for every row.
    pub fn choose(mask: &Mask, marked: &Self, unmarked: &Self) -> Self {
        if !mask.has_false() || !mask.has_true() {
            return if mask.has_true() { marked } else { unmarked }.clone();
        }
        marked
            .punch_gaps(mask, unmarked)
            .unwrap_or_else(|| Self::merge(mask, &marked.filter(mask), &unmarked.filter(&!mask)))
    }

    /// Chooses without moving a value, which is possible when all that the other column adds is gaps.
    fn punch_gaps(&self, kept: &Mask, others: &Self) -> Option<Self> {
        let replaced = !kept;
        let holds_any = |column: &Self, test: fn(Kind) -> bool| (&column.has_kind(test) & &replaced).has_true();
        if holds_any(others, |kind| !matches!(kind, Kind::Null | Kind::Missing)) {
            return None;
        }
        let null = &others.has_kind(|kind| kind == Kind::Null) & &replaced;
        if !null.has_true() && !holds_any(self, |kind| kind != Kind::Missing) {
            return Some(self.clone());
        }
        let data = match &self.data {
            Data::Documents(documents) => {
                Data::Documents(documents.map(|column| Self::choose(kept, column, &Self::missing(self.len))))
            }
            Data::Lists(lists) if replaced.set_indices().any(|row| !lists.range(row).is_empty()) => return None,
            _ if self.is_typed() => self.data.clone(),
            _ => return None,
        };
        let gaps = self.gaps_or_none();
        let exceptions = Exceptions::collect(gaps.each_exception().filter(|(row, _)| kept.value(*row as usize)));
        let gaps = Gaps { filled: &gaps.filled & kept, null: &(&gaps.null & kept) | &null, exceptions };
        Some(Self::new(self.len, data).with_gaps(Some(gaps)))
    }
}

fn join_numbers<'a, T: ArrowNativeType>(parts: impl Iterator<Item = &'a ScalarBuffer<T>>, len: usize) -> Vec<T> {
    let mut joined = Vec::with_capacity(len);
    parts.for_each(|part| joined.extend_from_slice(part));
    joined
}

fn join_masks<'a>(parts: impl Iterator<Item = &'a Mask>, len: usize) -> Mask {
    let mut joined = BooleanBufferBuilder::new(len);
    parts.for_each(|part| joined.append_buffer(part));
    joined.finish()
}
