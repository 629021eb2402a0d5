//! An aggregate with no keys, which gives one row.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::filter;
use datafusion::common::{Result, ScalarValue};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::Accumulator;
use futures::{StreamExt, TryStreamExt};

use super::table::{Grouping, Input};
use super::{Aggregate, NAME, Step};
use crate::operators::{Batches, Run, batch_of, each_partition, in_fitting_slices};

struct Total {
    accumulators: Vec<Box<dyn Accumulator>>,
    reservation: MemoryReservation,
}

impl Total {
    async fn of(grouping: Arc<Grouping>, mut input: Batches, context: Arc<TaskContext>) -> Result<Self> {
        let mut total = Self {
            accumulators: grouping
                .calls
                .iter()
                .map(|call| call.function.create_accumulator())
                .collect::<Result<_>>()?,
            reservation: MemoryConsumer::new(NAME).register(context.memory_pool()),
        };
        while let Some(batch) = input.try_next().await? {
            for rows in in_fitting_slices(batch, |batch| grouping.rows(batch)) {
                total.add(rows?.calls)?;
            }
        }
        Ok(total)
    }

    fn add(&mut self, inputs: Vec<Input>) -> Result<()> {
        for (accumulator, input) in self.accumulators.iter_mut().zip(inputs) {
            match input {
                Input::States(states) => accumulator.merge_batch(&states)?,
                Input::Values(values, None) => accumulator.update_batch(&values)?,
                Input::Values(values, Some(passes)) => {
                    let passed = values.iter().map(|values| filter(values, &passes));
                    accumulator.update_batch(&passed.collect::<Result<Vec<_>, _>>()?)?;
                }
            }
        }
        // The states are copied once on their way out.
        self.reservation.try_resize(2 * self.accumulators.iter().map(|it| it.size()).sum::<usize>())
    }

    fn states(&mut self) -> Result<Vec<Vec<ArrayRef>>> {
        self.accumulators.iter_mut().map(|it| it.state()?.iter().map(ScalarValue::to_array).collect()).collect()
    }
}

pub async fn compute(run: Run<Aggregate>) -> Result<RecordBatch> {
    let Aggregate { grouping, step } = &*run.operator;
    let sum_up =
        |_, input: SendableRecordBatchStream| Total::of(Arc::clone(grouping), input.boxed(), Arc::clone(&run.context));
    let mut totals = each_partition(&run.inputs[0], &run.context, sum_up).await?;
    let mut total = totals.remove(0);
    for mut other in totals {
        total.add(other.states()?.into_iter().map(Input::States).collect())?;
    }
    let columns = match step {
        Step::Results => total.accumulators.iter_mut().map(|it| it.evaluate()?.to_array()).collect::<Result<_>>()?,
        _ => total.states()?.concat(),
    };
    batch_of(&run.schema, columns, 1)
}
