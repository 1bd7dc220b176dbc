//! Streams results to standard output.

use aggrow::text::{self, Style};
use aggrow::{Batch, Plan, Result, Value};

use crate::arguments::Format;
use crate::print;
use crate::table::Table;

/// Returns whether there were any.
pub fn print_results(plan: &Plan, format: Format) -> Result<bool> {
    let encode: fn(Batch) -> Result<Vec<u8>> = match format {
        Format::Table => return print_table(plan),
        Format::Json => |batch| json_lines(&batch, Style::Relaxed),
        Format::Canonical => |batch| json_lines(&batch, Style::Canonical),
        Format::Bson => |batch| Ok(batch.iter().map(|document| document.as_bytes()).collect::<Vec<_>>().concat()),
    };
    plan.run(encode)?.try_fold(false, |_, bytes| print(bytes?).map(|()| true))
}

fn json_lines(batch: &Batch, style: Style) -> Result<Vec<u8>> {
    let mut lines = String::new();
    for document in batch.iter() {
        text::print(&mut lines, Value::Document(document), style)?;
        lines.push('\n');
    }
    Ok(lines.into_bytes())
}

fn print_table(plan: &Plan) -> Result<bool> {
    let (mut table, mut has_results) = (Table::default(), false);
    let outcome = plan.run(Ok)?.try_for_each(|batch| {
        has_results = true;
        batch?.iter().try_for_each(|document| table.add(document).map_or(Ok(()), print))
    });
    table.take().map_or(Ok(()), print).and(outcome).map(|()| has_results)
}
