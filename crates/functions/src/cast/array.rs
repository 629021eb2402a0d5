//! Casts whole arrays: picks the conversion for a pair of types, and does those of strings, dates and nested types.

use std::borrow::Cow;
use std::fmt::Display;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StructArray, new_null_array};
use arrow::datatypes::DataType as Arrow;
use firesteel_common::DataType::{self, *};
use firesteel_common::settings::Zone;
use firesteel_common::{Error, Result, bail, error, quote_string};
use itertools::Itertools;

use super::parse;
use super::text::{Style, ValueWriter};
use crate::Mode;
use crate::coercion::{is_datetime, is_interval};
use crate::collection::lists::{Lists, child};
use crate::datetime::text as datetime_text;
use crate::datetime::zone::{date_of, start_of_day, to_instant, to_local};
use crate::document::variant;
use crate::kernel::{Output, map_numbers, map_values, with_integer, write_column};

/// The same cast as [`super::cast`], on an array. A cast to CHAR or VARCHAR checks the length, as storing does.
pub fn cast_array(array: &ArrayRef, from: &DataType, to: &DataType, mode: Mode, zone: Zone) -> Result<ArrayRef> {
    Conversion { from, to, mode, zone }.apply(array)
}

/// Whether arrays of `from` are already arrays of `to`.
pub(super) fn is_unchanged(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        (_, String | CollatedString(_)) => from.is_string(),
        (YearMonthInterval(_, from), YearMonthInterval(_, to)) | (DayTimeInterval(_, from), DayTimeInterval(_, to)) => {
            from <= to
        }
        _ => from == to,
    }
}

#[derive(Clone, Copy)]
pub(super) struct Conversion<'a> {
    pub from: &'a DataType,
    pub to: &'a DataType,
    pub mode: Mode,
    pub zone: Zone,
}

