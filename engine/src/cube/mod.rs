//! Every grouping of a model's dimensions, as a rollup and as a collection of cells.
