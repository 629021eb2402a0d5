//! Spark SQL text to a syntax tree.

pub mod ast;
mod keywords;
mod lexer;
mod parser;
mod split;

use firesteel_common::{DataType, Error, Result, Settings};
pub use keywords::keywords;
use parser::read;
pub use split::{parameter_markers, split_statements};

/// How deep a tree may nest. Deeper text is refused with LIMIT_EXCEEDED.
pub const MAX_DEPTH: usize = 1000;

/// Gives the value of the argument of `IDENTIFIER(...)`, where that is more than a string literal.
pub type Evaluate<'a> = &'a dyn Fn(&ast::Expr) -> Result<String>;

/// `IDENTIFIER` takes only a string literal here. See [`parse_with`].
pub fn parse(text: &str, settings: &Settings) -> Result<ast::Statement> {
    read(text, settings, None, |parser| parser.top_statement())
}

pub fn parse_with(text: &str, settings: &Settings, evaluate: Evaluate) -> Result<ast::Statement> {
    read(text, settings, Some(evaluate), |parser| parser.top_statement())
}

pub fn parse_query(text: &str, settings: &Settings) -> Result<ast::Query> {
    read(text, settings, None, |parser| parser.query())
}

pub fn parse_query_with(text: &str, settings: &Settings, evaluate: Evaluate) -> Result<ast::Query> {
    read(text, settings, Some(evaluate), |parser| parser.query())
}

pub fn parse_expression(text: &str, settings: &Settings) -> Result<ast::Expr> {
    read(text, settings, None, |parser| parser.expression())
}

pub fn parse_data_type(text: &str, settings: &Settings) -> Result<DataType> {
    read(text, settings, None, |parser| parser.data_type())
}

/// A type, or a list of columns as a struct type.
pub fn parse_schema(text: &str, settings: &Settings) -> Result<DataType> {
    parse_data_type(text, settings).or_else(|as_type| {
        let names_a_column = as_type.class() == "UNSUPPORTED_DATATYPE"
            && lexer::Lexer::new(text).nth(1).is_some_and(|token| !matches!(&text[token.start..token.end], "<" | "("));
        let columns = read(text, settings, None, |parser| parser.list(|parser| parser.field()));
        columns.map(DataType::structure).map_err(|as_columns| match names_a_column {
            true => Error::new("PARSE_SYNTAX_ERROR", as_columns.message()),
            false => as_type,
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome(text: &str) -> Result<(), &'static str> {
        parse(text, &Settings::default())
            .map(|statement| assert_eq!(statement.clone(), statement))
            .map_err(|e| e.class())
    }

    #[test]
    fn long_chains_stay_flat() {
        assert_eq!(outcome(&format!("SELECT a IN ({}0)", "1, ".repeat(100_000))), Ok(()));
        assert_eq!(outcome(&format!("SELECT {}true", "a = 1 AND b OR ".repeat(10_000))), Ok(()));
        assert_eq!(outcome(&format!("{}SELECT 1", "SELECT 1 UNION ALL ".repeat(2_000))), Ok(()));
        assert_eq!(outcome(&format!("SELECT 1 FROM t{}", " JOIN t ON true".repeat(2_000))), Ok(()));
    }

    #[test]
    fn deep_nesting_is_refused() {
        let nest = |open: &str, core: &str, close: &str, n| format!("{}{core}{}", open.repeat(n), close.repeat(n));
        assert_eq!(outcome(&format!("SELECT {}", nest("abs(", "1", ")", 900))), Ok(()));
        for text in [
            format!("SELECT {}", nest("(", "1", ")", 100_000)),
            format!("SELECT {}", nest("NOT ", "a", "", 100_000)),
            format!("SELECT {}", nest("", "a", " + 1", 100_000)),
            format!("SELECT {}", nest("(", "a", &format!("{})", " + 1".repeat(500)), 100)),
            format!("SELECT a::{}", nest("ARRAY<", "INT", ">", 100_000)),
            nest("SELECT * FROM (", "SELECT 1", ")", 10_000),
            nest("", "SELECT 1", " UNION SELECT 1 EXCEPT SELECT 1", 10_000),
            nest("EXPLAIN ", "SELECT 1", "", 10_000),
            nest("BEGIN ", "BEGIN END", "; END", 10_000),
        ] {
            assert_eq!(outcome(&text), Err("LIMIT_EXCEEDED"), "{}", &text[..40]);
        }
    }
}
