//! The rows of the stripes that belong to a byte range of an ORC file.

use std::io;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, NullArray, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType as Arrow, Decimal128Type, Field as ArrowField, Schema, TimestampMicrosecondType};
use bytes::Bytes;
use firesteel_common::settings::Zone;
use firesteel_common::{DataType, Error, Result};
use firesteel_functions::datetime::zone::to_instant;
use itertools::Itertools;
use orc_rust::array_decoder::{ArrayBatchDecoder, array_decoder_factory};
use orc_rust::projection::ProjectionMask;
use orc_rust::proto::StripeFooter;
use orc_rust::reader::ChunkReader;
use orc_rust::schema::RootDataType;
use orc_rust::stripe::{Stripe, StripeMetadata};
use prost::Message;

use super::compression::push_chunk;
use super::footer::{Footer, Found, decode};
use super::types::NANOSECONDS;
use super::{EPOCH_LOCAL_MICROS, Orc};
use crate::format::calendar::{Calendar, with_same_clock};
use crate::format::conform::{conform, convert, map_leaves};
use crate::format::footers::CachedFooter;
use crate::format::{InputFile, InputReader, ReadRequest};

const BATCH_ROWS: usize = 8192;
const NANOS_PER_SECOND: i128 = 1_000_000_000;

pub struct Stripes {
    file: InputFile,
    footer: Arc<Footer>,
    calendar: Calendar,
    /// For each requested column, its type in the table and where the file has it.
    columns: Vec<(DataType, Option<Found>)>,
    projection: RootDataType,
    ahead: std::vec::IntoIter<usize>,
    /// Of the current stripe, one for each of `columns`.
    decoders: Vec<Option<Box<dyn ArrayBatchDecoder>>>,
    writer_zone: Zone,
    rows_left: usize,
}

impl Stripes {
    pub fn new(format: &Orc, file: InputFile, request: &ReadRequest) -> Result<Self> {
        let footer = Footer::of(&file)?;
        let column = |&position: &usize| {
            let found = footer.find(&file, request.fields, position, format.by_position)?;
            Ok::<_, Error>((request.fields[position].data_type.clone(), found))
        };
        let columns: Vec<_> = request.columns.iter().map(column).try_collect()?;
        let root = footer.metadata.root_data_type();
        let numbers = columns.iter().filter_map(|(_, found)| Some(found.as_ref()?.number));
        let middle =
            |stripe: &StripeMetadata| stripe.offset().saturating_add(stripe.data_length() / 2).min(file.size() - 1);
        let in_range =
            footer.metadata.stripe_metadatas().iter().positions(|stripe| request.range.contains(&middle(stripe)));
        let ahead = in_range.filter(|&stripe| request.blocks.is_none_or(|keep| keep.get(stripe) != Some(&false)));
        Ok(Self {
            projection: root.project(&ProjectionMask::roots(root, numbers)),
            ahead: ahead.collect_vec().into_iter(),
            calendar: footer.calendar(format.zone),
            decoders: Vec::new(),
            writer_zone: format.zone,
            rows_left: 0,
            columns,
            footer,
            file,
        })
    }

    pub fn missing_columns(&self) -> Vec<usize> {
        self.columns.iter().positions(|(_, found)| found.is_none()).collect()
    }

