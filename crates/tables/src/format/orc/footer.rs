//! The tail of an ORC file: its columns, its stripes and its calendar.

use std::io::Read;

use arrow::datatypes::DataType as Arrow;
use bytes::Bytes;
use firesteel_common::settings::Zone;
use firesteel_common::settings::files::Rebase;
use firesteel_common::{DataType, Error, Field, Result, error};
use orc_rust::compression::Decompressor;
use orc_rust::proto::{self, CalendarKind, PostScript};
use orc_rust::reader::ChunkReader;
use orc_rust::reader::metadata::{FileMetadata, read_metadata};
use prost::Message;

use super::types::column_type;
use crate::format::calendar::Calendar;
use crate::format::conform::{ColumnNames, can_read, mismatch};
use crate::format::footers::CachedFooter;
use crate::format::{InputFile, InputReader};

pub const MAGIC: &str = "ORC";

pub struct Footer {
    pub metadata: FileMetadata,
    /// Tells which of the known faults in statistics the writer had.
    pub writer_version: u32,
    columns: Vec<StoredColumn>,
    names: ColumnNames,
    proleptic: bool,
}

pub struct StoredColumn {
    name: String,
    pub number: usize,
    /// Spark's type for it, and the type that the library decodes it into.
    types: Option<(DataType, Arrow)>,
}

/// A column of the file that holds one of the table's.
#[derive(Clone)]
pub struct Found {
    pub number: usize,
    pub stored: DataType,
    pub decoded: Arrow,
}

impl CachedFooter for Footer {
    const FORMAT: &str = "ORC";

    fn read(file: &InputFile) -> Result<Self> {
        // The library trusts the lengths that it finds, so they are checked here first.
        let damaged = || Error::internal("it does not end as an ORC file does");
        let before = |end: u64, length: u64| end.checked_sub(length).ok_or_else(damaged);
        let postscript_length = file.read_at(before(file.size(), 1)?, 1)?[0].into();
        let footer_end = before(file.size() - 1, postscript_length)?;
        let postscript = PostScript::decode(file.read_at(footer_end, postscript_length)?).map_err(|_| damaged())?;
        let footer_start = before(footer_end, postscript.footer_length())?;
        before(footer_start, postscript.metadata_length())?;
        if postscript.magic() != MAGIC {
            return Err(damaged());
        }
        let metadata = read_metadata(&mut file.clone())?;
        let footer: proto::Footer = decode(file.read_at(footer_start, postscript.footer_length())?, &metadata)?;
        let root = footer.types.first().ok_or_else(damaged)?;
        let column = |(name, &number): (&String, &u32)| StoredColumn {
            name: name.clone(),
            number: number as usize,
            types: column_type(&footer.types, number),
        };
        Ok(Self {
            columns: root.field_names.iter().zip(&root.subtypes).map(column).collect(),
            names: ColumnNames::new(root.field_names.iter().map(String::as_str)),
            proleptic: footer.calendar() == CalendarKind::ProlepticGregorian,
            writer_version: postscript.writer_version(),
            metadata,
        })
    }

    fn bytes(&self) -> usize {
        500 + self.metadata.column_file_statistics().len() * (400 + 130 * self.metadata.stripe_metadatas().len())
    }
}

/// A message in the compression of the file that `metadata` belongs to.
pub fn decode<M: Message + Default>(compressed: Bytes, metadata: &FileMetadata) -> Result<M> {
    let mut bytes = Vec::new();
    Decompressor::new(compressed, metadata.compression(), Vec::new()).read_to_end(&mut bytes)?;
    Ok(M::decode(bytes.as_slice())?)
}

impl Footer {
    pub fn fields(&self, file: &InputFile) -> Result<Vec<Field>> {
        self.columns.iter().map(|column| Ok(Field::new(&column.name, column.types(file)?.0.clone()))).collect()
    }

    /// The column that holds `fields[position]`, if there is one. Fails if its type does not fit.
    pub fn find(
        &self,
        file: &InputFile,
        fields: &[Field],
        position: usize,
        by_position: bool,
    ) -> Result<Option<Found>> {
        let field = &fields[position];
        // Old versions of Hive name every column `_col0`, `_col1` and so on.
        let index = match by_position || self.columns.iter().all(|column| column.name.starts_with("_col")) {
            true => Some(position),
            false => self.names.find(file, &field.name)?,
        };
        let Some(column) = index.and_then(|index| self.columns.get(index)) else { return Ok(None) };
        let (stored, decoded) = column.types(file)?.clone();
        if !can_read(&stored.to_arrow(), &field.data_type) {
            return Err(mismatch("FAILED_READ_FILE.NO_HINT", file, &stored.to_arrow(), field));
        }
        Ok(Some(Found { number: column.number, stored, decoded }))
    }

    pub fn calendar(&self, zone: Zone) -> Calendar {
        let mode = if self.proleptic { Rebase::Corrected } else { Rebase::Legacy };
        Calendar { datetimes: mode, int96: mode, zone }
    }
}

impl StoredColumn {
    fn types(&self, file: &InputFile) -> Result<&(DataType, Arrow)> {
        self.types.as_ref().ok_or_else(|| {
            error!(
                "UNSUPPORTED_DATATYPE",
                "{} holds the column `{}` as a union or as a decimal without a precision. Leave that column out.",
                file.path(),
                self.name
            )
        })
    }
}

impl ChunkReader for InputFile {
    type T = InputReader;

    fn len(&self) -> u64 {
        self.size()
    }

    fn get_read(&self, offset: u64) -> std::io::Result<InputReader> {
        Ok(self.reader_at(offset))
    }

    fn get_bytes(&self, offset: u64, length: u64) -> std::io::Result<Bytes> {
        self.read_at(offset, length)
    }
}
