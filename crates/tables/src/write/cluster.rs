//! Sorts the rows of one input partition by the files that they go into, and keeps their order otherwise.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, partition, take_arrays, take_record_batch};
use arrow::datatypes::Int32Type;
use arrow::row::{RowConverter, SortField};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use firesteel_common::settings::sql;
use firesteel_common::{DataType, Error, Result};
use firesteel_functions::Mode;
use firesteel_functions::cast::cast_array;
use futures::TryStreamExt;
use itertools::Itertools;
use tokio::sync::mpsc::Sender;

use super::compact::Piece;
use super::gather::Message;
use super::{Job, Key};

/// Less would be cut into pieces of very few rows, if there are many keys.
const MIN_HELD_BYTES: usize = 16 << 20;

/// Sends the pieces of `rows` to the gatherer, and then word that there are no more.
pub async fn run(job: Arc<Job>, input: usize, mut rows: SendableRecordBatchStream, out: Sender<Message>) -> Result<()> {
    let key_types =
        rows.schema().fields().iter().skip(job.schema.fields().len()).map(|key| key.data_type().clone()).collect_vec();
    let mut clusterer = Clusterer {
        converter: RowConverter::new(key_types.into_iter().map(SortField::new).collect())?,
        memory: MemoryConsumer::new("Write").with_can_spill(true).register(job.context.memory_pool()),
        input: if job.separate_inputs { input } else { 0 },
        job,
        out,
        keys: Vec::new(),
        numbers: HashMap::default(),
        held: Vec::new(),
        held_numbers: Vec::new(),
    };
    while let Some(batch) = rows.try_next().await? {
        if batch.num_rows() > 0 {
            clusterer.add(&batch).await?;
        }
    }
    clusterer.flush().await?;
    send(&clusterer.out, Message::End(input)).await
}

struct Clusterer {
    job: Arc<Job>,
    input: usize,
    out: Sender<Message>,
    converter: RowConverter,
    /// Each key that was seen. Its position is its number.
    keys: Vec<Arc<Key>>,
    numbers: HashMap<Box<[u8]>, u32, foldhash::fast::RandomState>,
    /// Batches with rows of many keys wait here, so that they are cut into fewer and larger pieces.
    held: Vec<RecordBatch>,
    /// The number of each held row's key.
    held_numbers: Vec<u32>,
    memory: MemoryReservation,
}

impl Clusterer {
    async fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let (data, keys) = batch.columns().split_at(self.job.schema.fields().len());
        let piece = Piece::new(&RecordBatch::try_new(Arc::clone(&self.job.schema), data.to_vec())?)?;
        if self.held.is_empty() && (keys.is_empty() || partition(keys)?.len() == 1) {
            let first = keys.iter().map(|key| key.slice(0, 1)).collect_vec();
            let number = self.numbers_of(&first)?[0];
            return send(&self.out, Message::Rows(Arc::clone(&self.keys[number as usize]), piece)).await;
        }
        let numbers = self.numbers_of(keys)?;
        self.held_numbers.extend(numbers);
        self.held.push(piece.batch);
        // Cutting needs room for a copy.
        if self.memory.try_grow(2 * piece.bytes).is_err()
            || self.memory.size() >= self.job.block_bytes.max(MIN_HELD_BYTES)
        {
            self.flush().await?;
        }
        Ok(())
    }

    /// The number of each row's key. With no key columns, that is one number for all rows.
    fn numbers_of(&mut self, columns: &[ArrayRef]) -> Result<Vec<u32>> {
        if columns.is_empty() {
            self.keys.resize_with(1, || Arc::new(Key { input: self.input, ..Key::default() }));
            return Ok(vec![0]);
        }
        let mut new_rows = Vec::new();
        let rows = self.converter.convert_columns(columns)?;
        let number = |(row, bytes): (usize, arrow::row::Row)| match self.numbers.get(bytes.as_ref()) {
            Some(number) => *number,
            None => {
                let number = self.numbers.len() as u32;
                self.numbers.insert(bytes.as_ref().into(), number);
                new_rows.push(row as u32);
                number
            }
        };
        let numbers = rows.iter().enumerate().map(number).collect();
        if !new_rows.is_empty() {
            self.add_keys(&take_arrays(columns, &UInt32Array::from(new_rows), None)?)?;
        }
        Ok(numbers)
    }

    /// `columns` are the partition columns, and then the bucket if there is one.
    fn add_keys(&mut self, columns: &[ArrayRef]) -> Result<()> {
        let zone = self.job.spec.settings.get(&sql::TIME_ZONE);
        let fields = self.job.spec.table.split_columns().1.iter().map(|column| &column.field);
        let texts = fields.zip(columns).map(|(field, values)| match field.data_type.is_string() {
            true => Ok(Arc::clone(values)),
            false => cast_array(values, &field.data_type, &DataType::String, Mode::Ansi, zone),
        });
        let texts: Vec<_> = texts.try_collect()?;
        let buckets = columns.get(texts.len()).map(|buckets| buckets.as_primitive::<Int32Type>());
        for row in 0..columns.first().map_or(0, |column| column.len()) {
            // An empty string has no folder of its own, so it is NULL's.
            let text = |texts: &ArrayRef| {
                texts
                    .is_valid(row)
                    .then(|| texts.as_string_view().value(row).to_owned())
                    .filter(|text| !text.is_empty())
            };
            let (partition, bucket) = (texts.iter().map(text).collect(), buckets.map(|buckets| buckets.value(row)));
            self.keys.push(Arc::new(Key { input: self.input, partition, bucket }));
        }
        Ok(())
    }

    async fn flush(&mut self) -> Result<()> {
        if self.held.is_empty() {
            return Ok(());
        }
        let all = concat_batches(&self.job.schema, &std::mem::take(&mut self.held))?;
        let mut rows_by_key = vec![Vec::new(); self.keys.len()];
        for (row, number) in self.held_numbers.drain(..).enumerate() {
            rows_by_key[number as usize].push(row as u32);
        }
        for (key, rows) in self.keys.iter().zip(rows_by_key) {
            if !rows.is_empty() {
                let piece = Piece::new(&take_record_batch(&all, &UInt32Array::from(rows))?)?;
                send(&self.out, Message::Rows(Arc::clone(key), piece)).await?;
            }
        }
        self.memory.free();
        Ok(())
    }
}

async fn send(out: &Sender<Message>, message: Message) -> Result<()> {
    out.send(message).await.map_err(|_| Error::internal("The write ended before its input."))
}
