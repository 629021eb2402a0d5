//! CSV tables.

mod boundaries;
mod layout;

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use firesteel_common::settings::sql;
use firesteel_common::{DataType, Field, Result, Settings, bail};
use firesteel_functions::document::csv::{Flaw, Reader, Records, Writer};
use firesteel_functions::document::{Decoded, Fault, Options, ParseMode, Recovery, WriteValue};

use self::boundaries::Boundaries;
use super::text_file::{
    BATCH_ROWS, Invalid, LineWriter, Step, TextInput, TextOptions, fill_defaults, record_range, requested_fields,
    strictness,
};
use super::{Encoder, FileFormat, InputFile, ReadRequest, Rows, refuse_types};

#[derive(Clone, Debug)]
pub struct Csv {
    text: TextOptions,
    reader: Arc<Reader>,
    writer: Arc<Writer>,
    recovery: Recovery,
    invalid: Invalid,
    /// `None` if the options do not say, which counts as false.
    header: Option<bool>,
    /// Whether the options say to go by position, whatever the header is.
    by_position: bool,
    /// Lines to pass over at the top of each file, such as a title.
    skipped_lines: usize,
    infers_types: bool,
    separator_given: bool,
    boundaries: Arc<Boundaries>,
}

impl Csv {
    pub fn new(options: Options<'_>, settings: &Settings) -> Result<Self> {
        let zone = settings.get(&sql::TIME_ZONE);
        let (recovery, origin, invalid) = strictness(options)?;
        Ok(Self {
            text: TextOptions::new(options)?,
            reader: Arc::new(Reader::new(options, zone, origin)?),
            writer: Arc::new(Writer::new(options, zone, origin)?),
            recovery,
            invalid,
            header: options.get("header")?,
            by_position: options.flag("enforceSchema")?,
            skipped_lines: options.get("skipRows")?.unwrap_or(0),
            infers_types: options.flag("inferSchema")?,
            separator_given: options.text("sep").or(options.text("delimiter")).is_some(),
            boundaries: Arc::default(),
        })
    }

    fn is_strict(&self) -> bool {
        self.recovery.mode == ParseMode::FailFast
    }

    /// The file up to `end`, from its first record on.
    fn open_top(&self, file: &InputFile, end: u64) -> Result<TextInput> {
        let mut input = self.text.open(file, 0..end, self.invalid)?;
        input.skip_lines(self.skipped_lines)?;
        Ok(input)
    }

    /// A batch of records, and the length of the text after them.
    fn split<'a>(&self, text: &'a str, input: &TextInput, limit: usize) -> (Records<'a>, usize) {
        let mut records = Records::default();
        let left = records.push_lines(text, limit, input.last, &self.reader.dialect).len();
        (records, left)
    }

    fn skip_header(&self, input: &mut TextInput) -> Result<()> {
        if self.header == Some(true) {
            input.next(|text, input| {
                let (records, left) = self.split(text, input, 1);
                Ok(Step { left, output: (records.count() > 0).then_some(()) })
            })?;
        }
        Ok(())
    }

    /// The records that do not have `width` well-formed cells.
    fn faults(&self, records: &Records<'_>, width: usize) -> Vec<Fault> {
        let problem = |row: usize| {
            match (records.flaw(row), records.cells(row)) {
            (Some(Flaw::OpenQuote), _) if self.is_strict() => Some(
                "a quote is never closed; the file may be cut short, or need another value of the option quote or escape".to_owned(),
            ),
            (Some(Flaw::StrayQuote), _) if self.is_strict() => {
                Some("text follows a closing quote; check the options sep, quote and escape".to_owned())
            }
            (_, cells) if cells.len() == width => None,
            // Spreadsheets pad rows with empty cells.
            (_, cells) if self.is_strict() && cells.get(width..).is_some_and(|extra| extra.iter().all(Option::is_none)) => None,
            (_, cells) => Some(format!(
                "it has {} fields where {width} are expected; check the options sep and quote, or give skipRows to pass over a title",
                cells.len()
            )),
        }
        };
        (0..records.count()).filter_map(|row| Some(Fault::new(row, problem(row)?))).collect()
    }

    fn infer_types(&self, files: &[InputFile], fields: &mut [Field]) -> Result<()> {
        let mut types = vec![DataType::Null; fields.len()];
        for file in files {
            let Some(layout) = self.layout(file, fields)? else { continue };
            let mut input = self.open_top(file, file.size())?;
            self.skip_header(&mut input)?;
            input.next::<()>(|text, input| {
                let (records, left) = self.split(text, input, BATCH_ROWS);
                self.reader.infer(&records, &layout.places, &mut types)?;
                Ok(Step { left, output: None })
            })?;
        }
        for (field, seen) in fields.iter_mut().zip(types).filter(|(_, seen)| *seen != DataType::Null) {
            field.data_type = seen;
        }
        Ok(())
    }
}

