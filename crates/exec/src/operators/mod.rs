//! Our operators. Each implements the small [`Operator`] trait, and [`OperatorExec`] makes it a DataFusion plan.

pub mod aggregate;
pub mod exchange;
pub mod expand;
pub mod generate;
pub mod join;
pub mod recursive;
pub mod select;
pub mod shared;
pub mod sort;
pub mod spread;
mod store;
pub mod top;
pub mod union;
pub mod window;

use std::fmt;
use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, Partitioning, PhysicalExprRef};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use firesteel_functions::external;
use firesteel_functions::kernel::with_smaller_batches;
use futures::future::{BoxFuture, Shared, try_join_all};
use futures::stream::BoxStream;
use futures::{FutureExt, TryStreamExt};
use parking_lot::Mutex;

use crate::sharing::classify;

pub type Exec = Arc<dyn ExecutionPlan>;
pub type Batches = BoxStream<'static, Result<RecordBatch>>;

/// The most rows that an operator puts in a batch that it makes.
pub const BATCH_ROWS: usize = 8192;

/// `Display` gives its line in EXPLAIN.
pub trait Operator: fmt::Display + Send + Sync + 'static {
    /// What the partitions of one run have in common.
    type State: Default + Send + Sync + 'static;

    const NAME: &str;

    fn execute(run: Run<Self>) -> Result<Batches>;
}

/// One partition of one run of an operator.
pub struct Run<O: Operator + ?Sized> {
    pub operator: Arc<O>,
    pub state: Arc<O::State>,
    pub inputs: Vec<Exec>,
    pub schema: SchemaRef,
    pub partition: usize,
    pub partitions: usize,
    pub context: Arc<TaskContext>,
}

impl<O: Operator> Run<O> {
    /// The same partition of an input.
    pub fn input(&self, index: usize) -> Result<SendableRecordBatchStream> {
        self.inputs[index].execute(self.partition, Arc::clone(&self.context))
    }
}

pub struct OperatorExec<O: Operator> {
    operator: Arc<O>,
    /// With the number of partitions that have taken it. The last leaves it to them, so it goes when they end.
    state: Mutex<(Arc<O::State>, usize)>,
    inputs: Vec<Exec>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

pub fn exec<O: Operator>(operator: O, inputs: Vec<Exec>, schema: SchemaRef, partitions: usize) -> Exec {
    let properties = Arc::new(PlanProperties::new(
        EquivalenceProperties::new(schema),
        Partitioning::UnknownPartitioning(partitions),
        EmissionType::Incremental,
        Boundedness::Bounded,
    ));
    OperatorExec::fresh(Arc::new(operator), inputs, properties)
}

impl<O: Operator> OperatorExec<O> {
    fn fresh(operator: Arc<O>, inputs: Vec<Exec>, properties: Arc<PlanProperties>) -> Exec {
        Arc::new(Self {
            operator,
            state: Mutex::default(),
            inputs,
            properties,
            metrics: ExecutionPlanMetricsSet::new(),
        })
    }
}

impl<O: Operator> ExecutionPlan for OperatorExec<O> {
    fn name(&self) -> &str {
        O::NAME
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Exec> {
        self.inputs.iter().collect()
    }

    /// No DataFusion rule runs on the plan, so none needs to see the expressions.
    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&PhysicalExprRef) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, inputs: Vec<Exec>) -> Result<Exec> {
        Ok(Self::fresh(Arc::clone(&self.operator), inputs, Arc::clone(&self.properties)))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let partitions = self.properties.partitioning.partition_count();
        let state = match &mut *self.state.lock() {
            shared if shared.1 + 1 == partitions => std::mem::take(shared).0,
            (state, taken) => {
                *taken += 1;
                Arc::clone(state)
            }
        };
        let batches = O::execute(Run {
            operator: Arc::clone(&self.operator),
            state,
            inputs: self.inputs.clone(),
            schema: self.schema(),
            partition,
            partitions,
            context,
        })?;
        let rows = MetricBuilder::new(&self.metrics).output_rows(partition);
        // Each batch is a point where the task can be paused or cancelled. An operator that works long with no result
        // gives empty batches for that purpose.
        let output = batches.try_filter(move |batch| {
            let count = batch.num_rows();
            rows.add(count);
            tokio::task::coop::consume_budget().map(move |()| count > 0)
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), output)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}

impl<O: Operator> DisplayAs for OperatorExec<O> {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

impl<O: Operator> fmt::Debug for OperatorExec<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", O::NAME, self.operator)
    }
}

