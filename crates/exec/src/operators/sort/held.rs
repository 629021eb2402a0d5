//! The rows that a sort has in memory, with their keys as bytes that compare in the order of the rows.

use arrow::array::{Array, RecordBatch};
use arrow::compute::{concat_batches, interleave};
use arrow::datatypes::SchemaRef;
use arrow::row::{RowConverter, Rows, SortField};
use datafusion::common::Result;
use datafusion::physical_expr::{LexOrdering, PhysicalExprRef, PhysicalSortExpr};
use futures::{StreamExt, stream};
use itertools::Itertools;

use super::keys::{self, Entry};
use crate::operators::store::{compact, size_of_batch};
use crate::operators::{BATCH_ROWS, Batches, batch_of, evaluate_all, slices};

const FEW_BATCHES: usize = 100;
const MAX_CHUNK_BYTES: usize = 32 << 20;

pub struct Held {
    schema: SchemaRef,
    exprs: Vec<PhysicalExprRef>,
    converter: RowConverter,
    batches: Vec<RecordBatch>,
    keys: Vec<Rows>,
    rows: usize,
    row_bytes: usize,
    key_bytes: usize,
}

impl Held {
    pub fn new(order: &LexOrdering, schema: &SchemaRef) -> Result<Self> {
        let field = |key: &PhysicalSortExpr| Ok(SortField::new_with_options(key.expr.data_type(schema)?, key.options));
        Ok(Self {
            schema: schema.clone(),
            exprs: order.iter().map(|key| key.expr.clone()).collect(),
            converter: RowConverter::new(order.iter().map(field).collect::<Result<_>>()?)?,
            batches: Vec::new(),
            keys: Vec::new(),
            rows: 0,
            row_bytes: 0,
            key_bytes: 0,
        })
    }

    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        let batch = compact(batch)?;
        self.rows += batch.num_rows();
        self.row_bytes += size_of_batch(&batch);
        for batch in slices(batch) {
            let keys = self.converter.convert_columns(&evaluate_all(&self.exprs, &batch)?)?;
            self.key_bytes += keys.size();
            self.keys.push(keys);
            self.batches.push(batch);
        }
        Ok(())
    }

    /// With what the sorting will take.
    pub fn bytes(&self) -> usize {
        self.row_bytes + self.key_bytes + self.rows * size_of::<Entry>()
    }

    /// A row's number has 32 bits. Half of them are left for the batch that may come next.
    pub fn is_full(&self) -> bool {
        self.batches.len() * BATCH_ROWS >= 1 << 31
    }

    /// The rows of a batch of about this size.
    pub fn rows_in(&self, bytes: usize) -> usize {
        (bytes * self.rows / self.row_bytes.max(1)).clamp(1, BATCH_ROWS)
    }

    pub async fn sorted(self, batch_bytes: usize) -> Result<Batches> {
        let step = self.rows_in(batch_bytes);
        let Self { schema, batches, keys, rows, .. } = self;
        let numbers = |(index, batch): (usize, &RecordBatch)| index * BATCH_ROWS..index * BATCH_ROWS + batch.num_rows();
        let mut entries = Vec::with_capacity(rows);
        entries.extend(batches.iter().enumerate().flat_map(numbers).map(|number| Entry::new(number as u32)));
        let place = |number: u32| (number as usize / BATCH_ROWS, number as usize % BATCH_ROWS);
        keys::sort(&mut entries, |number| keys[place(number).0].row(place(number).1).data()).await;
        drop(keys);

        let (batches, starts) = in_chunks(batches, &schema).await?;
        let place = move |number: u32| {
            let (chunk, start) = starts[place(number).0];
            (chunk, start + place(number).1)
        };
        let gather = move |start: usize| {
            let places = entries[start..rows.min(start + step)].iter().map(|entry| place(entry.number())).collect_vec();
            let column = |index| {
                let arrays: Vec<&dyn Array> = batches.iter().map(|batch| batch.column(index).as_ref()).collect();
                interleave(&arrays, &places)
            };
            batch_of(&schema, (0..schema.fields().len()).map(column).try_collect()?, places.len())
        };
        let pause = async |start| {
            tokio::task::coop::consume_budget().await;
            start
        };
        Ok(stream::iter((0..rows).step_by(step)).then(pause).map(gather).boxed())
    }
}

/// Each call of `interleave` looks at all its inputs, so many batches are first copied into a few. Gives those, and for
/// each of `batches`, its chunk and its first row there.
async fn in_chunks(batches: Vec<RecordBatch>, schema: &SchemaRef) -> Result<(Vec<RecordBatch>, Vec<(usize, usize)>)> {
    if batches.len() <= FEW_BATCHES {
        let starts = (0..batches.len()).map(|index| (index, 0)).collect();
        return Ok((batches, starts));
    }
    let chunk_bytes = (batches.iter().map(size_of_batch).sum::<usize>() / FEW_BATCHES).min(MAX_CHUNK_BYTES);
    let (mut chunks, mut starts, mut batches) = (Vec::new(), Vec::new(), batches.into_iter().peekable());
    while batches.peek().is_some() {
        let (mut together, mut rows, mut bytes) = (Vec::new(), 0, 0);
        while let Some(batch) = batches.next_if(|_| bytes <= chunk_bytes) {
            starts.push((chunks.len(), rows));
            (rows, bytes) = (rows + batch.num_rows(), bytes + size_of_batch(&batch));
            together.push(batch);
        }
        chunks.push(concat_batches(schema, &together)?);
        tokio::task::yield_now().await;
    }
    Ok((chunks, starts))
}
