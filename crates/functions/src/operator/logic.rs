//! AND, OR, NOT and the tests for NULL.

use datafusion::logical_expr::Expr;
use firesteel_common::{DataType, Error, Result};

use super::operands;
use crate::cast::cast;
use crate::{Call, Function, Typed};

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::scalar("and", 2..=usize::MAX, |call| connect(call, "AND", Expr::and))
            .doc("a, b", "Whether both are true."),
        Function::scalar("or", 2..=usize::MAX, |call| connect(call, "OR", Expr::or))
            .doc("a, b", "Whether either is true."),
        Function::scalar("not", 1..=1, not).aliases(&["!"]).doc("expr", "The opposite truth value."),
        Function::scalar("isnull", 1..=1, |call| Ok(test(call, "IS NULL", Expr::is_null)))
            .doc("expr", "Whether the value is NULL."),
        Function::scalar("isnotnull", 1..=1, |call| Ok(test(call, "IS NOT NULL", Expr::is_not_null)))
            .doc("expr", "Whether the value is not NULL."),
    ]
}

/// Joins `items` into a tree whose depth grows with the logarithm of their number.
pub(super) fn balanced<T>(mut items: Vec<T>, join: &impl Fn(T, T) -> T) -> Result<T> {
    if items.len() < 2 {
        return items.pop().ok_or_else(|| Error::internal("an operator has no operands"));
    }
    let right = items.split_off(items.len().div_ceil(2));
    Ok(join(balanced(items, join)?, balanced(right, join)?))
}

fn connect(call: Call<'_>, keyword: &str, join: fn(Expr, Expr) -> Expr) -> Result<Typed> {
    let context = call.context;
    let condition = |operand: Typed| match &operand.data_type {
        DataType::Boolean | DataType::Null => cast(operand, &DataType::Boolean, context),
        string if string.is_string() && context.ansi_coercion() => cast(operand, &DataType::Boolean, context),
        other => Err(operands::wrong_type(&format!("{} {keyword} ...", operand.label), "BOOLEAN", other)),
    };
    balanced(call.args.into_iter().map(condition).collect::<Result<_>>()?, &|left: Typed, right: Typed| {
        let (label, nullable) = (operands::infix(&left, keyword, &right), left.nullable || right.nullable);
        Typed::new(join(left.expr, right.expr), DataType::Boolean).with_label(label).with_nullable(nullable)
    })
}

fn not(call: Call<'_>) -> Result<Typed> {
    let operand = call.expect(&[DataType::Boolean])?.args.remove(0);
    let negated = Typed::new(Expr::Not(Box::new(operand.expr)), DataType::Boolean);
    Ok(negated.with_label(format!("(NOT {})", operand.label)).with_nullable(operand.nullable))
}

fn test(mut call: Call<'_>, words: &str, test: fn(Expr) -> Expr) -> Typed {
    let operand = call.args.remove(0);
    Typed::new(test(operand.expr), DataType::Boolean)
        .with_label(format!("({} {words})", operand.label))
        .with_nullable(false)
}
