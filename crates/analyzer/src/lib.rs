//! Names and types by Spark's rules: syntax tree to plan.
