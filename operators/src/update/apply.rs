//! Follows an update's paths through a document, and copies it once with the changed bytes spliced in.

use std::ops::Range;

use aggrow_document::{Document, Kind, Result, Value, ensure, error, fail, payload_size, write};

use super::path::{self, compare_names, show};
use super::rules::{self, ID, IMMUTABLE_FIELD};
use super::{Change, Changes, Occasion, Revision};

const PATH_NOT_VIABLE: i32 = 28;
const MAX_PADDING: usize = 1_500_000;

impl Changes<'_> {
    pub fn apply(&self, old: Document, occasion: Occasion) -> Result<Revision> {
        let mut patch = Patch::new(self, old, occasion);
        patch.enter(Value::Document(old), &self.list, 0)?;
        patch.finish()
    }

    /// A document of the fields that the changes set, to which no rule for an `_id` applies yet.
    pub(super) fn create(&self) -> Result<Vec<u8>> {
        let mut patch = Patch::new(self, Document::EMPTY, Occasion::Insert);
        patch.create_document(&self.list, 0).map(|()| patch.fresh)
    }
}

struct Patch<'a> {
    changes: &'a Changes<'a>,
    occasion: Occasion,
    old: &'a [u8],
    /// Bytes of `old`, and those of `fresh` that take their place.
    splices: Vec<(Range<usize>, Range<usize>)>,
    fresh: Vec<u8>,
    /// By how much the splices lengthen the document.
    growth: isize,
}

/// The changes whose paths go through one field.
struct Branch<'a> {
    changes: &'a [Change<'a>],
    name: &'a [u8],
    /// Where the name ends in each path.
    end: usize,
    /// The field as the old document has it.
    found: Option<(&'a [u8], Value<'a>)>,
}

impl<'a> Branch<'a> {
    /// Divides changes by the name at `offset`, up to which their paths are the same.
    fn split(changes: &'a [Change<'a>], offset: usize) -> impl Iterator<Item = Self> {
        changes.chunk_by(move |a, b| a.name_at(offset) == b.name_at(offset)).map(move |changes| {
            let name = changes[0].name_at(offset);
            Self { changes, name, end: offset + name.len(), found: None }
        })
    }

    fn path(&self) -> &'a [u8] {
        &self.changes[0].path[..self.end]
    }

    /// The change, if its path ends here.
    fn leaf(&self) -> Option<&'a Change<'a>> {
        self.changes.first().filter(|change| change.path.len() == self.end)
    }

    fn creations(&self, occasion: Occasion) -> impl Iterator<Item = &'a Change<'a>> {
        self.changes.iter().filter(move |change| change.action.creates(occasion))
    }

    fn creates(&self, occasion: Occasion) -> bool {
        self.creations(occasion).next().is_some()
    }
}

impl<'a> Patch<'a> {
    fn new(changes: &'a Changes<'a>, old: Document<'a>, occasion: Occasion) -> Self {
        Self { changes, occasion, old: old.as_bytes(), splices: Vec::new(), fresh: Vec::new(), growth: 0 }
    }

    /// Applies the changes whose paths continue within `parent`, from `offset`.
    fn enter(&mut self, parent: Value<'a>, changes: &'a [Change<'a>], offset: usize) -> Result<()> {
        let (mut branches, growth) = (Branch::split(changes, offset).collect::<Vec<_>>(), self.growth);
        let container = match parent {
            Value::Document(fields) => self.in_document(fields, &mut branches).map(|()| fields)?,
            Value::Array(elements) => self.in_array(elements, &mut branches).map(|()| elements)?,
            _ => return branches.iter().try_for_each(|branch| self.check_dead_end(branch, parent.kind())),
        };
        if self.growth != growth {
            let (at, start) = (self.place(container.as_bytes()), self.fresh.len());
            let size = container.as_bytes().len().wrapping_add_signed(self.growth - growth);
            self.fresh.extend_from_slice(&(size as u32).to_le_bytes());
            self.splice(at..at + 4, start)?;
        }
        Ok(())
    }

    fn in_document(&mut self, fields: Document<'a>, branches: &mut [Branch<'a>]) -> Result<()> {
        let (mut rest, mut sought) = (fields.fields(), branches.len());
        while let Some(field) = rest.next().filter(|_| sought > 0) {
            let at = match branches {
                // Telling names apart is quicker than ordering them.
                [_] | [_, _] | [_, _, _] => branches.iter().position(|branch| branch.name == field.0),
                _ => branches.binary_search_by(|branch| compare_names(branch.name, field.0)).ok(),
            };
            if let Some(found @ None) = at.map(|at| &mut branches[at].found) {
                (*found, sought) = (Some(field), sought - 1);
            }
        }
        for branch in &*branches {
            let splices = self.splices.len();
            match branch.found {
                Some(field) => self.revise(branch, field, Value::Missing)?,
                None if branch.creates(self.occasion) => {
                    self.append(fields, |patch| patch.create(branch, branch.name))?
                }
                None => {}
            }
            if branch.end == branch.name.len() && self.splices.len() > splices {
                self.check_top_level(branch)?;
            }
        }
        Ok(())
    }

