//! `$firstN`, `$minN`, `$topN` and their kin: contenders are appended, and now and then sorted to drop the losers.

use aggrow_document::column::{Lists, rows_of};
use aggrow_document::{Column, Kind};

use super::{Accumulator, Groups, Ranking, States, next_elements, next_state, read_words, words_column};
use crate::group::cutoffs::Cutoffs;
use crate::group::ordering::{RowOrder, group_offsets, sort_by_group};

/// Losers are first dropped when there are this many contenders.
const FIRST_COMPACTION: usize = 1 << 16;

pub struct Leaders {
    ranking: Ranking,
    /// The `n` of each group.
    limits: Vec<u64>,
    cutoffs: Option<Cutoffs>,
    owners: Vec<u32>,
    /// The contenders' keys, ordinals and values, each in chunks.
    columns: Vec<Vec<Column>>,
    chunk_bytes: usize,
    compact_at: usize,
}

impl Leaders {
    pub fn new(ranking: Ranking) -> Self {
        Self {
            columns: vec![Vec::new(); ranking.descending.len() + 2],
            ranking,
            limits: Vec::new(),
            cutoffs: None,
            owners: Vec::new(),
            chunk_bytes: 0,
            compact_at: FIRST_COMPACTION,
        }
    }

    fn note_limits(&mut self, groups: Groups, limits: &Column) {
        if self.limits.len() < groups.count {
            let limits = read_words(limits);
            // `$bucketAuto`, whose `n` is constant, has groups before any of their rows come.
            self.limits.resize(groups.count, limits.first().copied().unwrap_or_default());
            for (&group, &limit) in groups.of_rows.iter().zip(&limits) {
                self.limits[group as usize] = limit;
            }
        }
    }

    /// The rows that are not yet known to lose.
    fn contenders(&mut self, groups: Groups, inputs: &[Column], first_ordinal: u64) -> Vec<u32> {
        let len = groups.of_rows.len();
        let is_counted = |kind: Kind| !(self.ranking.criterion.is_extreme() && kind.is_nullish());
        let counted = inputs[0].has_kind(is_counted);
        let places = inputs[inputs.len() - 1].as_constant().and_then(|n| n.as_integer()).map(|n| n as usize);
        let is_steady = |&places: &usize| self.cutoffs.as_ref().is_none_or(|cutoffs| cutoffs.places() == places);
        let Some(places) = places.filter(|&places| places <= Cutoffs::MAX_PLACES).filter(is_steady) else {
            return rows_of(&counted);
        };
        let mut abbreviations = self.ranking.abbreviations(inputs, len, |row| first_ordinal + row as u64);
        (!&counted).set_indices().for_each(|row| abbreviations[row] = u64::MAX);
        let mut rows = self.cutoffs.get_or_insert_with(|| Cutoffs::new(places, false)).admit(groups, &abbreviations);
        rows.retain(|&row| counted.value(row as usize));
        rows
    }

    fn append(&mut self, owners: impl Iterator<Item = u32>, columns: impl Iterator<Item = Column>) {
        self.owners.extend(owners);
        for (chunks, column) in self.columns.iter_mut().zip(columns) {
            let chunk = column.compacted();
            self.chunk_bytes += chunk.memory_size();
            chunks.push(chunk);
        }
    }

    /// Takes out each group's leaders, in order: where the groups start, and the columns.
    /// Until the end, they include the rows that tie with the last and may yet take its place.
    fn take_winners(&mut self, is_final: bool) -> (Vec<u32>, Vec<Column>) {
        let columns: Vec<Column> =
            self.columns.iter_mut().map(|chunks| Column::concat(&std::mem::take(chunks))).collect();
        let owners = std::mem::take(&mut self.owners);
        self.chunk_bytes = 0;
        let offsets = group_offsets(&owners, self.limits.len());
        let mut rows = sort_by_group(0u32.., &owners, &offsets);
        let descending = [&self.ranking.descending[..], &[self.ranking.later_row_wins_tie()]].concat();
        let order = RowOrder::new(&columns, &descending);
        order.sort_each(&mut rows, &offsets);
        let (mut winners, mut ends) = (Vec::new(), vec![0]);
        for (pair, &limit) in offsets.windows(2).zip(&self.limits) {
            let (rows, limit) = (&rows[pair[0] as usize..pair[1] as usize], limit as usize);
            if self.ranking.criterion.is_reversed() && rows.len() > limit {
                self.settle_ties(&order, rows, limit, is_final, &mut winners);
            } else {
                winners.extend(rows.iter().take(limit));
            }
            ends.push(winners.len() as u32);
        }
        (ends, columns.iter().map(|column| column.take(&winners)).collect())
    }

