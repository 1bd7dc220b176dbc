//! Serves aggrow to MongoDB's drivers and tools.
