//! File formats. A format implements [`FileFormat`] and has an arm in [`open`]; scans and writes do the rest.

mod calendar;
pub mod compression;
mod conform;
mod csv;
mod footers;
mod hive_text;
mod input;
mod json;
mod lines;
mod orc;
mod parquet;
mod rows;
mod selection;
mod spark_schema;
mod summary;
mod text_file;

use std::any::Any;
use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::RecordBatch;
use datafusion::common::ScalarValue;
use firesteel_catalog::{Column, Format, Properties, Storage, Table};
use firesteel_common::{DataType, Error, Field, Result, Settings, bail, error, same_name};
pub use firesteel_functions::document::Options;
pub use input::{InputFile, InputReader};
pub use rows::{Batches, Rows, Values};
pub use selection::Selection;
pub use summary::{Bounds, Summary, extreme};

/// A format under one table's options and one session's settings. Every call may block on the file that it is given.
pub trait FileFormat: Debug + Send + Sync {
    /// As messages and plans show it.
    fn name(&self) -> &'static str;

    /// Fails if files of this format cannot hold `fields`.
    fn check(&self, fields: &[Field]) -> Result<()>;

    /// The columns of `files`, of which there is at least one. A file is opened only when it is first read.
    fn infer(&self, files: Vec<InputFile>) -> Result<Vec<Field>>;

    /// Whether byte ranges of the file at `path` can be read apart.
    fn can_split(&self, _path: &str) -> bool {
        true
    }

    /// What the file records about each of its blocks, for `columns`, which are positions in `fields`.
    fn summarize(&self, _file: &InputFile, _fields: &[Field], _columns: &[usize]) -> Result<Option<Summary>> {
        Ok(None)
    }

    /// How many distinct values `field` has in the file's first block, where that costs little to find out.
    fn count_distinct(&self, _file: &InputFile, _field: &Field) -> Option<usize> {
        None
    }

    fn read(&self, file: InputFile, request: &ReadRequest) -> Result<Box<dyn Rows>>;

    fn encoder(&self, fields: &[Field]) -> Result<Arc<dyn Encoder>>;
}

pub struct ReadRequest<'a> {
    /// The table's columns, without its partition columns.
    pub fields: &'a [Field],
    /// The positions in `fields` of the columns to read, ascending. There may be none.
    pub columns: &'a [usize],
    /// For each of `columns`, its value in a record that was written before the column was added.
    pub defaults: &'a [ScalarValue],
    /// A range of bytes. Ranges that cover a file must together give each of its rows once.
    pub range: Range<u64>,
    /// For each block of the file's [`Summary`], whether it may hold a row that the query wants.
    pub blocks: Option<&'a [bool]>,
    pub scan: Scan,
}

/// The scan that a read is part of, which decides how blocks are shared and whether columns are worth keeping.
#[derive(Clone, Copy, Debug)]
pub struct Scan {
    /// No other scan has it.
    pub number: u64,
    /// Of all the files that it may read.
    pub bytes: u64,
    pub threads: u64,
    /// Whether it gives whole rows, unfiltered, as an export or a copy does, or stops at a limit.
    pub is_passing: bool,
}

/// A number that is never given again, and never 0.
pub fn new_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// Turns rows into the bytes of files. Blocks are encoded on many threads, and then put into files in order.
pub trait Encoder: Send + Sync {
    /// The end of a file's name, such as `.snappy.parquet`.
    fn extension(&self) -> String;

    /// The most rows that a block should have, by their size in memory.
    fn block_bytes(&self) -> usize {
        64 << 20
    }

    /// Whether a STRING column may hold bytes that are not UTF-8. No format takes them in an array, a map or a struct.
    fn keeps_stray_bytes(&self) -> bool {
        false
    }

    /// Encodes one or more batches as a row group, a stripe or a run of lines.
    fn encode(&self, batches: &[RecordBatch]) -> Result<Block>;

    fn begin_file(&self) -> Result<Box<dyn Assembler>>;
}

/// One file in the making. Each call gives the bytes that come next in it.
pub trait Assembler: Send {
    fn append(&mut self, block: Block) -> Result<Vec<u8>>;

    fn finish(self: Box<Self>) -> Result<Vec<u8>>;
}

/// Encoded rows, on their way from an [`Encoder`] to its [`Assembler`].
pub struct Block {
    /// About how much it adds to a file.
    pub bytes: u64,
    content: Box<dyn Any + Send>,
}

impl Block {
    pub fn new(bytes: usize, content: impl Any + Send) -> Self {
        Self { bytes: bytes as u64, content: Box::new(content) }
    }

    pub fn into_content<T: Any>(self) -> Result<T> {
        self.content.downcast().map(|content| *content).map_err(|_| Error::internal("A block of another format."))
    }
}

/// Fails on an option that is not valid.
pub fn open(format: Format, properties: &Properties, settings: &Settings) -> Result<Arc<dyn FileFormat>> {
    let options = Options::new(properties);
    Ok(match format {
        Format::Csv => Arc::new(csv::Csv::new(options, settings)?),
        Format::Json => Arc::new(json::Json::new(properties, settings)?),
        Format::HiveText => Arc::new(hive_text::HiveText::new(options, settings)?),
        Format::Lines => Arc::new(lines::Lines::new(options)?),
        Format::Parquet => Arc::new(parquet::Parquet::new(options, settings)?),
        Format::Orc => Arc::new(orc::Orc::new(options, settings)?),
    })
}

/// The format of a table's files. Hive's tables keep `skip.header.line.count` and its like among their properties.
pub fn of_table(table: &Table, settings: &Settings) -> Result<Arc<dyn FileFormat>> {
    let storage = table.storage().ok_or_else(|| Error::internal("A view has no files."))?;
    let options = table.properties.iter().chain(&storage.options);
    let mut options: Properties = options.map(|(key, value)| (key.clone(), value.clone())).collect();
    // A member that is left out would be read as the default.
    if storage.format == Format::Json && table.columns.iter().any(|column| column.existing_default.is_some()) {
        options.retain(|key, _| !same_name(key, "ignoreNullFields"));
        options.insert("ignoreNullFields".to_owned(), "false".to_owned());
    }
    open(storage.format, &options, settings)
}

/// Checks the options of a new table, and the types of its columns. Partition columns come last.
pub fn check(storage: &Storage, columns: &[Column]) -> Result<()> {
    let fields: Vec<_> = columns.iter().map(|column| column.field.clone()).collect();
    let (data, partition) = fields.split_at(fields.len().saturating_sub(storage.partition_columns));
    let cannot_name_folder = |field: &&Field| {
        field.data_type.is_nested()
            || matches!(field.data_type, DataType::Null | DataType::Variant | DataType::CalendarInterval)
    };
    if let Some(field) = partition.iter().find(cannot_name_folder) {
        bail!(
            "INVALID_PARTITION_COLUMN_DATA_TYPE",
            "`{}` is {}, which cannot name a folder. Partition by another column.",
            field.name,
            field.data_type.sql()
        );
    }
    open(storage.format, &storage.options, &Settings::default())?.check(data)
}

/// Fails on the first of `fields` whose type, or a type inside it, is `refused`.
pub fn refuse_types(format: &str, fields: &[Field], refused: impl Fn(&DataType) -> bool) -> Result<()> {
    match fields.iter().find(|field| field.data_type.contains(&refused)) {
        None => Ok(()),
        Some(field) => Err(error!(
            "UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE",
            "{format} files cannot hold the column `{}` of type {}. Cast it, or choose another format.",
            field.name,
            field.data_type.sql()
        )),
    }
}
