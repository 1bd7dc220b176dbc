//! Compares aggrow with a running mongod.

fn main() {}
