//! `cube`.

use aggrow::{Error, Result, code};
use clap::Args;

#[derive(Args)]
pub struct Arguments {}

pub fn run(_: Arguments) -> Result<()> {
    Err(Error::new(code::NOT_SUPPORTED, "`cube` is not built yet"))
}
