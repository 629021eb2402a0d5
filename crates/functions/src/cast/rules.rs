//! Which casts exist, and which of them can lose a value.

use firesteel_common::DataType::{self, *};

use crate::coercion::{is_atomic, is_datetime, is_interval};
use crate::{Mode, decimal};

/// Whether `leaves` holds for each pair of types at the same place in `from` and `to`, which have one shape.
fn each_pair(from: &DataType, to: &DataType, leaves: &dyn Fn(&DataType, &DataType) -> bool) -> bool {
    match (from, to) {
        (Array(from), Array(to)) => each_pair(from, to, leaves),
        (Map(k1, v1), Map(k2, v2)) => each_pair(k1, k2, leaves) && each_pair(v1, v2, leaves),
        (Struct(from), Struct(to)) => {
            from.len() == to.len()
                && from.iter().zip(to.iter()).all(|(a, b)| each_pair(&a.data_type, &b.data_type, leaves))
        }
        _ => leaves(from, to),
    }
}

/// Whether the types differ at most in the names of struct fields.
pub(crate) fn same_structure(a: &DataType, b: &DataType) -> bool {
    each_pair(a, b, &|a, b| a == b)
}

/// Whether CAST, or TRY_CAST in `Mode::Try`, takes this pair of types.
pub fn can_cast(from: &DataType, to: &DataType, mode: Mode) -> bool {
    let exact = |number: &DataType| number.is_numeric() && !number.is_floating();
    match (from, to) {
        _ if from == to || *from == Null || to.is_string() => true,
        (Array(from), Array(to)) => can_cast(from, to, mode),
        (Map(k1, v1), Map(k2, v2)) => {
            let keeps_keys = match mode {
                Mode::Ansi => true,
                Mode::Legacy => !may_give_null(k1, k2),
                Mode::Try => can_up_cast(k1, k2),
            };
            keeps_keys && can_cast(k1, k2, mode) && can_cast(v1, v2, mode)
        }
        (Struct(from), Struct(to)) => {
            from.len() == to.len()
                && from.iter().zip(to.iter()).all(|(a, b)| can_cast(&a.data_type, &b.data_type, mode))
        }
        (Variant, _) => fits_variant(to),
        (_, Variant) => fits_variant(from) && !from.contains(&|inner| matches!(inner, Map(..) | Struct(_))),
        _ if from.is_string() => !to.is_nested() && *to != Null,
        _ if can_store(from, to) => true,
        (Time(_), _) => exact(to),
        (Boolean | Timestamp, number) | (number, Boolean | Timestamp) if number.is_numeric() => true,
        _ if (is_interval(from) && exact(to)) || (exact(from) && is_interval(to)) => true,
        _ if mode != Mode::Legacy => false,
        (Date | Timestamp, Boolean) | (Boolean, Timestamp) => true,
        (Date, _) => to.is_numeric(),
        (_, Binary) => from.is_integral(),
        _ => false,
    }
}

/// Whether a VARIANT can hold values of this type.
pub(crate) fn fits_variant(data_type: &DataType) -> bool {
    !data_type.contains(&|inner| match inner {
        Map(key, _) => !key.is_string(),
        other => is_interval(other) || matches!(other, CalendarInterval | Time(_)),
    })
}

/// Whether ANSI store assignment takes this pair of types.
pub fn can_store(from: &DataType, to: &DataType) -> bool {
    each_pair(from, to, &|from, to| match (from, to) {
        (Null, _) | (YearMonthInterval(..), YearMonthInterval(..)) | (DayTimeInterval(..), DayTimeInterval(..)) => true,
        _ if to.is_string() => !from.is_nested(),
        _ => from == to || (from.is_numeric() && to.is_numeric()) || (is_datetime(from) && is_datetime(to)),
    })
}

/// Whether Spark counts the cast as safe, as it must be under a view's column or by STRICT store assignment.
pub fn can_up_cast(from: &DataType, to: &DataType) -> bool {
    let rank = |data_type: &DataType| [Byte, Short, Int, Long, Float, Double].iter().position(|t| t == data_type);
    each_pair(from, to, &|from, to| match (from, to) {
        (Null, _) | (YearMonthInterval(..), YearMonthInterval(..)) | (DayTimeInterval(..), DayTimeInterval(..)) => true,
        (Date | Timestamp, TimestampNtz) | (Date | TimestampNtz | Long, Timestamp) | (Timestamp, Long) => true,
        (_, Decimal(..)) => decimal::holds(to, from),
        (Decimal(precision, 0), _) if to.is_integral() => decimal::type_for(to).is_some_and(|(p, _)| *precision < p),
        _ if to.is_string() => is_atomic(from) || *from == CalendarInterval,
        _ => from == to || rank(from).zip(rank(to)).is_some_and(|(from, to)| from < to),
    })
}

/// Whether a cast outside ANSI mode may turn a value into NULL.
pub(crate) fn may_give_null(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        _ if from == to || *from == Null => false,
        (Variant, _) => true,
        _ if to.is_string() => false,
        _ if from.is_string() => *to != Binary,
        _ if is_datetime(from) && is_datetime(to) => false,
        (Date, _) | (Timestamp, Byte | Short | Int) | (Float | Double, Timestamp) => true,
        (Boolean, Decimal(precision, scale)) => precision == scale,
        (Decimal(p1, s1), Decimal(p2, s2)) if p2 - s2 > p1 - s1 => false,
        (_, Decimal(..)) => !decimal::holds(to, from),
        _ => to.is_integral() && from.is_numeric() && !from.is_integral(),
    }
}

/// Whether Arrow's own cast gives Spark's result on every value. The optimizer and file pruning see through those.
pub(super) fn is_native(from: &DataType, to: &DataType) -> bool {
    match to {
        Decimal(..) => decimal::holds(to, from),
        _ => to.is_numeric() && (from.is_integral() || *from == Float) && can_up_cast(from, to),
    }
}

/// Whether the cast gives an error on some value.
pub(super) fn can_fail(from: &DataType, to: &DataType, mode: Mode) -> bool {
    let never_fails = |from: &DataType, to: &DataType| match (from, to) {
        _ if from == to || *from == Null => true,
        (_, Char(_) | Varchar(_)) => false,
        _ if mode == Mode::Try => true,
        (Variant, _) | (_, Variant) => false,
        _ if to.is_string() => true,
        _ if is_interval(from) || is_interval(to) => can_store(from, to),
        (Date, Timestamp | TimestampNtz) => false,
        _ if mode == Mode::Legacy => true,
        _ if from.is_string() => *to == Binary,
        (_, Boolean | Float | Double | Date | TimestampNtz) => true,
        (_, Decimal(..)) => !may_give_null(from, to),
        _ => *from == Boolean || can_up_cast(from, to),
    };
    !each_pair(from, to, &never_fails)
}
