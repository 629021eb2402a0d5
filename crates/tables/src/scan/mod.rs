//! Reading tables: which files, how they are shared among threads, and which of their rows.

mod filter;
mod infer;
mod metadata;
mod partitions;
mod pin;
mod pruning;
mod small_files;
mod source;
mod splits;
mod statistics;
mod window;

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::sync::{Arc, OnceLock};

use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, ScalarValue, Statistics};
use datafusion::datasource::physical_plan::FileScanConfigBuilder;
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};
use datafusion::physical_plan::ExecutionPlan;
use firesteel_catalog::Table;
use firesteel_common::{Field, Result, Settings};
use firesteel_functions::external;
use firesteel_functions::operator::can_fail;
pub use infer::infer;
use itertools::Itertools;
use parking_lot::Mutex;
use pin::Pinned;
pub use pin::pin;
pub use small_files::limit_to_small_files;
use source::{Reading, TableSource};

use crate::format::{self, FileFormat, Scan};
use crate::warehouse::Warehouse;

/// A table of files, for one statement.
pub struct FileTable {
    warehouse: Arc<Warehouse>,
    table: Arc<Table>,
    settings: Settings,
    schema: SchemaRef,
    /// For a column's position, its value in the files that were written before it was added. Otherwise that is NULL.
    existing_defaults: Vec<(usize, ScalarValue)>,
    /// Once set, no other file is read.
    only_files: OnceLock<HashSet<object_store::path::Path>>,
    pinned: Mutex<Option<Arc<Pinned>>>,
}

impl FileTable {
    pub fn new(warehouse: Arc<Warehouse>, table: Arc<Table>, settings: &Settings) -> Self {
        let metadata = table.has_metadata().then(|| Table::metadata_column().to_arrow());
        let fields = table.columns.iter().map(|column| column.field.to_arrow()).chain(metadata);
        let schema = Arc::new(Schema::new(fields.collect_vec()));
        let settings = settings.clone();
        Self {
            warehouse,
            table,
            settings,
            schema,
            existing_defaults: Vec::new(),
            only_files: OnceLock::new(),
            pinned: Mutex::default(),
        }
    }

    /// Gives the value of each `Column::existing_default`, by the column's position.
    #[must_use]
    pub fn with_existing_defaults(self, existing_defaults: Vec<(usize, ScalarValue)>) -> Self {
        Self { existing_defaults, ..self }
    }

    pub fn table(&self) -> &Arc<Table> {
        &self.table
    }

    fn format(&self) -> Result<Arc<dyn FileFormat>> {
        format::of_table(&self.table, &self.settings)
    }

    fn data_fields(&self) -> Vec<Field> {
        self.table.split_columns().0.iter().map(|column| column.field.clone()).collect()
    }

    fn positions(&self, filter: &Expr) -> impl Iterator<Item = usize> {
        filter.column_refs().into_iter().filter_map(|column| self.schema.index_of(&column.name).ok())
    }

    /// What one scan needs of the table.
    fn demand(&self, projection: Option<&[usize]>, filters: &[Expr]) -> Demand {
        let partition_columns = self.table.split_columns().0.len()..self.table.columns.len();
        let (partition_filters, row_filters): (Vec<_>, Vec<_>) = (filters.iter().flat_map(split_conjunction).cloned())
            .partition(|filter| self.positions(filter).all(|position| partition_columns.contains(&position)));
        let output = projection.map_or_else(|| (0..self.schema.fields().len()).collect(), <[_]>::to_vec);
        let filtered = row_filters.iter().flat_map(|filter| self.positions(filter));
        let columns = output.iter().copied().chain(filtered).collect::<BTreeSet<_>>().into_iter().collect();
        Demand { output, columns, partition_filters, row_filters }
    }

    fn plan(&self, demand: &Demand, limit: Option<usize>, threads: usize) -> Result<Arc<dyn ExecutionPlan>> {
        let (pinned, wanted) = self.pinned_for(demand)?;
        let schema = Arc::new(self.schema.project(&demand.columns)?);
        let scan = Scan {
            number: format::new_number(),
            bytes: pinned.files.iter().filter(|(_, row)| wanted[*row]).map(|(meta, _)| meta.size).sum(),
            threads: threads.max(1) as u64,
            is_passing: limit.is_some()
                || (demand.row_filters.is_empty() && demand.columns.len() >= self.table.split_columns().0.len()),
        };
        let reading = Arc::new(self.reading(&demand.columns, Arc::clone(&schema), scan)?);
        let row_limit = limit.filter(|_| demand.row_filters.is_empty());
        let groups = splits::plan(&pinned, &wanted, reading.format.as_ref(), threads, row_limit)?;
        let output = demand.output.iter().filter_map(|column| demand.columns.binary_search(column).ok()).collect_vec();
        let (fallible, safe): (Vec<_>, Vec<_>) = demand.row_filters.iter().cloned().partition(can_fail);
        let source =
            TableSource::new(reading, &output, physical(&[&safe[..], &fallible].concat(), &schema)?, fallible.len());
        let config = FileScanConfigBuilder::new(ObjectStoreUrl::local_filesystem(), Arc::new(source))
            .with_file_groups(groups)
            .with_statistics(statistics::of_scan(&pinned, &wanted, &demand.columns))
            .with_limit(limit);
        Ok(DataSourceExec::from_data_source(config.build()))
    }

