//! Functions of doubles: roots, powers, logarithms and angles. Where Spark uses Java's `StrictMath`, `libm` gives the
//! same bits.

use std::f64::consts::{E, LN_2, PI};

use firesteel_common::DataType::{self, Double};
use firesteel_common::Result;

use crate::cast::cast;
use crate::coercion::is_interval;
use crate::kernel::map_numbers;
use crate::{Call, Fails, Function, Typed};

pub(super) fn functions() -> Vec<Function> {
    let total = |name, compute: fn(f64) -> f64, help| unary(name, move |x| Some(compute(x))).doc("expr", help);
    let logarithm = |name, above: f64, compute: fn(f64) -> f64, help| {
        unary(name, move |x| if x <= above { None } else { Some(compute(x)) }).doc("expr", help)
    };
    vec![
        constant("e", E).doc("", "Euler's number."),
        constant("pi", PI).doc("", "The ratio of a circle's circumference to its diameter."),
        total("sqrt", f64::sqrt, "The square root."),
        total("cbrt", libm::cbrt, "The cube root."),
        total("exp", libm::exp, "e to the power of the value."),
        total("expm1", libm::expm1, "exp(expr) - 1, accurate near zero."),
        logarithm("ln", 0.0, libm::log, "The natural logarithm."),
        logarithm("log10", 0.0, libm::log10, "The logarithm to base 10."),
        logarithm("log2", 0.0, |x| libm::log(x) / LN_2, "The logarithm to base 2."),
        logarithm("log1p", -1.0, libm::log1p, "ln(1 + expr), accurate near zero."),
        total("sin", f64::sin, "The sine of an angle in radians."),
        total("cos", f64::cos, "The cosine of an angle in radians."),
        total("tan", f64::tan, "The tangent of an angle in radians."),
        total("cot", |x| 1.0 / x.tan(), "The cotangent of an angle in radians."),
        total("sec", |x| 1.0 / x.cos(), "The secant of an angle in radians."),
        total("csc", |x| 1.0 / x.sin(), "The cosecant of an angle in radians."),
        total("asin", libm::asin, "The inverse sine, in radians."),
        total("acos", libm::acos, "The inverse cosine, in radians."),
        total("atan", libm::atan, "The inverse tangent, in radians."),
        total("sinh", libm::sinh, "The hyperbolic sine."),
        total("cosh", libm::cosh, "The hyperbolic cosine."),
        total("tanh", libm::tanh, "The hyperbolic tangent."),
        total("asinh", |x| inverse_hyperbolic(x, 1.0), "The inverse hyperbolic sine."),
        total(
            "acosh",
            |x| if x < 1.0 { f64::NAN } else { inverse_hyperbolic(x, -1.0) },
            "The inverse hyperbolic cosine.",
        ),
        total("atanh", |x| 0.5 * (libm::log1p(x) - libm::log1p(-x)), "The inverse hyperbolic tangent."),
        total("degrees", f64::to_degrees, "Radians as degrees."),
        total("radians", f64::to_radians, "Degrees as radians."),
        total("rint", f64::round_ties_even, "The nearest whole number, and the even one of two."),
        Function {
            resolver: Some(Box::new(signum)),
            ..unary("signum", |x| Some(if x == 0.0 { x } else { x.signum() }))
        }
        .aliases(&["sign"])
        .doc("expr", "-1.0, 0.0 or 1.0, as the number or interval is negative, zero or positive."),
        binary("power", |x, y| Some(power(x, y)))
            .aliases(&["pow"])
            .doc("base, exponent", "The base raised to a power."),
        binary("hypot", |x, y| Some(libm::hypot(x, y)))
            .doc("a, b", "sqrt(a * a + b * b), without overflow on the way."),
        binary("atan2", |y, x| Some(libm::atan2(y + 0.0, x + 0.0)))
            .doc("y, x", "The angle of the point (x, y), in radians."),
        Function {
            arity: 1..=2,
            resolver: Some(Box::new(log)),
            ..binary("log", |base, x| if base <= 0.0 || x <= 0.0 { None } else { Some(libm::log(x) / libm::log(base)) })
        }
        .doc("[base, ]expr", "The logarithm to a base, which is e unless given."),
        Function::scalar("isnan", 1..=1, |call| {
            Ok(call.expect(&[Double])?.run(DataType::Boolean)?.with_nullable(false))
        })
        .kernel(|inputs| inputs.map(|(x,): (Option<f64>,)| Ok(Some(x.is_some_and(f64::is_nan)))))
        .fails(Fails::Never)
        .doc("expr", "Whether the value is NaN."),
    ]
}

fn on_doubles(call: Call<'_>) -> Result<Typed> {
    let label = match call.name {
        "ln" | "pow" | "rint" | "sign" => call.label(),
        name => call.label_as(&name.to_uppercase()),
    };
    Ok(call.expect(&[Double])?.run(Double)?.with_label(label))
}

fn unary(name: &'static str, compute: impl Fn(f64) -> Option<f64> + Send + Sync + 'static) -> Function {
    Function::scalar(name, 1..=1, on_doubles)
        .kernel(move |inputs| map_numbers(&inputs.array(0)?, Double.to_arrow(), &compute, &|_| Ok(None)))
        .fails(Fails::Never)
}

fn binary(name: &'static str, compute: fn(f64, f64) -> Option<f64>) -> Function {
    Function::scalar(name, 2..=2, on_doubles)
        .kernel(move |inputs| inputs.zip_numbers(compute, &|_, _| Ok(None)))
        .fails(Fails::Never)
}

fn constant(name: &'static str, value: f64) -> Function {
    let label = format!("{}()", name.to_uppercase());
    Function::scalar(name, 0..=0, move |_| Ok(Typed::literal(value.into(), Double).with_label(&label)))
}

fn log(mut call: Call<'_>) -> Result<Typed> {
    if call.args.len() == 1 {
        call.args.insert(0, call.context.call("e", Vec::new())?);
    }
    on_doubles(call)
}

fn signum(mut call: Call<'_>) -> Result<Typed> {
    let finest = match call.args[0].data_type {
        DataType::YearMonthInterval(..) => DataType::YEAR_TO_MONTH,
        _ => DataType::DAY_TO_SECOND,
    };
    if is_interval(&call.args[0].data_type) {
        let interval = cast(call.args.remove(0), &finest, call.context)?;
        call.args.push(cast(interval, &DataType::Decimal(38, 6), call.context)?);
    }
    on_doubles(call)
}

/// Unlike C, Java gives NaN for 1 to the power of NaN or infinity.
fn power(base: f64, exponent: f64) -> f64 {
    if base.abs() == 1.0 && !exponent.is_finite() { f64::NAN } else { libm::pow(base, exponent) }
}

/// ln(x + sqrt(x * x + offset)), as Spark works it out.
fn inverse_hyperbolic(x: f64, offset: f64) -> f64 {
    if (x * x).is_infinite() { (libm::log(x.abs()) + LN_2).copysign(x) } else { libm::log(x + (x * x + offset).sqrt()) }
}
