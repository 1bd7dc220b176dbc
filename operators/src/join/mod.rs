//! Matches documents with those of another collection.
