//! `+ - * / % div`, `pmod` and their `try_` forms, on numbers. Dates and intervals are passed on.

use arrow::array::ArrayRef;
use firesteel_common::{DataType, Error, Result, error};
use num_traits::{Float, PrimInt, WrappingAdd, WrappingMul, WrappingNeg, WrappingSub};

use super::{decimal, operands, sign};
use crate::cast::cast;
use crate::kernel::{Number, Options, with_integer};
use crate::{Call, Context, Fails, Function, Inputs, Mode, Typed, datetime};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Op {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Quotient,
    PositiveRemainder,
}

impl Op {
    /// The name of the row that holds its kernel.
    pub fn name(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
            Self::Quotient => "div",
            Self::PositiveRemainder => "pmod",
        }
    }

    pub fn divides(self) -> bool {
        !matches!(self, Self::Add | Self::Subtract | Self::Multiply)
    }

    pub fn by_zero(self) -> Error {
        let cure = "to get NULL, or set spark.sql.ansi.enabled=false.";
        match self {
            Self::Divide | Self::Quotient => error!("DIVIDE_BY_ZERO", "Division by zero. Use try_divide {cure}"),
            _ => error!("REMAINDER_BY_ZERO", "Remainder by zero. Use try_mod {cure}"),
        }
    }
}

pub(super) fn functions() -> Vec<Function> {
    let row = |op: Op| {
        Function::scalar(op.name(), 2..=2, move |call| binary(op, call))
            .kernel(move |inputs| compute(op, inputs))
            .fails(Fails::InAnsiMode)
    };
    let signed = |op: Op| Function {
        arity: 1..=2,
        resolver: Some(Box::new(move |call| match call.args.len() {
            1 => sign::prefix(call),
            _ => binary(op, call),
        })),
        ..row(op)
    };
    let lenient = |name, op: Op, help| {
        let resolve = move |call: Call<'_>| {
            let context = call.context.with_mode(Mode::Try);
            binary(op, Call { context: &context, ..call })
        };
        Function::scalar(name, 2..=2, resolve).doc("a, b", help)
    };
    vec![
        signed(Op::Add).doc("a, b", "The sum."),
        signed(Op::Subtract).doc("a, b", "The difference."),
        row(Op::Multiply).doc("a, b", "The product."),
        row(Op::Divide).doc("a, b", "The quotient: a DOUBLE, unless an operand is a DECIMAL or an interval."),
        row(Op::Remainder).aliases(&["mod"]).doc("a, b", "The remainder, with the sign of `a`."),
        row(Op::Quotient).doc("a, b", "The whole part of the quotient, as a BIGINT."),
        row(Op::PositiveRemainder).doc("a, b", "The remainder, which is not negative if `b` is positive."),
        lenient("try_add", Op::Add, "The sum, or NULL on overflow."),
        lenient("try_subtract", Op::Subtract, "The difference, or NULL on overflow."),
        lenient("try_multiply", Op::Multiply, "The product, or NULL on overflow."),
        lenient("try_divide", Op::Divide, "The quotient, or NULL on overflow or if `b` is zero."),
        lenient("try_mod", Op::Remainder, "The remainder, or NULL if `b` is zero."),
    ]
}

fn binary(op: Op, call: Call<'_>) -> Result<Typed> {
    let (label, context) = (operands::label(&call), call.context);
    let [left, right] = operands::pair(call.args)?;
    if let Some(result) = datetime::arithmetic::resolve(op.name(), &left, &right, context)? {
        let keeps_label = !result.label.is_empty() && context.mode != Mode::Try;
        return Ok(if keeps_label { result } else { result.with_label(label) });
    }
    let nullable = left.nullable || right.nullable || op.divides() || context.mode == Mode::Try;
    let (args, returns) = coerce(op, left, right, &label, context)?;
    let nullable = nullable || (matches!(returns, DataType::Decimal(..)) && context.mode != Mode::Ansi);
    let result = match cannot_fail(op, &args, &returns) {
        // Outside ANSI mode a kernel is known not to fail, so the optimizer is free to move it.
        true => context.with_mode(Mode::Legacy).run(op.name(), args, returns),
        false => context.run(op.name(), args, returns),
    };
    Ok(result?.with_label(label).with_nullable(nullable))
}

/// The operands as the kernel takes them, and the type of the result.
fn coerce(op: Op, left: Typed, right: Typed, label: &str, context: &Context) -> Result<(Vec<Typed>, DataType)> {
    if let Some([a, b]) = operands::decimal_types(&left, &right) {
        let as_decimal = |operand, (precision, scale)| cast(operand, &DataType::Decimal(precision, scale), context);
        return Ok((vec![as_decimal(left, a)?, as_decimal(right, b)?], decimal::result_type(op, a, b, context)));
    }
    let common = operands::common_type(&left.data_type, &right.data_type, context)
        .ok_or_else(|| operands::different_types(label, &left.data_type, &right.data_type))?;
    let to = match (op, &common) {
        (Op::Quotient, DataType::Null) => DataType::Long,
        (Op::Quotient, _) if common.is_integral() => DataType::Long,
        (Op::Quotient, _) => return Err(operands::wrong_type(label, "integers, decimals or intervals", &common)),
        (_, DataType::Null) => DataType::Double,
        _ if !common.is_numeric() => return Err(operands::wrong_type(label, "numbers", &common)),
        (Op::Divide, _) => DataType::Double,
        _ => common.clone(),
    };
    // A string goes through the common type: in ANSI mode '1.5' / 2 is an error.
    let convert = |operand: Typed| match operand.data_type.is_string() {
        true => cast(cast(operand, &common, context)?, &to, context),
        false => cast(operand, &to, context),
    };
    Ok((vec![convert(left)?, convert(right)?], to))
}

