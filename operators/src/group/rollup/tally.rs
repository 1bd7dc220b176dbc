//! Gathers the states of a rollup, from documents or from other states.

use aggrow_document::column::{Field, Lists, Mask};
use aggrow_document::{Column, Kind, Result};

use super::layout::{self, AT, Part};
use super::numbering::Numbering;
use super::{Derivation, KeySet, Rolled, key_path};
use crate::expression::{Expr, Scope};
use crate::group::accumulators::{Accumulator, Groups, lists_of, read_words, words_column};
use crate::group::ordering::{RowOrder, order_words};
use crate::group::team::Team;

/// A group whose lists are larger than this is spread over several documents.
const LIST_BYTES: usize = 1 << 20;
/// States are merged this many at a time, which stay in the cache.
const MERGED_ROWS: usize = 8192;

pub struct Tally<'a> {
    rolled: &'a Rolled,
    numbering: Numbering,
    /// The ordinal of each group's earliest row.
    ordinals: Vec<u64>,
    /// Each with the number of columns that it takes.
    accumulators: Vec<(Box<dyn Accumulator>, usize)>,
    irregular: KeySet,
}

/// Documents of states, in the order of their keys.
#[derive(Clone, Debug)]
pub struct Sheet {
    pub documents: Column,
    /// The keys that cannot stand in for the values that they were computed from.
    pub irregular: KeySet,
}

impl<'a> Tally<'a> {
    pub fn new(rolled: &'a Rolled) -> Self {
        let accumulators = Team::all(&rolled.grouping).iter().map(|team| (team.accumulator(), team.width())).collect();
        let numbering = Numbering::new(rolled.keys.len());
        Self { rolled, numbering, ordinals: Vec::new(), accumulators, irregular: KeySet::default() }
    }

    /// Adds documents that have consecutive ordinals.
    pub fn add(&mut self, documents: &Column, first_ordinal: u64) -> Result<()> {
        let (columns, keys) = (self.rolled.grouping.evaluate(documents)?, &self.rolled.keys);

        for (position, bins) in
            keys.iter().enumerate().filter_map(|(position, key)| Some((position, key.bins.as_ref()?)))
        {
            if bins.has_irregular(&bins.date().evaluate(&Scope::new(documents))?) {
                self.irregular.insert(position);
            }
        }
        let (of_rows, count) = self.numbering.assign(&columns[..keys.len()], documents.len());
        for (&group, ordinal) in of_rows.iter().zip(first_ordinal..) {
            if group as usize == self.ordinals.len() {
                self.ordinals.push(ordinal);
            }
        }
        let mut rest = &columns[keys.len() + 1..];
        for (accumulator, width) in &mut self.accumulators {
            accumulator.update(Groups { of_rows: &of_rows, count }, &rest[..*width], first_ordinal);
            rest = &rest[*width..];
        }
        Ok(())
    }

    /// Adds the states that pass the derivation's filter, with `base` added to their ordinals.
    pub fn merge(&mut self, derivation: &Derivation, sheet: &Sheet, base: u64) -> Result<()> {
        if sheet.irregular != KeySet::default() {
            let binned = self.rolled.keys.iter().enumerate().filter(|(_, key)| key.bins.is_some());
            binned.for_each(|(position, _)| self.irregular.insert(position));
        }
        let (documents, need) = (&sheet.documents, derivation.need());
        for start in (0..documents.len()).step_by(MERGED_ROWS) {
            let batch = documents.slice(start, MERGED_ROWS.min(documents.len() - start));
            let passed = batch.prune(&need).filter(&derivation.filter.evaluate(&batch)?);
            if !passed.is_empty() {
                self.merge_columns(&derivation.apply(&passed, base)?);
            }
        }
        Ok(())
    }

    fn merge_columns(&mut self, columns: &[Column]) {
        let (keys, rest) = columns.split_at(self.rolled.keys.len());
        let (of_rows, count) = self.numbering.assign(keys, rest[0].len());
        self.ordinals.resize(count, u64::MAX);
        for (&group, &ordinal) in of_rows.iter().zip(&read_words(&rest[0])) {
            self.ordinals[group as usize] = ordinal.min(self.ordinals[group as usize]);
        }
        let (groups, mut states) = (Groups { of_rows: &of_rows, count }, rest[1..].iter());
        self.accumulators.iter_mut().for_each(|(accumulator, _)| accumulator.merge(groups, &mut states));
    }

    pub fn memory_size(&self) -> usize {
        let states: usize = self.accumulators.iter().map(|(accumulator, _)| accumulator.memory_size()).sum();
        self.numbering.memory_size() + 8 * self.ordinals.capacity() + states
    }

