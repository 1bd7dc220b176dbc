//! Tells mimalloc when to give memory back to the system.

use aggrow_server::Allocator;
use libmimalloc_sys::{mi_collect, mi_option_purge_delay, mi_option_set_default};

/// For a server, which may be idle for long.
pub const TRIMMING: Allocator = Allocator { trim_thread: || collect(false), trim_process: || collect(true) };

fn collect(is_forced: bool) {
    // SAFETY: mimalloc allows this on any thread at any time.
    unsafe { mi_collect(is_forced) }
}

/// A command that runs to its end soon needs again what it frees, and the kernel would zero that anew.
pub fn keep_freed_memory() {
    const NEVER: std::ffi::c_long = -1;
    // SAFETY: the option is one of mimalloc's, and no other thread has started yet.
    unsafe { mi_option_set_default(mi_option_purge_delay, NEVER) }
}
