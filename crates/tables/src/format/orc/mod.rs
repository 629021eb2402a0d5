//! ORC, as Spark reads and writes it. The library decodes stripes; its writer lacks most types, so that part is ours.

mod columns;
mod compression;
mod footer;
mod read;
mod runs;
mod statistics;
mod types;
mod write;

use std::sync::Arc;

use compression::Codec;
use firesteel_common::settings::{Zone, files};
use firesteel_common::{DataType, Field, Result, Settings};
use footer::Footer;

use super::footers::CachedFooter;
use super::{Batches, Encoder, FileFormat, InputFile, Options, ReadRequest, Rows, Summary, conform, refuse_types};

/// ORC counts the seconds of a timestamp from the start of 2015, on the writer's clock.
const EPOCH_LOCAL_MICROS: i64 = 1_420_070_400_000_000;

#[derive(Debug)]
pub struct Orc {
    codec: Codec,
    merge_schema: bool,
    by_position: bool,
    /// An ORC timestamp is a clock time. Spark takes it in the zone of its machine, not of the session.
    zone: Zone,
}

impl Orc {
    pub fn new(options: Options, settings: &Settings) -> Result<Self> {
        let codec = options.text("compression").or_else(|| options.text("orc.compress"));
        Ok(Self {
            codec: Codec::named(codec.unwrap_or(&settings.get(&files::ORC_CODEC)))?,
            merge_schema: options.get("mergeSchema")?.unwrap_or_else(|| settings.get(&files::ORC_MERGE_SCHEMA)),
            by_position: options.get("orc.force.positional.evolution")?.unwrap_or(false),
            zone: settings.get(&files::MACHINE_ZONE),
        })
    }
}

impl FileFormat for Orc {
    fn name(&self) -> &'static str {
        Footer::FORMAT
    }

    fn check(&self, fields: &[Field]) -> Result<()> {
        refuse_types(self.name(), fields, |data_type| match data_type {
            DataType::Struct(fields) => fields.is_empty(),
            other => matches!(other, DataType::Null | DataType::Variant | DataType::CalendarInterval),
        })
    }

    fn infer(&self, files: Vec<InputFile>) -> Result<Vec<Field>> {
        let wanted = if self.merge_schema { files.len() } else { 1 };
        let schemas = files.into_iter().map(|file| Footer::of(&file)?.fields(&file));
        // Hive writes files that have neither rows nor columns.
        conform::merge_schemas(schemas.filter(|schema| !schema.as_ref().is_ok_and(Vec::is_empty)).take(wanted))
    }

    fn summarize(&self, file: &InputFile, fields: &[Field], columns: &[usize]) -> Result<Option<Summary>> {
        Ok(Some(statistics::summarize(self, file, Footer::of(file)?.as_ref(), fields, columns)))
    }

    fn read(&self, file: InputFile, request: &ReadRequest) -> Result<Box<dyn Rows>> {
        let stripes = read::Stripes::new(self, file, request)?;
        let missing = stripes.missing_columns();
        Ok(Box::new(Batches::new(stripes).without(missing)))
    }

    fn encoder(&self, fields: &[Field]) -> Result<Arc<dyn Encoder>> {
        Ok(Arc::new(write::OrcEncoder::new(fields, self.codec, self.zone)))
    }
}
