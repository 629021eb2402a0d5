//! What rules need to know about aggregate calls.

use arrow::datatypes::DataType;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{Expr, ExprSchemable};
use firesteel_common::MAX_DECIMAL_PRECISION;
use firesteel_functions::aggregate::merge_function;

use super::literal;
use crate::tree::Columns;

/// The call, unless it has DISTINCT or ORDER BY.
pub fn plain_call(call: &Expr) -> Option<&AggregateFunction> {
    let Expr::AggregateFunction(call) = call else { return None };
    (!call.params.distinct && call.params.order_by.is_empty()).then_some(call)
}

/// What `call` gives for a whole group, given what it gave for each part of the group.
pub fn merging_call(call: &Expr, parts: Expr) -> Option<AggregateFunction> {
    Some(AggregateFunction::new_udf(merge_function(&plain_call(call)?.func)?, vec![parts], false, None, vec![], None))
}

/// Whether it is a sum that a few billion rows can overflow. A part of a group may then overflow where the whole does not.
pub fn can_overflow(call: &Expr, columns: &Columns) -> bool {
    let Expr::AggregateFunction(AggregateFunction { func, params }) = call else { return true };
    let is_narrow = |value: &Expr| match value {
        Expr::Cast(cast) => {
            matches!(cast.expr.get_type(columns), Ok(DataType::Int8 | DataType::Int16 | DataType::Int32))
        }
        other => literal(other).is_some_and(|value| value.cast_to(&DataType::Int32).is_ok()),
    };
    func.name() == "sum"
        && match call.get_type(columns) {
            Ok(DataType::Float64 | DataType::Decimal128(..MAX_DECIMAL_PRECISION, _)) => false,
            Ok(DataType::Int64) => !params.args.iter().all(is_narrow),
            _ => true,
        }
}
