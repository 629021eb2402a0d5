//! Spark SQL text to a syntax tree.
