//! `$bucket` and `$bucketAuto`.
