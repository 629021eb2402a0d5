//! The scan as DataFusion runs it: one [`FileSource`] for every format.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::config::ConfigOptions;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileOpenFuture, FileOpener, FileScanConfig, FileSource};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::Result as DataFusionResult;
use datafusion::physical_expr::expressions::{Column, DynamicFilterPhysicalExpr};
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::{PhysicalExpr, conjunction_opt};
use datafusion::physical_plan::filter_pushdown::{FilterPushdownPropagation, PushedDown};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::physical_plan::{DisplayFormatType, apply_expression_roots};
use firesteel_common::{Field, Result};
use firesteel_functions::external;
use futures::{StreamExt, TryStreamExt, future, stream};
use object_store::ObjectStore;
use parking_lot::Mutex;

use super::filter::{RowFilter, columns_of};
use super::metadata;
use super::pruning::Pruner;
use super::window::Window;
use crate::format::{FileFormat, InputFile, ReadRequest, Rows, Scan};
use crate::warehouse::Warehouse;

/// A selective filter widens the window up to this many batches, so that the batches that come out are not tiny.
const MAX_WINDOW_BATCHES: usize = 8;

/// What a scan reads of each file.
pub struct Reading {
    pub warehouse: Arc<Warehouse>,
    pub format: Arc<dyn FileFormat>,
    /// The table's columns, without its partition columns.
    pub fields: Vec<Field>,
    /// The positions in `fields` of the first columns of `schema`. Partition columns follow those.
    pub file_columns: Vec<usize>,
    /// The columns that the scan gives or filters by.
    pub schema: SchemaRef,
    /// For each of `file_columns`, the value that stands in where a file lacks it.
    pub defaults: Vec<ScalarValue>,
    /// For each of the other columns, its position among the partition columns. `_metadata` is one past them.
    pub partition_columns: Vec<usize>,
    pub scan: Scan,
}

#[derive(Clone)]
pub struct TableSource {
    reading: Arc<Reading>,
    schema: TableSchema,
    /// Plain columns only.
    projection: ProjectionExprs,
    /// Conjuncts that every row must pass. The last `fallible` of them may fail on a row, and so keep their order.
    filters: Vec<Arc<dyn PhysicalExpr>>,
    fallible: usize,
    /// What joins and sorts above learn as they run. The result is right whether or not these are applied.
    dynamic_filters: Vec<Arc<dyn PhysicalExpr>>,
    batch_size: usize,
    metrics: ExecutionPlanMetricsSet,
}

impl TableSource {
    pub fn new(reading: Arc<Reading>, output: &[usize], filters: Vec<Arc<dyn PhysicalExpr>>, fallible: usize) -> Self {
        Self {
            schema: TableSchema::from(&reading.schema),
            projection: ProjectionExprs::from_indices(output, &reading.schema),
            reading,
            filters,
            fallible,
            dynamic_filters: Vec::new(),
            batch_size: 1,
            metrics: ExecutionPlanMetricsSet::new(),
        }
    }
}

impl FileSource for TableSource {
    fn create_file_opener(
        &self,
        _store: Arc<dyn ObjectStore>,
        config: &FileScanConfig,
        _partition: usize,
    ) -> DataFusionResult<Arc<dyn FileOpener>> {
        let (safe, fallible) = self.filters.split_at(self.filters.len() - self.fallible);
        let filter = RowFilter::new(&self.reading.schema, safe, fallible, &self.dynamic_filters).map_err(external)?;
        let batch_size =
            config.limit.filter(|_| self.filters.is_empty()).unwrap_or(usize::MAX).clamp(1, self.batch_size);
        Ok(Arc::new(Opener(Arc::new(Thread {
            reading: Arc::clone(&self.reading),
            output: self.projection.iter().flat_map(|item| columns_of(&item.expr)).collect(),
            output_schema: config.projected_schema()?,
            batch_size,
            state: Mutex::new(State { filter, pruner: Pruner::default(), window_rows: batch_size }),
        }))))
    }

    fn table_schema(&self) -> &TableSchema {
        &self.schema
    }

    fn with_batch_size(&self, batch_size: usize) -> Arc<dyn FileSource> {
        Arc::new(Self { batch_size, ..self.clone() })
    }

    fn filter(&self) -> Option<Arc<dyn PhysicalExpr>> {
        conjunction_opt(self.filters.iter().chain(&self.dynamic_filters).cloned())
    }

    fn projection(&self) -> Option<&ProjectionExprs> {
        Some(&self.projection)
    }

    fn metrics(&self) -> &ExecutionPlanMetricsSet {
        &self.metrics
    }

    fn file_type(&self) -> &str {
        self.reading.format.name()
    }

    fn fmt_extra(&self, _style: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        self.filter().map_or(Ok(()), |filter| write!(f, ", filter={filter}"))
    }

    /// The table has already cut its files to suit their size and format.
    fn supports_repartitioning(&self) -> bool {
        false
    }

