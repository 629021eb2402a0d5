//! Writes values as JSON.

use std::fmt::Write;

use arrow::array::{Array, ArrayRef, AsArray};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use firesteel_common::settings::Zone;
use firesteel_common::{DataType, Error, Field, Result};

use super::{Dialect, Tape};
use crate::cast::text::{self, Style, ValueWriter};
use crate::document::{Forms, Options, Origin, WriteValue};
use crate::kernel::open;

#[derive(Debug)]
pub struct Writer {
    forms: Forms,
    omits_nulls: bool,
    pretty: bool,
}

impl Writer {
    pub fn new(options: Options<'_>, zone: Zone, origin: Origin) -> Result<Self> {
        options.refuse("writeNonAsciiCharacterAsCodePoint", &["false"])?;
        Ok(Self {
            forms: Forms::new(options, zone, origin)?,
            omits_nulls: options.get("ignoreNullFields")?.unwrap_or(true),
            pretty: options.flag("pretty")?,
        })
    }

    /// The writer of each row of `array` as one document.
    pub fn documents<'a>(&self, array: &'a dyn Array, data_type: &DataType) -> Result<WriteValue<'a>> {
        let compact = self.value(array, data_type)?;
        if !self.pretty {
            return Ok(compact);
        }
        Ok(Box::new(move |row, out| {
            let (mut text, mut tape) = (String::new(), Tape::default());
            compact(row, &mut text)?;
            let value =
                tape.parse_one(&text, Dialect::STANDARD).map_err(|malformed| Error::internal(malformed.to_string()))?;
            value.write_pretty("", out);
            Ok(())
        }))
    }

    fn nullable<'a>(&self, array: &'a dyn Array, data_type: &DataType) -> Result<WriteValue<'a>> {
        let write = self.value(array, data_type)?;
        Ok(match array.logical_nulls() {
            None => write,
            Some(nulls) => {
                Box::new(move |row, out| if nulls.is_null(row) { Ok(out.write_str("null")?) } else { write(row, out) })
            }
        })
    }

    fn value<'a>(&self, array: &'a dyn Array, data_type: &DataType) -> Result<WriteValue<'a>> {
        fn each<'a, C: crate::kernel::Column<'a, Values: 'a>>(
            array: &'a dyn Array,
            write: impl Fn(C, &mut String) + 'a,
        ) -> Result<WriteValue<'a>> {
            let values = open::<C>(array)?;
            Ok(Box::new(move |row, out| {
                write(C::read(&values, row), out);
                Ok(())
            }))
        }
        match data_type {
            _ if data_type.is_string() => each(array, write_string),
            DataType::Double => each(array, write_double),
            DataType::Float => each(array, |value: f32, out| match value.is_finite() {
                true => text::write_float(value, out),
                false => write_double(value.into(), out),
            }),
            DataType::Binary => each(array, |bytes: &[u8], out| write_string(&BASE64.encode(bytes), out)),
            DataType::Struct(fields) => self.object(array.as_struct().columns(), fields),
            DataType::Array(element) => {
                let list = array.as_list::<i32>();
                Ok(sequence(['[', ']'], list.value_offsets(), self.nullable(list.values(), element)?))
            }
            DataType::Map(key, value) => {
                let map = array.as_map();
                let (keys, values) = (quoted(self.key(map.keys(), key)?), self.nullable(map.values(), value)?);
                let entry = move |index, out: &mut String| {
                    keys(index, out)?;
                    out.push(':');
                    values(index, out)
                };
                Ok(sequence(['{', '}'], map.value_offsets(), Box::new(entry)))
            }
            DataType::Boolean | DataType::Variant => self.forms.writer(array, data_type),
            _ if data_type.is_numeric() => self.forms.writer(array, data_type),
            _ => Ok(quoted(self.forms.writer(array, data_type)?)),
        }
    }

    /// Spark shows a map's key as it holds it: a date is a count of days, and a struct a list.
    fn key<'a>(&self, keys: &'a dyn Array, data_type: &DataType) -> Result<WriteValue<'a>> {
        let held_as = match data_type {
            DataType::Date | DataType::YearMonthInterval(..) => &DataType::Int,
            DataType::Timestamp | DataType::TimestampNtz | DataType::DayTimeInterval(..) => &DataType::Long,
            DataType::Struct(fields) => {
                let columns = keys.as_struct().columns().iter().zip(fields.iter());
                let columns =
                    columns.map(|(column, field)| self.key(column, &field.data_type)).collect::<Result<Vec<_>>>()?;
                let count = columns.len();
                return Ok(Box::new(move |row, out| {
                    write_items(['[', ']'], 0..count, out, |index, out| columns[index](row, out))
                }));
            }
            DataType::Array(element) => {
                let list = keys.as_list::<i32>();
                return Ok(sequence(['[', ']'], list.value_offsets(), self.key(list.values(), element)?));
            }
            other => other,
        };
        let writer = ValueWriter::new(keys, held_as, Style::LegacyCast, self.forms.zone)?.with_null("null");
        Ok(Box::new(move |row, out| {
            writer.write(row, out);
            Ok(())
        }))
    }

    /// The writer of each row of `columns` as an object.
    pub fn object<'a>(&self, columns: &'a [ArrayRef], fields: &[Field]) -> Result<WriteValue<'a>> {
        let mut members = Vec::new();
        for (column, field) in columns.iter().zip(fields) {
            let mut name = String::new();
            write_string(&field.name, &mut name);
            let omitted = column.logical_nulls().filter(|_| self.omits_nulls);
            members.push((name + ":", omitted, self.nullable(column, &field.data_type)?));
        }
        Ok(Box::new(move |row, out| {
            let present =
                members.iter().filter(|(_, omitted, _)| omitted.as_ref().is_none_or(|nulls| nulls.is_valid(row)));
            write_items(['{', '}'], present, out, |(name, _, write), out| {
                out.push_str(name);
                write(row, out)
            })
        }))
    }
}

