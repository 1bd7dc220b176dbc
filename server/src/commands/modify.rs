//! `update`, `delete` and their kin.

use super::Command;

pub const COMMANDS: &[Command] = &[];
