//! The little of a DataFusion session that a table needs to plan its scan. A full `SessionState` costs more to make
//! than a small statement does to run.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use datafusion::catalog::{CatalogProviderList, EmptyCatalogProviderList, Session};
use datafusion::common::{DFSchema, Result, not_impl_err};
use datafusion::config::TableOptions;
use datafusion::execution::TaskContext;
use datafusion::execution::config::SessionConfig;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::registry::{ExtensionTypeRegistryRef, MemoryExtensionTypeRegistry};
use datafusion::logical_expr::{AggregateUDF, Expr, HigherOrderUDF, LogicalPlan, ScalarUDF, WindowUDF};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_plan::ExecutionPlan;

use crate::scalar::Compiler;

static EXTENSION_TYPES: LazyLock<ExtensionTypeRegistryRef> =
    LazyLock::new(|| Arc::new(MemoryExtensionTypeRegistry::default()));

/// Its function maps are empty: the analyzer has resolved every call.
pub struct ScanSession {
    config: SessionConfig,
    runtime: Arc<RuntimeEnv>,
    table_options: LazyLock<TableOptions>,
    scalar_functions: HashMap<String, Arc<ScalarUDF>>,
    higher_order_functions: HashMap<String, Arc<HigherOrderUDF>>,
    aggregate_functions: HashMap<String, Arc<AggregateUDF>>,
    window_functions: HashMap<String, Arc<WindowUDF>>,
}

impl ScanSession {
    pub fn new(config: SessionConfig, runtime: Arc<RuntimeEnv>) -> Self {
        Self {
            config,
            runtime,
            table_options: LazyLock::new(TableOptions::default),
            scalar_functions: HashMap::new(),
            higher_order_functions: HashMap::new(),
            aggregate_functions: HashMap::new(),
            window_functions: HashMap::new(),
        }
    }
}

pub fn config(threads: usize) -> SessionConfig {
    SessionConfig::new().with_target_partitions(threads.max(1))
}

#[async_trait]
impl Session for ScanSession {
    fn session_id(&self) -> &str {
        ""
    }

    fn config(&self) -> &SessionConfig {
        &self.config
    }

    fn catalog_list(&self) -> Arc<dyn CatalogProviderList> {
        Arc::new(EmptyCatalogProviderList)
    }

    async fn create_physical_plan(&self, _: &LogicalPlan) -> Result<Arc<dyn ExecutionPlan>> {
        not_impl_err!("a scan cannot plan a query")
    }

    fn create_physical_expr(&self, expr: Expr, schema: &DFSchema) -> Result<PhysicalExprRef> {
        Compiler::new(Arc::clone(schema.inner()))?.value(&expr)
    }

    fn scalar_functions(&self) -> &HashMap<String, Arc<ScalarUDF>> {
        &self.scalar_functions
    }

    fn higher_order_functions(&self) -> &HashMap<String, Arc<HigherOrderUDF>> {
        &self.higher_order_functions
    }

    fn aggregate_functions(&self) -> &HashMap<String, Arc<AggregateUDF>> {
        &self.aggregate_functions
    }

    fn window_functions(&self) -> &HashMap<String, Arc<WindowUDF>> {
        &self.window_functions
    }

    fn extension_type_registry(&self) -> &ExtensionTypeRegistryRef {
        &EXTENSION_TYPES
    }

    fn runtime_env(&self) -> &Arc<RuntimeEnv> {
        &self.runtime
    }

    fn execution_props(&self) -> &ExecutionProps {
        Compiler::properties()
    }

    fn as_any(&self) -> &dyn Any {
        self
    }

    fn table_options(&self) -> &TableOptions {
        &self.table_options
    }

    fn table_options_mut(&mut self) -> &mut TableOptions {
        &mut self.table_options
    }

    fn task_ctx(&self) -> Arc<TaskContext> {
        Arc::new(TaskContext::from(self as &dyn Session))
    }
}
