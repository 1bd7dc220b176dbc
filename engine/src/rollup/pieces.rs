//! Chooses where the states for each part of a collection come from: a stored section, memory, or the documents.

use std::ops::Range;

use aggrow_document::{Column, Result};
use aggrow_storage::stored::FileEntry;

use super::reader::Reader;
use super::resident::{Lookup, Resident};
use super::section::{Places, Section};

/// The write buffer's states are kept for runs of so many pages, so that a query merges few.
const RUN_PAGES: [usize; 3] = [64, 8, 1];
/// States in memory are merged about this many at a time.
const PIECE_ROWS: usize = 1 << 16;
const PIECE_PAGES: usize = 32;

/// What one thread turns into states of the query.
pub enum Piece {
    /// States that have passed the condition on the first key, each with the part that its ordinals count from.
    Selected(Vec<(Column, usize)>),
    File {
        entry: FileEntry,
        first_part: usize,
        keeps: bool,
    },
    /// Parts whose states are to be kept under a name.
    Gathered {
        parts: Range<usize>,
        name: String,
    },
    Documents(Range<usize>),
}

/// The pieces in the making.
pub struct Pieces<'a> {
    reader: &'a Reader,
    pub all: Vec<Piece>,
    /// The piece that takes the next selected states, and how many it has.
    open: Option<(usize, usize)>,
    pub states: u64,
    pub documents: u64,
}

impl<'a> Pieces<'a> {
    pub fn choose(reader: &'a Reader) -> Result<Self> {
        let mut pieces = Self { reader, all: Vec::new(), open: None, states: 0, documents: 0 };
        let (version, manifest) = (&reader.version, reader.version.manifest());
        let is_usable = |section: &Section| {
            section.irregular.is_some_and(|irregular| !irregular.meets(reader.derivation.trusted))
                && !(version.has_edits() && section.parts.clone().any(|file| version.is_edited(file)))
        };
        let mut next = 0;
        for section in
            Places::new(&manifest.files).sections(&manifest.derived, &reader.rollup.owner).into_iter().filter(is_usable)
        {
            (next..section.parts.start).try_for_each(|file| pieces.add_uncovered(file))?;
            section.derived.files.iter().try_for_each(|entry| pieces.add_stored(entry, section.parts.start))?;
            next = section.parts.end;
        }
        (next..manifest.files.len()).try_for_each(|file| pieces.add_uncovered(file))?;
        pieces.add_pages(0..version.pages().len(), &RUN_PAGES)?;
        Ok(pieces)
    }

    fn add_stored(&mut self, entry: &FileEntry, first_part: usize) -> Result<()> {
        if self.reader.filter.decide(&*entry.summary) == Some(false) {
            return Ok(());
        }
        match Resident::look_up(self.reader.cache(), &entry.name, entry.bson_bytes as usize / 2) {
            Lookup::Found(resident) => self.add_resident(&resident, first_part)?,
            lookup => {
                self.states += entry.rows;
                self.all.push(Piece::File {
                    entry: entry.clone(),
                    first_part,
                    keeps: matches!(lookup, Lookup::Wanted),
                });
            }
        }
        Ok(())
    }

    fn add_resident(&mut self, resident: &Resident, first_part: usize) -> Result<()> {
        for states in self.reader.select(resident)? {
            self.states += states.len() as u64;
            let (piece, rows) = self.open.filter(|(_, rows)| *rows < PIECE_ROWS).unwrap_or_else(|| {
                self.all.push(Piece::Selected(Vec::new()));
                (self.all.len() - 1, 0)
            });
            self.open = Some((piece, rows + states.len()));
            if let Piece::Selected(selected) = &mut self.all[piece] {
                selected.push((states, first_part));
            }
        }
        Ok(())
    }

    fn add_uncovered(&mut self, file: usize) -> Result<()> {
        let entry = &self.reader.version.manifest().files[file];
        if self.reader.version.is_edited(file) || !self.add_kept(file..file + 1, entry.identity(), entry.documents())? {
            self.documents += entry.documents();
            self.all.push(Piece::Documents(file..file + 1));
        }
        Ok(())
    }

    fn add_pages(&mut self, pages: Range<usize>, run_lens: &[usize]) -> Result<()> {
        let (all, files) = (self.reader.version.pages(), self.reader.version.manifest().files.len());
        let rows = |pages: Range<usize>| all[pages].iter().map(|page| page.row_count() as u64).sum();
        let Some((&len, shorter)) = run_lens.split_first() else {
            self.documents += rows(pages.clone());
            match self.all.last_mut() {
                Some(Piece::Documents(parts)) if parts.end == files + pages.start && parts.len() < PIECE_PAGES => {
                    parts.end = files + pages.end
                }
                _ => self.all.push(Piece::Documents(files + pages.start..files + pages.end)),
            }
            return Ok(());
        };
        for start in pages.clone().step_by(len) {
            let run = start..pages.end.min(start + len);
            let (parts, rows) = (files + run.start..files + run.end, rows(run.clone()));
            // A page that changes gets an identity above all earlier ones, and the last may still grow.
            let name = || {
                let latest = all[run.clone()].iter().map(|page| page.identity()).max().unwrap_or_default();
                format!("{len} pages from {} as of {latest}", all[start].identity())
            };
            if run.len() < len || run.end == all.len() || !self.add_kept(parts, &name(), rows)? {
                self.add_pages(run, shorter)?;
            }
        }
        Ok(())
    }

    /// Adds the states of parts that no section covers, if they are in memory or worth keeping there.
    fn add_kept(&mut self, parts: Range<usize>, identity: &str, documents: u64) -> Result<bool> {
        let name = format!("{} of {identity}", self.reader.rollup.owner);
        match Resident::look_up(self.reader.cache(), &name, 64 * documents as usize) {
            Lookup::Found(resident) if resident.is_usable(self.reader.derivation.trusted) => {
                self.add_resident(&resident, parts.start)?
            }
            Lookup::Wanted => {
                self.documents += documents;
                self.all.push(Piece::Gathered { parts, name });
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}
