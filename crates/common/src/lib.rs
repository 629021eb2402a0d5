//! What every crate shares: errors, settings, names and Spark's data types.

mod collation;
mod error;
mod name;
pub mod settings;
mod sqlstate;
mod types;

pub use collation::collation_name;
pub use error::{Error, Result};
pub use name::{CATALOG, TableName, closest, quote_identifier, quote_if_needed, quote_string, same_name};
pub use settings::Settings;
pub use types::{DataType, Field, IntervalUnit, MAX_DECIMAL_PRECISION};

/// The Spark release whose behaviour Firesteel follows, and the version that clients are told.
pub const SPARK_VERSION: &str = "4.1.4";

/// Firesteel's own version.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
