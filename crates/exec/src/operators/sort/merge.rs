//! Merges sorted streams: the runs of one sort, or the partitions of a plan.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool, UnboundedMemoryPool};
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet};
use datafusion::physical_plan::sorts::streaming_merge::StreamingMergeBuilder;
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use futures::StreamExt;
use itertools::Itertools;

use crate::operators::{BATCH_ROWS, Batches, Operator, Run, partitions_of};

/// It holds a batch or two of each stream, and reserves nothing: the sorts below may have taken all that there is.
pub fn merge(
    streams: Vec<SendableRecordBatchStream>,
    order: &LexOrdering,
    schema: &SchemaRef,
    batch_rows: usize,
) -> Result<Batches> {
    let unaccounted: Arc<dyn MemoryPool> = Arc::new(UnboundedMemoryPool::default());
    let merged = StreamingMergeBuilder::new()
        .with_streams(streams)
        .with_schema(schema.clone())
        .with_expressions(order)
        .with_metrics(BaselineMetrics::new(&ExecutionPlanMetricsSet::new(), 0))
        .with_batch_size(batch_rows)
        .with_round_robin_tie_breaker(false)
        .with_reservation(MemoryConsumer::new("merge").register(&unaccounted))
        .build()?;
    Ok(merged.boxed())
}

/// One partition from the sorted partitions of its input, which all run at the same time.
pub struct Merge {
    pub order: LexOrdering,
}

impl Operator for Merge {
    type State = ();

    const NAME: &str = "Merge";

    fn execute(run: Run<Self>) -> Result<Batches> {
        let start = |partition| {
            let mut batches = run.inputs[0].execute(partition, Arc::clone(&run.context))?;
            let mut stream = RecordBatchReceiverStreamBuilder::new(run.schema.clone(), 1);
            let sender = stream.tx();
            stream.spawn(async move {
                while let Some(batch) = batches.next().await.transpose()? {
                    if sender.send(Ok(batch)).await.is_err() {
                        break;
                    }
                }
                Ok(())
            });
            Ok(stream.build())
        };
        let streams = (0..partitions_of(&run.inputs[0])).map(start).collect::<Result<_>>()?;
        merge(streams, &run.operator.order, &run.schema, BATCH_ROWS)
    }
}

impl fmt::Display for Merge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.order.iter().format(", "))
    }
}
