//! A Parquet file's footer: its columns, its calendar and the bounds of its row groups.

use std::io::BufReader;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use arrow::array::UInt64Array;
use arrow::datatypes::{DataType as Arrow, FieldRef, Schema, TimeUnit};
use bytes::Bytes;
use firesteel_common::settings::Zone;
use firesteel_common::settings::files::Rebase;
use firesteel_common::{Field, Result};
use itertools::Itertools;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{SortOrder, Type as Physical};
use parquet::file::metadata::{ParquetMetaDataReader, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length, SerializedPageReader};
use parquet::schema::types::ColumnDescPtr;

use crate::format::calendar::Calendar;
use crate::format::conform::{ColumnNames, INT96_ZONE, can_read, conform, mismatch};
use crate::format::footers::CachedFooter;
use crate::format::{Bounds, InputFile, InputReader, Summary, new_number, spark_schema};

pub const SPARK_SCHEMA_KEY: &str = "org.apache.spark.sql.parquet.row.metadata";

/// Enough for a page's header, which is all that is read through a stream.
const HEADER_BYTES: usize = 256;

/// A dictionary larger than this is slow to read, and may have been given up before the end of its chunk.
const SMALL_DICTIONARY_BYTES: i64 = 128 << 10;

pub struct Footer {
    pub arrow: ArrowReaderMetadata,
    /// For each column of the file, the first of its leaves.
    first_leaves: Vec<usize>,
    names: ColumnNames,
    /// Names the file's chunks in the cache.
    pub number: u64,
    /// For each column of the file.
    learned: Vec<Learned>,
}

/// What statements have found out about a column.
#[derive(Default)]
struct Learned {
    first_dictionary_size: OnceLock<Option<usize>>,
    /// In the file's type.
    bounds: OnceLock<Box<Result<Bounds>>>,
    /// The number of the scan that read it first, or 0.
    first_scan: AtomicU64,
}

impl CachedFooter for Footer {
    const FORMAT: &str = "Parquet";

    fn read(file: &InputFile) -> Result<Self> {
        let metadata = Arc::new(ParquetMetaDataReader::new().parse_and_finish(file)?);
        let schema = metadata.file_metadata().schema_descr();
        let mut leaves = schema.columns().iter();
        let mut first_leaves = Vec::new();
        // Spark goes by Parquet's own types, so an Arrow schema in the footer is not used.
        let plain = parquet_to_arrow_schema(schema, None)?;
        let fields = plain.fields().iter().map(|field| {
            first_leaves.push(schema.num_columns() - leaves.len());
            as_decoded(field, &mut leaves)
        });
        let decoded = Arc::new(Schema::new(fields.collect_vec()));
        Ok(Self {
            names: ColumnNames::new(decoded.fields().iter().map(|field| field.name().as_str())),
            arrow: ArrowReaderMetadata::try_new(Arc::clone(&metadata), ArrowReaderOptions::new().with_schema(decoded))?,
            number: new_number(),
            learned: first_leaves.iter().map(|_| Learned::default()).collect(),
            first_leaves,
        })
    }

    fn bytes(&self) -> usize {
        let column = 800 + 40 * self.row_groups().len();
        1000 + self.arrow.metadata().memory_size() + column * self.arrow.parquet_schema().num_columns()
    }
}

impl Footer {
    pub fn row_groups(&self) -> &[RowGroupMetaData] {
        self.arrow.metadata().row_groups()
    }

    /// The chunks of a row group that hold the file's column at `position`.
    pub fn leaves(&self, position: usize) -> Range<usize> {
        let end = self.first_leaves.get(position + 1).copied().unwrap_or(self.arrow.parquet_schema().num_columns());
        self.first_leaves[position]..end
    }

    pub fn stored_type(&self, position: usize) -> &Arrow {
        self.arrow.schema().field(position).data_type()
    }

    /// Notes that `scan` reads the column, and says whether another scan was the first to.
    pub fn is_read_again(&self, position: usize, scan: u64) -> bool {
        let first = self.learned[position].first_scan.compare_exchange(0, scan, Ordering::Relaxed, Ordering::Relaxed);
        first.is_err_and(|first| first != scan)
    }

    /// The position of the file's column that holds `field`, if it has one. Fails if its type does not fit.
    pub fn find(&self, file: &InputFile, field: &Field) -> Result<Option<usize>> {
        let position = self.names.find(file, &field.name)?;
        match position.map(|position| self.stored_type(position)) {
            Some(stored) if !can_read(stored, &field.data_type) => {
                Err(mismatch("FAILED_READ_FILE.PARQUET_COLUMN_DATA_TYPE_MISMATCH", file, stored, field))
            }
            _ => Ok(position),
        }
    }

    /// The number of entries in the first row group's dictionary for `field`, if it has a small one.
    pub fn first_dictionary_size(&self, file: &InputFile, field: &Field) -> Option<usize> {
        let position = self.find(file, field).ok()??;
        *self.learned[position].first_dictionary_size.get_or_init(|| {
            let chunk = self.row_groups().first()?.columns().get(self.first_leaves[position])?;
            let bytes = chunk.data_page_offset().checked_sub(chunk.dictionary_page_offset()?)?;
            let pages = (bytes <= SMALL_DICTIONARY_BYTES)
                .then(|| SerializedPageReader::new(file.clone().into(), chunk, 0, None));
            let first = pages?.ok()?.next()?.ok()?;
            first.is_dictionary_page().then_some(first.num_values() as usize)
        })
    }

