//! Checks the sizes that a file claims, before a library allocates them.

use aggrow_document::{Result, code, ensure};

/// Any compressed piece may inflate to this much, and a larger one by the ratio.
const FREE_BYTES: u64 = 256 << 20;
const RATIO: u64 = 64;

pub fn check_inflation(stored: u64, claimed: u64) -> Result<()> {
    ensure!(
        claimed <= FREE_BYTES.max(stored.saturating_mul(RATIO)),
        code::DATA_CORRUPTION,
        "{stored} bytes claim to inflate to {claimed}, which is over both 256 MiB and {RATIO} times their size"
    );
    Ok(())
}

/// Nulls and runs take next to no room in a file, but each becomes a few bytes in memory.
pub fn check_count(stored: u64, values: u64) -> Result<()> {
    let fits = check_inflation(stored, values.saturating_mul(4)).is_ok();
    ensure!(fits, code::DATA_CORRUPTION, "{stored} bytes claim to hold {values} values");
    Ok(())
}
