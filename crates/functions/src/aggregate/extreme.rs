//! Aggregates that choose one row of a group: the least, the greatest, the first or the last.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::row::{RowConverter, Rows, SortField};
use datafusion::common::ScalarValue;
use datafusion::functions_aggregate::min_max::{max_udaf, min_udaf};
use datafusion::functions_window::nth_value::{first_value_udwf, last_value_udwf};
use firesteel_common::{DataType, Result};

use super::doubles::compare;
use super::fold::{Fold, State, open};
use super::udaf::{self, row};
use crate::collection::lists::{NULL, pick};
use crate::operator::key_array;
use crate::{Call, Function, Mode, Modifier, Typed, cast};

pub(super) fn functions() -> Vec<Function> {
    let extreme = |name, better| {
        row(name, 1..=1, move |call| {
            call.check_orderable(&call.args[0].data_type)?;
            let label = call.label();
            Ok(extreme(call, better)?.with_label(label))
        })
    };
    let by = |name, better| row(name, 2..=2, move |call| resolve_by(call, better));
    let end = |name, last| row(name, 1..=2, move |call| resolve_end(call, last)).takes(&[Modifier::IgnoreNulls]);
    vec![
        extreme("min", Ordering::Less).doc("expr", "The least value."),
        extreme("max", Ordering::Greater).doc("expr", "The greatest value. NaN is greater than any number."),
        by("min_by", Ordering::Less).doc("expr, order", "The value on the row where `order` is least."),
        by("max_by", Ordering::Greater).doc("expr, order", "The value on the row where `order` is greatest."),
        end("first", false).aliases(&["first_value"]).doc("expr[, ignore_nulls]", "The value on the first row."),
        end("last", true).aliases(&["last_value"]).doc("expr[, ignore_nulls]", "The value on the last row."),
        end("any_value", false).doc("expr[, ignore_nulls]", "The value on some row."),
    ]
}

/// The least or the greatest value of the call's argument.
pub(super) fn extreme(mut call: Call<'_>, better: Ordering) -> Result<Typed> {
    call.modifiers.distinct = false;
    let (name, native) = if better.is_lt() { ("min", min_udaf()) } else { ("max", max_udaf()) };
    let (value, exact) = (call.args.remove(0), call.context.with_mode(Mode::Legacy));
    let returns = value.data_type.clone();
    let found = match &returns {
        DataType::Boolean => {
            call.aggregate(native, vec![cast::cast(value, &DataType::Byte, &exact)?.expr], DataType::Byte)
        }
        DataType::Float | DataType::Double => {
            let value = cast::cast(value, &DataType::Double, &exact)?;
            call.accumulate(name, FloatExtreme(better), &[value], DataType::Double)
        }
        DataType::Null
        | DataType::CollatedString(_)
        | DataType::YearMonthInterval(..)
        | DataType::Array(_)
        | DataType::Struct(_) => {
            let best =
                Best { value: returns.clone(), order: Some(returns.clone()), better, last: false, skip_nulls: true };
            call.accumulate(name, best, &[value], returns.clone())
        }
        _ => call.aggregate(native, vec![value.expr], returns.clone()),
    };
    cast::cast(found, &returns, &exact)
}

fn resolve_by(mut call: Call<'_>, better: Ordering) -> Result<Typed> {
    let (value, order) = (call.args[0].data_type.clone(), call.args[1].data_type.clone());
    call.check_orderable(&order)?;
    call.modifiers.distinct = false;
    let best = Best { value: value.clone(), order: Some(order), better, last: true, skip_nulls: true };
    Ok(call.accumulate(call.function.name, best, &call.args, value))
}

fn resolve_end(mut call: Call<'_>, last: bool) -> Result<Typed> {
    // Spark forgets the alias that was written when it applies IGNORE NULLS.
    let name = if call.modifiers.ignore_nulls == Some(true) { call.function.name } else { call.name };
    if call.args.len() == 2 {
        let ScalarValue::Boolean(Some(ignore_nulls)) = call.constant_at(1)? else {
            return Err(call.wrong_type(1, "true or false"));
        };
        call.modifiers.ignore_nulls = Some(ignore_nulls || call.modifiers.ignore_nulls == Some(true));
        call.args.truncate(1);
    }
    let (value, label) = (call.args[0].data_type.clone(), call.label_as(name));
    call.modifiers.distinct = false;
    let chosen = if call.modifiers.over.is_some() {
        let function = if last { last_value_udwf() } else { first_value_udwf() };
        call.window(function.into(), vec![call.args[0].expr.clone()], value)
    } else {
        let skip_nulls = call.modifiers.ignore_nulls.take() == Some(true);
        let best = Best { value: value.clone(), order: None, better: Ordering::Less, last, skip_nulls };
        call.accumulate(call.function.name, best, &call.args, value)
    };
    Ok(chosen.with_label(label))
}