    /// In MongoDB, a row that ties for the last place enters while there is room, and the earliest is the first to leave.
    fn settle_ties(&self, order: &RowOrder, rows: &[u32], limit: usize, is_final: bool, winners: &mut Vec<u32>) {
        let own = self.ranking.own_keys;
        let ties = |row: &&u32| order.compare_by(..own, **row, rows[limit - 1]).is_eq();
        let ahead = limit - rows[..limit].iter().rev().take_while(ties).count();
        let rows = &rows[..limit + rows[limit..].iter().take(ahead).take_while(ties).count()];
        if !is_final || rows.len() == limit {
            return winners.extend(rows);
        }
        let mut arrivals = rows.to_vec();
        arrivals.sort_by(|&a, &b| order.compare_by(own.., a, b));
        let end = ahead + arrivals[..limit].iter().filter(ties).count();
        winners.extend(rows[..ahead].iter().chain(&rows[end - (limit - ahead)..end]));
    }
}

impl Accumulator for Leaders {
    fn update(&mut self, groups: Groups, inputs: &[Column], first_ordinal: u64) {
        let [keys @ .., values, limits] = inputs else { unreachable!("values and a limit follow the keys") };
        self.note_limits(groups, limits);
        let rows = self.contenders(groups, inputs, first_ordinal);
        let ordinals = words_column(rows.iter().map(|&row| first_ordinal + u64::from(row)).collect());
        let columns = keys.iter().map(|key| key.take(&rows)).chain([ordinals, values.take(&rows)]);
        self.append(rows.iter().map(|&row| groups.of_rows[row as usize]), columns);
        if self.owners.len() >= self.compact_at.max(self.limits.len()) {
            let (offsets, columns) = self.take_winners(false);
            self.append(Lists::new(offsets, columns[0].clone()).parents().into_iter(), columns.into_iter());
            self.compact_at = FIRST_COMPACTION.max(3 * self.owners.len());
        }
    }

    fn merge(&mut self, groups: Groups, states: &mut States) {
        self.note_limits(groups, next_state(states));
        let (mut owners, columns): (Vec<_>, Vec<_>) =
            self.columns.iter().map(|_| next_elements(groups, states)).unzip();
        self.append(owners.swap_remove(0).into_iter(), columns.into_iter());
    }

    fn into_states(mut self: Box<Self>) -> Vec<Column> {
        let (offsets, columns) = self.take_winners(false);
        let lists = columns.into_iter().map(|column| Lists::new(offsets.clone(), column).into());
        std::iter::once(words_column(self.limits)).chain(lists).collect()
    }

    fn finish(mut self: Box<Self>) -> Vec<Column> {
        let (offsets, columns) = self.take_winners(true);
        let mut values = columns[columns.len() - 1].clone();
        if let Some(listing) = &self.ranking.listing {
            let mut rows: Vec<u32> = (0..values.len() as u32).collect();
            RowOrder::new(&columns, listing).sort_each(&mut rows, &offsets);
            values = values.take(&rows);
        }
        vec![Lists::new(offsets, values).into()]
    }

    fn memory_size(&self) -> usize {
        let cutoffs = self.cutoffs.as_ref().map_or(0, Cutoffs::memory_size);
        self.chunk_bytes + 4 * self.owners.capacity() + 8 * self.limits.capacity() + cutoffs
    }
}