    pub fn spark_schema(&self) -> Option<Vec<Field>> {
        spark_schema::from_json(self.property(SPARK_SCHEMA_KEY)?)
    }

    /// The calendar that Spark marked the file with, or else `otherwise`.
    pub fn calendar(&self, otherwise: Calendar) -> Calendar {
        let Some(version) = self.property(spark_schema::VERSION_KEY) else { return otherwise };
        let mode = |first_corrected, mark| match version < first_corrected || self.property(mark).is_some() {
            true => Rebase::Legacy,
            false => Rebase::Corrected,
        };
        Calendar {
            datetimes: mode("3.0.0", "org.apache.spark.legacyDateTime"),
            int96: mode("3.1.0", "org.apache.spark.legacyINT96"),
            zone: self.property("org.apache.spark.timeZone").and_then(Zone::from_id).unwrap_or(otherwise.zone),
        }
    }

    fn property(&self, key: &str) -> Option<&str> {
        let properties = self.arrow.metadata().file_metadata().key_value_metadata()?;
        properties.iter().find(|pair| pair.key == key).map(|pair| pair.value.as_deref().unwrap_or_default())
    }

    pub fn summarize<'a>(
        &self,
        file: &InputFile,
        fields: impl Iterator<Item = &'a Field>,
        calendar: &Calendar,
    ) -> Result<Summary> {
        // A column of the wrong type fails the query only if its rows are read.
        let bounds = |field| match self.find(file, field) {
            Ok(Some(position)) => self.bounds(position, field, calendar),
            _ => Ok(Bounds::default()),
        };
        let rows = self.row_groups().iter().map(|group| group.num_rows().max(0).cast_unsigned());
        Ok(Summary { rows: UInt64Array::from_iter_values(rows), columns: fields.map(bounds).try_collect()? })
    }

    fn bounds(&self, position: usize, field: &Field, calendar: &Calendar) -> Result<Bounds> {
        let stored = self.learned[position].bounds.get_or_init(|| Box::new(self.stored_bounds(position)));
        let Bounds { min, max, nulls } = stored.as_ref().clone()?;
        let conformed = |array| conform(&array, &field.data_type, calendar).ok();
        Ok(Bounds { min: min.and_then(conformed), max: max.and_then(conformed), nulls })
    }

    fn stored_bounds(&self, position: usize) -> Result<Bounds> {
        let (stored, leaf) = (self.arrow.schema().field(position), self.first_leaves[position]);
        if stored.data_type().is_nested() {
            return Ok(Bounds::default());
        }
        let converter = StatisticsConverter::from_column_index(leaf, stored, self.arrow.parquet_schema())?
            .with_missing_null_counts_as_zero(false);
        let mut bounds =
            Bounds { nulls: Some(converter.row_group_null_counts(self.row_groups())?), ..Bounds::default() };
        if self.has_sound_bounds(leaf) {
            bounds.min = Some(converter.row_group_mins(self.row_groups())?);
            if !stored.data_type().is_floating() {
                bounds.max = Some(converter.row_group_maxes(self.row_groups())?);
            }
        }
        Ok(bounds)
    }

    /// Old writers compared everything as signed bytes or signed numbers, and some let NaN spoil a minimum.
    fn has_sound_bounds(&self, leaf: usize) -> bool {
        use parquet::file::statistics::Statistics::{Double, Float};
        let column = self.arrow.parquet_schema().column(leaf);
        let always_signed = column.sort_order() == SortOrder::SIGNED
            && !matches!(column.physical_type(), Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY);
        let mut statistics = self.row_groups().iter().filter_map(|group| group.column(leaf).statistics());
        column.physical_type() != Physical::INT96
            && statistics.all(|statistics| match statistics {
                Float(floats) => floats.min_opt().is_none_or(|min| !min.is_nan()),
                Double(doubles) => doubles.min_opt().is_none_or(|min| !min.is_nan()),
                other => always_signed || !other.is_min_max_deprecated() || other.min_bytes_opt().is_none(),
            })
    }
}

/// `field` with the types that its `leaves` are decoded into: string views, and INT96 as microseconds.
fn as_decoded(field: &FieldRef, leaves: &mut std::slice::Iter<ColumnDescPtr>) -> FieldRef {
    let data_type = match field.data_type() {
        Arrow::List(element) => Arrow::List(as_decoded(element, leaves)),
        Arrow::Map(entries, sorted) => Arrow::Map(as_decoded(entries, leaves), *sorted),
        Arrow::Struct(fields) => Arrow::Struct(fields.iter().map(|field| as_decoded(field, leaves)).collect()),
        leaf => match (leaves.next().map(|column| column.physical_type()), leaf) {
            (Some(Physical::INT96), Arrow::Timestamp(..)) => {
                Arrow::Timestamp(TimeUnit::Microsecond, Some(INT96_ZONE.into()))
            }
            (_, Arrow::Utf8) => Arrow::Utf8View,
            _ => return Arc::clone(field),
        },
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

impl Length for InputFile {
    fn len(&self) -> u64 {
        self.size()
    }
}

impl ChunkReader for InputFile {
    type T = BufReader<InputReader>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::with_capacity(HEADER_BYTES, self.reader_at(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        Ok(self.read_at(start, length as u64)?)
    }
}
