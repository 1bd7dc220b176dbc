//! `$redact`.