impl FileFormat for Csv {
    fn name(&self) -> &'static str {
        "CSV"
    }

    fn check(&self, fields: &[Field]) -> Result<()> {
        self.recovery.check(fields)?;
        refuse_types(self.name(), fields, |data_type| {
            data_type.is_nested()
                || matches!(data_type, DataType::Null | DataType::Variant | DataType::CalendarInterval)
        })
    }

    fn infer(&self, files: Vec<InputFile>) -> Result<Vec<Field>> {
        let Some(names) = files.iter().find_map(|file| self.column_names(file).transpose()).transpose()? else {
            bail!("UNABLE_TO_INFER_SCHEMA", "The CSV files are empty. Declare the columns.");
        };
        let mut fields: Vec<_> = names.into_iter().map(|name| Field::new(name, DataType::String)).collect();
        if self.infers_types {
            self.infer_types(&files, &mut fields)?;
        }
        Ok(fields)
    }

    fn can_split(&self, path: &str) -> bool {
        // Otherwise the header might lie beyond the first range.
        self.text.can_split(path) && self.skipped_lines == 0 && self.reader.dialect.comment.is_none()
    }

    fn read(&self, file: InputFile, request: &ReadRequest<'_>) -> Result<Box<dyn Rows>> {
        let layout = self.layout(&file, request.fields)?.unwrap_or_default();
        let range = record_range(&file, &request.range, |offset| self.boundaries.next_record(self, &file, offset))?;
        let input = if request.range.start == 0 {
            let mut input = self.open_top(&file, range.end)?;
            self.skip_header(&mut input)?;
            input
        } else {
            self.text.open(&file, range, self.invalid)?
        };
        let places: Vec<_> = request.columns.iter().map(|index| layout.places.get(*index).copied().flatten()).collect();
        let (format, fields, defaults) = (self.clone(), requested_fields(request), request.defaults.to_vec());
        Ok(input.rows(move |text, input| {
            let (records, left) = format.split(text, input, BATCH_ROWS);
            let columns = format.reader.columns(&records, &fields, &places)?;
            let mut rows = Decoded::structs(&fields, columns, records.count(), None)?
                .with_faults(format.faults(&records, layout.width));
            fill_defaults(&mut rows, &defaults, |row, column| {
                places[column].is_none_or(|place| place >= records.cells(row).len())
            })?;
            let batch = input.recover(rows, &format.recovery, |row| records.text(row))?;
            Ok(Step { left, output: (batch.num_rows() > 0).then_some(batch) })
        }))
    }

    fn encoder(&self, fields: &[Field]) -> Result<Arc<dyn Encoder>> {
        self.check(fields)?;
        let mut top = vec![String::new(); self.skipped_lines.min(BATCH_ROWS)];
        if top.len() < self.skipped_lines {
            return Err(Options::invalid(
                "skipRows",
                &self.skipped_lines.to_string(),
                "at most 8192 for a table that is written",
            ));
        }
        if self.header == Some(true) {
            let name = |field: &Field| Arc::new(StringViewArray::from_iter_values([&field.name])) as ArrayRef;
            let names: Vec<_> = fields.iter().map(name).collect();
            let mut line = String::new();
            self.writer.records(&names, &vec![Field::new("", DataType::String); names.len()])?(0, &mut line)?;
            top.push(line);
        }
        self.text.encoder(".csv", &top, Lines { writer: Arc::clone(&self.writer), fields: fields.to_vec() })
    }
}

struct Lines {
    writer: Arc<Writer>,
    fields: Vec<Field>,
}

impl LineWriter for Lines {
    fn lines<'a>(&'a self, batch: &'a RecordBatch) -> Result<WriteValue<'a>> {
        self.writer.records(batch.columns(), &self.fields)
    }
}