/// Work that is done once for all partitions. A failure reaches them all too.
pub struct Once<T>(OnceLock<Shared<BoxFuture<'static, Outcome<T>>>>);

type Outcome<T> = Result<Arc<T>, Arc<DataFusionError>>;

impl<T> Default for Once<T> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl<T: Send + Sync + 'static> Once<T> {
    /// Whichever reader is polled drives the work, so one that stops early holds up no other. `work` must not own the
    /// `Once`, or a cancelled query would never free it.
    pub async fn get(&self, work: impl Future<Output = Result<T>> + Send + 'static) -> Result<Arc<T>> {
        let shared = self.0.get_or_init(|| work.map(|done| done.map(Arc::new).map_err(Arc::new)).boxed().shared());
        shared.clone().await.map_err(DataFusionError::Shared)
    }
}

async fn spawn<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    SpawnedTask::spawn(work).join_unwind().await.map_err(|error| DataFusionError::ExecutionJoin(Box::new(error)))?
}

/// Gives each partition of `input` to `consume`, all at the same time.
pub async fn each_partition<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
    input: &Exec,
    context: &Arc<TaskContext>,
    consume: impl Fn(usize, SendableRecordBatchStream) -> F,
) -> Result<Vec<T>> {
    let start = |partition| Ok(consume(partition, input.execute(partition, Arc::clone(context))?));
    match partitions_of(input) {
        1 => Ok(vec![start(0)?.await?]),
        count => try_join_all((0..count).map(start).collect::<Result<Vec<_>>>()?.into_iter().map(spawn)).await,
    }
}

pub fn partitions_of(plan: &Exec) -> usize {
    plan.properties().partitioning.partition_count()
}

/// A batch that knows its length even if it has no columns.
pub fn batch_of(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options)?)
}

pub fn evaluate_all(exprs: &[PhysicalExprRef], batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
    exprs.iter().map(|expr| expr.evaluate(batch)?.into_array(batch.num_rows())).collect()
}

/// `batch` in slices of at most [`BATCH_ROWS`].
pub fn slices(batch: RecordBatch) -> impl Iterator<Item = RecordBatch> {
    let rows = batch.num_rows();
    (0..rows).step_by(BATCH_ROWS).map(move |start| batch.slice(start, BATCH_ROWS.min(rows - start)))
}

/// What `compute` gives for `batch`, a slice at a time where a function would make too much for all of its rows.
pub fn in_fitting_slices<T>(
    batch: RecordBatch,
    compute: impl Fn(&RecordBatch) -> Result<T>,
) -> impl Iterator<Item = Result<T>> {
    let (mut start, mut rows) = (0, batch.num_rows());
    std::iter::from_fn(move || {
        loop {
            rows = rows.min(batch.num_rows() - start);
            let outcome = match rows {
                0 => return None,
                1 => compute(&batch.slice(start, 1)),
                _ if rows == batch.num_rows() => with_smaller_batches(|| compute(&batch)),
                _ => with_smaller_batches(|| compute(&batch.slice(start, rows))),
            };
            match outcome.map_err(classify) {
                Err(error) if error.class() == "BATCH_TOO_LARGE" && rows > 1 => rows = rows.div_ceil(4),
                outcome => {
                    start += rows;
                    return Some(outcome.map_err(external));
                }
            }
        }
    })
}

/// The same rows under other column names.
pub fn relabel(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    batch_of(schema, batch.columns().to_vec(), batch.num_rows())
}
