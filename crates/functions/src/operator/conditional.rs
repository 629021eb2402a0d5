//! CASE, and the functions that choose among their arguments.

use arrow::array::{Array, ArrayRef, new_null_array};
use arrow::compute::{is_null, nullif, or_kleene};
use datafusion::logical_expr::{Case, Expr, Operator};
use firesteel_common::{DataType, Result};
use itertools::Itertools;

use super::comparison::{compare_arrays, comparison_type};
use super::key::check_orderable;
use super::{can_fail, operands};
use crate::cast::{cast, cast_array};
use crate::kernel::{Options, choose};
use crate::{Call, Context, Fails, Function, Inputs, Mode, Typed, coercion};

const ANY: usize = usize::MAX;

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::scalar("when", 2..=ANY, case_when)
            .aliases(&["case"])
            .doc("condition, value, ...[, otherwise]", "CASE WHEN: the value after the first true condition."),
        Function::scalar("if", 3..=3, |mut call| {
            if call.args[0].data_type == DataType::Null {
                call.expect_at(0, &DataType::Boolean)?;
            }
            let label = format!("({})", call.label_as("IF"));
            Ok(case_when(call)?.with_label(label))
        })
        .doc("condition, a, b", "`a` if the condition is true, and otherwise `b`."),
        Function::scalar("coalesce", 1..=ANY, coalesce)
            .kernel(first_present)
            .fails(Fails::Never)
            .doc("expr, ...", "The first value that is not NULL."),
        Function::scalar("nvl", 2..=2, coalesce).aliases(&["ifnull"]).doc("a, b", "`a`, or `b` if that is NULL."),
        Function::scalar("zeroifnull", 1..=1, |mut call| {
            call.args.push(Typed::int(0));
            coalesce(call)
        })
        .doc("expr", "The value, or 0 if it is NULL."),
        Function::scalar("nvl2", 3..=3, |mut call| {
            let present = call.context.call("isnotnull", vec![call.args.remove(0)])?;
            call.args.insert(0, present);
            Ok(case_when(call)?.with_label(""))
        })
        .doc("expr, a, b", "`a` if the value is not NULL, and otherwise `b`."),
        Function::scalar("nullif", 2..=2, null_if)
            .kernel(null_if_equal)
            .fails(Fails::If(|options| options.mode == Mode::Ansi && options.types[0] != options.types[1]))
            .doc("a, b", "`a`, or NULL if it equals `b`."),
        Function::scalar("nullifzero", 1..=1, |mut call| {
            call.args.push(Typed::int(0));
            null_if(call)
        })
        .doc("expr", "The value, or NULL if it is zero."),
        Function::scalar("nanvl", 2..=2, nanvl).doc("a, b", "`a`, or `b` if that is NaN."),
        Function::scalar("greatest", 2..=ANY, extreme)
            .kernel(|inputs| pick_extreme(inputs, Operator::Gt))
            .fails(Fails::Never)
            .doc("expr, ...", "The greatest value that is not NULL."),
        Function::scalar("least", 2..=ANY, extreme)
            .kernel(|inputs| pick_extreme(inputs, Operator::Lt))
            .fails(Fails::Never)
            .doc("expr, ...", "The least value that is not NULL."),
    ]
}

fn case(branches: impl Iterator<Item = (Expr, Expr)>, otherwise: Option<Expr>) -> Expr {
    let branches = branches.map(|(condition, value)| (Box::new(condition), Box::new(value))).collect();
    Expr::Case(Case::new(None, branches, otherwise.map(Box::new)))
}

fn case_when(call: Call<'_>) -> Result<Typed> {
    let branches = call.args.len() / 2;
    let is_condition = |index: usize| index.is_multiple_of(2) && index < branches * 2;
    if let Some(index) = (0..branches * 2).step_by(2).find(|index| call.args[*index].data_type != DataType::Boolean) {
        return Err(call.wrong_type(index, "BOOLEAN"));
    }
    let parts = call.args.chunks(2).map(|part| match part {
        [condition, value] => format!("WHEN {} THEN {}", condition.label, value.label),
        _ => format!("ELSE {}", part[0].label),
    });
    let label = format!("CASE {} END", parts.format(" "));
    let (conditions, values): (Vec<_>, Vec<_>) = call.args.into_iter().enumerate().partition_map(|(index, arg)| {
        if is_condition(index) { itertools::Either::Left(arg.expr) } else { itertools::Either::Right(arg) }
    });
    let (mut values, returns) = coercion::widen(values, call.name, call.context)?;
    let nullable = values.len() == branches || values.iter().any(|value| value.nullable);
    let otherwise = values.split_off(branches).pop().map(|value| value.expr);
    let expr = case(conditions.into_iter().zip(values.into_iter().map(|value| value.expr)), otherwise);
    Ok(Typed::new(expr, returns).with_label(label).with_nullable(nullable))
}

