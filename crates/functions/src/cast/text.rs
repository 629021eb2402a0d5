//! Writes values as text, for casts to STRING and for clients.

use std::fmt::Write;

use arrow::array::{Array, AsArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::IntervalMonthDayNano;
use firesteel_common::settings::Zone;
use firesteel_common::{DataType, Field, Result};
use itertools::Itertools;

pub(crate) use super::float_text::double_text;
pub use super::float_text::{write_double, write_float};
use crate::datetime::{interval, text as datetime};
use crate::document::variant;
use crate::kernel::{Column, open, with_integer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// `CAST(value AS STRING)`: `[a, null]`, `{1 -> a}`, `INTERVAL '1' DAY`.
    Cast,
    /// The same outside ANSI mode, where a tiny decimal has an exponent.
    LegacyCast,
    /// What clients and the shell are sent: `["a",null]`, `{1:"a"}`, `1 00:00:00.000000000`.
    Hive,
}

type WriteRow<'a> = Box<dyn Fn(usize, &mut String) + Send + Sync + 'a>;

/// Writes the rows of one array.
pub struct ValueWriter<'a> {
    write: WriteRow<'a>,
    nulls: Option<NullBuffer>,
    null: &'static str,
}

impl<'a> ValueWriter<'a> {
    pub fn new(array: &'a dyn Array, data_type: &DataType, style: Style, zone: Zone) -> Result<Self> {
        Ok(Self { write: Builder { style, zone }.value(array, data_type)?, nulls: array.logical_nulls(), null: "NULL" })
    }

    /// The same writer, with another word for NULL.
    #[must_use]
    pub fn with_null(self, null: &'static str) -> Self {
        Self { null, ..self }
    }

    /// Appends the row's text.
    #[inline]
    pub fn write(&self, row: usize, out: &mut String) {
        match &self.nulls {
            Some(nulls) if nulls.is_null(row) => out.push_str(self.null),
            _ => (self.write)(row, out),
        }
    }

    pub fn text(&self, row: usize) -> String {
        let mut text = String::new();
        self.write(row, &mut text);
        text
    }
}

#[derive(Clone, Copy)]
struct Builder {
    style: Style,
    zone: Zone,
}

fn each<'a, C: Column<'a, Values: Send + Sync + 'a>>(
    array: &'a dyn Array,
    write: impl Fn(C, &mut String) + Send + Sync + 'a,
) -> Result<WriteRow<'a>> {
    let values = open::<C>(array)?;
    Ok(Box::new(move |row, out| write(C::read(&values, row), out)))
}

