//! The steps from an analyzed plan to one that runs.

use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::{ExecutionPlan, displayable};
use firesteel_common::settings::execution::OPTIMIZE;
use firesteel_common::{Result, Settings};
use firesteel_plan::Exchange;

use crate::session::ScanSession;
use crate::sharing::Share;
use crate::tree::Plan;
use crate::{import, lower, rules};

/// Plans one statement.
pub struct Planner {
    settings: Settings,
    session: ScanSession,
}

impl Planner {
    pub fn new(settings: &Settings, share: &Share) -> Self {
        Self { settings: settings.clone(), session: ScanSession::new(share.config(), share.runtime()) }
    }

    /// Does no I/O. Afterwards [`Plan::scans`] says what will be read.
    pub fn optimize(&self, plan: LogicalPlan) -> Result<Plan> {
        let mut plan = import::import(&plan)?;
        if self.settings.get(&OPTIMIZE) {
            rules::before_statistics(&mut plan)?;
        } else {
            rules::as_written(&mut plan)?;
        }
        Ok(plan)
    }

    /// Asks the tables for their statistics, so their files must be known by now.
    pub async fn physical(&self, plan: Plan) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(lower::lower(self.with_statistics(plan)?, &self.settings, &self.session).await?)
    }

    /// The tree that [`Planner::physical`] would lower, as text, and if `detailed` its operators too.
    pub async fn explain(&self, plan: Plan, detailed: bool) -> Result<String> {
        let plan = self.with_statistics(plan)?;
        let tree = plan.to_string();
        if !detailed {
            return Ok(tree);
        }
        let operators = lower::lower(plan, &self.settings, &self.session).await?;
        Ok(format!("{tree}\n== Operators ==\n{}", displayable(operators.as_ref()).indent(false)))
    }

    fn with_statistics(&self, mut plan: Plan) -> Result<Plan> {
        if self.settings.get(&OPTIMIZE) {
            rules::with_statistics(&mut plan)?;
        }
        Ok(plan)
    }

    pub fn task_context(&self) -> Arc<TaskContext> {
        self.session.task_ctx()
    }
}

/// Whether the plan's output partitions are the ones that a hint or DISTRIBUTE BY asked for.
pub fn is_user_distributed(mut plan: &LogicalPlan) -> bool {
    loop {
        match plan {
            LogicalPlan::Projection(projection) => plan = &projection.input,
            LogicalPlan::Filter(filter) => plan = &filter.input,
            LogicalPlan::SubqueryAlias(alias) => plan = &alias.input,
            LogicalPlan::Extension(extension) if extension.node.as_any().is::<Exchange>() => return true,
            _ => return false,
        }
    }
}
