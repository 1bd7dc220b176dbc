//! The commands that declare, list and drop rollups.

use super::Command;

pub const COMMANDS: &[Command] = &[];
