//! How strings compare.
