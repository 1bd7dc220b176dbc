//! Writes the tables of the operator reference from the operator tables and the examples.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::PathBuf;

use aggrow::Result;
use aggrow_operators::{Family as Names, expression, group, query, window};

use crate::examples::Family;

#[derive(clap::Args)]
pub struct Arguments {
    /// The page, whose text before the tables is kept
    #[arg(default_value = "docs/operators.md")]
    page: PathBuf,
}

const MARK: &str = "<!-- The rest is generated: cargo run -p aggrow-differential reference -->\n";

pub fn run(arguments: &Arguments) -> Result<bool> {
    std::fs::write(&arguments.page, refreshed(&std::fs::read_to_string(&arguments.page)?))?;
    Ok(true)
}

fn names(family: Family) -> BTreeSet<&'static str> {
    match family {
        Family::Stage => aggrow_translator::stages().collect(),
        Family::Query => query::operators().collect(),
        Family::Expression => expression::operators().map(|operator| operator.name).chain(["$literal"]).collect(),
        Family::Accumulator => group::accumulators().collect(),
        Family::Window => window::operators().collect(),
    }
}

fn refreshed(page: &str) -> String {
    let mut page =
        format!("{}{MARK}\n## Left out\n\nEach fails with error 115.\n\n", page.split(MARK).next().unwrap_or_default());
    let mut left_out = BTreeMap::<_, BTreeSet<_>>::new();
    for (name, reason) in
        [Names::Stage, Names::Query, Names::Expression, Names::Accumulator].into_iter().flat_map(Names::left_out)
    {
        left_out.entry(reason).or_default().insert(format!("`{name}`"));
    }
    left_out.iter().for_each(|(reason, names)| _ = writeln!(page, "- {}: {reason}.", aggrow::text::join(names)));
    for (family, title) in [
        (Family::Stage, "Stages"),
        (Family::Query, "Query operators"),
        (Family::Expression, "Expressions"),
        (Family::Accumulator, "Accumulators"),
        (Family::Window, "Window operators"),
    ] {
        _ = write!(page, "\n## {title}\n\n| Name | Example |\n|---|---|\n");
        let examples = family.examples();
        for name in names(family) {
            let example = examples.iter().find(|example| example.operator == name);
            _ = writeln!(
                page,
                "| `{name}` | {} |",
                example.map_or(String::new(), |example| format!("`{}`", example.tree))
            );
        }
    }
    page
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_page_is_current() {
        let page = include_str!("../../docs/operators.md");
        assert!(page == refreshed(page), "run `cargo run -p aggrow-differential reference`");
    }
}
