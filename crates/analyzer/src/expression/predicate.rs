//! Conditions: the padding of CHAR columns in comparisons, LIKE ANY and LIKE ALL, and the check that a filter is boolean.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;
use firesteel_common::{DataType, Result, error};
use firesteel_functions::Typed;
use firesteel_syntax::ast;

use crate::analyzer::Analyzer;
use crate::scope::{Clause, Env, Names, Scope};

/// As in Spark, BETWEEN is not among them.
const COMPARISONS: [&str; 8] = ["=", "<=>", "!=", "<", "<=", ">", ">=", "in"];

#[derive(Clone, Copy)]
pub(super) struct QuantifiedLike {
    pub ignore_case: bool,
    pub all: bool,
    pub negated: bool,
}

impl Analyzer<'_> {
    /// The condition of a WHERE clause over `input`.
    pub fn condition(&self, expr: &ast::Expr, input: &Names<'_>, env: Env<'_>) -> Result<Expr> {
        let condition = self.expression(expr, Scope::new(env, Clause::Where, input))?;
        if condition.data_type == DataType::Boolean {
            return Ok(condition.expr);
        }
        Err(error!(
            "DATATYPE_MISMATCH.FILTER_NOT_BOOLEAN",
            "The condition \"{}\" is {}, not BOOLEAN. Compare it with something, or cast it.",
            condition.label,
            condition.data_type.sql()
        )
        .at(expr.offset))
    }

    pub fn operator(&self, name: &str, mut operands: Vec<Typed>) -> Result<Typed> {
        if COMPARISONS.contains(&name) && operands.iter().any(|operand| self.char_length(operand).is_some()) {
            operands = self.pad_to_longest(operands)?;
        }
        if let ("between", [value, ..]) = (name, operands.as_slice()) {
            self.count_copies(&value.expr, 1)?;
        }
        self.context.call(name, operands)
    }

    /// The `n` of a CHAR(n) column.
    fn char_length(&self, value: &Typed) -> Option<u32> {
        let (Expr::Column(column) | Expr::OuterReferenceColumn(_, column)) = &value.expr else { return None };
        if !value.data_type.is_string() {
            return None;
        }
        match self.as_slot(&Expr::Column(column.clone()))?.declared {
            Some(DataType::Char(length)) => Some(length),
            _ => None,
        }
    }

    /// Trailing spaces do not count where CHAR columns are compared with each other or with constants.
    fn pad_to_longest(&self, operands: Vec<Typed>) -> Result<Vec<Typed>> {
        let mut lengths = Vec::with_capacity(operands.len());
        for operand in &operands {
            lengths.push(match self.char_length(operand) {
                Some(length) => Some(length),
                None => match operand.constant()? {
                    Some(ScalarValue::Utf8View(Some(text))) => u32::try_from(text.chars().count()).ok(),
                    Some(value) if value.is_null() => None,
                    _ => return Ok(operands),
                },
            });
        }
        let longest = lengths.iter().flatten().copied().max().unwrap_or_default();
        let padded = operands.into_iter().zip(lengths).map(|(operand, length)| match length {
            Some(length) if length < longest => self.padded(operand, longest),
            _ => Ok(operand),
        });
        padded.collect()
    }

    /// `value`, which is no longer than `length`, with spaces added to make it that long.
    pub fn padded(&self, value: Typed, length: u32) -> Result<Typed> {
        let label = value.label.clone();
        Ok(self.context.call("rpad", vec![value, Typed::int(i32::try_from(length)?)])?.with_label(label))
    }

    pub(super) fn quantified_like(&self, like: QuantifiedLike, value: Typed, patterns: Vec<Typed>) -> Result<Typed> {
        let QuantifiedLike { ignore_case, all, negated } = like;
        self.count_copies(&value.expr, patterns.len().saturating_sub(1))?;
        let constant = patterns.iter().all(|pattern| pattern.is_foldable() && pattern.data_type.is_string());
        let tests = patterns.into_iter().map(|pattern| {
            let test = self.context.call(if ignore_case { "ilike" } else { "like" }, vec![value.clone(), pattern])?;
            if negated { self.context.call("not", vec![test]) } else { Ok(test) }
        });
        let result = self.combine(if all { "and" } else { "or" }, tests.collect::<Result<_>>()?)?;
        if !constant {
            return Ok(result);
        }
        let value = if ignore_case { format!("lower({})", value.label) } else { value.label };
        let (not, quantifier) = (if negated { "not" } else { "" }, if all { "all" } else { "any" });
        Ok(result.with_label(format!("{not}like{quantifier}({value})")))
    }

    /// `and` or `or` over any number of conditions.
    pub fn combine(&self, connective: &str, mut conditions: Vec<Typed>) -> Result<Typed> {
        match conditions.len() {
            0 | 1 => Ok(conditions.pop().unwrap_or_else(|| Typed::boolean(connective == "and"))),
            _ => self.context.call(connective, conditions),
        }
    }
}