/// DataFusion's own loses NaNs and infinities.
#[derive(Clone, Debug)]
struct FloatExtreme(Ordering);

impl Fold for FloatExtreme {
    type State = Option<f64>;
    const ANY_ORDER: bool = true;

    fn adder(&self, values: &[ArrayRef]) -> Result<impl FnMut(&mut Option<f64>, usize) -> Result<()>> {
        let values = open::<f64>(&values[0])?;
        Ok(move |best: &mut Option<f64>, row: usize| self.merge(best, Some(values[row])))
    }

    #[inline]
    fn merge(&self, best: &mut Option<f64>, other: Option<f64>) -> Result<()> {
        if other.is_some_and(|other| best.is_none_or(|best| compare(other, best) == self.0)) {
            *best = other;
        }
        Ok(())
    }

    fn finish(&self, states: &[Option<f64>]) -> Result<ArrayRef> {
        State::save(states)
    }
}

/// Keeps the first argument, of any type, from the row whose last argument is best.
///
/// A state is the length of a key in 4 bytes, the key, and the value. Both are in Arrow's row format, which sorts as bytes.
#[derive(Clone, Debug)]
struct Best {
    value: DataType,
    /// With none, all rows are tied.
    order: Option<DataType>,
    better: Ordering,
    /// Whether the later row wins a tie.
    last: bool,
    skip_nulls: bool,
}

impl Best {
    #[inline]
    fn beats(&self, key: &[u8], state: &[u8]) -> bool {
        split(state).is_none_or(|(held, _)| match key.cmp(held) {
            Ordering::Equal => self.last,
            order => order == self.better,
        })
    }
}

#[inline]
fn split(state: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = state.split_first_chunk()?;
    rest.split_at_checked(u32::from_le_bytes(*length) as usize)
}

fn encode(array: &ArrayRef) -> Result<Rows> {
    Ok(RowConverter::new(vec![SortField::new(array.data_type().clone())])?.convert_columns(&[Arc::clone(array)])?)
}

impl Fold for Best {
    type State = Vec<u8>;

    fn counted<'a>(&self, values: &[ArrayRef], rows: udaf::Rows<'a>) -> udaf::Rows<'a> {
        rows.without(values[values.len() - 1].logical_nulls().filter(|_| self.skip_nulls))
    }

    fn adder(&self, values: &[ArrayRef]) -> Result<impl FnMut(&mut Vec<u8>, usize) -> Result<()>> {
        let keys =
            self.order.as_ref().map(|order| encode(&key_array(&values[values.len() - 1], order)?)).transpose()?;
        let values = encode(&values[0])?;
        Ok(move |state: &mut Vec<u8>, row: usize| {
            let key = keys.as_ref().map_or(&[][..], |keys| keys.row(row).data());
            if self.beats(key, state) {
                state.clear();
                state.extend((key.len() as u32).to_le_bytes());
                state.extend(key);
                state.extend(values.row(row).data());
            }
            Ok(())
        })
    }

    fn merge(&self, state: &mut Vec<u8>, other: Vec<u8>) -> Result<()> {
        if split(&other).is_some_and(|(key, _)| self.beats(key, state)) {
            *state = other;
        }
        Ok(())
    }

    fn finish(&self, states: &[Vec<u8>]) -> Result<ArrayRef> {
        let converter = RowConverter::new(vec![SortField::new(self.value.to_arrow())])?;
        let parser = converter.parser();
        let chosen = converter.convert_rows(states.iter().filter_map(|state| Some(parser.parse(split(state)?.1))))?;
        let mut next = 0..;
        let positions = states.iter().map(|state| split(state).and_then(|_| next.next()).unwrap_or(NULL));
        pick(&chosen[0], &positions.collect::<Vec<_>>())
    }
}
