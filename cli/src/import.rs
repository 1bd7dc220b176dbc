//! `import` and `generate`.

use std::sync::Arc;

use std::time::Duration;

use aggrow::{Engine, Existing, Import, Progress, Query, Result, Settings, Source};
use aggrow_datasets::Generator;

use crate::arguments::{GenerateArguments, ImportArguments};
use crate::output::progress::with_bar;
use crate::table::printable;
use crate::{output, print};

pub fn import(arguments: ImportArguments) -> Result<()> {
    let import = Import {
        sources: arguments.sources,
        database: arguments.db,
        collection: arguments.collection,
        existing: match (arguments.append, arguments.drop) {
            (true, _) => Existing::Append,
            (_, true) => Existing::Replace,
            _ => Existing::Refuse,
        },
        sort_by: arguments.sort_by,
        partition_by: arguments.partition_by,
        shards: arguments.shard_key.zip(arguments.shards),
        retention: arguments.retain_days.map(|days| Duration::from_hours(24 * u64::from(days))),
        reading: arguments.reading.options(),
        progress: Progress::default(),
    };
    let engine = Engine::new(arguments.resources.settings())?;
    let imported = with_bar(|| import.progress.bytes(), || engine.import(&import))?;
    print(
        imported
            .iter()
            .map(|one| format!("{}: {} documents\n", printable(&one.name), one.documents))
            .collect::<String>(),
    )
}

pub fn generate(arguments: &GenerateArguments) -> Result<()> {
    let &GenerateArguments { dataset, rows, seed, untidy, .. } = arguments;
    let query = Query::parse(Source::Supplied(Arc::new(Generator { dataset, rows, seed, is_untidy: untidy })), "[]")?;
    let plan = Engine::new(Settings::default())?.plan(&query)?;
    output::write_results(&plan, arguments.format, Some(&arguments.output)).map(drop)
}
