//! Comparisons, IN and BETWEEN. They resolve to DataFusion's own expressions, and a constant takes the column's type
//! where that loses nothing, so that files are pruned by them.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{ColumnarValue, Expr, Operator, binary_expr};
use datafusion::physical_expr_common::datum::apply_cmp;
use firesteel_common::{DataType, Result};
use itertools::Itertools;

use super::key::{check_orderable, key_array, normalized, sort_key};
use super::{logic, operands};
use crate::cast::{cast, cast_array, same_structure};
use crate::coercion::{self, is_atomic, is_interval};
use crate::{Call, Context, Function, Mode, Typed, decimal};

pub(super) fn functions() -> Vec<Function> {
    let row = |name, op, help| {
        Function::scalar(name, 2..=2, move |call| compare(op, name, call.args, call.context)).doc("a, b", help)
    };
    vec![
        row("=", Operator::Eq, "Whether the values are equal.").aliases(&["=="]),
        row("<=>", Operator::IsNotDistinctFrom, "Whether the values are equal or both NULL."),
        row("<", Operator::Lt, "Whether `a` is less than `b`."),
        row("<=", Operator::LtEq, "Whether `a` is at most `b`."),
        row(">", Operator::Gt, "Whether `a` is greater than `b`."),
        row(">=", Operator::GtEq, "Whether `a` is at least `b`."),
        Function::scalar("!=", 2..=2, |call| {
            let unequal = compare(Operator::NotEq, "=", call.args, call.context)?;
            Ok(Typed { label: format!("(NOT {})", unequal.label), ..unequal })
        })
        .aliases(&["<>"])
        .doc("a, b", "Whether the values differ."),
        Function::scalar("equal_null", 2..=2, |call| Ok(call.context.call("<=>", call.args)?.with_label("")))
            .doc("a, b", "Whether the values are equal or both NULL."),
        Function::scalar("in", 1..=usize::MAX, is_in)
            .doc("expr, item, ...", "Whether the value equals one of the items."),
        Function::scalar("between", 3..=3, between)
            .doc("expr, low, high", "Whether the value is from `low` to `high`, both included."),
    ]
}

fn compare(op: Operator, symbol: &str, args: Vec<Typed>, context: &Context) -> Result<Typed> {
    let [mut left, mut right] = operands::pair(args)?;
    round_bound(&left, op, &mut right);
    round_bound(&right, op.swap().unwrap_or(op), &mut left);
    let label = operands::infix(&left, symbol, &right);
    let common = comparison_type(op, &left, &right, context)
        .ok_or_else(|| operands::different_types(&label, &left.data_type, &right.data_type))?;
    check_orderable(&common, &label)?;
    let nullable = op != Operator::IsNotDistinctFrom && (left.nullable || right.nullable);
    let varying = usize::from(matches!(left.expr, Expr::Literal(..)) || left.is_foldable());
    let [left, right] = operands::pair(keys(vec![left, right], varying, &common, context)?)?;
    Ok(Typed::new(binary_expr(left.expr, op, right.expr), DataType::Boolean).with_label(label).with_nullable(nullable))
}

/// Turns the bound in `integer < 1.5` into 2, as Spark does. It shows in the label.
fn round_bound(value: &Typed, op: Operator, bound: &mut Typed) {
    let Expr::Literal(ScalarValue::Decimal128(Some(unscaled), _, scale), _) = bound.expr else { return };
    if !value.data_type.is_integral() || bound.label.parse::<f64>().is_err() {
        return;
    }
    let unit = decimal::pow10(scale.cast_unsigned());
    let rounded = match op {
        Operator::Gt | Operator::LtEq => unscaled.div_euclid(unit),
        Operator::Lt | Operator::GtEq => -(-unscaled).div_euclid(unit),
        _ => return,
    };
    if let Ok(rounded) = i64::try_from(rounded) {
        *bound = Typed::long(rounded);
    }
}

/// The type in which `left op right` is compared.
pub(super) fn comparison_type(op: Operator, left: &Typed, right: &Typed, context: &Context) -> Option<DataType> {
    if let Some([a, b]) = operands::decimal_types(left, right) {
        return Some(decimal::wider_type(a, b));
    }
    let (a, b) = (&left.data_type, &right.data_type);
    let equality = matches!(op, Operator::Eq | Operator::NotEq | Operator::IsNotDistinctFrom);
    let legacy = |a: &DataType, b: &DataType| match b {
        DataType::Decimal(..) if a.is_string() => Some(DataType::Double),
        _ if a.is_string() => Some(b.clone()).filter(|b| is_atomic(b) && !is_interval(b) && !b.is_string()),
        _ => Some(b.clone()).filter(|b| equality && *a == DataType::Boolean && b.is_numeric()),
    };
    match a.is_nested() {
        true => coercion::tightest_type(a, b, context).or_else(|| same_structure(a, b).then(|| a.clone())),
        false if context.ansi_coercion() => coercion::wider_type([a, b], context),
        false => legacy(a, b).or_else(|| legacy(b, a)).or_else(|| coercion::wider_type_without_strings(a, b, context)),
    }
}

