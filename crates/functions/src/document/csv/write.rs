//! Writes records as CSV, quoting as Spark does.

use arrow::array::{Array, ArrayRef, AsArray};
use firesteel_common::settings::Zone;
use firesteel_common::{DataType, Field, Result, bail};

use super::Dialect;
use crate::document::json::write_items;
use crate::document::{Forms, Options, Origin, WriteValue};

#[derive(Debug)]
pub struct Writer {
    dialect: Dialect,
    forms: Forms,
    null: Option<String>,
    empty: String,
    quotes_all: bool,
    trims_start: bool,
    trims_end: bool,
    /// The bytes that put a cell in quotes.
    special: [bool; 256],
}

impl Writer {
    pub fn new(options: Options<'_>, zone: Zone, origin: Origin) -> Result<Self> {
        options.refuse("escapeQuotes", &["true"])?;
        let dialect = Dialect::new(options, origin)?;
        let mut special = [false; 256];
        for byte in [b'\n', b'\r', dialect.separator.as_bytes()[0]].into_iter().chain(dialect.quote) {
            special[usize::from(byte)] = true;
        }
        let quote = dialect.quote.or((origin == Origin::Function).then_some(b'"'));
        let quotes = quote.map(char::from).into_iter().cycle().take(2);
        // Spark trims by default, which would change what a table holds.
        let trims = |key| Ok::<_, firesteel_common::Error>(options.get(key)?.unwrap_or(origin == Origin::Function));
        Ok(Self {
            forms: Forms::new(options, zone, origin)?,
            null: options.text("nullValue").map(str::to_owned),
            empty: options.text("emptyValue").map_or_else(|| quotes.collect(), str::to_owned),
            quotes_all: options.flag("quoteAll")?,
            trims_start: trims("ignoreLeadingWhiteSpace")?,
            trims_end: trims("ignoreTrailingWhiteSpace")?,
            special,
            dialect,
        })
    }

