//! One client's session: its settings, current database and temporary views.

use std::sync::Arc;

use firesteel_analyzer::SessionState;
use firesteel_catalog::{Database, Table};
use firesteel_common::{Result, Settings, bail};
use parking_lot::RwLock;

use crate::{Engine, GLOBAL_TEMP, Operation, Options};

pub struct Session {
    pub(crate) engine: Arc<Engine>,
    /// Each statement works on a copy, taken as it starts.
    pub(crate) state: RwLock<SessionState>,
}

impl Engine {
    /// `settings` has keys as SET takes them.
    pub async fn open_session(
        self: &Arc<Self>,
        user: &str,
        settings: &[(String, String)],
        database: Option<&str>,
    ) -> Result<Arc<Session>> {
        let mut state = SessionState {
            user: user.to_owned(),
            database: database.unwrap_or("default").to_lowercase(),
            settings: self.settings.clone(),
            ..SessionState::default()
        };
        for (key, value) in settings {
            set_key(&mut state.settings, key, value)?;
        }
        if state.database != "default" && self.warehouse.catalog().database(&state.database)?.is_none() {
            bail!("SCHEMA_NOT_FOUND", "There is no schema `{}`. Connect to `default`, and create it.", state.database);
        }
        Ok(Arc::new(Session { engine: Arc::clone(self), state: RwLock::new(state) }))
    }
}

/// Sets a key for a session. Variables and settings share one namespace, so Hive's prefixes fall away.
pub fn set_key(settings: &mut Settings, key: &str, value: &str) -> Result<()> {
    settings.set_in_session(crate::substitution::without_namespace(key), value)
}

impl Session {
    /// Starts a statement, and returns at once.
    pub fn execute(self: &Arc<Self>, sql: impl Into<String>, options: Options) -> Arc<Operation> {
        Operation::start(self, sql.into(), options)
    }

    pub fn user(&self) -> String {
        self.state.read().user.clone()
    }

    pub fn database(&self) -> String {
        self.state.read().database.clone()
    }

    pub fn settings(&self) -> Settings {
        self.state.read().settings.clone()
    }

    /// Like the calls below, it blocks on the catalog.
    pub fn databases(&self) -> Result<Vec<Database>> {
        self.engine.warehouse.catalog().databases()
    }

    /// The tables and views of a database, or the global temporary views for `global_temp`.
    pub fn tables(&self, database: &str) -> Result<Vec<Arc<Table>>> {
        match database {
            GLOBAL_TEMP => Ok(by_name(self.engine.global_views.read().values())),
            _ => self.engine.warehouse.catalog().tables(database),
        }
    }

    pub fn temporary_views(&self) -> Vec<Arc<Table>> {
        by_name(self.state.read().temporary_views.values())
    }
}

fn by_name<'a>(tables: impl Iterator<Item = &'a Arc<Table>>) -> Vec<Arc<Table>> {
    let mut tables: Vec<_> = tables.cloned().collect();
    tables.sort_by(|a, b| a.name.cmp(&b.name));
    tables
}