impl Builder {
    fn value<'a>(self, array: &'a dyn Array, data_type: &DataType) -> Result<WriteRow<'a>> {
        let (hive, zone) = (self.style == Style::Hive, self.zone);
        match *data_type {
            DataType::Null => Ok(Box::new(|_, _| {})),
            DataType::Boolean => each(array, |value: bool, out| out.push_str(if value { "true" } else { "false" })),
            DataType::Byte | DataType::Short | DataType::Int | DataType::Long => {
                with_integer!(data_type, T => each(array, |value: T, out| out.push_str(itoa::Buffer::new().format(value))))
            }
            DataType::Float => each(array, write_float),
            DataType::Double => each(array, write_double),
            DataType::Decimal(_, scale) if self.style == Style::LegacyCast => {
                each(array, move |value, out| write_java_decimal(value, scale, out))
            }
            DataType::Decimal(_, scale) => each(array, move |value, out| write_decimal(value, scale, out)),
            DataType::String | DataType::CollatedString(_) | DataType::Char(_) | DataType::Varchar(_) => {
                each(array, |text: &str, out| out.push_str(text))
            }
            DataType::Binary if hive => each(array, |bytes: &[u8], out| out.push_str(&String::from_utf8_lossy(bytes))),
            DataType::Binary => each(array, |bytes: &[u8], out| out.push_str(&super::stray_bytes::to_text(bytes))),
            DataType::Date => each(array, datetime::write_date),
            DataType::Timestamp => each(array, move |micros, out| datetime::write_timestamp(micros, zone, out)),
            DataType::TimestampNtz => each(array, |micros, out| datetime::write_timestamp(micros, Zone::UTC, out)),
            DataType::YearMonthInterval(..) if hive => each(array, interval::write_hive_year_month),
            DataType::YearMonthInterval(first, last) => {
                each(array, move |months, out| interval::write_year_month(months, first, last, out))
            }
            DataType::DayTimeInterval(..) if hive => each(array, interval::write_hive_day_time),
            DataType::DayTimeInterval(first, last) => {
                each(array, move |micros, out| interval::write_day_time(micros, first, last, out))
            }
            DataType::CalendarInterval => {
                each(array, |value: IntervalMonthDayNano, out| interval::write_calendar(value, out))
            }
            DataType::Array(ref element) => self.array(array, element),
            DataType::Map(ref key, ref value) => self.map(array, key, value),
            DataType::Struct(ref fields) => self.structure(array, fields),
            DataType::Time(_) => each(array, datetime::write_time),
            DataType::Variant => {
                let values = variant::values(array)?;
                Ok(Box::new(move |row, out| values[row].iter().for_each(|value| variant::write_json(value, zone, out))))
            }
        }
    }

    /// The writer of a value inside another.
    fn inner<'a>(self, array: &'a dyn Array, data_type: &DataType) -> Result<ValueWriter<'a>> {
        let mut write = self.value(array, data_type)?;
        if self.style == Style::Hive && data_type.is_string() {
            write = each(array, |text: &str, out| out.extend(["\"", text, "\""]))?;
        }
        Ok(ValueWriter { write, nulls: array.logical_nulls(), null: "null" })
    }

    fn separator(self) -> &'static str {
        if self.style == Style::Hive { "," } else { ", " }
    }

    fn array<'a>(self, array: &'a dyn Array, element: &DataType) -> Result<WriteRow<'a>> {
        let list = array.as_list::<i32>();
        let (elements, offsets) = (self.inner(list.values(), element)?, list.value_offsets());
        Ok(Box::new(move |row, out| {
            let indices = offsets[row] as usize..offsets[row + 1] as usize;
            write_list(["[", self.separator(), "]"], indices, out, |index, out| elements.write(index, out));
        }))
    }

    fn map<'a>(self, array: &'a dyn Array, key: &DataType, value: &DataType) -> Result<WriteRow<'a>> {
        let map = array.as_map();
        let (keys, values, offsets) =
            (self.inner(map.keys(), key)?, self.inner(map.values(), value)?, map.value_offsets());
        Ok(Box::new(move |row, out| {
            let indices = offsets[row] as usize..offsets[row + 1] as usize;
            if self.style == Style::Hive {
                let entries = indices.map(|index| keys.text(index) + ":" + &values.text(index)).sorted();
                return write_list(["{", ",", "}"], entries, out, |entry, out| out.push_str(&entry));
            }
            write_list(["{", ", ", "}"], indices, out, |index, out| {
                keys.write(index, out);
                out.push_str(" -> ");
                values.write(index, out);
            });
        }))
    }

    fn structure<'a>(self, array: &'a dyn Array, fields: &[Field]) -> Result<WriteRow<'a>> {
        let writer = |(column, field): (&'a arrow::array::ArrayRef, &Field)| {
            let name = if self.style == Style::Hive { format!("\"{}\":", field.name) } else { String::new() };
            Ok((name, self.inner(column, &field.data_type)?))
        };
        let fields = array.as_struct().columns().iter().zip(fields).map(writer).collect::<Result<Vec<_>>>()?;
        Ok(Box::new(move |row, out| {
            write_list(["{", self.separator(), "}"], fields.iter(), out, |(name, values), out| {
                out.push_str(name);
                values.write(row, out);
            });
        }))
    }
}

/// Writes `items` between an opening and a closing mark, with a separator between them.
pub(crate) fn write_list<T>(
    [open, separator, close]: [&str; 3],
    items: impl Iterator<Item = T>,
    out: &mut String,
    mut write: impl FnMut(T, &mut String),
) {
    out.push_str(open);
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.push_str(separator);
        }
        write(item, out);
    }
    out.push_str(close);
}

/// With every fractional digit, and no exponent.
pub fn write_decimal(value: i128, scale: u8, out: &mut String) {
    if value < 0 {
        out.push('-');
    }
    let mut buffer = itoa::Buffer::new();
    let digits = match u64::try_from(value.unsigned_abs()) {
        Ok(small) => buffer.format(small),
        Err(_) => buffer.format(value.unsigned_abs()),
    };
    write_with_point(digits, digits.len() as i32 - i32::from(scale), out);
}

/// As Java's `BigDecimal.toString`: below 0.000001 there is an exponent.
pub fn write_java_decimal(value: i128, scale: u8, out: &mut String) {
    let digits = value.unsigned_abs().checked_ilog10().unwrap_or(0) as u8;
    if scale <= digits + 6 {
        return write_decimal(value, scale, out);
    }
    write_decimal(value, digits, out);
    let _ = write!(out, "E-{}", scale - digits);
}

/// `digits` with a point after the first `whole` of them, unless that is all of them.
fn write_with_point(digits: &str, whole: i32, out: &mut String) {
    let (before, after) = digits.split_at(whole.max(0) as usize);
    out.push_str(if before.is_empty() { "0" } else { before });
    if !after.is_empty() {
        out.push('.');
        out.extend(std::iter::repeat_n('0', (-whole).max(0) as usize));
        out.push_str(after);
    }
}