pub(in crate::document) fn write_items<T>(
    [open, close]: [char; 2],
    items: impl Iterator<Item = T>,
    out: &mut String,
    write: impl Fn(T, &mut String) -> Result<()>,
) -> Result<()> {
    out.push(open);
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.push(',');
        }
        write(item, out)?;
    }
    out.push(close);
    Ok(())
}

fn sequence<'a>(brackets: [char; 2], offsets: &'a [i32], item: WriteValue<'a>) -> WriteValue<'a> {
    Box::new(move |row, out| write_items(brackets, offsets[row] as usize..offsets[row + 1] as usize, out, &item))
}

fn quoted(write: WriteValue<'_>) -> WriteValue<'_> {
    Box::new(move |row, out| {
        out.push('"');
        let start = out.len();
        write(row, out)?;
        if needs_escapes(&out[start..]) {
            let text = out.split_off(start);
            write_escaped(&text, out);
        }
        out.push('"');
        Ok(())
    })
}

#[inline]
fn needs_escapes(text: &str) -> bool {
    // No early exit, so that the scan is vectorized.
    text.bytes().fold(false, |found, byte| found | (byte < b' ') | (byte == b'"') | (byte == b'\\'))
}

pub(crate) fn write_string(text: &str, out: &mut String) {
    out.push('"');
    if needs_escapes(text) {
        write_escaped(text, out)
    } else {
        out.push_str(text)
    }
    out.push('"');
}

fn write_escaped(text: &str, out: &mut String) {
    for character in text.chars() {
        match character {
            '"' | '\\' => out.extend(['\\', character]),
            '\x08' => out.push_str("\\b"),
            '\x0c' => out.push_str("\\f"),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            ..' ' => out.push_str(&format!("\\u{:04X}", u32::from(character))),
            _ => out.push(character),
        }
    }
}

/// NaN and the infinities are in quotes.
pub(crate) fn write_double(value: f64, out: &mut String) {
    if value.is_finite() { text::write_double(value, out) } else { write_string(&text::double_text(value), out) }
}
