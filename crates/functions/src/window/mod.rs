//! Functions that exist only with OVER: ranks, and values from other rows.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::functions_window::{cume_dist, lead_lag, nth_value, ntile, rank, row_number};
use datafusion::logical_expr::{Expr, WindowFrame, WindowUDF, cast, lit, when};
use firesteel_common::{DataType, Result, bail};

use crate::{Call, Function, Kind, Modifier, Typed};

pub(crate) fn functions() -> Vec<Function> {
    // Spark lets the ranks have arguments, and ignores them.
    let ranking = |name, arity, shown: &'static str, function: fn() -> Arc<WindowUDF>, returns: DataType| {
        Function::new(Kind::Window, name, arity, move |call| {
            Ok(ranked(call, function(), Vec::new(), returns.clone()).with_label(shown))
        })
    };
    let shift = |name| Function::new(Kind::Window, name, 1..=3, resolve_shift).takes(&[Modifier::IgnoreNulls]);
    vec![
        ranking("row_number", 0..=0, "row_number()", row_number::row_number_udwf, DataType::Int)
            .doc("", "The number of the row in its partition, from 1."),
        ranking("rank", 0..=usize::MAX, "RANK()", rank::rank_udwf, DataType::Int)
            .doc("", "One more than the number of rows that come before this one and its ties."),
        ranking("dense_rank", 0..=usize::MAX, "DENSE_RANK()", rank::dense_rank_udwf, DataType::Int)
            .doc("", "The rank, with no gaps after ties."),
        ranking("percent_rank", 0..=usize::MAX, "PERCENT_RANK()", rank::percent_rank_udwf, DataType::Double)
            .doc("", "The rank, scaled to run from 0 to 1."),
        ranking("cume_dist", 0..=0, "cume_dist()", cume_dist::cume_dist_udwf, DataType::Double)
            .doc("", "The fraction of the rows that come before this one or tie with it."),
        Function::new(Kind::Window, "ntile", 0..=1, resolve_ntile)
            .doc("n", "Which of `n` equal runs of the partition the row is in, from 1."),
        shift("lag").doc("expr[, offset[, default]]", "The value `offset` rows before this one."),
        shift("lead").doc("expr[, offset[, default]]", "The value `offset` rows after this one."),
        Function::new(Kind::Window, "nth_value", 2..=2, resolve_nth_value)
            .takes(&[Modifier::IgnoreNulls])
            .doc("expr, n", "The value on row `n` of the frame, counted from 1."),
    ]
}

/// The frame that Spark gives a call of `name` whatever its window says, as a column's name shows it.
pub fn frame_label(name: &str, args: &[Typed]) -> Option<String> {
    match name {
        "row_number" | "rank" | "dense_rank" | "percent_rank" | "ntile" => {
            Some("ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW".to_owned())
        }
        "cume_dist" => Some("RANGE BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW".to_owned()),
        "lag" | "lead" => {
            let offset = args.get(1).map_or("1", |offset| &offset.label);
            let offset = match (name, offset.parse::<i64>()) {
                ("lag", Ok(rows)) => rows.saturating_neg().to_string(),
                _ => offset.to_owned(),
            };
            Some(format!("ROWS BETWEEN {offset} FOLLOWING AND {offset} FOLLOWING"))
        }
        _ => None,
    }
}

/// These functions look at no frame. One of rows is the cheapest to keep, and suits any ORDER BY.
fn ignore_frame(call: &mut Call<'_>) {
    if let Some(over) = &mut call.modifiers.over {
        over.frame = WindowFrame::new(Some(true));
    }
}

fn ranked(mut call: Call<'_>, function: Arc<WindowUDF>, args: Vec<Expr>, returns: DataType) -> Typed {
    ignore_frame(&mut call);
    let rank = call.window(function.into(), args, returns).with_nullable(false);
    match rank.data_type {
        // DataFusion counts in unsigned 64 bits.
        DataType::Int => Typed { expr: cast(rank.expr, rank.data_type.to_arrow()), ..rank },
        _ => rank,
    }
}

fn positive_at(call: &Call<'_>, index: usize) -> Result<Expr> {
    match call.constant_at(index)? {
        ScalarValue::Int32(Some(value @ 1..)) => Ok(lit(i64::from(value))),
        ScalarValue::Int32(_) => {
            bail!("DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE", "Cannot resolve \"{}\": `n` must be 1 or more.", call.label())
        }
        _ => Err(call.wrong_type(index, "INT")),
    }
}

fn resolve_ntile(call: Call<'_>) -> Result<Typed> {
    let call = call.with_defaults(&[Typed::int(1)]);
    let (label, runs) = (call.label(), positive_at(&call, 0)?);
    Ok(ranked(call, ntile::ntile_udwf(), vec![runs], DataType::Int).with_label(label))
}

fn resolve_nth_value(mut call: Call<'_>) -> Result<Typed> {
    call.expect_at(1, &DataType::Int)?;
    let (value, n) = (call.args[0].clone(), positive_at(&call, 1)?);
    let nulls = if call.modifiers.ignore_nulls == Some(true) { " ignore nulls" } else { "" };
    let nth = call.window(nth_value::nth_value_udwf().into(), vec![value.expr, n], value.data_type);
    Ok(nth.with_label(format!("{}{nulls}", call.label())))
}

fn resolve_shift(call: Call<'_>) -> Result<Typed> {
    let mut call = call.with_defaults(&[Typed::int(1), Typed::null(DataType::Null)?]);
    let returns = call.args[0].data_type.clone();
    call.expect_at(1, &DataType::Int)?;
    call.expect_at(2, &returns)?;
    let ScalarValue::Int32(Some(offset)) = call.constant_at(1)? else { return Err(call.wrong_type(1, "a number")) };
    ignore_frame(&mut call);
    if offset == 0 {
        call.modifiers.ignore_nulls = None;
    }
    let function = if call.name == "lag" { lead_lag::lag_udwf() } else { lead_lag::lead_udwf() };
    let shift = |value: &Expr, default: Option<ScalarValue>| {
        let args = [value.clone(), lit(i64::from(offset))].into_iter().chain(default.map(lit));
        call.window(Arc::clone(&function).into(), args.collect(), returns.clone()).expr
    };
    let (value, default) = (&call.args[0].expr, &call.args[2]);
    let shifted = match default.constant()? {
        Some(default) => shift(value, Some(default).filter(|default| !default.is_null())),
        // DataFusion takes only a constant default, so a second shift finds out whether there is such a row.
        None => {
            let marker = if call.modifiers.ignore_nulls == Some(true) { value.clone() } else { lit(true) };
            when(shift(&marker, None).is_null(), default.expr.clone()).otherwise(shift(value, None))?
        }
    };
    Ok(Typed::new(shifted, returns).with_label(call.label()))
}