/// `values` in a form that Arrow compares as Spark compares them in the type `common`.
/// The one at `varying` keeps its type if the rest are constants that it can hold.
fn keys(mut values: Vec<Typed>, varying: usize, common: &DataType, context: &Context) -> Result<Vec<Typed>> {
    let common = if *common == DataType::Null { &DataType::Boolean } else { common };
    let value = values.remove(varying);
    let mut values: Vec<_> = values.into_iter().map(|other| cast(other, common, context)).try_collect()?;
    let narrowed = widens_exactly(&value.data_type, common)
        .then(|| values.iter().map(|other| narrow(other, &value.data_type, context)).collect::<Option<Vec<_>>>());
    match narrowed.flatten() {
        Some(narrowed) => {
            values = narrowed;
            values.insert(varying, value);
        }
        None => values.insert(varying, cast(value, common, context)?),
    }
    values.into_iter().map(|value| normalized(sort_key(value, context)?, context)).collect()
}

/// Whether the cast keeps distinct values distinct, and in order.
fn widens_exactly(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        _ if from == to => false,
        (DataType::Byte | DataType::Short | DataType::Int, DataType::Double) => true,
        (DataType::Date, DataType::Timestamp | DataType::TimestampNtz) => true,
        _ => (from.is_integral() && to.is_integral() && crate::cast::can_up_cast(from, to)) || decimal::holds(to, from),
    }
}

/// `constant` as a literal of type `to`, if it is one of that type's values.
fn narrow(constant: &Typed, to: &DataType, context: &Context) -> Option<Typed> {
    let wide = constant.constant().ok()??.to_array().ok()?;
    let narrow = cast_array(&wide, &constant.data_type, to, Mode::Ansi, context.zone).ok()?;
    let back = cast_array(&narrow, to, &constant.data_type, Mode::Ansi, context.zone).ok()?;
    let literal = ScalarValue::try_from_array(&narrow, 0).ok().filter(|_| *back == *wide)?;
    Some(Typed::new(Expr::Literal(literal, None), to.clone()))
}

fn is_in(call: Call<'_>) -> Result<Typed> {
    let (args, context) = (call.args, call.context);
    let label = format!("({} IN ({}))", args[0].label, args[1..].iter().map(|item| &item.label).join(", "));
    let types = || args.iter().map(|arg| &arg.data_type);
    let first = &args[0].data_type;
    let common = coercion::wider_type(types(), context)
        .or_else(|| types().all(|other| same_structure(first, other)).then(|| first.clone()))
        .ok_or_else(|| coercion::no_common_type(&args, "in"))?;
    check_orderable(&common, &label)?;
    let nullable = args.iter().any(|arg| arg.nullable);
    let mut items: Vec<_> = keys(args, 0, &common, context)?.into_iter().map(|key| key.expr).collect();
    let value = items.remove(0);
    let expr = match common.is_nested() {
        _ if items.is_empty() => Expr::Literal(false.into(), None),
        true => logic::balanced(items.into_iter().map(|item| value.clone().eq(item)).collect(), &Expr::or)?,
        false => value.in_list(items, false),
    };
    Ok(Typed::new(expr, DataType::Boolean).with_label(label).with_nullable(nullable))
}

fn between(call: Call<'_>) -> Result<Typed> {
    let context = call.context;
    let bound = |name, index: usize| context.call(name, vec![call.args[0].clone(), call.args[index].clone()]);
    Ok(context.call("and", vec![bound(">=", 1)?, bound("<=", 2)?])?.with_label(""))
}

/// `left op right` on each row of two arrays of one type.
pub(super) fn compare_arrays(
    left: &ArrayRef,
    op: Operator,
    right: &ArrayRef,
    data_type: &DataType,
) -> Result<BooleanArray> {
    if *data_type == DataType::Null {
        return Ok(BooleanArray::new_null(left.len()));
    }
    let key = |array| key_array(array, data_type).map(ColumnarValue::Array);
    Ok(apply_cmp(op, &key(left)?, &key(right)?)?.to_array(left.len())?.as_boolean().clone())
}