    /// The pinned files, and which partitions `demand` wants. A scan that they do not cover lists the table itself.
    fn pinned_for(&self, demand: &Demand) -> Result<(Arc<Pinned>, Vec<bool>)> {
        let pinned = self.pinned.lock().clone();
        if let Some(pinned) = pinned {
            let wanted = partitions::matching(&pinned.partitions, &demand.partition_filters)?;
            if wanted.iter().zip(&pinned.listed).all(|(wanted, listed)| *listed || !wanted) {
                return Ok((pinned, wanted));
            }
        }
        let pinned = Pinned::list(self, std::slice::from_ref(demand))?;
        let wanted = partitions::matching(&pinned.partitions, &demand.partition_filters)?;
        Ok((Arc::new(pinned), wanted))
    }

    fn reading(&self, columns: &[usize], schema: SchemaRef, scan: Scan) -> Result<Reading> {
        let fields = self.data_fields();
        let (file_columns, others) = columns.split_at(columns.partition_point(|&column| column < fields.len()));
        let default = |&column: &usize| match self.existing_defaults.iter().find(|(position, _)| *position == column) {
            Some((_, default)) => Ok(default.clone()),
            None => ScalarValue::try_new_null(self.schema.field(column).data_type()),
        };
        let (defaults, file_columns) = (file_columns.iter().map(default).try_collect()?, file_columns.to_vec());
        let partition_columns = others.iter().map(|column| column - fields.len()).collect();
        let (warehouse, format) = (Arc::clone(&self.warehouse), self.format()?);
        Ok(Reading { warehouse, format, fields, file_columns, schema, defaults, partition_columns, scan })
    }
}

/// Columns are positions in the table.
#[derive(Clone)]
struct Demand {
    output: Vec<usize>,
    /// Those of `output` and of `row_filters`, ascending.
    columns: Vec<usize>,
    /// The conjuncts that name partition columns only.
    partition_filters: Vec<Expr>,
    row_filters: Vec<Expr>,
}

fn physical(filters: &[Expr], schema: &SchemaRef) -> Result<Vec<Arc<dyn PhysicalExpr>>> {
    if filters.is_empty() {
        return Ok(Vec::new());
    }
    let (schema, properties) = (DFSchema::try_from(Arc::clone(schema))?, ExecutionProps::new());
    let plan = |filter: &Expr| {
        create_physical_expr(&unnormalize_col(filter.clone()), &schema, &properties, &Default::default())
    };
    Ok(filters.iter().map(plan).try_collect()?)
}

/// Whether a scan can run `filter` by itself, on any subset of the columns and as often as it likes.
fn runs_in_scan(filter: &Expr) -> bool {
    let needs_more = filter.exists(|node| {
        Ok(node.is_volatile_node()
            || matches!(
                node,
                Expr::ScalarSubquery(_)
                    | Expr::InSubquery(_)
                    | Expr::Exists(_)
                    | Expr::OuterReferenceColumn(..)
                    | Expr::HigherOrderFunction(_)
            ))
    });
    matches!(needs_more, Ok(false))
}

impl fmt::Debug for FileTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "FileTable({})", self.table.name)
    }
}

#[async_trait]
impl TableProvider for FileTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> datafusion::error::Result<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| match runs_in_scan(filter) {
            true => TableProviderFilterPushDown::Exact,
            false => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(support).collect())
    }

    /// Of the pinned partitions, before any other filter. Only the columns that a scan reads have bounds.
    fn statistics(&self) -> Option<Statistics> {
        self.pinned.lock().as_ref().map(|pinned| pinned.statistics.clone())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let demand = self.demand(projection.map(Vec::as_slice), filters);
        self.plan(&demand, limit, state.config().target_partitions()).map_err(external)
    }
}
