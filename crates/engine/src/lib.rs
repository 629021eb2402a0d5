//! Sessions, commands and result streams: everything between a statement's text and its rows.

mod command;
mod execution;
mod operation;
mod progress;
mod result;
mod session;
mod substitution;
mod users;
mod write;

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use firesteel_catalog::{Catalog, GLOBAL_TEMP, SqliteCatalog, Table};
use firesteel_common::settings::execution::STATEMENTS_PER_USER;
use firesteel_common::{Result, Settings};
use firesteel_exec::sharing::Resources;
use firesteel_tables::warehouse::Warehouse;
pub use operation::{Operation, Options, State};
use parking_lot::RwLock;
pub use progress::Progress;
pub use session::{Session, set_key};
use tokio_util::task::TaskTracker;
use users::UserLimit;

const SWEEP_INTERVAL: Duration = Duration::from_secs(600);

pub struct Engine {
    settings: Settings,
    warehouse: Arc<Warehouse>,
    resources: Resources,
    user_limit: UserLimit,
    global_views: RwLock<HashMap<String, Arc<Table>>>,
    statements: TaskTracker,
}

impl Engine {
    /// Opens the warehouse and starts the compute threads.
    pub fn start(settings: Settings) -> Result<Arc<Self>> {
        let open_catalog = |path: &_| Ok(Arc::new(SqliteCatalog::open(path)?) as Arc<dyn Catalog>);
        let warehouse = Arc::new(Warehouse::start(&settings, open_catalog)?);
        let caching = Arc::clone(&warehouse);
        let resources = Resources::start(&settings, move |room| caching.fit_caches(room))?;
        resources.spawn(sweep_now_and_then(Arc::downgrade(&warehouse)));
        Ok(Arc::new(Self {
            user_limit: UserLimit::new(settings.get(&STATEMENTS_PER_USER)),
            settings,
            warehouse,
            resources,
            global_views: RwLock::default(),
            statements: TaskTracker::new(),
        }))
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Refuses new statements, and waits for those that run. A query runs until its last rows are in its buffer.
    pub async fn drain(&self) {
        self.statements.close();
        self.statements.wait().await;
    }
}

async fn sweep_now_and_then(warehouse: Weak<Warehouse>) {
    // The first sweep waits, to leave the start-up to the first statements.
    tokio::time::sleep(Duration::from_secs(1)).await;
    while let Some(warehouse) = warehouse.upgrade() {
        if let Ok(Err(error)) = tokio::task::spawn_blocking(move || warehouse.sweep()).await {
            tracing::warn!("cannot remove expired files: {error}");
        }
        tokio::time::sleep(SWEEP_INTERVAL).await;
    }
}
