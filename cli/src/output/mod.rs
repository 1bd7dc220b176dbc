//! Writes results to standard output, or to a file that is replaced at once.

pub mod progress;

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use aggrow::text::{self, Style};
use aggrow::{Batch, Error, Plan, Result, Tabular, Value, code};

use crate::arguments::Format;
use crate::closed_pipe;
use crate::table::Table;

/// Standard output. Its failures say so.
pub struct Screen;

impl Write for Screen {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        progress::make_way();
        let mut out = io::stdout().lock();
        out.write_all(bytes).and_then(|()| out.flush()).map(|()| bytes.len()).map_err(|error| match error.kind() {
            ErrorKind::BrokenPipe => io::Error::other(closed_pipe()),
            _ => io::Error::other(Error::from(error).within("standard output")),
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Returns whether there were any results.
pub fn write_results(plan: &Plan, format: Option<Format>, path: Option<&Path>) -> Result<bool> {
    let Some(path) = path else {
        let is_terminal = io::stdout().is_terminal();
        if is_terminal && matches!(format, Some(Format::Bson | Format::Parquet | Format::Arrow)) {
            return Err(Error::new(
                code::BAD_VALUE,
                "that format is not text; pass --output, or redirect it to a file",
            ));
        }
        return write(plan, format.unwrap_or(if is_terminal { Format::Table } else { Format::Json }), &mut Screen);
    };
    if plan.reads(path) {
        return Err(Error::new(code::ILLEGAL_OPERATION, "the query reads this file, so it cannot be the output")
            .within(path.display()));
    }
    replace(path, |file| write(plan, format.unwrap_or_else(|| Format::of_file(path)), file))
}

fn replace<T>(path: &Path, write: impl FnOnce(&mut File) -> Result<T>) -> Result<T> {
    let named = |error: io::Error| Error::from(error).within(path.display());
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path)).map_err(named)?;
    let existing = target.metadata().ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return write(&mut File::options().write(true).open(path).map_err(named)?);
    }
    let permissions = existing.map_or(Permissions::from_mode(0o666), |existing| existing.permissions());
    let folder = target.parent().unwrap_or(&target);
    let mut draft =
        tempfile::Builder::new().prefix(".aggrow-").permissions(permissions).tempfile_in(folder).map_err(named)?;
    progress::remove_on_interrupt(draft.path());
    let outcome = write(draft.as_file_mut())?;
    draft.as_file().sync_all().and_then(|()| Ok(draft.persist(&target)?)).map_err(named)?;
    Ok(outcome)
}

fn write(plan: &Plan, format: Format, out: &mut (dyn Write + Send)) -> Result<bool> {
    let encode: fn(Batch) -> Result<Vec<u8>> = match format {
        Format::Table => return write_table(plan, out),
        Format::Parquet => return Ok(plan.export(Tabular::Parquet, out)? > 0),
        Format::Arrow => return Ok(plan.export(Tabular::Arrow, out)? > 0),
        Format::Csv => return Ok(plan.export(Tabular::Csv, out)? > 0),
        Format::Json => |batch| json_lines(&batch, Style::Relaxed),
        Format::Canonical => |batch| json_lines(&batch, Style::Canonical),
        Format::Bson => |batch| Ok(batch.iter().map(|document| document.as_bytes()).collect::<Vec<_>>().concat()),
    };
    plan.run(encode)?.try_fold(false, |_, bytes| Ok(out.write_all(&bytes?).map(|()| true)?))
}

fn json_lines(batch: &Batch, style: Style) -> Result<Vec<u8>> {
    let mut lines = String::new();
    for document in batch.iter() {
        text::print(&mut lines, Value::Document(document), style)?;
        lines.push('\n');
    }
    Ok(lines.into_bytes())
}

fn write_table(plan: &Plan, out: &mut dyn Write) -> Result<bool> {
    let (mut table, mut has_results) = (Table::default(), false);
    let mut write = |page: Option<String>| Ok(out.write_all(page.unwrap_or_default().as_bytes())?);
    let outcome = plan.run(Ok)?.try_for_each(|batch| {
        has_results = true;
        batch?.iter().try_for_each(|document| write(table.add(document)))
    });
    write(table.take()).and(outcome).map(|()| has_results)
}