    fn try_pushdown_filters(
        &self,
        filters: Vec<Arc<dyn PhysicalExpr>>,
        _config: &ConfigOptions,
    ) -> DataFusionResult<FilterPushdownPropagation<Arc<dyn FileSource>>> {
        let unchanged = FilterPushdownPropagation::with_parent_pushdown_result(vec![PushedDown::No; filters.len()]);
        let mut source = self.clone();
        source.dynamic_filters.extend(filters.into_iter().filter(|filter| filter.is::<DynamicFilterPhysicalExpr>()));
        Ok(match source.dynamic_filters.len() == self.dynamic_filters.len() {
            true => unchanged,
            false => unchanged.with_updated_node(Arc::new(source) as _),
        })
    }

    fn try_pushdown_projection(&self, projection: &ProjectionExprs) -> DataFusionResult<Option<Arc<dyn FileSource>>> {
        if !projection.iter().all(|item| item.expr.is::<Column>()) {
            return Ok(None);
        }
        Ok(Some(Arc::new(Self { projection: self.projection.try_merge(projection)?, ..self.clone() })))
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> DataFusionResult<TreeNodeRecursion>,
    ) -> DataFusionResult<TreeNodeRecursion> {
        apply_expression_roots(self.filters.iter().chain(&self.dynamic_filters), visit)
    }
}

/// One thread's part in a scan.
struct Thread {
    reading: Arc<Reading>,
    /// Positions in the reading's schema.
    output: Vec<usize>,
    output_schema: SchemaRef,
    batch_size: usize,
    state: Mutex<State>,
}

/// What a thread learns from one file and uses on the next.
struct State {
    filter: RowFilter,
    pruner: Pruner,
    window_rows: usize,
}

struct OpenRange {
    file: InputFile,
    rows: Box<dyn Rows>,
    /// For each column, its value if that does not come from the file.
    constants: Vec<Option<ScalarValue>>,
}

impl Thread {
    /// `None` if no row of the range can pass.
    fn open(&self, range: &PartitionedFile, file: &InputFile) -> Result<Option<OpenRange>> {
        let reading = &self.reading;
        let State { filter, pruner, .. } = &mut *self.state.lock();
        let mut constants = vec![None; reading.defaults.len()];
        for &index in &reading.partition_columns {
            constants.push(Some(range.partition_values.get(index).cloned().map_or_else(|| metadata::of(range), Ok)?));
        }
        filter.refresh()?;
        if !filter.admits(&constants) {
            return Ok(None);
        }
        let blocks = pruner.blocks(reading, file, filter)?;
        if blocks.is_some_and(|blocks| !blocks.contains(&true)) {
            return Ok(None);
        }
        let (start, end) = range.range();
        let (fields, columns, defaults) = (&reading.fields, &reading.file_columns, &reading.defaults);
        let request = ReadRequest { fields, columns, defaults, range: start..end, blocks, scan: reading.scan };
        let rows = reading.format.read(file.clone(), &request)?;
        for (column, default) in defaults.iter().enumerate().filter(|(column, _)| !rows.has(*column)) {
            constants[column] = Some(default.clone());
        }
        Ok(Some(OpenRange { file: file.clone(), rows, constants }))
    }

    /// The rows of the next window that pass, of which there may be none. `None` at the end.
    fn next(&self, range: &mut OpenRange) -> Result<Option<RecordBatch>> {
        let State { filter, window_rows, .. } = &mut *self.state.lock();
        let advanced = range.file.reading(|| range.rows.advance(*window_rows))?;
        let Some(length) = advanced else { return Ok(None) };
        let mut window = Window::new(&range.file, range.rows.as_mut(), &range.constants, length);
        filter.refresh()?;
        filter.apply(&mut window)?;
        // Aims a little low, since a batch that is too large is cut into a full one and a scrap.
        let widening = (length * 7 / 8 / window.selected().max(1)).clamp(1, MAX_WINDOW_BATCHES);
        *window_rows = self.batch_size * widening;
        match window.selected() {
            0 => Ok(Some(RecordBatch::new_empty(Arc::clone(&self.output_schema)))),
            _ => window.batch(&self.output, &self.output_schema).map(Some),
        }
    }
}

struct Opener(Arc<Thread>);

impl FileOpener for Opener {
    fn open(&self, range: PartitionedFile) -> DataFusionResult<FileOpenFuture> {
        let thread = Arc::clone(&self.0);
        let file = InputFile::new(&thread.reading.warehouse, range.object_meta.clone());
        let Some(range) = file.reading(|| thread.open(&range, &file)).map_err(external)? else {
            return Ok(Box::pin(async {
                tokio::task::consume_budget().await;
                Ok(stream::empty().boxed())
            }));
        };
        let batches = stream::try_unfold((thread, range), |(thread, mut range)| async move {
            loop {
                match thread.next(&mut range)? {
                    // Nothing above gets the chance to yield while every row is filtered out.
                    Some(batch) if batch.num_rows() == 0 => tokio::task::yield_now().await,
                    batch => return Ok(batch.map(|batch| (batch, (thread, range)))),
                }
            }
        });
        Ok(Box::pin(future::ok(batches.map_err(external).boxed())))
    }
}
