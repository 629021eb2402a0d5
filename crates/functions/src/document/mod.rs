//! JSON, CSV, XML and VARIANT values. Tables in text formats are read and written with the same code.

mod arguments;
pub mod csv;
mod decoded;
mod forms;
pub mod json;
mod options;
pub(crate) mod variant;
mod xml;

pub use decoded::{Decoded, Fault, ParseMode, Recovery};
pub use forms::{Forms, Origin, WriteValue};
pub use options::Options;

use crate::Function;

pub(crate) fn functions() -> Vec<Function> {
    [csv::functions, json::functions, variant::functions, xml::functions].iter().flat_map(|file| file()).collect()
}
