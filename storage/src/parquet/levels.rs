//! Definition and repetition levels, which are only ever asked which of them reach some level.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use aggrow_document::column::{Mask, uniform};
use aggrow_document::{Column, Result};
use arrow_buffer::BooleanBufferBuilder;
use bytes::Bytes;

use super::hybrid::Hybrid;

/// One kind of level for a whole page.
pub struct PageLevels {
    encoded: Bytes,
    count: usize,
    /// The answer for each level from 1 to the highest.
    masks: Vec<OnceCell<Mask>>,
    /// The levels themselves, where they change too often to go by their runs.
    spelt_out: OnceCell<Vec<u8>>,
}

impl PageLevels {
    pub fn new(encoded: Bytes, highest: u8, count: usize) -> Rc<Self> {
        Rc::new(Self { encoded, count, masks: vec![OnceCell::new(); highest.into()], spelt_out: OnceCell::new() })
    }

    pub fn at_least(&self, level: u8, range: Range<usize>) -> Result<Mask> {
        let Some(known) = usize::from(level).checked_sub(1).and_then(|index| self.masks.get(index)) else {
            return Ok(uniform(level == 0, range.len()));
        };
        if known.get().is_none() {
            self.compute(level)?;
        }
        Ok(known.get().expect("it has been computed").slice(range.start, range.len()))
    }

    fn compute(&self, level: u8) -> Result<()> {
        let width = self.masks.len().ilog2() as u8 + 1;
        let (runs, keep) = (Hybrid::new(self.encoded.clone(), width)?, |level: u8, mask| {
            drop(self.masks[usize::from(level) - 1].set(mask))
        });
        // Where the levels come in runs, finding those costs more than the masks do, so one pass makes them all.
        let is_sparse = self.masks.len() <= 7 && 8 * self.encoded.len() < self.count * usize::from(width) / 2;
        if is_sparse || width == 1 {
            let levels = 1..=self.masks.len() as u8;
            levels.clone().zip(runs.at_least(levels, self.count)?).for_each(|(level, mask)| keep(level, mask));
            return Ok(());
        }
        if self.spelt_out.get().is_none() {
            drop(self.spelt_out.set(runs.into_bytes(self.count)?));
        }
        keep(level, Column::pack(self.spelt_out.get().expect("it has been set"), move |found| found >= level));
        Ok(())
    }
}

/// One kind of level for a batch, which may span pages.
#[derive(Default)]
pub struct Levels(Vec<(Rc<PageLevels>, Range<usize>)>);

impl Levels {
    pub fn push(&mut self, page: &Rc<PageLevels>, range: Range<usize>) {
        self.0.push((page.clone(), range));
    }

    pub fn at_least(&self, level: u8) -> Result<Mask> {
        if let [(page, range)] = &self.0[..] {
            return page.at_least(level, range.clone());
        }
        let mut joined = BooleanBufferBuilder::new(self.0.iter().map(|(_, range)| range.len()).sum());
        for (page, range) in &self.0 {
            joined.append_buffer(&page.at_least(level, range.clone())?);
        }
        Ok(joined.finish())
    }
}
