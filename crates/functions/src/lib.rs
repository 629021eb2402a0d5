//! Spark's casts, operators and functions over Arrow arrays.
