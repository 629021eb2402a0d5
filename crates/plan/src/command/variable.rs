//! Variables, of the session and of a running script.

use std::collections::HashMap;

use datafusion::common::ScalarValue;
use firesteel_common::DataType;

/// By lower-case name.
pub type Variables = HashMap<String, Variable>;

#[derive(Clone, Debug)]
pub struct Variable {
    pub value: ScalarValue,
    pub data_type: DataType,
    /// The SQL text that `SET VAR name = DEFAULT` evaluates.
    pub default: Option<String>,
}

/// The variables of a block, or the row of a FOR loop.
#[derive(Clone, Debug, Default)]
pub struct Frame {
    pub label: Option<String>,
    pub variables: Variables,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct VariableName {
    /// Which of the script's frames holds it, outermost first. `None` is the session.
    pub frame: Option<usize>,
    pub name: String,
}
