//! The syntax tree. An `offset` is the byte of the statement at which a node starts.
//!
//! Identifiers are held without quotes, in the case in which they were written. `IDENTIFIER(...)` and parameter markers
//! are replaced while parsing, so no node stands for them. Chains that people generate by the thousand (AND, OR, joins,
//! set operations, pipes) are lists, so that the depth of a tree stays under [`crate::MAX_DEPTH`].

mod definition;
mod expression;
mod query;
mod script;
mod statement;

use std::fmt;

pub use definition::*;
pub use expression::*;
use firesteel_common::quote_identifier;
pub use query::*;
pub use script::*;
pub use statement::*;

/// A name of one part or more, such as `db.t` or `t.address.city`.
#[derive(Clone, Debug, PartialEq)]
pub struct Name {
    pub parts: Vec<String>,
    pub offset: usize,
}

impl Name {
    pub fn single(part: impl Into<String>, offset: usize) -> Self {
        Self { parts: vec![part.into()], offset }
    }

    pub fn last(&self) -> &str {
        self.parts.last().map_or("", String::as_str)
    }

    /// Whether it is the word DEFAULT.
    pub fn is_default(&self) -> bool {
        matches!(self.parts.as_slice(), [word] if word.eq_ignore_ascii_case("default"))
    }

    /// All parts but the last.
    pub fn qualifier(&self) -> &[String] {
        self.parts.split_last().map_or(&[], |(_, qualifier)| qualifier)
    }
}

/// As error messages show it: `` `db`.`t` ``.
impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.parts.iter().map(|part| quote_identifier(part)).collect::<Vec<_>>().join("."))
    }
}

/// A node with the text that it was read from, for what the catalog keeps as SQL.
#[derive(Clone, Debug, PartialEq)]
pub struct Sourced<T> {
    pub node: T,
    pub text: String,
}

/// Keys and values, in the order in which they were written. No key comes twice.
pub type Pairs = Vec<(String, String)>;
