//! What a person at a terminal sees of a long command, and what Ctrl-C tidies away.

use std::io::{IsTerminal, stderr, stdout};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{LazyLock, Once, OnceLock};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A command that is quicker than this shows no bar.
const PATIENCE: Duration = Duration::from_millis(500);
const INTERRUPTED: i32 = 130;

static BAR: LazyLock<ProgressBar> = LazyLock::new(|| {
    let style =
        ProgressStyle::with_template("{spinner} {wide_bar} {binary_bytes} of {binary_total_bytes} read, {elapsed}");
    ProgressBar::no_length()
        .with_style(style.expect("the template is well formed"))
        .with_finish(ProgressFinish::AndClear)
});
static DRAFT: OnceLock<PathBuf> = OnceLock::new();

/// Shows a bar while `work` lasts. `progress` gives the bytes that have been read, and how many there are.
pub fn with_bar<T>(progress: impl Fn() -> (u64, u64) + Send, work: impl FnOnce() -> T) -> T {
    if !stderr().is_terminal() {
        return work();
    }
    let (working, finished) = channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut pause = PATIENCE;
            while finished.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) && !BAR.is_finished() {
                let (read, all) = progress();
                BAR.update(|bar| {
                    bar.set_len(all.max(read));
                    bar.set_pos(read);
                });
                handle_interrupts();
                pause = PATIENCE / 5;
            }
            BAR.finish_and_clear();
        });
        let _working = working;
        work()
    })
}

/// Ends the bar if results are about to go to the same screen.
pub fn make_way() {
    if stdout().is_terminal() && !BAR.is_finished() {
        BAR.finish_and_clear();
    }
}

pub fn remove_on_interrupt(draft: &Path) {
    DRAFT.get_or_init(|| draft.into());
    handle_interrupts();
}

/// The process ends at once. Spill files have no name, and a collection changes only with its commit.
fn handle_interrupts() {
    static ONCE: Once = Once::new();
    let tidy = || {
        BAR.finish_and_clear();
        drop(DRAFT.get().map(std::fs::remove_file));
        std::process::exit(INTERRUPTED);
    };
    ONCE.call_once(|| drop(crate::signals::on_stop(tidy)));
}
