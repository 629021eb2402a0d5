//! Writes Hive text. A value that would be read back as another is refused.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use firesteel_common::{DataType, Error, Field, Result, error};
use firesteel_functions::cast::text::{Style, ValueWriter};
use firesteel_functions::document::WriteValue;

use super::HiveText;
use crate::format::text_file::LineWriter;

pub struct Lines {
    pub format: HiveText,
    pub fields: Vec<Field>,
}

impl LineWriter for Lines {
    fn lines<'a>(&'a self, batch: &'a RecordBatch) -> Result<WriteValue<'a>> {
        let column = |(array, field): (&'a ArrayRef, &'a Field)| {
            ColumnWriter { format: &self.format, name: &field.name }.nullable(array, &field.data_type, 1)
        };
        Ok(joined(
            batch.columns().iter().zip(&self.fields).map(column).collect::<Result<_>>()?,
            self.format.separators[0],
        ))
    }
}

fn joined(parts: Vec<WriteValue<'_>>, separator: u8) -> WriteValue<'_> {
    Box::new(move |row, out| write_separated(parts.iter(), separator, out, |write, out| write(row, out)))
}

fn write_separated<T>(
    items: impl Iterator<Item = T>,
    separator: u8,
    out: &mut String,
    write: impl Fn(T, &mut String) -> Result<()>,
) -> Result<()> {
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.push(separator.into());
        }
        write(item, out)?;
    }
    Ok(())
}

/// `level` is that of the separator between a value's own parts. Those of lower levels surround it.
#[derive(Clone, Copy)]
struct ColumnWriter<'a> {
    format: &'a HiveText,
    name: &'a str,
}

impl<'a> ColumnWriter<'a> {
    fn refuse(self, what: &str, cure: &str) -> Error {
        error!("TASK_WRITE_FAILED", "Hive text cannot hold {what}, which `{}` has. {cure}, or use Parquet.", self.name)
    }

    fn nullable(self, array: &'a dyn Array, data_type: &DataType, level: usize) -> Result<WriteValue<'a>> {
        let (write, nulls, null) = (self.value(array, data_type, level)?, array.logical_nulls(), &self.format.null);
        Ok(Box::new(move |row, out| {
            if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                out.push_str(null);
                return Ok(());
            }
            let start = out.len();
            write(row, out)?;
            // A table that sets an empty marker has asked for empty values to be NULL.
            match out[start..] == *null && !null.is_empty() {
                true => Err(self.refuse("a value that is written as NULL is", "Change serialization.null.format")),
                false => Ok(()),
            }
        }))
    }

    fn value(self, array: &'a dyn Array, data_type: &DataType, level: usize) -> Result<WriteValue<'a>> {
        match data_type {
            DataType::Struct(fields) => {
                let columns = array.as_struct().columns().iter().zip(fields.iter());
                let parts = columns.map(|(column, field)| self.nullable(column, &field.data_type, level + 1));
                Ok(joined(parts.collect::<Result<_>>()?, self.format.separators[level]))
            }
            DataType::Array(element) => {
                let list = array.as_list::<i32>();
                Ok(self.sequence(list.value_offsets(), self.nullable(list.values(), element, level + 1)?, level))
            }
            DataType::Map(key, value) => {
                let map = array.as_map();
                let entry =
                    vec![self.nullable(map.keys(), key, level + 2)?, self.nullable(map.values(), value, level + 2)?];
                Ok(self.sequence(map.value_offsets(), joined(entry, self.format.separators[level + 1]), level))
            }
            DataType::Binary => {
                let bytes = array.as_binary::<i32>();
                Ok(self.leaf(level, move |row, out| BASE64.encode_string(bytes.value(row), out)))
            }
            _ => {
                let writer = ValueWriter::new(array, data_type, Style::Cast, self.format.zone)?;
                Ok(self.leaf(level, move |row, out| writer.write(row, out)))
            }
        }
    }

    fn sequence(self, offsets: &'a [i32], element: WriteValue<'a>, level: usize) -> WriteValue<'a> {
        Box::new(move |row, out| {
            let (start, indices) = (out.len(), offsets[row] as usize..offsets[row + 1] as usize);
            write_separated(indices.clone(), self.format.separators[level], out, &element)?;
            match out.len() == start && !indices.is_empty() {
                true => Err(self.refuse("an array of one empty value", "Leave the value out")),
                false => Ok(()),
            }
        })
    }

    fn leaf(self, level: usize, write: impl Fn(usize, &mut String) + 'a) -> WriteValue<'a> {
        let mut special = [false; 256];
        for byte in self.format.separators[..level].iter().chain(b"\n\r").chain(&self.format.escape) {
            special[usize::from(*byte)] = true;
        }
        Box::new(move |row, out| {
            let start = out.len();
            write(row, out);
            match out.as_bytes()[start..].iter().any(|byte| special[usize::from(*byte)]) {
                true => self.escape(&out.split_off(start), &special, out),
                false => Ok(()),
            }
        })
    }

    fn escape(self, text: &str, special: &[bool; 256], out: &mut String) -> Result<()> {
        for character in text.chars() {
            match (character, self.format.escape.map(char::from)) {
                _ if !character.is_ascii() || !special[character as usize] => out.push(character),
                ('\n' | '\r', _) if !self.format.escapes_line_ends => {
                    return Err(self.refuse("a line end", "Set escape.delim and serialization.escape.crlf"));
                }
                ('\n', Some(escape)) => out.extend([escape, 'n']),
                ('\r', Some(escape)) => out.extend([escape, 'r']),
                (_, Some(escape)) => out.extend([escape, character]),
                (_, None) => {
                    return Err(self.refuse(&format!("the separator {character:?}"), "Give the table ESCAPED BY"));
                }
            }
        }
        Ok(())
    }
}
