//! The one error type: Spark's error class, a message that names the cause and the cure, and a place in the statement.

use std::fmt;

use arrow_schema::ArrowError;

use crate::sqlstate::sqlstate;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Builds an [`Error`] from a class and a format string: `error!("DIVIDE_BY_ZERO", "Division by zero.")`.
#[macro_export]
macro_rules! error {
    ($class:literal, $($message:tt)+) => { $crate::Error::new($class, format!($($message)+)) };
}

/// Returns early with an [`error!`].
#[macro_export]
macro_rules! bail {
    ($($error:tt)+) => { return Err($crate::error!($($error)+)) };
}

/// Any library's error converts into this one with `?`. To allow that, it does not implement [`std::error::Error`]
/// itself; [`Error::boxed`] carries it through a library, and the conversion finds it again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    class: &'static str,
    message: String,
    offset: Option<usize>,
    line_and_column: Option<(usize, usize)>,
}

impl Error {
    /// `class` is Spark's error class, with its subclass if it has one: `DATATYPE_MISMATCH.BINARY_OP_DIFF_TYPES`.
    pub fn new(class: &'static str, message: impl Into<String>) -> Self {
        Self(Box::new(Details { class, message: message.into(), offset: None, line_and_column: None }))
    }

    /// Refuses, by name, something that Spark has and Firesteel does not.
    pub fn unsupported(feature: impl fmt::Display) -> Self {
        Self::new("UNSUPPORTED_FEATURE", format!("Firesteel does not support {feature}."))
    }

    /// A broken invariant: a fault in Firesteel, not in the statement.
    pub fn internal(message: impl Into<String>) -> Self {
        Self::new("INTERNAL_ERROR", message)
    }

    pub fn class(&self) -> &'static str {
        self.0.class
    }

    pub fn sqlstate(&self) -> &'static str {
        sqlstate(self.0.class)
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Points at a byte of the statement. The innermost place wins, so callers may add theirs freely.
    #[must_use]
    pub fn at(mut self, offset: usize) -> Self {
        self.0.offset.get_or_insert(offset);
        self
    }

    /// Forgets the place, for an error from other text than the statement, such as a view's.
    #[must_use]
    pub fn without_place(mut self) -> Self {
        self.0.offset = None;
        self
    }

    /// Turns the byte offset into the line and column of `statement` that the message shows.
    #[must_use]
    pub fn located_in(mut self, statement: &str) -> Self {
        if let Some(before) = self.0.offset.take().and_then(|offset| statement.get(..offset)) {
            let column = before.chars().rev().take_while(|c| *c != '\n').count();
            self.0.line_and_column = Some((before.matches('\n').count() + 1, column));
        }
        self
    }

    pub fn boxed(self) -> Box<dyn std::error::Error + Send + Sync> {
        Box::new(Carried(self))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}] {} SQLSTATE: {}", self.class(), self.message(), self.sqlstate())?;
        match self.0.line_and_column {
            Some((line, column)) => write!(f, "; line {line} pos {column}"),
            None => Ok(()),
        }
    }
}

#[derive(Debug)]
struct Carried(Error);

impl fmt::Display for Carried {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Carried {}

impl<E: std::error::Error + 'static> From<E> for Error {
    fn from(error: E) -> Self {
        classify(&error)
    }
}

fn classify(outer: &(dyn std::error::Error + 'static)) -> Error {
    for cause in std::iter::successors(Some(outer), |cause| cause.source()) {
        if let Some(Carried(error)) = cause.downcast_ref() {
            return error.clone();
        }
        if let Some(io) = cause.downcast_ref::<std::io::Error>() {
            return match io.get_ref().and_then(|inner| inner.downcast_ref()) {
                Some(Carried(error)) => error.clone(),
                None => Error::new("IO_ERROR", outer.to_string()),
            };
        }
        match cause.downcast_ref() {
            Some(ArrowError::DivideByZero) => return Error::new("DIVIDE_BY_ZERO", "Division by zero."),
            Some(ArrowError::ArithmeticOverflow(what)) => return Error::new("ARITHMETIC_OVERFLOW", what.clone()),
            _ => {}
        }
    }
    Error::internal(outer.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn survives_a_trip_through_a_library() {
        let error = error!("DIVIDE_BY_ZERO", "Division by zero.");
        assert_eq!(Error::from(ArrowError::ExternalError(error.clone().boxed())), error);
        assert_eq!(Error::from(std::io::Error::other(error.clone().boxed())), error);
    }

    #[test]
    fn shows_class_state_and_innermost_place() {
        let error = error!("UNRESOLVED_COLUMN.WITH_SUGGESTION", "No `x`.").at(12).at(0).located_in("SELECT\n é, x");
        assert_eq!(error.to_string(), "[UNRESOLVED_COLUMN.WITH_SUGGESTION] No `x`. SQLSTATE: 42703; line 2 pos 4");
    }
}
