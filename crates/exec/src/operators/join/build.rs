//! Reads the build side into a table, or divides both sides on disk if it does not fit.

use std::sync::Arc;

use arrow::array::{Array, RecordBatch};
use arrow::compute::concat_batches;
use arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::physical_expr::PhysicalExprRef;
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;

use super::HashJoin;
use super::table::{self, Table};
use crate::operators::store::{Store, compact, read_all, size_of_batch};
use crate::operators::{Batches, Exec, each_partition, evaluate_all, partitions_of};

pub const BUCKETS: usize = 16;

/// A bucket that is still too large after this many divisions is mostly one key, and no further one would help.
const MAX_DIVISIONS: u64 = 4;

const NAME: &str = "the smaller side of a join";

pub enum Built {
    Table(Box<Table>),
    Divided(Arc<Divided>),
}

pub struct Divided {
    build: Vec<Store>,
    probe: Vec<Store>,
    divisions: u64,
}

/// What NOT IN needs to know about the whole build side, whichever bucket is being joined.
#[derive(Clone, Copy, Default)]
pub struct Facts {
    pub has_rows: bool,
    pub has_null_key: bool,
}

/// The build rows that one task has read.
struct Collected {
    held: Vec<RecordBatch>,
    reservation: MemoryReservation,
    spilled: Option<Store>,
    facts: Facts,
}

#[derive(Clone)]
struct Builder {
    join: Arc<HashJoin>,
    schemas: [SchemaRef; 2],
    context: Arc<TaskContext>,
    /// How many times the rows were divided before. It seeds the next division.
    divisions: u64,
}

pub async fn build(join: Arc<HashJoin>, inputs: Vec<Exec>, context: Arc<TaskContext>) -> Result<(Built, Facts)> {
    let builder = Builder::new(&join, &inputs, &context, 0);
    let parts = each_partition(&inputs[0], &context, |_, rows| builder.clone().collect(rows.boxed())).await?;
    let facts = Facts {
        has_rows: parts.iter().any(|part| part.facts.has_rows),
        has_null_key: parts.iter().any(|part| part.facts.has_null_key),
    };
    if parts.iter().all(|part| part.spilled.is_none()) {
        let table = builder.table(parts, partitions_of(&inputs[1]))?;
        join.key_filters.iter().try_for_each(|filter| filter.publish(table.keys()))?;
        return Ok((Built::Table(table), facts));
    }
    let build = parts.into_iter().map(|part| builder.all_on_disk(part)).try_collect()?;
    let probe = each_partition(&inputs[1], &context, |_, rows| builder.clone().divide_probe(rows.boxed())).await?;
    Ok((Built::Divided(Arc::new(Divided { build, probe, divisions: 1 })), facts))
}

impl Divided {
    pub async fn build_bucket(
        &self,
        join: &Arc<HashJoin>,
        bucket: usize,
        inputs: &[Exec],
        context: &Arc<TaskContext>,
    ) -> Result<Built> {
        let builder = Builder::new(join, inputs, context, self.divisions);
        let collected = builder.clone().collect(read_all(&self.build, bucket)).await?;
        if collected.spilled.is_none() {
            return Ok(Built::Table(builder.table(vec![collected], 1)?));
        }
        let build = vec![builder.all_on_disk(collected)?];
        let probe = vec![builder.divide_probe(self.probe_rows(bucket)).await?];
        Ok(Built::Divided(Arc::new(Self { build, probe, divisions: self.divisions + 1 })))
    }

    pub fn probe_rows(&self, bucket: usize) -> Batches {
        read_all(&self.probe, bucket)
    }
}

impl Builder {
    fn new(join: &Arc<HashJoin>, inputs: &[Exec], context: &Arc<TaskContext>, divisions: u64) -> Self {
        Self {
            join: join.clone(),
            schemas: [inputs[0].schema(), inputs[1].schema()],
            context: context.clone(),
            divisions,
        }
    }

    async fn collect(self, mut rows: Batches) -> Result<Collected> {
        let can_divide = !self.join.build_keys.is_empty() && self.divisions < MAX_DIVISIONS;
        let reservation = MemoryConsumer::new(NAME).with_can_spill(can_divide).register(self.context.memory_pool());
        let mut collected = Collected { held: Vec::new(), reservation, spilled: None, facts: Facts::default() };
        while let Some(batch) = rows.try_next().await? {
            collected.facts.has_rows |= batch.num_rows() > 0;
            if self.join.null_matches_all {
                let keys = evaluate_all(&self.join.build_keys, &batch)?;
                collected.facts.has_null_key |= keys.iter().any(|key| key.logical_null_count() > 0);
            }
            if collected.spilled.is_none() {
                // The batches are copied into one, so for a moment they are there twice.
                match collected
                    .reservation
                    .try_grow(2 * size_of_batch(&batch) + table::BYTES_PER_ROW * batch.num_rows())
                {
                    Ok(()) => {
                        collected.held.push(compact(&batch)?);
                        continue;
                    }
                    Err(error) if !can_divide => return Err(error),
                    Err(_) => {}
                }
            }
            collected.held.push(batch);
            collected.spilled = Some(self.divide_held(&mut collected)?);
        }
        Ok(collected)
    }

    fn divide_held(&self, collected: &mut Collected) -> Result<Store> {
        let mut store = collected.spilled.take().unwrap_or_else(|| self.store(0));
        for batch in collected.held.drain(..) {
            self.divide(&batch, &self.join.build_keys, &mut store)?;
        }
        collected.reservation.free();
        Ok(store)
    }

    fn all_on_disk(&self, mut collected: Collected) -> Result<Store> {
        let mut store = self.divide_held(&mut collected)?;
        store.spill().map(|()| store)
    }

    async fn divide_probe(self, mut rows: Batches) -> Result<Store> {
        let mut store = self.store(1);
        while let Some(batch) = rows.try_next().await? {
            self.divide(&batch, &self.join.probe_keys, &mut store)?;
        }
        store.spill().map(|()| store)
    }

    fn store(&self, side: usize) -> Store {
        Store::new(NAME, self.schemas[side].clone(), BUCKETS, &self.context).on_disk()
    }

    fn divide(&self, batch: &RecordBatch, keys: &[PhysicalExprRef], store: &mut Store) -> Result<()> {
        store.scatter_by_hash(batch, &evaluate_all(keys, batch)?, self.divisions + 1)
    }

    fn table(&self, parts: Vec<Collected>, probers: usize) -> Result<Box<Table>> {
        let rows = concat_batches(&self.schemas[0], parts.iter().flat_map(|part| &part.held))?;
        // A table cannot spill, so the operators that can must not count on its memory.
        let reservation = MemoryConsumer::new(NAME).register(self.context.memory_pool());
        for part in parts {
            let copied = part.held.iter().map(size_of_batch).sum();
            reservation.grow(part.reservation.free().saturating_sub(copied));
        }
        Table::new(&self.join, rows, probers, reservation).map(Box::new)
    }
}
