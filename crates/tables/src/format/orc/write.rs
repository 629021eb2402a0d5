//! Puts stripes and a footer together as an ORC file. It has no row index, so readers skip by stripe only.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat;
use firesteel_common::settings::Zone;
use firesteel_common::{DataType, Field, Result, SPARK_VERSION, VERSION};
use itertools::Itertools;
use orc_rust::proto::{self, CalendarKind, StripeFooter, StripeInformation, StripeStatistics, UserMetadataItem};
use prost::Message;

use super::columns::Columns;
use super::compression::{CHUNK_BYTES, Codec};
use super::footer::MAGIC;
use super::statistics::{SOUND_WRITER_VERSION, Statistics};
use super::types::push_type;
use crate::format::{Assembler, Block, Encoder, spark_schema};

/// Readers take an id that is not registered for a writer without known faults.
const WRITER_ID: u32 = i32::MAX as u32;

pub struct OrcEncoder {
    fields: Vec<Field>,
    types: Arc<[proto::Type]>,
    codec: Codec,
    zone: Zone,
}

struct Stripe {
    bytes: Vec<u8>,
    /// Without its offset.
    information: StripeInformation,
    statistics: Vec<Statistics>,
}

impl OrcEncoder {
    pub fn new(fields: &[Field], codec: Codec, zone: Zone) -> Self {
        let mut types = Vec::new();
        push_type(&mut types, &DataType::structure(fields.iter().cloned()));
        Self { fields: fields.to_vec(), types: types.into(), codec, zone }
    }
}

impl Encoder for OrcEncoder {
    fn extension(&self) -> String {
        format!("{}.orc", self.codec.extension())
    }

    fn encode(&self, batches: &[RecordBatch]) -> Result<Block> {
        let rows = batches.iter().map(RecordBatch::num_rows).sum();
        let mut columns = Columns::new(self.codec, self.zone, rows);
        for (index, field) in self.fields.iter().enumerate() {
            let arrays = batches.iter().map(|batch| batch.column(index).as_ref()).collect_vec();
            columns.push(&concat(&arrays)?, &field.data_type)?;
        }
        let Columns { data: mut bytes, streams, encodings, statistics, .. } = columns;
        let zone = match self.zone {
            Zone::Offset(offset) => format!("GMT{offset}"),
            Zone::Region(region) => region.to_string(),
        };
        let footer = StripeFooter { streams, columns: encodings, writer_timezone: Some(zone), encryption: Vec::new() };
        let information = StripeInformation {
            index_length: Some(0),
            data_length: Some(bytes.len() as u64),
            footer_length: Some(self.codec.append(&footer.encode_to_vec(), &mut bytes)?),
            number_of_rows: Some(rows as u64),
            ..StripeInformation::default()
        };
        Ok(Block::new(bytes.len(), Stripe { bytes, information, statistics }))
    }

    fn begin_file(&self) -> Result<Box<dyn Assembler>> {
        Ok(Box::new(OrcFile {
            types: Arc::clone(&self.types),
            codec: self.codec,
            header: MAGIC.into(),
            length: MAGIC.len() as u64,
            stripes: Vec::new(),
            stripe_statistics: Vec::new(),
            statistics: vec![Statistics::of_rows(0); self.types.len()],
        }))
    }
}

struct OrcFile {
    types: Arc<[proto::Type]>,
    codec: Codec,
    /// Empty once it has been given out.
    header: Vec<u8>,
    length: u64,
    stripes: Vec<StripeInformation>,
    stripe_statistics: Vec<StripeStatistics>,
    statistics: Vec<Statistics>,
}

impl Assembler for OrcFile {
    fn append(&mut self, block: Block) -> Result<Vec<u8>> {
        let Stripe { mut bytes, information, statistics } = block.into_content()?;
        self.stripes.push(StripeInformation { offset: Some(self.length), ..information });
        self.length += bytes.len() as u64;
        self.stripe_statistics
            .push(StripeStatistics { col_stats: statistics.iter().map(Statistics::to_proto).collect() });
        self.statistics.iter_mut().zip(&statistics).for_each(|(whole, stripe)| whole.merge(stripe));
        bytes.splice(..0, self.header.drain(..));
        Ok(bytes)
    }

    fn finish(self: Box<Self>) -> Result<Vec<u8>> {
        let spark_version =
            UserMetadataItem { name: Some(spark_schema::VERSION_KEY.into()), value: Some(SPARK_VERSION.into()) };
        let footer = proto::Footer {
            header_length: Some(MAGIC.len() as u64),
            content_length: Some(self.length),
            number_of_rows: Some(self.stripes.iter().map(StripeInformation::number_of_rows).sum()),
            stripes: self.stripes,
            types: self.types.to_vec(),
            metadata: vec![spark_version],
            statistics: self.statistics.iter().map(Statistics::to_proto).collect(),
            row_index_stride: Some(0),
            writer: Some(WRITER_ID),
            encryption: None,
            calendar: Some(CalendarKind::ProlepticGregorian.into()),
            software_version: Some(format!("firesteel {VERSION}")),
        };
        let metadata = proto::Metadata { stripe_stats: self.stripe_statistics };
        let mut bytes = self.header;
        let postscript = proto::PostScript {
            metadata_length: Some(self.codec.append(&metadata.encode_to_vec(), &mut bytes)?),
            footer_length: Some(self.codec.append(&footer.encode_to_vec(), &mut bytes)?),
            compression: Some(self.codec.0.into()),
            compression_block_size: Some(CHUNK_BYTES as u64),
            version: vec![0, 12],
            writer_version: Some(SOUND_WRITER_VERSION),
            stripe_statistics_length: None,
            magic: Some(MAGIC.to_owned()),
        };
        bytes.extend(postscript.encode_to_vec());
        bytes.push(postscript.encoded_len() as u8);
        Ok(bytes)
    }
}
