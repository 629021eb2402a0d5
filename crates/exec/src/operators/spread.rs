//! Gives the batches of a few partitions to more threads. Each batch goes to whichever thread asks next.

use std::fmt;
use std::sync::{Arc, OnceLock};

use datafusion::common::Result;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::Mutex;

use super::{Batches, Operator, Run, partitions_of};

/// It has at least as many partitions as its input.
pub struct Spread;

impl Operator for Spread {
    /// Each partition of the input, once a thread has started it.
    type State = OnceLock<Vec<Mutex<Option<Batches>>>>;

    const NAME: &str = "Spread";

    fn execute(run: Run<Self>) -> Result<Batches> {
        let next = async |run: Run<Self>| {
            let input = &run.inputs[0];
            let sources = run.state.get_or_init(|| (0..partitions_of(input)).map(|_| Mutex::default()).collect());
            let partition = run.partition % sources.len();
            let batch = match &mut *sources[partition].lock().await {
                Some(batches) => batches.try_next().await?,
                none => {
                    none.insert(input.execute(partition, Arc::clone(&run.context))?.fuse().boxed()).try_next().await?
                }
            };
            Ok(batch.map(|batch| (batch, run)))
        };
        Ok(stream::try_unfold(run, next).boxed())
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("over the threads")
    }
}
