//! Unary minus and plus, and `abs`, on numbers and intervals.

use arrow::array::ArrayRef;
use firesteel_common::{DataType, Result, error};

use crate::coercion::is_interval;
use crate::kernel::{Number, Options, map_numbers, with_integer};
use crate::{Call, Fails, Function, Inputs, Mode, Typed, datetime};

pub(super) fn functions() -> Vec<Function> {
    let fails = Fails::If(|options| options.mode == Mode::Ansi && options.returns.is_integral());
    vec![
        Function::scalar("negative", 1..=1, |call| signed(call, "negative"))
            .kernel(|inputs| flip(inputs, true))
            .fails(fails)
            .doc("expr", "The value with the opposite sign."),
        Function::scalar("positive", 1..=1, |call| prefix(Call { name: "+", ..call })).doc("expr", "The value itself."),
        Function::scalar("abs", 1..=1, |call| match call.args[0].data_type {
            DataType::CalendarInterval => Err(call.wrong_type(0, "a number or an ANSI interval")),
            _ => signed(call, "abs"),
        })
        .kernel(|inputs| flip(inputs, false))
        .fails(fails)
        .doc("expr", "The absolute value of a number or an interval."),
    ]
}

/// `-value` or `+value`.
pub(super) fn prefix(call: Call<'_>) -> Result<Typed> {
    let label = format!("({} {})", call.name, call.args[0].label);
    let result = if call.name == "-" { signed(call, "negative")? } else { Typed { name: None, ..operand(call)? } };
    Ok(result.with_label(label))
}

fn operand(mut call: Call<'_>) -> Result<Typed> {
    let data_type = &call.args[0].data_type;
    if !(data_type.is_numeric() || is_interval(data_type) || *data_type == DataType::CalendarInterval) {
        call.expect_at(0, &DataType::Double)?;
    }
    Ok(call.args.remove(0))
}

fn signed(call: Call<'_>, kernel: &str) -> Result<Typed> {
    let context = call.context;
    let value = operand(call)?;
    let (returns, nullable) = (value.data_type.clone(), value.nullable);
    let result = match kernel {
        _ if returns.is_numeric() => context.run(kernel, vec![value], returns),
        "abs" => datetime::arithmetic::abs(value, context),
        _ => datetime::arithmetic::negate(value, context),
    };
    Ok(result?.with_nullable(nullable))
}

/// Changes the sign of every value, or only of the negative ones.
fn flip(inputs: &Inputs<'_>, all: bool) -> Result<ArrayRef> {
    macro_rules! integers {
        ($native:ty) => {
            each(inputs, |value: $native| if all { value.checked_neg() } else { value.checked_abs() })
        };
    }
    match &inputs.options.returns {
        DataType::Float => each(inputs, |value: f32| Some(if all { -value } else { value.abs() })),
        DataType::Double => each(inputs, |value: f64| Some(if all { -value } else { value.abs() })),
        DataType::Decimal(..) => integers!(i128),
        integral => with_integer!(integral, T => integers!(T)),
    }
}

/// `change` turns down only the least value of a type, which wraps to itself.
fn each<T: Number>(inputs: &Inputs<'_>, change: impl Fn(T) -> Option<T>) -> Result<ArrayRef> {
    let Options { returns, mode, .. } = inputs.options;
    map_numbers(&inputs.array(0)?, returns.to_arrow(), change, &|least| match mode {
        Mode::Legacy => Ok(Some(least)),
        Mode::Try => Ok(None),
        _ => Err(error!("ARITHMETIC_OVERFLOW", "The least {} has no opposite in that type.", returns.sql())),
    })
}
