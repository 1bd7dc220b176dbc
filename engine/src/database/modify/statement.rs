//! One checked write, and how it runs.

use aggrow_document::{Document, Result, code};
use aggrow_operators::collation::Collation;
use aggrow_operators::update::{self, Occasion};

use super::change::Change;
use super::finder::Finder;
use super::{Write, Written, as_document};
use crate::run::interrupted;
use crate::store::storable;
use crate::{Cancellation, Editor};

pub enum Statement<'a> {
    Insert(Document<'a>),
    Update { finder: Finder<'a>, change: Change<'a>, is_upsert: bool, collation: Collation },
    Delete(Finder<'a>),
}

/// Sees each document as it was and as it is to be.
pub type Observer<'o> = &'o mut dyn FnMut(Option<Document>, Option<Document>);

impl<'a> Statement<'a> {
    pub fn parse(write: Write<'a>) -> Result<Self> {
        Ok(match write {
            Write::Insert(document) => Self::Insert(document),
            Write::Delete(selection) => {
                Self::Delete(Finder::parse(selection, &Collation::parse(selection.collation)?)?)
            }
            Write::Update(update) => {
                let (collation, is_upsert) = (Collation::parse(update.selection.collation)?, update.is_upsert);
                let change = Change::parse(&update, &collation)?;
                if is_upsert {
                    update::check_upsert_filter(update.selection.filter)?;
                }
                Self::Update { finder: Finder::parse(update.selection, &collation)?, change, is_upsert, collation }
            }
        })
    }

    pub fn run(&self, editor: &mut Editor, cancellation: &Cancellation, observe: Observer) -> Written {
        let mut written = Written::default();
        match self.attempt(editor, cancellation, observe, &mut written) {
            Ok(()) => written,
            Err(error) => Written { id: written.id, ..error.into() },
        }
    }

    fn attempt(
        &self,
        editor: &mut Editor,
        cancellation: &Cancellation,
        observe: Observer,
        written: &mut Written,
    ) -> Result<()> {
        let go_on = || if cancellation.is_cancelled() { Err(interrupted()) } else { Ok(()) };
        go_on()?;
        match self {
            Self::Insert(document) => insert(editor, *document, observe, written),
            Self::Delete(finder) => finder.run(editor, &mut |editor, found| {
                go_on()?;
                observe(Some(as_document(&found.document)), None);
                written.matched += 1;
                editor.delete(found)
            }),
            Self::Update { finder, change, is_upsert, collation } => {
                let revise = |editor: &mut Editor, observe: Observer, written: &mut Written| {
                    finder.run(editor, &mut |editor, found| {
                        let old = as_document(&found.document);
                        let revision = go_on().and_then(|()| change.apply(old, Occasion::Match))?;
                        let new = revision.as_deref().map(Document::new);
                        observe(Some(old), new.or(Some(old)));
                        written.matched += 1;
                        written.modified += usize::from(new.is_some());
                        new.map_or(Ok(()), |new| editor.replace(found, new))
                    })
                };
                revise(editor, observe, written)?;
                if !is_upsert || written.matched > 0 {
                    return Ok(());
                }
                match insert(editor, Document::new(&change.upserted(finder.filter(), collation)?), observe, written) {
                    // A collection has no lock until it exists, so another upsert may have come first.
                    Err(error) if error.code() == code::DUPLICATE_KEY => {
                        let id = std::mem::take(&mut written.id);
                        revise(editor, observe, written)?;
                        if written.matched == 0 {
                            written.id = id;
                            return Err(error);
                        }
                        Ok(())
                    }
                    outcome => outcome,
                }
            }
        }
    }
}

fn insert(editor: &mut Editor, document: Document, observe: Observer, written: &mut Written) -> Result<()> {
    let mut scratch = Vec::new();
    let document = storable(document, &mut scratch)?;
    written.id = document.get("_id").into();
    editor.insert(document).map(|document| observe(None, Some(document)))
}
