//! Parquet, as Spark reads and writes it.

mod chunk;
mod column;
mod footer;
mod hybrid;
mod page;
mod read;
mod snappy;
mod stored;
mod vector;
mod write;

use std::sync::Arc;

use firesteel_common::settings::files::{self, Rebase};
use firesteel_common::settings::{Zone, sql};
use firesteel_common::{DataType, Field, Result, Settings};
use footer::Footer;

use super::calendar::Calendar;
use super::footers::CachedFooter;
use super::{Encoder, FileFormat, InputFile, Options, ReadRequest, Rows, Summary, conform, refuse_types};

#[derive(Debug)]
pub struct Parquet {
    /// For files that do not say which calendar they use.
    calendar: Calendar,
    style: write::Style,
    merge_schema: bool,
    binary_as_string: bool,
    infer_ntz: bool,
}

impl Parquet {
    pub fn new(options: Options, settings: &Settings) -> Result<Self> {
        let rebase = |option, key| options.get::<Rebase>(option).map(|mode| mode.unwrap_or_else(|| settings.get(key)));
        let zone: Zone = settings.get(&sql::TIME_ZONE);
        let codec = options.text("compression").or_else(|| options.text("parquet.compression"));
        Ok(Self {
            calendar: Calendar {
                datetimes: rebase("datetimeRebaseMode", &files::PARQUET_DATETIME_REBASE)?,
                int96: rebase("int96RebaseMode", &files::PARQUET_INT96_REBASE)?,
                zone,
            },
            style: write::Style {
                compression: write::compression(codec.unwrap_or(&settings.get(&files::PARQUET_CODEC)))?,
                timestamps: settings.get(&files::PARQUET_TIMESTAMPS),
                legacy: settings.get(&files::PARQUET_LEGACY_FORMAT),
            },
            merge_schema: options.get("mergeSchema")?.unwrap_or_else(|| settings.get(&files::PARQUET_MERGE_SCHEMA)),
            binary_as_string: settings.get(&files::PARQUET_BINARY_AS_STRING),
            infer_ntz: settings.get(&files::PARQUET_INFER_NTZ),
        })
    }

    fn columns_of(&self, file: &InputFile) -> Result<Vec<Field>> {
        let footer = Footer::of(file)?;
        if let Some(fields) = footer.spark_schema() {
            return Ok(fields);
        }
        let by_settings = |leaf: &DataType| match leaf {
            DataType::Binary if self.binary_as_string => DataType::String,
            DataType::TimestampNtz if !self.infer_ntz => DataType::Timestamp,
            other => other.clone(),
        };
        let fields = conform::infer_fields(file, footer.arrow.schema().fields())?;
        Ok(fields.into_iter().map(|field| Field::new(field.name, field.data_type.map_leaves(&by_settings))).collect())
    }
}

impl FileFormat for Parquet {
    fn name(&self) -> &'static str {
        Footer::FORMAT
    }

    fn check(&self, fields: &[Field]) -> Result<()> {
        refuse_types(self.name(), fields, |data_type| match data_type {
            DataType::Struct(fields) => fields.is_empty(),
            other => *other == DataType::CalendarInterval,
        })
    }

    fn infer(&self, files: Vec<InputFile>) -> Result<Vec<Field>> {
        let wanted = if self.merge_schema { files.len() } else { 1 };
        conform::merge_schemas(files.into_iter().take(wanted).map(|file| self.columns_of(&file)))
    }

    fn summarize(&self, file: &InputFile, fields: &[Field], columns: &[usize]) -> Result<Option<Summary>> {
        let footer = Footer::of(file)?;
        footer.summarize(file, columns.iter().map(|&column| &fields[column]), &footer.calendar(self.calendar)).map(Some)
    }

    fn count_distinct(&self, file: &InputFile, field: &Field) -> Option<usize> {
        Footer::of(file).ok()?.first_dictionary_size(file, field)
    }

    fn read(&self, file: InputFile, request: &ReadRequest) -> Result<Box<dyn Rows>> {
        Ok(Box::new(read::RowGroups::new(file, request, self.calendar)?))
    }

    fn encoder(&self, fields: &[Field]) -> Result<Arc<dyn Encoder>> {
        Ok(Arc::new(write::ParquetEncoder::new(fields, self.style)?))
    }
}
