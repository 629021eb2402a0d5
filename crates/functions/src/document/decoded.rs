//! The outcome of reading a column of values from text, and what becomes of the rows that were bad.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, StringViewArray, StructArray};
use arrow::buffer::NullBuffer;
use arrow::compute::{filter, nullif};
use firesteel_common::{DataType, Error, Field, Result, bail, error, quote_identifier};

use super::Options;
use crate::collection::lists::Shape;
use crate::kernel::Output;

/// The most characters of a bad value that a message shows.
const SHOWN: usize = 60;

pub struct Decoded {
    pub array: ArrayRef,
    /// In no order. A row may have several.
    pub faults: Vec<Fault>,
}

pub struct Fault {
    pub row: usize,
    /// Whether the whole value became NULL, and not only a field in it.
    pub whole: bool,
    /// What is wrong, without a full stop.
    pub problem: String,
}

impl Fault {
    pub fn new(row: usize, problem: impl Into<String>) -> Self {
        Self { row, whole: true, problem: problem.into() }
    }

    pub fn misfit(row: usize, text: &str, to: &DataType) -> Self {
        let shown: String = text.chars().take(SHOWN).collect();
        let cut = if shown.len() < text.len() { "..." } else { "" };
        let cure = match to {
            DataType::Date => "give its pattern in the option dateFormat",
            DataType::Timestamp => "give its pattern in the option timestampFormat",
            DataType::TimestampNtz => "give its pattern in the option timestampNTZFormat",
            _ if to.is_numeric() => "declare another type, or in CSV give the text in the option nullValue",
            _ => "declare another type",
        };
        Self::new(row, format!("'{shown}{cut}' is not a valid {}; {cure}", to.sql()))
    }
}

impl Decoded {
    pub fn faultless(array: ArrayRef) -> Self {
        Self { array, faults: Vec::new() }
    }