    fn open_stripe(&mut self, index: usize) -> Result<()> {
        let metadata = &self.footer.metadata;
        let info = &metadata.stripe_metadatas()[index];
        let mut footer: StripeFooter =
            decode(self.file.read_at(info.footer_offset(), info.footer_length())?, metadata)?;
        self.writer_zone = match footer.writer_timezone.take().filter(|id| !id.is_empty()) {
            Some(id) => {
                Zone::from_id(&id).ok_or_else(|| self.file.unreadable(format_args!("unknown time zone {id}")))?
            }
            None => self.calendar.zone,
        };
        let mut bytes = footer.encode_to_vec();
        if metadata.compression().is_some() {
            push_chunk(&std::mem::take(&mut bytes), true, &mut bytes);
        }
        let mut reader = WithoutZone { file: &self.file, footer_offset: info.footer_offset(), footer: bytes.into() };
        let stripe = Stripe::new(&mut reader, metadata, &self.projection, info)?;
        let decoder = |found: &Found| {
            let column = stripe.columns().iter().find(|column| column.column_id() as usize == found.number)?;
            Some(array_decoder_factory(column, &found.decoded, &stripe))
        };
        let decoders = self.columns.iter().map(|(_, found)| found.as_ref().and_then(decoder).transpose());
        self.decoders = decoders.try_collect()?;
        self.rows_left = stripe.number_of_rows();
        Ok(())
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while self.rows_left == 0 {
            let Some(index) = self.ahead.next() else { return Ok(None) };
            self.open_stripe(index)?;
        }
        let rows = self.rows_left.min(BATCH_ROWS);
        self.rows_left -= rows;
        let zones = (self.writer_zone, self.calendar.zone);
        let mut arrays = Vec::new();
        for ((wanted, found), decoder) in self.columns.iter().zip(&mut self.decoders) {
            arrays.push(match found.as_ref().zip(decoder.as_mut()) {
                Some((found, decoder)) => {
                    let decoded = decoder.next_batch(rows, None)?;
                    let stored = map_leaves(&decoded, &found.stored, &|leaf, stored| as_stored(leaf, stored, zones))?;
                    conform(&stored, wanted, &self.calendar)?
                }
                None => Arc::new(NullArray::new(rows)),
            });
        }
        let fields = arrays.iter().map(|array| ArrowField::new("", array.data_type().clone(), true)).collect_vec();
        let rows = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(Some(RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &rows)?))
    }
}

impl Iterator for Stripes {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().transpose()
    }
}

fn as_stored(leaf: &ArrayRef, stored: &DataType, (writer, reader): (Zone, Zone)) -> Result<ArrayRef> {
    match (leaf.data_type(), stored) {
        (&NANOSECONDS, DataType::Timestamp) => {
            let shift = i128::from(to_instant(EPOCH_LOCAL_MICROS, writer) - EPOCH_LOCAL_MICROS) * 1000;
            let micros = leaf.as_primitive::<Decimal128Type>().unary::<_, TimestampMicrosecondType>(|nanos| {
                // The library took the writer's zone for UTC, so it put the rounding step in the wrong place.
                let written = nanos + rounding(nanos) + shift;
                with_same_clock((written - rounding(written)).div_euclid(1000) as i64, writer, reader)
            });
            Ok(Arc::new(micros.with_timezone("UTC")))
        }
        (Arrow::Int64, _) => convert(leaf, &stored.to_arrow()),
        _ => Ok(Arc::clone(leaf)),
    }
}

/// Writers round the seconds toward zero, so before 1970 a time with a millisecond or more is stored a second late.
fn rounding(nanos: i128) -> i128 {
    if nanos < 0 && nanos.rem_euclid(NANOS_PER_SECOND) >= 1_000_000 { NANOS_PER_SECOND } else { 0 }
}

/// The file, but with the writer's zone left out of one stripe's footer. Given a zone, the library panics on Java's
/// short ids, and turns instants into clock times, which cannot be undone in the hour when clocks go back.
struct WithoutZone<'a> {
    file: &'a InputFile,
    footer_offset: u64,
    footer: Bytes,
}

impl ChunkReader for WithoutZone<'_> {
    type T = InputReader;

    fn len(&self) -> u64 {
        self.file.size()
    }

    fn get_read(&self, offset: u64) -> io::Result<InputReader> {
        self.file.get_read(offset)
    }

    fn get_bytes(&self, offset: u64, length: u64) -> io::Result<Bytes> {
        if offset == self.footer_offset && length > 0 {
            Ok(self.footer.clone())
        } else {
            self.file.read_at(offset, length)
        }
    }
}