    fn in_array(&mut self, array: Document<'a>, branches: &mut [Branch<'a>]) -> Result<()> {
        let elements: Vec<_> = array.fields().collect();
        let (mut len, mut previous) = (elements.len(), None);
        branches.sort_by_key(|branch| path::index(branch.name).unwrap_or(usize::MAX));
        for branch in &*branches {
            let Some(index) = path::index(branch.name) else {
                self.check_dead_end(branch, Kind::Array)?;
                continue;
            };
            ensure!(previous.replace(index) != Some(index), 40, "'{}' is changed twice", show(branch.path()));
            if let Some(&element) = elements.get(index) {
                self.revise(branch, element, Value::Null)?;
            } else if branch.creates(self.occasion) {
                let path = show(branch.path());
                ensure!(index - len <= MAX_PADDING, 34, "'{path}' would pad an array with over {MAX_PADDING} nulls");
                self.append(array, |patch| {
                    (len..index).for_each(|at| write::field(&mut patch.fresh, at.to_string().as_bytes(), Value::Null));
                    patch.create(branch, index.to_string().as_bytes())
                })?;
                len = index + 1;
            }
        }
        Ok(())
    }

    /// Changes a field that exists. If it is unset, `vacancy` takes its place.
    fn revise(&mut self, branch: &Branch<'a>, (name, old): (&'a [u8], Value<'a>), vacancy: Value) -> Result<()> {
        let Some(change) = branch.leaf() else { return self.enter(old, branch.changes, branch.end + 1) };
        let start = self.fresh.len();
        match self.write_leaf(change, name, old)? {
            None => return Ok(()),
            Some(Kind::Missing) => write::field(&mut self.fresh, name, vacancy),
            Some(_) => {}
        }
        let payload = self.place(name) + name.len() + 1;
        self.splice(self.place(name) - 1..payload + payload_size(old.kind(), &self.old[payload..]), start)
    }

    /// Writes a field that did not exist, with documents for the rest of each path.
    fn create(&mut self, branch: &Branch<'a>, name: &[u8]) -> Result<()> {
        if let Some(change) = branch.leaf() {
            return self.write_leaf(change, name, Value::Missing).map(drop);
        }
        write::field_with(&mut self.fresh, name, |_| Kind::Document);
        self.create_document(branch.changes, branch.end + 1)
    }

    fn create_document(&mut self, changes: &'a [Change<'a>], offset: usize) -> Result<()> {
        let start = write::begin(&mut self.fresh);
        for inner in Branch::split(changes, offset) {
            if inner.creates(self.occasion) {
                self.create(&inner, inner.name)?;
            }
        }
        write::end(&mut self.fresh, start);
        Ok(())
    }

    /// Writes the changed field and tells its type, unless the old value stays.
    fn write_leaf(&mut self, Change { path, action }: &Change, name: &[u8], old: Value) -> Result<Option<Kind>> {
        let mut outcome = Ok(None);
        write::field_with(&mut self.fresh, name, |out| {
            outcome = action.apply(old, self.occasion, &self.changes.collation, out);
            if let Ok(Some(kind)) = outcome { kind } else { Kind::Missing }
        });
        if matches!(outcome, Ok(Some(kind)) if kind != Kind::Missing) {
            rules::check_depth(path::parts(path).count() + action.depth())?;
        }
        outcome.map_err(|error| error.in_field(show(path)))
    }

    fn check_dead_end(&self, branch: &Branch, parent: Kind) -> Result<()> {
        let refusal =
            || error!(PATH_NOT_VIABLE, "'{}' cannot be created within a value of type {parent}", show(branch.path()));
        if branch.creates(self.occasion) { Err(refusal()) } else { Ok(()) }
    }

    /// Checks that a field of the document itself may change as it did.
    fn check_top_level(&self, branch: &Branch) -> Result<()> {
        if branch.name == ID {
            // An `_id` is fixed once any part of it is there, and an imported document that has none stays without.
            if self.occasion == Occasion::Match || branch.found.is_some() || branch.creations(self.occasion).count() > 1
            {
                fail!(IMMUTABLE_FIELD, "the _id of a document cannot be changed");
            }
            rules::check_upserted_id(branch.leaf().is_some_and(|change| change.action.makes_array()))?;
        }
        let is_set = branch.creates(self.occasion) && (branch.found.is_none() || branch.leaf().is_some());
        if is_set && self.occasion == Occasion::Match { rules::check_name(branch.name) } else { Ok(()) }
    }

    /// Adds whatever `write` does to the end of a document or array.
    fn append(&mut self, container: Document, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let (at, start) = (self.place(container.as_bytes()) + container.as_bytes().len() - 1, self.fresh.len());
        write(self)?;
        self.splice(at..at, start)
    }

    /// Puts the fresh bytes from `start` on in place of some old ones.
    fn splice(&mut self, old: Range<usize>, start: usize) -> Result<()> {
        self.growth += (self.fresh.len() - start) as isize - old.len() as isize;
        self.splices.push((old, start..self.fresh.len()));
        // All of them end up in the document, so an update that pads many arrays is stopped early.
        rules::check_size(self.fresh.len())
    }

    /// Where a part of the old document starts in it.
    fn place(&self, part: &[u8]) -> usize {
        part.as_ptr().addr() - self.old.as_ptr().addr()
    }

    fn finish(mut self) -> Result<Revision> {
        if self.splices.is_empty() {
            return Ok(None);
        }
        let size = self.old.len().wrapping_add_signed(self.growth);
        rules::check_size(size)?;
        self.splices.sort_by_key(|(old, _)| old.start);
        let (mut new, mut copied) = (Vec::with_capacity(size), 0);
        for (old, fresh) in self.splices {
            new.extend_from_slice(&self.old[copied..old.start]);
            new.extend_from_slice(&self.fresh[fresh]);
            copied = old.end;
        }
        new.extend_from_slice(&self.old[copied..]);
        Ok(Some(new))
    }
}
