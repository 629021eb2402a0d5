//! Settings, errors and Spark data types.
