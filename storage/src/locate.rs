//! Finds the files that a path, a glob or a URL stands for.

use std::path::Path;
use std::sync::Arc;

use aggrow_document::{Result, code, ensure, error, text};
use glob::Pattern;

use crate::file::DataFile;
use crate::medium::Medium;
use crate::store::{Location, Nature, if_found};
use crate::{Collection, ReadOptions, partitions, stored};

/// The source that stands for standard input.
const STANDARD_INPUT: &str = "-";

/// A loop of symbolic links ends here.
const MAX_DEPTH: usize = 32;

/// The documents of a file, of everything below a folder, or of what a glob matches, in the order of the names.
pub fn collection(source: &Location, options: &Arc<ReadOptions>) -> Result<Collection> {
    if source.to_string() == STANDARD_INPUT {
        return Ok(Collection::new([DataFile::new("standard input", Medium::pipe(std::io::stdin()), options)]));
    }
    let mut finder = Finder { options, files: Vec::new(), stored: Vec::new() };
    let base = match source.nature() {
        Err(_) if is_pattern(&source.path) => finder.glob(source).map(|()| base(source).path)?,
        nature => finder.visit(source, nature?, MAX_DEPTH).map(|()| source.path.clone())?,
    };
    let Finder { files, stored, .. } = finder;
    ensure!(
        stored.len() + usize::from(!files.is_empty()) < 2 || base != source.path,
        code::INVALID_NAMESPACE,
        "{source} holds several collections; give it as --db and name one"
    );
    let fields = partitions::fields(files.iter().map(|(file, _)| file.path.strip_prefix(&base).unwrap_or(&file.path)));
    let open = |((file, nature), fields): ((Location, Nature), _)| {
        let medium = match nature {
            Nature::File { len } => Medium::File(file.clone(), len),
            _ => Medium::pipe(file.attempt(|store, path| store.stream(path, 0))?),
        };
        Ok(DataFile::new(file, medium, options).in_partition(fields))
    };
    let files = Collection::new(files.into_iter().zip(fields).map(open).collect::<Result<Vec<_>>>()?);
    Ok(Collection::concat([files].into_iter().chain(stored)))
}

/// The part of a path before its first wildcard.
pub fn base(source: &Location) -> Location {
    source.with_path(source.path.iter().take_while(|part| !is_pattern(part.as_ref())).collect())
}

fn is_pattern(path: &Path) -> bool {
    path.to_string_lossy().contains(['*', '?', '['])
}

/// Writers keep their markers and checksums under such names.
fn is_hidden(name: &str) -> bool {
    name.starts_with(['.', '_']) && !name.contains('=')
}

/// The collection that a file of mongodump's describes.
pub fn described_collection(name: &str) -> Option<&str> {
    name.trim_end_matches(".gz").strip_suffix(".metadata.json")
}

pub fn is_data(name: &str) -> bool {
    !is_hidden(name) && described_collection(name).is_none() && name.trim_end_matches(".gz") != "prelude.json"
}

struct Finder<'a> {
    options: &'a Arc<ReadOptions>,
    files: Vec<(Location, Nature)>,
    stored: Vec<Collection>,
}

impl Finder<'_> {
    fn visit(&mut self, location: &Location, nature: Nature, depth_left: usize) -> Result<()> {
        if nature != Nature::Folder {
            self.files.push((location.clone(), nature));
            return Ok(());
        }
        ensure!(depth_left > 0, code::OVERFLOW, "{location} is more than {MAX_DEPTH} folders deep");
        let entries = location.list()?;
        if stored::is_among(&entries) {
            self.stored.push(stored::collection(location, self.options)?);
            return Ok(());
        }
        let dumped: Vec<&str> = entries.iter().filter_map(|(entry, _)| described_collection(entry.name())).collect();
        ensure!(
            dumped.len() < 2,
            code::INVALID_NAMESPACE,
            "{location} is a dump of several collections ({}); give it as --db and name one",
            text::join(&dumped)
        );
        let mut data = entries.iter().filter(|(entry, _)| is_data(entry.name()));
        data.try_for_each(|(entry, nature)| self.visit(entry, *nature, depth_left - 1))
    }

    fn glob(&mut self, source: &Location) -> Result<()> {
        let base = base(source);
        let parts: Vec<_> =
            source.path.iter().skip(base.path.iter().count()).map(|part| part.to_string_lossy()).collect();
        let patterns = parts.iter().map(|part| Pattern::new(part)).collect::<Result<Vec<_>, _>>();
        let patterns = patterns.map_err(|fault| error!(code::BAD_VALUE, "{source}: {fault}"))?;
        if_found(self.matches(&base, &patterns, MAX_DEPTH))?;
        ensure!(!self.files.is_empty() || !self.stored.is_empty(), code::NON_EXISTENT_PATH, "no file matches {source}");
        // A pattern with `**` can match both a folder and what is in it.
        self.files.sort_by(|a, b| a.0.path.cmp(&b.0.path));
        self.files.dedup_by(|a, b| a.0.path == b.0.path);
        Ok(())
    }

    fn matches(&mut self, folder: &Location, patterns: &[Pattern], depth_left: usize) -> Result<()> {
        let Some((pattern, rest)) = patterns.split_first() else {
            return self.visit(folder, Nature::Folder, depth_left);
        };
        ensure!(depth_left > 0, code::OVERFLOW, "{folder} is more than {MAX_DEPTH} folders deep");
        let (entries, is_recursive) = (folder.list()?, pattern.as_str() == "**");
        // Beside its current files, a stored collection may have some that are replaced or not yet committed.
        if stored::is_among(&entries) {
            return self.visit(folder, Nature::Folder, depth_left);
        }
        if is_recursive {
            self.matches(folder, rest, depth_left)?;
        }
        for (entry, nature) in entries.iter().filter(|(entry, _)| is_data(entry.name())) {
            match nature {
                Nature::Folder if is_recursive && !rest.is_empty() => self.matches(entry, patterns, depth_left - 1)?,
                _ if is_recursive || !pattern.matches(entry.name()) => {}
                Nature::Folder => self.matches(entry, rest, depth_left - 1)?,
                _ if rest.is_empty() => self.files.push((entry.clone(), *nature)),
                _ => {}
            }
        }
        Ok(())
    }
}
