//! The first step of an aggregate: one thread reduces its rows to partial results, in a table of bounded size.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{TaskContext, async_try_stream};
use futures::{StreamExt, TryStreamExt};

use super::table::{Grouping, Table};
use super::{MIN_TABLE_BYTES, NAME};
use crate::operators::store::size_of_batch;
use crate::operators::{Batches, in_fitting_slices};

/// A larger table is slower than dividing its groups by their hash.
const MAX_GROUPS: usize = 1 << 18;
const MAX_BYTES: usize = 128 << 20;

/// Where a table had this many groups for each row, the next rows go past it, for this many times as long.
const USELESS_RATIO: f64 = 0.8;
const BYPASS_FACTOR: usize = 16;

/// Rows that go past the table are gathered to this size, so that each bucket gets a fair batch of them.
const BYPASS_BYTES: usize = 2 << 20;

/// A key can come again in a later batch, but the keys of the first batch are all different.
pub fn reduce(grouping: Arc<Grouping>, mut input: Batches, context: &TaskContext) -> Batches {
    let reservation = MemoryConsumer::new(NAME).with_can_spill(true).register(context.memory_pool());
    let batches = async_try_stream(move |mut output| async move {
        let (mut table, mut table_rows) = (Table::new(&grouping)?, 0);
        let (mut rows_to_bypass, mut bypassed, mut bypassed_bytes) = (0, Vec::<RecordBatch>::new(), 0);
        while let Some(batch) = input.try_next().await? {
            for rows in in_fitting_slices(batch, |batch| grouping.rows(batch)) {
                let rows = rows?;
                if rows_to_bypass > 0 {
                    rows_to_bypass -= rows.len.min(rows_to_bypass);
                    let states = grouping.states_of_each(rows)?;
                    bypassed_bytes += size_of_batch(&states);
                    bypassed.push(states);
                    if bypassed_bytes >= BYPASS_BYTES {
                        bypassed_bytes = 0;
                        let gathered = concat_batches(&grouping.states, &std::mem::take(&mut bypassed))?;
                        output.emit(gathered).await;
                    }
                    continue;
                }
                table.add(&rows)?;
                table_rows += rows.len;
                let bytes = table.bytes();
                let is_refused = reservation.try_resize(bytes).is_err() && bytes > MIN_TABLE_BYTES;
                if table.len() >= MAX_GROUPS || bytes >= MAX_BYTES || is_refused {
                    if table.len() as f64 > USELESS_RATIO * table_rows as f64 {
                        rows_to_bypass = BYPASS_FACTOR * table_rows;
                    }
                    table_rows = 0;
                    let states = std::mem::replace(&mut table, Table::new(&grouping)?).into_states(&grouping)?;
                    output.emit(states).await;
                    reservation.free();
                }
            }
        }
        drop(input);
        if !bypassed.is_empty() {
            output.emit(concat_batches(&grouping.states, &bypassed)?).await;
        }
        if table.len() > 0 {
            output.emit(table.into_states(&grouping)?).await;
        }
        Ok(())
    });
    batches.boxed()
}
