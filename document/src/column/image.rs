//! For work within a memory limit.