fn cannot_fail(op: Op, args: &[Typed], returns: &DataType) -> bool {
    let harmless_divisor = || {
        let divisor =
            args[1].expr.as_literal().and_then(|value| value.cast_to(&arrow::datatypes::DataType::Float64).ok());
        matches!(divisor, Some(datafusion::common::ScalarValue::Float64(Some(value))) if value > 0.0)
    };
    let cannot_overflow = match (&args[0].data_type, &args[1].data_type) {
        (DataType::Decimal(p1, s1), DataType::Decimal(p2, s2)) => {
            decimal::cannot_overflow(op, (*p1, *s1), (*p2, *s2), returns)
        }
        _ => returns.is_floating() || op.divides(),
    };
    cannot_overflow && (!op.divides() || harmless_divisor())
}

fn compute(op: Op, inputs: &Inputs<'_>) -> Result<ArrayRef> {
    match &inputs.options.types[..] {
        [DataType::Decimal(p1, s1), DataType::Decimal(p2, s2)] => decimal::compute(op, (*p1, *s1), (*p2, *s2), inputs),
        [DataType::Float, _] => floats::<f32>(op, inputs),
        [DataType::Double, _] => floats::<f64>(op, inputs),
        _ => with_integer!(inputs.options.returns, T => integers::<T>(op, inputs)),
    }
}

fn floats<T: Number + Float>(op: Op, inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let by_zero = &|_: T, _: T| inputs.fail(|| op.by_zero());
    let positive = |remainder: T, b: T| if remainder < T::zero() { (remainder + b) % b } else { remainder };
    match op {
        Op::Add => inputs.zip_numbers(|a: T, b: T| Some(a + b), by_zero),
        Op::Subtract => inputs.zip_numbers(|a: T, b: T| Some(a - b), by_zero),
        Op::Multiply => inputs.zip_numbers(|a: T, b: T| Some(a * b), by_zero),
        Op::Divide | Op::Quotient => inputs.zip_numbers(|a: T, b: T| (!b.is_zero()).then(|| a / b), by_zero),
        Op::Remainder => inputs.zip_numbers(|a: T, b: T| (!b.is_zero()).then(|| a % b), by_zero),
        Op::PositiveRemainder => inputs.zip_numbers(|a: T, b: T| (!b.is_zero()).then(|| positive(a % b, b)), by_zero),
    }
}

fn integers<T>(op: Op, inputs: &Inputs<'_>) -> Result<ArrayRef>
where
    T: Number + PrimInt + WrappingAdd + WrappingSub + WrappingMul + WrappingNeg + Into<i64>,
{
    let unusual = &|a: T, b: T| match op {
        _ if op.divides() && b.is_zero() => inputs.fail(|| op.by_zero()),
        // The rest overflowed. For a division, that is the least value by -1.
        Op::Remainder | Op::PositiveRemainder => Ok(Some(T::zero())),
        _ if inputs.options.mode != Mode::Legacy => inputs.fail(|| overflow(op, a.into(), b.into(), inputs.options)),
        Op::Add => Ok(Some(a.wrapping_add(&b))),
        Op::Subtract => Ok(Some(a.wrapping_sub(&b))),
        Op::Multiply => Ok(Some(a.wrapping_mul(&b))),
        Op::Divide | Op::Quotient => Ok(Some(a.wrapping_neg())),
    };
    let remainder = |a: T, b: T| a.checked_div(&b).map(|quotient| a - quotient * b);
    let positive = |rest: T, b: T| match size_of::<T>() {
        _ if rest >= T::zero() => Some(rest),
        // Java adds bytes and shorts as ints, so only the wider types wrap.
        1 | 2 => T::from((Into::<i64>::into(rest) + Into::<i64>::into(b)) % Into::<i64>::into(b)),
        _ => remainder(rest.wrapping_add(&b), b),
    };
    // Unlike `checked_add`, a test of the signs is vectorized.
    let add = |a: T, b: T| Some(a.wrapping_add(&b)).filter(|sum| (a ^ *sum) & (b ^ *sum) >= T::zero());
    let subtract = |a: T, b: T| Some(a.wrapping_sub(&b)).filter(|rest| (a ^ b) & (a ^ *rest) >= T::zero());
    match op {
        Op::Add => inputs.zip_numbers(add, unusual),
        Op::Subtract => inputs.zip_numbers(subtract, unusual),
        Op::Multiply => inputs.zip_numbers(|a: T, b: T| a.checked_mul(&b), unusual),
        Op::Divide | Op::Quotient => inputs.zip_numbers(|a: T, b: T| a.checked_div(&b), unusual),
        Op::Remainder => inputs.zip_numbers(remainder, unusual),
        Op::PositiveRemainder => inputs.zip_numbers(|a: T, b: T| positive(remainder(a, b)?, b), unusual),
    }
}

fn overflow(op: Op, a: i64, b: i64, options: &Options) -> Error {
    let narrow = matches!(options.returns, DataType::Byte | DataType::Short);
    Error::new(
        if narrow { "BINARY_ARITHMETIC_OVERFLOW" } else { "ARITHMETIC_OVERFLOW" },
        format!(
            "{a} {} {b} does not fit {}. Cast an operand to a wider type, or use a try_ function to get NULL.",
            op.name(),
            options.returns.sql()
        ),
    )
}