impl Conversion<'_> {
    pub fn apply(&self, array: &ArrayRef) -> Result<ArrayRef> {
        match (self.from, self.to) {
            (from, to) if is_unchanged(from, to) => Ok(Arc::clone(array)),
            (Null, to) => Ok(new_null_array(&to.to_arrow(), array.len())),
            (from, Char(length) | Varchar(length)) => self.fit(&self.between(from, &String, array)?, *length as usize),
            (Variant, to) => variant::cast(array, to, self.mode, self.zone),
            (from, Variant) => variant::from_array(array, from),
            (_, to) if to.is_string() => self.write(array),
            (from, _) if from.is_nested() => self.nested(array),
            (from, to) if is_interval(from) || is_interval(to) || *to == CalendarInterval => self.interval(array),
            (from, _) if from.is_string() => self.read(array),
            (from, to) if is_datetime(from) && is_datetime(to) => self.datetime(array),
            (Date, to) => Ok(new_null_array(&to.to_arrow(), array.len())),
            _ => self.number(array),
        }
    }

    pub fn between(&self, from: &DataType, to: &DataType, array: &ArrayRef) -> Result<ArrayRef> {
        cast_array(array, from, to, self.mode, self.zone)
    }

    /// The outcome of a value that cannot be cast: the error in ANSI mode, and otherwise NULL.
    pub fn fail<T>(&self, error: impl FnOnce() -> Error) -> Result<Option<T>> {
        if self.mode == Mode::Ansi { Err(error()) } else { Ok(None) }
    }

    /// This conversion, for a cast that fails even outside ANSI mode.
    pub fn strict(self) -> Self {
        Self { mode: if self.mode == Mode::Try { Mode::Try } else { Mode::Ansi }, ..self }
    }

    pub fn overflow<T>(&self, value: impl Display) -> Result<Option<T>> {
        self.fail(|| self.error("CAST_OVERFLOW", value, "does not fit"))
    }

    pub fn malformed<T>(&self, value: impl Display) -> Result<Option<T>> {
        self.fail(|| self.error("CAST_INVALID_INPUT", value, "is not a valid"))
    }

    fn error(&self, class: &'static str, value: impl Display, problem: &str) -> Error {
        let (from, to) = (self.from.sql(), self.to.sql());
        Error::new(class, format!("The {from} value {value} {problem} {to}. Use try_cast to get NULL instead."))
    }

    pub fn unsupported(&self) -> Error {
        Error::unsupported(format_args!("the cast from {} to {}", self.from.sql(), self.to.sql()))
    }

    fn write(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let style = if self.mode == Mode::Legacy { Style::LegacyCast } else { Style::Cast };
        let writer = ValueWriter::new(array, self.from, style, self.zone)?;
        write_column(array, &|row, out| {
            writer.write(row, out);
            Ok(())
        })
    }

    fn read(&self, array: &ArrayRef) -> Result<ArrayRef> {
        match self.to {
            Boolean => self.parse(array, parse::boolean),
            Float => self.parse(array, parse::float::<f32>),
            Double => self.parse(array, parse::float::<f64>),
            Decimal(precision, scale) => {
                map_values(array, self.to.to_arrow(), |text: &str| match parse::decimal(text, *precision, *scale) {
                    Ok(value) => Ok(Some(value)),
                    Err(parse::BadDecimal::Malformed) => self.malformed(quote_string(text)),
                    Err(parse::BadDecimal::DoesNotFit) => self.fail(|| crate::decimal::out_of_range(text, self.to)),
                    Err(parse::BadDecimal::TooManyDigits) => self.fail(|| {
                        error!(
                            "NUMERIC_OUT_OF_SUPPORTED_RANGE",
                            "{text} has more than the 38 digits that a DECIMAL holds."
                        )
                    }),
                })
            }
            Binary => Ok(super::stray_bytes::restored(array.as_string_view())),
            Date => self.parse(array, datetime_text::parse_date),
            Timestamp => self.parse(array, |text| datetime_text::parse_timestamp(text, self.zone)),
            TimestampNtz => self.parse(array, datetime_text::parse_timestamp_ntz),
            to if to.is_integral() => {
                let cut_fraction = self.mode == Mode::Legacy;
                with_integer!(to, T => self.parse(array, |text| parse::integer::<T>(text, cut_fraction)))
            }
            _ => Err(self.unsupported()),
        }
    }

    fn parse<O: Output>(&self, array: &ArrayRef, parse: impl Fn(&str) -> Option<O>) -> Result<ArrayRef> {
        map_values(array, self.to.to_arrow(), |text: &str| match parse(text) {
            None => self.malformed(quote_string(text)),
            value => Ok(value),
        })
    }

    /// Trailing spaces past the length are cut, and a CHAR is padded to it.
    fn fit(&self, array: &ArrayRef, length: usize) -> Result<ArrayRef> {
        let pads = matches!(self.to, Char(_));
        if !pads && array.as_string_view().lengths().all(|bytes| bytes as usize <= length) {
            return Ok(Arc::clone(array));
        }
        map_values(array, Arrow::Utf8View, |text: &str| {
            Ok(Some(match text.char_indices().nth(length) {
                Some((end, _)) if text[end..].bytes().all(|byte| byte == b' ') => Cow::from(&text[..end]),
                Some(_) => bail!("EXCEED_LIMIT_LENGTH", "A value is too long for {}. Shorten it.", self.to.sql()),
                None if pads => Cow::from(text.to_owned() + &" ".repeat(length - text.chars().count())),
                None => Cow::from(text),
            }))
        })
    }

    fn datetime(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let to = self.to.to_arrow();
        let zone = if *self.from == Timestamp || *self.to == Timestamp { self.zone } else { Zone::UTC };
        match (self.from, self.to) {
            (Date, _) => map_numbers(array, to, |days| start_of_day(days, zone), &|days: i32| {
                self.strict().overflow(format_args!("{days} days from 1970-01-01"))
            }),
            (_, Date) => self.map(array, |instant| date_of(instant, zone)),
            (TimestampNtz, _) => self.map(array, |local| to_instant(local, zone)),
            _ => self.map(array, |instant| to_local(instant, zone)),
        }
    }

    /// Values that no row holds, such as those under a NULL, are left out: they must not make the cast fail.
    fn nested(&self, array: &ArrayRef) -> Result<ArrayRef> {
        match (self.from, self.to, self.to.to_arrow()) {
            (Struct(from), Struct(to), Arrow::Struct(fields)) => {
                let columns = from
                    .iter()
                    .zip(to.iter())
                    .enumerate()
                    .map(|(index, (from, to))| self.between(&from.data_type, &to.data_type, &child(array, index)?));
                let nulls = array.nulls().cloned();
                Ok(Arc::new(StructArray::try_new_with_length(fields, columns.try_collect()?, nulls, array.len())?))
            }
            (Array(from), Array(to), _) => {
                let (shape, elements) = Lists::new(array, array.len())?.dense()?;
                shape.list(self.between(from, to, &elements)?)
            }
            (Map(k1, v1), Map(k2, v2), _) => {
                let (shape, entries) = Lists::new(array, array.len())?.dense()?;
                shape.map(
                    self.between(k1, k2, &child(&entries, 0)?)?,
                    self.between(v1, v2, &child(&entries, 1)?)?,
                    self.to,
                )
            }
            _ => Err(self.unsupported()),
        }
    }
}
