//! Operators and functions on the bits of integers.

use std::ops::{BitAnd, BitOr, BitXor};

use firesteel_common::{DataType, Result, bail};

use super::operands;
use crate::cast::cast;
use crate::kernel::with_integer;
use crate::{Call, Fails, Function, Typed};

pub(super) fn functions() -> Vec<Function> {
    macro_rules! combine {
        ($name:literal, $method:ident) => {
            Function::scalar($name, 2..=2, binary).fails(Fails::Never).kernel(|inputs| {
                with_integer!(inputs.options.returns, T => {
                    inputs.zip_numbers(|a: T, b: T| Some(a.$method(b)), &|_, _| Ok(None))
                })
            })
        };
    }
    // Java uses only the low bits of the count, as `wrapping_shl` does.
    macro_rules! shift {
        ($name:literal, $method:ident, $int:ty, $long:ty) => {
            Function::scalar($name, 2..=2, shift).fails(Fails::Never).kernel(|inputs| match inputs.options.returns {
                DataType::Int => inputs.map(|(a, by): (i32, i32)| Ok(Some((a as $int).$method(by as u32) as i32))),
                _ => inputs.map(|(a, by): (i64, i32)| Ok(Some((a as $long).$method(by as u32) as i64))),
            })
        };
    }
    vec![
        combine!("&", bitand).doc("a, b", "The bits that are set in both."),
        combine!("|", bitor).doc("a, b", "The bits that are set in either."),
        combine!("^", bitxor).doc("a, b", "The bits that are set in exactly one."),
        Function::scalar("~", 1..=1, invert)
            .kernel(|inputs| with_integer!(inputs.options.returns, T => inputs.map(|(a,): (T,)| Ok(Some(!a)))))
            .fails(Fails::Never)
            .doc("expr", "The value with every bit flipped."),
        shift!("shiftleft", wrapping_shl, u32, u64).aliases(&["<<"]).doc("base, count", "The bits moved left."),
        shift!("shiftright", wrapping_shr, i32, i64)
            .aliases(&[">>"])
            .doc("base, count", "The bits moved right, keeping the sign."),
        shift!("shiftrightunsigned", wrapping_shr, u32, u64)
            .aliases(&[">>>"])
            .doc("base, count", "The bits moved right, with zeros moved in."),
        Function::scalar("bit_count", 1..=1, bit_count)
            .kernel(|inputs| inputs.map(|(bits,): (i64,)| Ok(Some(bits.count_ones() as i32))))
            .fails(Fails::Never)
            .doc("expr", "How many bits are set in the value as a BIGINT."),
        Function::scalar("bit_get", 2..=2, |mut call| {
            expect_integral(&mut call)?;
            call.expect_at(1, &DataType::Int)?;
            call.run(DataType::Byte)
        })
        .kernel(|inputs| with_integer!(inputs.options.types[0], T => inputs.map(|(bits, at): (T, i32)| bit(bits, at))))
        .aliases(&["getbit"])
        .doc("expr, pos", "The bit at a position, counted from 0 at the lowest."),
    ]
}

fn binary(call: Call<'_>) -> Result<Typed> {
    let (label, context) = (operands::label(&call), call.context);
    let (left, right) = (&call.args[0].data_type, &call.args[1].data_type);
    let common = match operands::common_type(left, right, context) {
        Some(DataType::Null) => DataType::Int,
        Some(common) if common.is_integral() => common,
        Some(other) => return Err(operands::wrong_type(&label, "integers", &other)),
        None => return Err(operands::different_types(&label, left, right)),
    };
    Ok(call.expect(std::slice::from_ref(&common))?.run(common)?.with_label(label))
}

fn expect_integral(call: &mut Call<'_>) -> Result<()> {
    match &call.args[0].data_type {
        DataType::Null => call.expect_at(0, &DataType::Int),
        integral if integral.is_integral() => Ok(()),
        _ => Err(call.wrong_type(0, "an integer")),
    }
}

fn invert(mut call: Call<'_>) -> Result<Typed> {
    expect_integral(&mut call)?;
    let (label, returns) = (format!("~{}", call.args[0].label), call.args[0].data_type.clone());
    Ok(call.run(returns)?.with_label(label))
}

fn shift(call: Call<'_>) -> Result<Typed> {
    let label = operands::label(&call);
    let returns = if call.args[0].data_type == DataType::Long { DataType::Long } else { DataType::Int };
    Ok(call.expect(&[returns.clone(), DataType::Int])?.run(returns)?.with_label(label))
}

fn bit_count(mut call: Call<'_>) -> Result<Typed> {
    if call.args[0].data_type != DataType::Boolean {
        expect_integral(&mut call)?;
    }
    call.args = vec![cast(call.args.remove(0), &DataType::Long, call.context)?];
    call.run(DataType::Int)
}

fn bit<T: Into<i64>>(bits: T, position: i32) -> Result<Option<i8>> {
    let width = 8 * size_of::<T>() as i32;
    if !(0..width).contains(&position) {
        bail!(
            "INVALID_PARAMETER_VALUE.BIT_POSITION_RANGE",
            "A bit position is from 0 to {}, not {position}.",
            width - 1
        );
    }
    Ok(Some((bits.into() >> position) as i8 & 1))
}
