//! Reads a subplan that runs once for all its readers.

use std::fmt;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::{TaskContext, async_try_stream};
use futures::{StreamExt, TryStreamExt};

use super::store::Store;
use super::{Batches, Exec, Once, Operator, Run, batch_of, each_partition};

pub struct Subplan {
    id: usize,
    pub plan: Exec,
    /// One store for each partition.
    rows: Once<Vec<Store>>,
}

impl Subplan {
    pub fn new(id: usize, plan: Exec) -> Arc<Self> {
        Arc::new(Self { id, plan, rows: Once::default() })
    }
}

/// The first reader has the subplan as its input, so that EXPLAIN shows it once.
pub struct Reuse {
    pub subplan: Arc<Subplan>,
    /// The positions of its columns in the subplan.
    pub columns: Vec<usize>,
}

/// Runs `plan` to its end, and keeps each partition in a store of one bucket.
pub async fn materialize(name: &'static str, plan: Exec, context: Arc<TaskContext>) -> Result<Vec<Store>> {
    let keep = |_, input: datafusion::execution::SendableRecordBatchStream| {
        let store = Store::new(name, plan.schema(), 1, &context);
        input.try_fold(store, async |mut store, batch| store.push(0, &batch).map(|()| store))
    };
    each_partition(&plan, &context, keep).await
}

impl Operator for Reuse {
    type State = ();

    const NAME: &str = "Reuse";

    fn execute(run: Run<Self>) -> Result<Batches> {
        let batches = async_try_stream(move |mut output| async move {
            let Self { subplan, columns } = &*run.operator;
            let stores = subplan.rows.get(materialize("a shared subquery", subplan.plan.clone(), run.context)).await?;
            let mut input = stores[run.partition].read(0);
            while let Some(batch) = input.try_next().await? {
                let columns = columns.iter().map(|column| batch.column(*column).clone()).collect();
                output.emit(batch_of(&run.schema, columns, batch.num_rows())?).await;
            }
            Ok(())
        });
        Ok(batches.boxed())
    }
}

impl fmt::Display for Reuse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "subplan {}", self.subplan.id)
    }
}