    /// The column of `read` on each of `cells`. One that it turns down is NULL and a fault, which `text` shows.
    pub fn leaves<'a, C: Copy, O: Output>(
        cells: &[Option<C>],
        to: &DataType,
        text: impl Fn(C) -> &'a str,
        read: impl Fn(C) -> Option<O>,
    ) -> Result<Self> {
        let (mut builder, mut faults) = (O::builder(cells.len()), Vec::new());
        for (row, cell) in cells.iter().enumerate() {
            let value = cell.and_then(&read);
            if let (Some(cell), None) = (cell, &value) {
                faults.push(Fault::misfit(row, text(*cell), to));
            }
            O::push(&mut builder, value);
        }
        Ok(Self { array: O::finish(builder, to.to_arrow())?, faults })
    }

    /// Structs of `columns`. A bad field leaves the others as they are.
    pub fn structs(fields: &[Field], columns: Vec<Self>, rows: usize, nulls: Option<NullBuffer>) -> Result<Self> {
        let (mut arrays, mut faults) = (Vec::new(), Vec::new());
        for (field, column) in fields.iter().zip(columns) {
            let named = |fault: Fault| {
                let problem = format!("in {}, {}", quote_identifier(&field.name), fault.problem);
                Fault { row: fault.row, whole: false, problem }
            };
            faults.extend(column.faults.into_iter().map(named));
            arrays.push(column.array);
        }
        let structs =
            StructArray::try_new_with_length(fields.iter().map(Field::to_arrow).collect(), arrays, nulls, rows)?;
        Ok(Self { array: Arc::new(structs), faults })
    }

    /// Splits each of `cells` into the elements that `parts` appends, and reads those with `read`.
    /// If the type `to` is a map, `read` gives structs of a key and a value. An element that is wholly bad makes its row NULL.
    pub fn collections<C: Copy, E>(
        cells: &[Option<C>],
        to: &DataType,
        mut parts: impl FnMut(C, &mut Vec<E>),
        read: impl FnOnce(&[E]) -> Result<Self>,
    ) -> Result<Self> {
        let (shape, elements) = Shape::fill(cells.iter().copied(), |cell, elements| {
            parts(cell, elements);
            Ok(())
        })?;
        let Self { array, mut faults } = read(&elements)?;
        let mut lost = vec![false; cells.len()];
        for fault in &mut faults {
            fault.row = shape.offsets.partition_point(|start| *start as usize <= fault.row) - 1;
            lost[fault.row] |= fault.whole;
        }
        let array = match to {
            DataType::Map(..) => {
                shape.map(array.as_struct().column(0).clone(), array.as_struct().column(1).clone(), to)?
            }
            _ => shape.list(array)?,
        };
        Ok(Self { array: if faults.is_empty() { array } else { nullif(&array, &lost.into())? }, faults })
    }

    /// The entries of maps, for [`Decoded::collections`].
    pub fn entries(keys: ArrayRef, values: Self) -> Self {
        Self { array: crate::collection::lists::pair(["key", "value"], [keys, values.array]), faults: values.faults }
    }

    #[must_use]
    pub fn with_faults(mut self, faults: Vec<Fault>) -> Self {
        self.faults.splice(..0, faults);
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParseMode {
    Permissive,
    DropMalformed,
    FailFast,
}

/// What the options `mode` and `columnNameOfCorruptRecord` ask for.
#[derive(Clone, Debug)]
pub struct Recovery {
    pub mode: ParseMode,
    /// The name of the field, if there is one, that receives the text of a bad record.
    pub corrupt_field: String,
}

impl Recovery {
    pub fn new(options: Options<'_>, default: ParseMode) -> Result<Self> {
        let mode = match options.text("mode").map(str::to_ascii_uppercase).as_deref() {
            None => default,
            Some("PERMISSIVE") => ParseMode::Permissive,
            Some("DROPMALFORMED") => ParseMode::DropMalformed,
            Some("FAILFAST") => ParseMode::FailFast,
            Some(other) => return Err(Options::invalid("mode", other, "PERMISSIVE, DROPMALFORMED or FAILFAST")),
        };
        let corrupt_field = options.text("columnNameOfCorruptRecord").unwrap_or("_corrupt_record").to_owned();
        Ok(Self { mode, corrupt_field })
    }

    pub fn check(&self, fields: &[Field]) -> Result<()> {
        if fields.iter().any(|field| field.name == self.corrupt_field && !field.data_type.is_string()) {
            bail!(
                "INVALID_CORRUPT_RECORD_TYPE",
                "`{}` receives the text of bad records. Declare it STRING.",
                self.corrupt_field
            );
        }
        Ok(())
    }

    /// The records, once the bad ones are dealt with. `text` gives a record as it was written.
    pub fn apply<'a>(
        &self,
        Decoded { array, faults }: Decoded,
        text: impl Fn(usize) -> &'a str,
        error: impl FnOnce(&Fault) -> Error,
    ) -> Result<ArrayRef> {
        let Some(first) = faults.iter().min_by_key(|fault| fault.row) else { return Ok(array) };
        let mut good = vec![true; array.len()];
        faults.iter().for_each(|fault| good[fault.row] = false);
        let corrupt = array.as_struct_opt().and_then(|records| records.fields().find(&self.corrupt_field));
        match (self.mode, corrupt) {
            (ParseMode::FailFast, _) => Err(error(first)),
            (ParseMode::DropMalformed, _) => Ok(filter(&array, &BooleanArray::from(good))?),
            (ParseMode::Permissive, None) => Ok(array),
            (ParseMode::Permissive, Some((index, _))) => {
                let texts: StringViewArray = good
                    .iter()
                    .enumerate()
                    .map(|(row, good)| (!good).then(|| text(row)).filter(|text| !text.is_empty()))
                    .collect();
                let (fields, mut columns, nulls) = array.as_struct().clone().into_parts();
                columns[index] = Arc::new(texts);
                Ok(Arc::new(StructArray::try_new(fields, columns, nulls)?))
            }
        }
    }

    /// [`Recovery::apply`] for a function, whose records are the strings of `texts`.
    pub(super) fn apply_to_strings(&self, decoded: Decoded, texts: &StringViewArray) -> Result<ArrayRef> {
        self.apply(
            decoded,
            |row| texts.value(row),
            |fault| {
                error!(
                    "MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION",
                    "A record is malformed: {}. With the mode PERMISSIVE it gives NULL.", fault.problem
                )
            },
        )
    }
}
