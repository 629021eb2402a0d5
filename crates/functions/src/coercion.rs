//! The casts that Spark inserts unasked. ANSI mode has its own rules, which differ mostly over strings.

use firesteel_common::DataType::{self, *};
use firesteel_common::{Field, Result, error, same_name};
use itertools::Itertools;

use crate::{Context, Typed, cast, decimal};

/// `value` as an argument of type `to`, or `None` if Spark would not cast it implicitly.
pub fn implicit_cast(value: &Typed, to: &DataType, context: &Context) -> Result<Option<Typed>> {
    let allowed = casts_implicitly(&value.data_type, to, context.ansi_coercion());
    allowed.then(|| cast::cast(value.clone(), to, context)).transpose()
}

fn casts_implicitly(from: &DataType, to: &DataType, ansi: bool) -> bool {
    match (from, to) {
        _ if from.is_string() && ansi => is_atomic(to) && !is_interval(to),
        _ if from.is_string() => to.is_string() || to.is_numeric() || is_datetime(to) || *to == Binary,
        (Array(from), Array(to)) if !ansi => casts_implicitly(from, to, ansi),
        (Map(k1, v1), Map(k2, v2)) if !ansi => casts_implicitly(k1, k2, ansi) && casts_implicitly(v1, v2, ansi),
        _ => cast::can_store(from, to),
    }
}

/// The type that values of all these types take in a UNION, CASE, COALESCE or array, if there is one.
pub fn wider_type<'a>(types: impl IntoIterator<Item = &'a DataType>, context: &Context) -> Option<DataType> {
    let ansi = context.ansi_coercion();
    let mut types: Vec<_> = types.into_iter().collect();
    if !ansi {
        // Two types with nothing in common may each meet a string.
        types.sort_by_key(|data_type| !data_type.contains(&DataType::is_string));
    }
    types.into_iter().try_fold(Null, |wider, next| common(&wider, next, Reach::Strings, ansi))
}

/// As [`wider_type`] of two, but a string meets no other type.
pub fn wider_type_without_strings(a: &DataType, b: &DataType, context: &Context) -> Option<DataType> {
    common(a, b, Reach::Decimals, context.ansi_coercion())
}

/// The common type, if it needs no new decimal type and no string to meet another type.
pub fn tightest_type(a: &DataType, b: &DataType, context: &Context) -> Option<DataType> {
    common(a, b, Reach::Tightest, context.ansi_coercion())
}

/// The arguments of `function`, each cast to their [`wider_type`], and that type.
pub fn widen(values: Vec<Typed>, function: &str, context: &Context) -> Result<(Vec<Typed>, DataType)> {
    let wider = wider_type(values.iter().map(|value| &value.data_type), context);
    cast_all(values, wider, function, context)
}

/// The arguments of `function`, each cast to `common`, and that type. Fails if there is none.
pub(crate) fn cast_all(
    values: Vec<Typed>,
    common: Option<DataType>,
    function: &str,
    context: &Context,
) -> Result<(Vec<Typed>, DataType)> {
    let common = common.ok_or_else(|| no_common_type(&values, function))?;
    Ok((values.into_iter().map(|value| cast::cast(value, &common, context)).try_collect()?, common))
}

pub(crate) fn no_common_type(values: &[Typed], function: &str) -> firesteel_common::Error {
    let types = values.iter().map(|value| value.data_type.sql()).unique().join(", ");
    error!("DATATYPE_MISMATCH.DATA_DIFF_TYPES", "`{function}` needs values of one type, but got {types}. Cast them.")
}

/// How far the search for a common type goes.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Reach {
    Tightest,
    Decimals,
    Strings,
}

fn common(a: &DataType, b: &DataType, reach: Reach, ansi: bool) -> Option<DataType> {
    let inner = |a, b| common(a, b, reach, ansi);
    match (a, b) {
        _ if a == b => Some(a.clone()),
        (Null, other) | (other, Null) => Some(other.clone()),
        (Array(a), Array(b)) => Some(DataType::array(inner(a, b)?)),
        (Map(k1, v1), Map(k2, v2)) => {
            let key = inner(k1, k2).filter(|key| !cast::may_give_null(k1, key) && !cast::may_give_null(k2, key))?;
            Some(DataType::map(key, inner(v1, v2)?))
        }
        (Struct(a), Struct(b)) if a.len() == b.len() => {
            let fields = a.iter().zip(b.iter()).map(|(a, b)| {
                let data_type = inner(&a.data_type, &b.data_type).filter(|_| same_name(&a.name, &b.name))?;
                Some(Field { nullable: a.nullable || b.nullable, ..Field::new(&a.name, data_type) })
            });
            Some(Struct(fields.collect::<Option<_>>()?))
        }
        (YearMonthInterval(f1, l1), YearMonthInterval(f2, l2)) => Some(YearMonthInterval(*f1.min(f2), *l1.max(l2))),
        (DayTimeInterval(f1, l1), DayTimeInterval(f2, l2)) => Some(DayTimeInterval(*f1.min(f2), *l1.max(l2))),
        (Date, TimestampNtz) | (TimestampNtz, Date) => Some(TimestampNtz),
        _ if is_datetime(a) && is_datetime(b) => Some(Timestamp),
        _ if a.is_numeric() && b.is_numeric() => common_number(a, b, reach, ansi),
        (CollatedString(_), CollatedString(_)) => None,
        (collated @ CollatedString(_), other) | (other, collated @ CollatedString(_)) if other.is_string() => {
            Some(collated.clone())
        }
        _ if a.is_string() && b.is_string() => Some(String),
        _ if reach < Reach::Strings => None,
        _ if a.is_string() => with_string(a, b, ansi),
        _ if b.is_string() => with_string(b, a, ansi),
        _ => None,
    }
}

fn common_number(a: &DataType, b: &DataType, reach: Reach, ansi: bool) -> Option<DataType> {
    let rank = |data_type| [Byte, Short, Int, Long, Float, Double].iter().position(|other| other == data_type);
    match (rank(a), rank(b)) {
        (Some(first), Some(second)) => match if first > second { a } else { b } {
            Float if ansi => Some(Double),
            wider => Some(wider.clone()),
        },
        _ if b.is_integral() && decimal::holds(a, b) => Some(a.clone()),
        _ if a.is_integral() && decimal::holds(b, a) => Some(b.clone()),
        _ if reach < Reach::Decimals => None,
        _ if a.is_floating() || b.is_floating() => Some(Double),
        _ => Some(decimal::wider_type(decimal::type_for(a)?, decimal::type_for(b)?)),
    }
}

fn with_string(string: &DataType, other: &DataType, ansi: bool) -> Option<DataType> {
    match other {
        _ if !is_atomic(other) => None,
        Boolean | Binary if !ansi => None,
        _ if !ansi => Some(string.clone()),
        _ if other.is_integral() => Some(Long),
        _ if other.is_numeric() => Some(Double),
        _ if is_interval(other) => None,
        _ => Some(other.clone()),
    }
}

pub(crate) fn is_atomic(data_type: &DataType) -> bool {
    !data_type.is_nested() && !matches!(data_type, Null | CalendarInterval)
}

pub(crate) fn is_datetime(data_type: &DataType) -> bool {
    matches!(data_type, Date | Timestamp | TimestampNtz)
}

/// Whether it is a year-month or a day-time interval.
pub(crate) fn is_interval(data_type: &DataType) -> bool {
    matches!(data_type, YearMonthInterval(..) | DayTimeInterval(..))
}
