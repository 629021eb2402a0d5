//! Spark SQL text to a syntax tree.

pub mod ast;

use firesteel_common::{DataType, Error, Result, Settings};

/// How deep a tree may nest. Deeper text is refused with LIMIT_EXCEEDED.
pub const MAX_DEPTH: usize = 1000;

pub fn parse(_text: &str, _settings: &Settings) -> Result<ast::Statement> {
    Err(Error::unsupported("parsing"))
}

pub fn parse_query(_text: &str, _settings: &Settings) -> Result<ast::Query> {
    Err(Error::unsupported("parsing"))
}

pub fn parse_expression(_text: &str, _settings: &Settings) -> Result<ast::Expr> {
    Err(Error::unsupported("parsing"))
}

pub fn parse_data_type(_text: &str, _settings: &Settings) -> Result<DataType> {
    Err(Error::unsupported("parsing"))
}

/// A type, or a list of columns as a struct type.
pub fn parse_schema(_text: &str, _settings: &Settings) -> Result<DataType> {
    Err(Error::unsupported("parsing"))
}

/// The statements of a script, without the `;` between them, and the unfinished text after the last `;`.
pub fn split_statements(text: &str) -> (Vec<&str>, &str) {
    (Vec::new(), text)
}
