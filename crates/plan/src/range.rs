//! The table that `range(start, end, step)` scans.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, Result, Statistics};
use datafusion::functions_table::generate_series::{GenSeriesArgs, GenerateSeriesTable};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::memory::LazyMemoryExec;

/// A range is split only into parts of at least this many rows, so a smaller one gives its rows in order.
const ROWS_PER_PARTITION: i128 = 1 << 20;

/// One column, `id`, from `start` up to but not including `end`.
#[derive(Debug)]
pub struct Range {
    pub start: i64,
    pub end: i64,
    /// Never 0.
    pub step: i64,
}

impl Range {
    fn rows(&self) -> i128 {
        let (span, step) = (i128::from(self.end) - i128::from(self.start), i128::from(self.step));
        ((span + step - step.signum()) / step).max(0)
    }

    /// The value in a row, or `end` past the last.
    fn value(&self, row: i128) -> i64 {
        let value = i64::try_from(i128::from(self.start) + row * i128::from(self.step)).ok();
        value.filter(|_| row < self.rows()).unwrap_or(self.end)
    }

    fn execution(&self, state: &dyn Session, projection: Option<&Vec<usize>>) -> Result<Arc<dyn ExecutionPlan>> {
        let rows = self.rows();
        let parts = (rows / ROWS_PER_PARTITION).clamp(1, state.config().target_partitions().max(1) as i128);
        let generators = (0..parts).map(|part| {
            let (start, end) = (self.value(rows * part / parts), self.value(rows * (part + 1) / parts));
            let series = GenSeriesArgs::Int64Args { start, end, step: self.step, include_end: false, name: "range" };
            GenerateSeriesTable::new(self.schema(), series).as_generator(state.config().batch_size())
        });
        let execution = LazyMemoryExec::try_new(self.schema(), generators.collect::<Result<_>>()?)?;
        Ok(Arc::new(execution.with_projection(projection.cloned())))
    }
}

#[async_trait]
impl TableProvider for Range {
    fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(vec![Field::new("id", DataType::Int64, true)]))
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn statistics(&self) -> Option<Statistics> {
        let rows = usize::try_from(self.rows()).ok()?;
        let (first, last) = (self.value(0), self.value((self.rows() - 1).max(0)));
        let id = ColumnStatistics::new_unknown()
            .with_null_count(Precision::Exact(0))
            .with_distinct_count(Precision::Exact(rows))
            .with_min_value(Precision::Inexact(first.min(last).into()))
            .with_max_value(Precision::Inexact(first.max(last).into()));
        Some(Statistics::default().with_num_rows(Precision::Exact(rows)).add_column_statistics(id))
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _filters: &[Expr],
        _limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.execution(state, projection)
    }
}
