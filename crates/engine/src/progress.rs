//! How much a plan has to read, and how far it has got.

use std::sync::Arc;

use datafusion::common::Statistics;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};

/// A statement that reads more than this waits for admission.
const LARGE_ROWS: usize = 100_000;
const LARGE_BYTES: usize = 8 << 20;

/// How far the statement's scans have got.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Progress {
    pub rows_read: u64,
    /// From 0 to 1, where the sizes of the inputs are known.
    pub fraction: Option<f64>,
}

impl Progress {
    /// Compares the rows that the plan's leaves have given with the rows that they are thought to hold.
    pub(crate) fn of(plan: &Arc<dyn ExecutionPlan>) -> Self {
        let (mut rows_read, mut expected) = (0, Some(0));
        for (leaf, metrics) in leaves(plan).into_iter().filter_map(|leaf| Some((leaf, leaf.metrics()?))) {
            rows_read += metrics.output_rows().unwrap_or(0) as u64;
            let rows = statistics(leaf).and_then(|known| known.num_rows.get_value().copied());
            expected = expected.zip(rows).map(|(sum, rows)| sum + rows);
        }
        let fraction = expected.filter(|rows| *rows > 0).map(|rows| (rows_read as f64 / rows as f64).min(1.0));
        Self { rows_read, fraction }
    }
}

pub(crate) fn is_large(plan: &Arc<dyn ExecutionPlan>) -> bool {
    leaves(plan).into_iter().filter_map(statistics).any(|known| {
        known.num_rows.get_value() > Some(&LARGE_ROWS) || known.total_byte_size.get_value() > Some(&LARGE_BYTES)
    })
}

fn statistics(leaf: &Arc<dyn ExecutionPlan>) -> Option<Arc<Statistics>> {
    StatisticsContext::new().compute(leaf.as_ref(), &StatisticsArgs::new()).ok()
}

fn leaves(plan: &Arc<dyn ExecutionPlan>) -> Vec<&Arc<dyn ExecutionPlan>> {
    let (mut leaves, mut pending) = (Vec::new(), vec![plan]);
    while let Some(node) = pending.pop() {
        let children = node.children();
        leaves.extend(children.is_empty().then_some(node));
        pending.extend(children);
    }
    leaves
}