    pub fn finish(self) -> Sheet {
        let Self { rolled, numbering, ordinals, accumulators, mut irregular } = self;
        let (len, key_count) = (ordinals.len(), rolled.keys.len());
        if len == 0 {
            return Sheet { documents: Column::missing(0), irregular };
        }
        let mut columns = numbering.finish(len);
        columns.push(words_column(ordinals));
        columns.extend(accumulators.into_iter().flat_map(|(accumulator, _)| accumulator.into_states()));
        for (position, (key, column)) in rolled.keys.iter().zip(&columns).enumerate() {
            let is_dotted = matches!(&key.expr, Expr::Path(path) if path.len() > 1);
            if is_dotted && column.has_kind(|kind| kind == Kind::Array).has_true() {
                irregular.insert(position);
            }
        }
        let keys = (0..key_count).map(|position| (key_path(position)[0].clone(), Part::Value));
        let states = layout::slots(&rolled.grouping).into_iter();
        let states = states.map(|slot| (layout::field_name(slot.aggregate, slot.position), slot.part));
        let (names, parts): (Vec<_>, Vec<_>) = keys.chain([(AT.into(), Part::Ordinal)]).chain(states).unzip();
        debug_assert_eq!(parts.len(), columns.len());

        let packed = packed(&columns[..key_count]);
        let order = RowOrder::new(&packed, &vec![false; packed.len()]).sorted(len);
        let columns = spread(columns.iter().map(|column| column.take(&order)).collect(), &parts);
        let len = columns[0].len();
        let fields = names.into_iter().zip(columns).map(|(name, column)| Field::stored(name, column));
        Sheet { documents: Column::documents(len, fields.collect()), irregular }
    }
}

/// Fewer columns that sort as the keys do. Most keys have few values, so that one word takes several.
fn packed(keys: &[Column]) -> Vec<Column> {
    let mut packed: Vec<(Vec<u64>, u32)> = Vec::new();
    for mut words in keys.iter().map(|key| order_words(key, false)) {
        let low = words.iter().copied().min().unwrap_or_default();
        words.iter_mut().for_each(|word| *word -= low);
        let bits = u64::BITS - words.iter().fold(0, |all, word| all | word).leading_zeros();
        match packed.last_mut().filter(|(_, used)| used + bits < u64::BITS) {
            Some((earlier, used)) => {
                earlier.iter_mut().zip(words).for_each(|(earlier, word)| *earlier = *earlier << bits | word);
                *used += bits;
            }
            None => packed.push((words, bits)),
        }
    }
    // Longs have a sign.
    packed.into_iter().map(|(words, _)| words_column(words.into_iter().map(|word| word ^ 1 << 63).collect())).collect()
}

/// Gives a group with long lists several rows, which merge into the same state.
fn spread(columns: Vec<Column>, parts: &[Part]) -> Vec<Column> {
    let is_list = |part: &Part| matches!(part, Part::Values | Part::Ordinals);
    let lists: Vec<Option<Lists>> =
        columns.iter().zip(parts).map(|(column, part)| is_list(part).then(|| lists_of(column))).collect();
    let element_bytes = |lists: &Lists| 16 + lists.elements().memory_size() / lists.elements().len().max(1);
    let Some(most) = LIST_BYTES.checked_div(lists.iter().flatten().map(element_bytes).sum()) else { return columns };
    let most = most.max(1);
    let longest = |row: usize| lists.iter().flatten().map(|lists| lists.range(row).len()).max().unwrap_or_default();
    let starts = |row: usize| (0..longest(row).max(1)).step_by(most).map(move |start| (row as u32, start));
    let (rows, starts): (Vec<u32>, Vec<usize>) = (0..columns[0].len()).flat_map(starts).unzip();
    if rows.len() == columns[0].len() {
        return columns;
    }
    let is_first = Mask::collect_bool(rows.len(), |row| starts[row] == 0);
    let spread_one = |((column, part), lists): ((&Column, &Part), &Option<Lists>)| match lists {
        Some(lists) => {
            let offset = |(&row, start): (&u32, &usize)| {
                let range = lists.range(row as usize);
                range.end.min(range.start + start) as u32
            };
            let offsets = rows.iter().zip(&starts).map(offset).chain([lists.elements().len() as u32]);
            Lists::new(offsets.collect::<Vec<_>>(), lists.elements().clone()).into()
        }
        None if *part == Part::Total => Column::merge(&is_first, column, &Column::missing(rows.len() - column.len())),
        None => column.take(&rows),
    };
    columns.iter().zip(parts).zip(&lists).map(spread_one).collect()
}
