//! `$setWindowFields`, `$densify` and `$fill`.
