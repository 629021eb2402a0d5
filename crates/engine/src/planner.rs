//! Plans with DataFusion's own rules.

use std::sync::Arc;

use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SessionState, SessionStateBuilder, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;
use firesteel_common::{Result, Settings};

pub struct Planner(SessionState);

impl Planner {
    pub fn new(_: &Settings, threads: usize, runtime: Arc<RuntimeEnv>) -> Self {
        let config = SessionConfig::new().with_target_partitions(threads);
        let builder = SessionStateBuilder::new().with_config(config).with_runtime_env(runtime);
        Self(builder.with_analyzer_rules(Vec::new()).build())
    }

    pub fn optimize(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        Ok(self.0.optimize(&plan)?)
    }

    pub async fn physical(&self, plan: LogicalPlan) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self.0.query_planner().create_physical_plan(&plan, &self.0).await?)
    }

    pub fn task_context(&self) -> Arc<TaskContext> {
        self.0.task_ctx()
    }
}
