//! Scans, and the key filters that joins hand down to them.

use std::collections::HashMap;

use datafusion::catalog::Session;
use datafusion::common::{Result, internal_err};
use datafusion::physical_plan::filter_pushdown::{ChildFilterPushdownResult, ChildPushdownResult, FilterPushdownPhase};
use itertools::Itertools;

use super::{Lowering, column_at, pick};
use crate::operators::Exec;
use crate::operators::join::Target;
use crate::tree::{Col, ColSet, Node, Op, Plan, Scan};

/// A wish that rows be dropped unless `column` is among a join's build keys, or within the bound of a LIMIT.
#[derive(Clone, Copy)]
pub struct KeyRequest {
    pub id: usize,
    pub column: Col,
}

/// The tables' own operators and their columns, by the address of the scan in the tree.
pub type Opened = HashMap<usize, (Exec, Vec<Col>)>;

fn address(scan: &Scan) -> usize {
    std::ptr::from_ref(scan).addr()
}

/// Tables plan their scans asynchronously, so that is done for all of them before the rest.
pub async fn open_all(plan: &Plan, session: &dyn Session) -> Result<Opened> {
    let (mut scans, mut read): (_, ColSet) = (Vec::new(), plan.outputs.iter().map(|(column, _)| *column).collect());
    for node in plan.trees().flat_map(Node::descendants) {
        match &node.op {
            Op::Scan(scan) => scans.push(scan),
            Op::Reuse { columns, .. } => read.extend(columns.iter().map(|(there, _)| there)),
            other => other.add_reads(&mut read),
        }
    }
    let mut opened = Opened::new();
    for scan in scans {
        let (columns, projection) = scan.columns.iter().filter(|(column, _)| read.contains(column)).copied().unzip();
        let rows = scan.table.scan(session, Some(&projection), &scan.table_filters()?, scan.limit).await?;
        opened.insert(address(scan), (rows, columns));
    }
    Ok(opened)
}

impl Lowering<'_> {
    /// The scans that take it are listed in `targets` as they are lowered.
    pub(super) fn request(&mut self, column: Col) -> KeyRequest {
        self.targets.push(Vec::new());
        KeyRequest { id: self.targets.len() - 1, column }
    }

    pub(super) fn scan(&mut self, scan: &Scan, needed: &ColSet, requests: &[KeyRequest]) -> Result<Exec> {
        let Some((mut rows, columns)) = self.scans.remove(&address(scan)) else {
            return internal_err!("the scan of {} was not opened", scan.name);
        };
        for request in requests {
            let Some(position) = columns.iter().position(|column| *column == request.column) else { continue };
            let count = scan.table.statistics().and_then(|statistics| statistics.num_rows.get_value().copied());
            let target = Target::new(column_at(&rows, position), count.unwrap_or(usize::MAX));
            let parent_filters =
                vec![ChildFilterPushdownResult { filter: target.filter.clone(), child_results: vec![] }];
            let offer = ChildPushdownResult { parent_filters, self_filters: Vec::new() };
            let answer =
                rows.handle_child_pushdown_result(FilterPushdownPhase::Post, offer, self.session.config_options())?;
            if let Some(filtered) = answer.updated_node {
                rows = filtered;
                self.targets[request.id].push(target);
            }
        }
        let kept = columns.iter().positions(|column| needed.contains(column)).collect_vec();
        Ok(pick(rows, &kept, self.columns.schema(kept.iter().map(|position| columns[*position]))))
    }
}
