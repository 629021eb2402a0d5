//! Arithmetic, comparison, logic and conditionals.

mod arithmetic;
mod bitwise;
mod comparison;
mod conditional;
mod decimal;
mod key;
mod logic;
mod operands;
mod sign;

use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{Expr, Operator};
pub(crate) use key::check_orderable;
pub use key::{is_orderable, key_array, normalize_floats, normalized, sort_key};

use crate::Function;
use crate::kernel::Udf;

pub(crate) fn functions() -> Vec<Function> {
    let files = [
        arithmetic::functions,
        bitwise::functions,
        comparison::functions,
        conditional::functions,
        key::functions,
        logic::functions,
        sign::functions,
    ];
    files.iter().flat_map(|file| file()).collect()
}

/// Whether evaluating `expr` gives an error on some row. Native casts do not: only those that cannot fail are native.
pub fn can_fail(expr: &Expr) -> bool {
    let found = expr.exists(|node| {
        Ok(match node {
            Expr::ScalarFunction(call) => Udf::of(call).is_none_or(Udf::can_fail),
            Expr::BinaryExpr(binary) => matches!(binary.op, Operator::Divide | Operator::Modulo),
            Expr::HigherOrderFunction(_) => true,
            _ => false,
        })
    });
    found.unwrap_or(true)
}
