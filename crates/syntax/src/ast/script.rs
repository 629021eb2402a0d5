//! SQL scripts: `BEGIN ... END`.
//!
//! Statements and conditions are kept as text, which has been checked, and are parsed again each time that they run,
//! since `IDENTIFIER(variable)` may name something else by then.

/// Labels are in lower case.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Block {
    pub label: Option<String>,
    pub handlers: Vec<Handler>,
    pub steps: Vec<ScriptStep>,
}

/// DECLARE EXIT HANDLER.
#[derive(Clone, Debug, PartialEq)]
pub struct Handler {
    pub conditions: Vec<Condition>,
    pub body: Vec<ScriptStep>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    /// An error class, in upper case.
    Class(String),
    SqlState(String),
    NotFound,
    AnyException,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ScriptStep {
    Statement(String),
    Block(Block),
    /// IF and CASE: the steps of the first condition that holds.
    Branch {
        branches: Vec<(String, Vec<ScriptStep>)>,
        otherwise: Vec<ScriptStep>,
    },
    Loop {
        label: Option<String>,
        kind: LoopKind,
        body: Vec<ScriptStep>,
    },
    Leave(String),
    Iterate(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum LoopKind {
    Forever,
    While(String),
    Until(String),
    For { row: Option<String>, query: String },
}