fn coalesce(call: Call<'_>) -> Result<Typed> {
    let (mut values, returns) = coercion::widen(call.args, call.name, call.context)?;
    let nullable = values.iter().all(|value| value.nullable);
    // A CASE spares the rows that an earlier value settles, but evaluates that value twice.
    let lazy = values[1..].iter().any(|value| can_fail(&value.expr));
    let result = if lazy {
        let otherwise = values.pop().map(|value| value.expr);
        let branches = values.into_iter().map(|value| (value.expr.clone().is_not_null(), value.expr));
        Typed::new(case(branches, otherwise), returns)
    } else {
        call.context.run("coalesce", values, returns)?
    };
    Ok(result.with_nullable(nullable))
}

fn first_present(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let mut result = inputs.array(0)?;
    for index in 1..inputs.count() {
        result = match result.logical_null_count() {
            0 => break,
            nulls if nulls == inputs.rows => inputs.array(index)?,
            _ => choose(&is_null(&result)?, &inputs.array(index)?, &result)?,
        };
    }
    Ok(result)
}

fn null_if(call: Call<'_>) -> Result<Typed> {
    let (label, context) = (call.label(), call.context);
    let [value, other] = operands::pair(call.args)?;
    let common = comparison_type(Operator::Eq, &value, &other, context)
        .ok_or_else(|| operands::different_types(&label, &value.data_type, &other.data_type))?;
    check_orderable(&common, &label)?;
    let returns = value.data_type.clone();
    context.run("nullif", vec![value, cast(other, &common, context)?], returns)
}

/// The second argument already has the type that they are compared in.
fn null_if_equal(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let Options { types, mode, zone, .. } = inputs.options;
    if types[0] == DataType::Null {
        return Ok(new_null_array(&types[0].to_arrow(), inputs.rows));
    }
    let value = inputs.array(0)?;
    let comparable = cast_array(&value, &types[0], &types[1], *mode, *zone)?;
    Ok(nullif(&value, &compare_arrays(&comparable, Operator::Eq, &inputs.array(1)?, &types[1])?)?)
}

fn nanvl(call: Call<'_>) -> Result<Typed> {
    let context: &Context = call.context;
    let floats = matches!(
        (&call.args[0].data_type, &call.args[1].data_type),
        (DataType::Float, DataType::Float | DataType::Null)
    );
    let [value, other] = operands::pair(call.expect(&[if floats { DataType::Float } else { DataType::Double }])?.args)?;
    Ok(context.call("if", vec![context.call("isnan", vec![value.clone()])?, other, value])?.with_label(""))
}

fn extreme(call: Call<'_>) -> Result<Typed> {
    let (label, context) = (call.label(), call.context);
    let wider = |common: DataType, arg: &Typed| coercion::wider_type_without_strings(&common, &arg.data_type, context);
    let common = call.args.iter().try_fold(DataType::Null, wider);
    let (args, returns) = coercion::cast_all(call.args, common, call.name, context)?;
    check_orderable(&returns, &label)?;
    let nullable = args.iter().all(|arg| arg.nullable);
    Ok(context.run(call.function.name, args, returns)?.with_nullable(nullable))
}

/// On each row, the first value that no later one beats by `op`.
fn pick_extreme(inputs: &Inputs<'_>, op: Operator) -> Result<ArrayRef> {
    (1..inputs.count()).try_fold(inputs.array(0)?, |best, index| {
        let next = inputs.array(index)?;
        let beaten = or_kleene(&is_null(&best)?, &compare_arrays(&next, op, &best, &inputs.options.returns)?)?;
        choose(&beaten, &next, &best)
    })
}
