//! `import` and `generate`.

use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use aggrow::{Engine, Existing, Import, Progress, Query, Result, Settings, Source};
use aggrow_datasets::Generator;
use indicatif::{ProgressBar, ProgressStyle};

use crate::arguments::{GenerateArguments, ImportArguments};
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
        retention: arguments.retain_days.map(|days| Duration::from_hours(24 * u64::from(days))),
        reading: arguments.reading.options(),
        progress: Progress::default(),
    };
    let engine = Engine::new(arguments.resources.settings())?;
    let imported = with_progress_bar(&import.progress, || engine.import(&import))?;
    print(
        imported
            .iter()
            .map(|one| format!("{}: {} documents\n", printable(&one.name), one.documents))
            .collect::<String>(),
    )
}

/// The bar shows only on a terminal.
fn with_progress_bar<T>(progress: &Progress, work: impl FnOnce() -> T) -> T {
    let style = ProgressStyle::with_template("{wide_bar} {binary_bytes}, {binary_bytes_per_sec}, {eta} left");
    let bar = ProgressBar::no_length().with_style(style.expect("the template is well formed"));
    let (working, finished) = channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while finished.recv_timeout(Duration::from_millis(200)) == Err(RecvTimeoutError::Timeout) {
                let (read, all) = progress.bytes();
                bar.set_length(all.max(read));
                bar.set_position(read);
            }
            bar.finish_and_clear();
        });
        let _working = working;
        work()
    })
}

pub fn generate(arguments: &GenerateArguments) -> Result<()> {
    let &GenerateArguments { dataset, rows, seed, untidy, .. } = arguments;
    let query = Query::parse(Source::Supplied(Arc::new(Generator { dataset, rows, seed, is_untidy: untidy })), "[]")?;
    let plan = Engine::new(Settings::default())?.plan(&query)?;
    output::write_results(&plan, arguments.format, Some(&arguments.output)).map(drop)
}
