//! OPTIMIZE: writes the rows of a table's small files again, as few large ones.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::LogicalPlan;
use firesteel_catalog::Table;
use firesteel_common::Result;
use firesteel_plan::Query;
use firesteel_tables::scan;
use firesteel_tables::warehouse::Replaces;

use crate::execution::Execution;
use crate::write;

/// `selection` is `SELECT * FROM table`, with the statement's WHERE clause.
pub(super) async fn run(table: Arc<Table>, selection: Query, execution: &Execution) -> Result<()> {
    let scans = execution.planner()?.optimize(selection.plan.clone())?.scans()?;
    execution.share().blocking(|| scan::pin(&scans))?;
    let merged = scan::limit_to_small_files(&scans)?;
    execution.log(format!("Found {} small files to merge.", merged.len()));
    if merged.is_empty() {
        return Ok(());
    }
    // The clause only chooses files. Every row of those files is written again, whatever the clause says of it.
    let unfiltered = selection.plan.transform_up(|node| match node {
        LogicalPlan::Filter(filter) => Ok(Transformed::yes(Arc::unwrap_or_clone(filter.input))),
        other => Ok(Transformed::no(other)),
    })?;
    let transaction = execution.share().blocking(|| execution.warehouse().begin(table, Replaces::Files(merged)))?;
    let written = write::stage(&transaction, Query { plan: unfiltered.data, ..selection }, execution).await?;
    let summary = write::summary(transaction.table(), &written);
    execution.change(|_| transaction.commit(&write::staged_files(written), None))?;
    execution.log(summary);
    Ok(())
}