    /// The writer of each row of `columns` as a record, without a line end.
    pub fn records<'a>(&'a self, columns: &'a [ArrayRef], fields: &[Field]) -> Result<WriteValue<'a>> {
        let mut cells = Vec::new();
        for (column, field) in columns.iter().zip(fields) {
            let plain = self.is_plain(&field.data_type);
            cells.push((column.logical_nulls(), plain, self.value(column, &field.data_type)?));
        }
        Ok(Box::new(move |row, out| {
            let record = out.len();
            for (index, (nulls, plain, write)) in cells.iter().enumerate() {
                if index > 0 {
                    out.push_str(&self.dialect.separator);
                }
                let start = out.len();
                if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                    self.write_null(out);
                } else {
                    write(row, out)?;
                    if !plain {
                        self.protect(out, start, index == 0)?;
                    }
                }
            }
            // A blank line would not be read back.
            if self.forms.origin != Origin::Function
                && cells.len() == 1
                && out[record..].bytes().all(|byte| byte == b' ')
            {
                self.enquote(out, record)?;
            }
            Ok(())
        }))
    }

    /// Whether no value of this type can need quotes.
    fn is_plain(&self, data_type: &DataType) -> bool {
        let in_numbers = |byte: u8| self.special[usize::from(byte)] || self.dialect.comment == Some(byte);
        data_type.is_numeric() && !self.quotes_all && !b"0123456789.-ENaInfity".iter().copied().any(in_numbers)
    }

    fn write_null(&self, out: &mut String) {
        let quote = self.dialect.quote.filter(|_| self.quotes_all).map(char::from);
        out.extend(quote);
        out.push_str(self.null.as_deref().unwrap_or_default());
        out.extend(quote);
    }

    /// Makes the text from `start` on a cell.
    #[inline]
    fn protect(&self, out: &mut String, start: usize, first: bool) -> Result<()> {
        let has_special = out.as_bytes()[start..].iter().any(|byte| self.special[usize::from(*byte)]);
        if self.trims_end {
            out.truncate(start + out[start..].trim_end_matches(|c| c <= ' ').len());
        }
        if self.trims_start {
            out.drain(start..out.len() - out[start..].trim_start_matches(|c| c <= ' ').len());
        }
        let Some(lead) = out.as_bytes().get(start) else {
            out.push_str(&self.empty);
            return Ok(());
        };
        let like_comment = first && *lead == self.dialect.comment.unwrap_or(b'#') && self.dialect.quote.is_some();
        if self.quotes_all || like_comment || has_special {
            self.enquote(out, start)?;
        }
        Ok(())
    }

    fn enquote(&self, out: &mut String, start: usize) -> Result<()> {
        let Some(quote) = self.dialect.quote.map(char::from) else {
            let text = &out[start..];
            bail!("MALFORMED_CSV_RECORD", "The value {text:?} needs quotes, but the option quote is empty. Give one.");
        };
        let escape = self.dialect.escape.map_or(quote, char::from);
        if memchr::memchr2(quote as u8, escape as u8, &out.as_bytes()[start..]).is_none() {
            out.insert(start, quote);
            out.push(quote);
            return Ok(());
        }
        let text = out.split_off(start);
        out.push(quote);
        let mut copied = 0;
        for (index, _) in text.match_indices([quote, escape]) {
            out.push_str(&text[copied..index]);
            out.push(escape);
            copied = index;
        }
        out.push_str(&text[copied..]);
        out.push(quote);
        Ok(())
    }

    /// Only `to_csv` takes nested values. It shows them much as a cast does.
    fn value<'a>(&'a self, array: &'a dyn Array, data_type: &DataType) -> Result<WriteValue<'a>> {
        let range = |offsets: &[i32], row: usize| offsets[row] as usize..offsets[row + 1] as usize;
        Ok(match data_type {
            DataType::Array(element) => {
                let list = array.as_list::<i32>();
                let element = self.inner(list.values(), element)?;
                Box::new(move |row, out| write_parts(['[', ']'], range(list.value_offsets(), row), out, &element))
            }
            DataType::Map(key, value) => {
                let map = array.as_map();
                let (key, value) = (self.inner(map.keys(), key)?, self.inner(map.values(), value)?);
                Box::new(move |row, out| {
                    write_parts(['{', '}'], range(map.value_offsets(), row), out, |index, lead, out| {
                        key(index, lead, out)?;
                        out.push_str(" ->");
                        value(index, " ", out)
                    })
                })
            }
            DataType::Struct(fields) => {
                let columns = array.as_struct().columns().iter().zip(fields.iter());
                let fields =
                    columns.map(|(column, field)| self.inner(column, &field.data_type)).collect::<Result<Vec<_>>>()?;
                Box::new(move |row, out| {
                    write_parts(['{', '}'], 0..fields.len(), out, |index, lead, out| fields[index](row, lead, out))
                })
            }
            _ => self.forms.writer(array, data_type)?,
        })
    }

    /// Writes a value inside another after a lead. A NULL has neither, unless the option `nullValue` is given.
    fn inner<'a>(
        &'a self,
        array: &'a dyn Array,
        data_type: &DataType,
    ) -> Result<impl Fn(usize, &str, &mut String) -> Result<()> + use<'a>> {
        let (write, nulls) = (self.value(array, data_type)?, array.logical_nulls());
        Ok(move |row, lead: &str, out: &mut String| {
            if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                out.extend(self.null.iter().flat_map(|null| [lead, null]));
                return Ok(());
            }
            out.push_str(lead);
            write(row, out)
        })
    }
}

fn write_parts(
    brackets: [char; 2],
    indices: std::ops::Range<usize>,
    out: &mut String,
    write: impl Fn(usize, &str, &mut String) -> Result<()>,
) -> Result<()> {
    let first = indices.start;
    write_items(brackets, indices, out, |index, out| write(index, if index == first { "" } else { " " }, out))
}
