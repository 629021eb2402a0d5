//! `STORED AS TEXTFILE`: the format of Hive's `LazySimpleSerDe`. As in Spark, a value that does not fit is NULL.

mod read;
mod write;

use std::sync::Arc;

use firesteel_common::settings::{Zone, sql};
use firesteel_common::{DataType, Field, Result, Settings, bail};
use firesteel_functions::document::Options;

use super::text_file::{BATCH_ROWS, Invalid, Step, TextOptions, batch_of, requested_fields, split_lines};
use super::{Encoder, FileFormat, InputFile, ReadRequest, Rows, refuse_types};

/// Hive has a separator for each level of nesting: these, unless the options replace the first three.
const SEPARATORS: [u8; 8] = [1, 2, 3, 4, 5, 6, 7, 8];

#[derive(Clone, Debug)]
pub struct HiveText {
    text: TextOptions,
    separators: [u8; SEPARATORS.len()],
    escape: Option<u8>,
    /// Whether line ends in values are written as an escape and `n` or `r`.
    escapes_line_ends: bool,
    null: String,
    header_lines: usize,
    zone: Zone,
}

impl HiveText {
    pub fn new(options: Options<'_>, settings: &Settings) -> Result<Self> {
        options.refuse("line.delim", &["\n", "10"])?;
        options.refuse("skip.footer.line.count", &["0"])?;
        options.refuse("serialization.encoding", &["UTF-8", "UTF8"])?;
        options.refuse("serialization.last.column.takes.rest", &["false"])?;
        options.refuse("hive.lazysimple.extended_boolean_literal", &["false"])?;
        options.refuse("timestamp.formats", &[])?;
        let mut separators = SEPARATORS;
        // The misspelt key is Hive's own.
        let keys = [
            &["field.delim", "serialization.format"][..],
            &["collection.delim", "colelction.delim"],
            &["mapkey.delim"],
        ];
        for (separator, keys) in separators.iter_mut().zip(keys) {
            *separator = delimiter(options, keys)?.unwrap_or(*separator);
        }
        let header_lines = options.get("skip.header.line.count")?.unwrap_or(0);
        if header_lines > BATCH_ROWS {
            return Err(Options::invalid("skip.header.line.count", &header_lines.to_string(), "at most 8192"));
        }
        let escape = delimiter(options, &["escape.delim"])?;
        Ok(Self {
            text: TextOptions::new(options)?,
            separators,
            escape,
            escapes_line_ends: escape.is_some() && options.flag("serialization.escape.crlf")?,
            null: options.text("serialization.null.format").unwrap_or("\\N").to_owned(),
            header_lines,
            zone: settings.get(&sql::TIME_ZONE),
        })
    }
}

/// Hive takes a number as the code of a character, and otherwise the first character.
fn delimiter(options: Options<'_>, keys: &[&str]) -> Result<Option<u8>> {
    let Some((key, text)) = keys.iter().find_map(|key| Some((key, options.text(key)?))) else { return Ok(None) };
    match text.parse::<i16>().map(|code| code as u8).ok().or(text.bytes().next()) {
        Some(byte) if !byte.is_ascii() || byte == b'\n' => {
            Err(Options::invalid(key, text, "an ASCII character that is not a line end"))
        }
        byte => Ok(byte),
    }
}

/// How many separators the values of this type use.
fn levels(data_type: &DataType) -> usize {
    match data_type {
        DataType::Array(element) => 1 + levels(element),
        DataType::Map(key, value) => 2 + levels(key).max(levels(value)),
        DataType::Struct(fields) => 1 + fields.iter().map(|field| levels(&field.data_type)).max().unwrap_or(0),
        _ => 0,
    }
}

impl FileFormat for HiveText {
    fn name(&self) -> &'static str {
        "Hive text"
    }

    fn check(&self, fields: &[Field]) -> Result<()> {
        refuse_types(self.name(), fields, |data_type| match data_type {
            DataType::YearMonthInterval(..)
            | DataType::DayTimeInterval(..)
            | DataType::CalendarInterval
            | DataType::Variant => true,
            other => levels(other) >= SEPARATORS.len(),
        })
    }

    fn infer(&self, _: Vec<InputFile>) -> Result<Vec<Field>> {
        bail!("UNABLE_TO_INFER_SCHEMA", "Hive text files do not name their columns. Declare them.")
    }

    fn can_split(&self, path: &str) -> bool {
        self.text.can_split(path) && self.header_lines <= 1
    }

    fn read(&self, file: InputFile, request: &ReadRequest<'_>) -> Result<Box<dyn Rows>> {
        self.check(request.fields)?;
        let mut input = self.text.open_lines(&file, &request.range, Invalid::Replace)?;
        if request.range.start == 0 {
            input.skip_lines(self.header_lines)?;
        }
        let (format, fields, places) = (self.clone(), requested_fields(request), request.columns.to_vec());
        Ok(input.rows(move |text, _| {
            let (lines, left) = split_lines(text);
            let lines: Vec<_> = lines.into_iter().map(Some).collect();
            let rows = format.read_structs(&lines, &fields, &places, 0)?;
            Ok(Step { left, output: (!lines.is_empty()).then(|| batch_of(&rows.array)) })
        }))
    }

    fn encoder(&self, fields: &[Field]) -> Result<Arc<dyn Encoder>> {
        self.check(fields)?;
        let names = fields.iter().map(|field| field.name.replace(['\n', '\r'], " ")).collect::<Vec<_>>();
        let header = vec![names.join(&char::from(self.separators[0]).to_string()); self.header_lines];
        self.text.encoder("", &header, write::Lines { format: self.clone(), fields: fields.to_vec() })
    }
}
