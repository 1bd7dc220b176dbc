//! Seeded generators of sample collections. A document depends only on the seed, its position and the number of rows.

mod collections;
mod writer;

use std::str::FromStr;

use aggrow_document::column::Builder;
use aggrow_document::{Column, Need, Result, text};
use aggrow_storage::Supply;

use crate::writer::Writer;

const BLOCK_ROWS: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dataset {
    Articles,
    Orders,
    Hits,
    Entries,
}

impl Dataset {
    pub const ALL: [(&str, Self); 4] =
        [("articles", Self::Articles), ("orders", Self::Orders), ("hits", Self::Hits), ("entries", Self::Entries)];
}

impl FromStr for Dataset {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|(known, _)| *known == name);
        found
            .map(|(_, dataset)| dataset)
            .ok_or_else(|| format!("the datasets are {}", text::join(Self::ALL.map(|(name, _)| name))))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Generator {
    pub dataset: Dataset,
    pub rows: u64,
    pub seed: u64,
    /// One value in a hundred is null, missing or a number of another type, and a few documents have a rare key.
    pub is_untidy: bool,
}

impl Supply for Generator {
    fn block_count(&self) -> usize {
        self.rows.div_ceil(BLOCK_ROWS) as usize
    }

    fn block(&self, index: usize, _: &Need) -> Result<Column> {
        let (start, mut documents) = (index as u64 * BLOCK_ROWS, Builder::with_capacity(BLOCK_ROWS as usize));
        let fill = match self.dataset {
            Dataset::Articles => collections::article,
            Dataset::Orders => collections::order,
            Dataset::Hits => collections::hit,
            Dataset::Entries => collections::entry,
        };
        for row in start..self.rows.min(start + BLOCK_ROWS) {
            documents.push_with(|out| Writer::new(self, row, out).root(fill));
        }
        Ok(documents.finish())
    }
}

#[cfg(test)]
mod tests {
    use aggrow_document::{Document, Kind, Shape, Value};

    use super::*;

    fn first_block(generator: Generator) -> Vec<Vec<u8>> {
        let values = generator.block(0, &Need::Whole).unwrap().values();
        values
            .iter()
            .map(|value| if let Value::Document(document) = value { document.as_bytes().to_vec() } else { panic!() })
            .collect()
    }

    #[test]
    fn the_seed_decides_the_documents() {
        for (_, dataset) in Dataset::ALL {
            let generator = Generator { dataset, rows: 100, seed: 1, is_untidy: true };
            assert_eq!(first_block(generator), first_block(generator));
            assert_ne!(first_block(generator), first_block(Generator { seed: 2, ..generator }));
        }
    }

    #[test]
    fn only_the_untidy_variant_mixes_types() {
        for ((_, dataset), is_untidy) in
            Dataset::ALL.into_iter().flat_map(|dataset| [(dataset, false), (dataset, true)])
        {
            let mut shape = Shape::default();
            for bytes in first_block(Generator { dataset, rows: 2000, seed: 1, is_untidy }) {
                shape.observe(Value::Document(Document::parse(&bytes).unwrap()));
            }
            assert_eq!(shape.paths().iter().any(|(_, kinds)| kinds.contains(&Kind::Null.name())), is_untidy);
            assert_eq!(shape.paths().iter().any(|(_, kinds)| kinds.len() > 2), is_untidy);
        }
    }
}
