//! The way of one statement: substitute, parse, analyze, plan, run.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::datasource::provider_as_source;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use firesteel_analyzer::{Analysis, Found, Lookups, Need, SessionState};
use firesteel_catalog::Table;
use firesteel_common::settings::sql;
use firesteel_common::{Error, Result, Settings};
use firesteel_exec::sharing::{Share, classify};
use firesteel_exec::{Plan, Planner};
use firesteel_plan::command::Frame;
use firesteel_plan::{Query, Statement};
use firesteel_syntax::ast;
use firesteel_tables::scan::{self, FileTable};
use firesteel_tables::warehouse::Warehouse;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt};
use parking_lot::Mutex;

use crate::operation::{Record, State};
use crate::result::Output;
use crate::substitution::substitute;
use crate::{GLOBAL_TEMP, Session, command, progress, set_key, write};

/// How often a query starts again because one of its tables was redefined.
const MAX_ATTEMPTS: usize = 5;

pub(crate) struct Execution {
    pub session: Arc<Session>,
    record: Arc<Record>,
    overlay: Vec<(String, String)>,
    share: Share,
    /// The variables of the script that is running, if this is one.
    pub frames: Mutex<Arc<Vec<Frame>>>,
}

/// A query that is ready to run, on files that are pinned.
pub(crate) struct Prepared {
    pub plan: Arc<dyn ExecutionPlan>,
    pub context: Arc<TaskContext>,
}

impl Execution {
    pub fn new(session: &Arc<Session>, record: &Arc<Record>, overlay: Vec<(String, String)>) -> Result<Self> {
        let state = with_overlay(session, &overlay)?;
        let share = session.engine.resources.share(&state.user, &state.settings, record.stop.clone());
        Ok(Self { session: Arc::clone(session), record: Arc::clone(record), overlay, share, frames: Mutex::default() })
    }

    pub fn share(&self) -> &Share {
        &self.share
    }

    pub fn warehouse(&self) -> &Arc<Warehouse> {
        &self.session.engine.warehouse
    }

    /// The session's state as it is now, with this statement's own settings.
    pub fn state(&self) -> Result<SessionState> {
        Ok(SessionState { frames: self.frames.lock().clone(), ..with_overlay(&self.session, &self.overlay)? })
    }

    pub fn settings(&self) -> Result<Settings> {
        Ok(self.state()?.settings)
    }

    /// Adds a line to the log that the client can fetch.
    pub fn log(&self, line: String) {
        self.record.log(line);
    }

    /// Runs a step that changes the catalog or a table's files. A cancel comes before it, or does not undo it.
    pub fn change<T>(&self, step: impl FnOnce(&Arc<Warehouse>) -> Result<T>) -> Result<T> {
        self.record.begin_change()?;
        self.share.blocking(|| step(self.warehouse()))
    }

    pub async fn run_to_buffer(&self, text: &str) -> Result<()> {
        let SessionState { user, settings, .. } = self.state()?;
        let permits = self.session.engine.user_limit.of(&user);
        if permits.available_permits() == 0 {
            self.log(format!(
                "Waiting for another statement of {user} to end: see firesteel.limits.statementsPerUser."
            ));
        }
        let mut permit = Some(permits.acquire().await?);
        let text = substitute(text, &settings)?;
        let output = async { self.run(&self.parse(&text)?).await };
        let Output { columns, batches } = output.await.map_err(|error| error.located_in(&text))?;
        *self.record.columns.lock() = columns;
        *self.record.zone.lock() = self.settings()?.get(&sql::TIME_ZONE);
        // A query that waits for its client does not count as running.
        let on_full = || {
            permit.take();
            self.record.settle(State::Finished);
        };
        self.record.buffer.fill(batches, &self.share, on_full).await
    }

    /// Runs a statement as far as its first row. Commands that hold statements come back here.
    ///
    /// Until then nobody has seen anything of a query or a write, so it can start again: a query whose table was
    /// redefined before its files were listed, and either of them if other statements crowded it out of memory.
    pub fn run<'a>(&'a self, statement: &'a ast::Statement) -> BoxFuture<'a, Result<Output>> {
        async move {
            if let ast::Statement::Command(command) = statement
                && let ast::Command::Script(block) = &**command
            {
                return command::script::run(block, self).await;
            }
            let (mut attempts, mut turn) = (0, None);
            loop {
                attempts += 1;
                let (outcome, only_reads) = match self.analyze(statement).await? {
                    Statement::Query(query) => (async { self.query(query).await?.started().await }.await, true),
                    Statement::Write(writes) => (write::run(writes, self).await, false),
                    Statement::Explain(explained) => {
                        let is_simple =
                            matches!(statement, ast::Statement::Explain { mode: ast::ExplainMode::Simple, .. });
                        return self.explain(*explained, !is_simple).await;
                    }
                    Statement::Command(command) => return command::run(command, self).await,
                };
                match outcome.as_ref().map_err(Error::class) {
                    Err("CONCURRENT_WRITE_CONFLICT") if only_reads && attempts < MAX_ATTEMPTS => {}
                    Err("OUT_OF_MEMORY") if turn.is_none() => {
                        turn = self.share.take_turn().await;
                        if turn.is_none() {
                            return outcome;
                        }
                        self.log("Other statements held the memory that this one needs, so it ran after them.".into());
                    }
                    _ => return outcome,
                }
            }
        }
        .boxed()
    }

    pub fn parse(&self, text: &str) -> Result<ast::Statement> {
        firesteel_analyzer::parse(text, &self.state()?)
    }

    pub async fn analyze(&self, statement: &ast::Statement) -> Result<Statement> {
        let (state, mut lookups) = (&self.state()?, Lookups::default());
        loop {
            match firesteel_analyzer::analyze(statement, state, &lookups)? {
                Analysis::Done(statement) => return Ok(*statement),
                Analysis::Needs(needs) => {
                    for need in needs {
                        self.look_up(need, state, &mut lookups)?;
                    }
                }
            }
        }
    }

    fn look_up(&self, need: Need, state: &SessionState, lookups: &mut Lookups) -> Result<()> {
        let table = match &need {
            Need::Function(name) => {
                lookups.functions.insert(name.clone(), self.warehouse().catalog().function(name)?);
                return Ok(());
            }
            Need::TableNames(database) => {
                let tables = self.session.tables(database).unwrap_or_default();
                lookups.table_names.insert(database.clone(), tables.iter().map(|it| it.name.table.clone()).collect());
                return Ok(());
            }
            Need::Table(name) if name.database == GLOBAL_TEMP => {
                self.session.engine.global_views.read().get(&name.table).cloned()
            }
            Need::Table(name) => self.warehouse().catalog().table(name)?,
            Need::TemporaryFiles(name) => state.temporary_views.get(name).cloned(),
            Need::Files { format, path, options } => {
                let infer = || scan::infer(self.warehouse(), *format, path, options, &state.settings);
                Some(Arc::new(self.share.blocking(infer)?))
            }
        };
        lookups.tables.insert(need, table.map(|table| self.readable(table, state)).transpose()?);
        Ok(())
    }

    fn readable(&self, table: Arc<Table>, state: &SessionState) -> Result<Found> {
        let defaults = firesteel_analyzer::existing_defaults(&table)?;
        let files = || FileTable::new(Arc::clone(self.warehouse()), Arc::clone(&table), &state.settings);
        let source = table.storage().map(|_| provider_as_source(Arc::new(files().with_existing_defaults(defaults))));
        Ok(Found { source, table })
    }

    pub fn planner(&self) -> Result<Planner> {
        Ok(Planner::new(&self.settings()?, &self.share))
    }

    /// Plans a query, and waits until it may run.
    pub async fn prepare(&self, query: Query) -> Result<Prepared> {
        let prepared = self.plan(query).await?;
        if progress::is_large(&prepared.plan) {
            let waits = || self.log("Waiting for memory: other large statements are running.".into());
            self.share.admit(waits).await?;
        }
        Ok(prepared)
    }

    /// Optimizes a query as far as can be done without its files, and pins those.
    fn optimize(&self, planner: &Planner, query: Query) -> Result<Plan> {
        let plan = planner.optimize(query.plan)?;
        self.share.blocking(|| scan::pin(&plan.scans()?))?;
        Ok(plan)
    }

    async fn plan(&self, query: Query) -> Result<Prepared> {
        let planner = self.planner()?;
        let plan = planner.physical(self.optimize(&planner, query)?).await?;
        *self.record.plan.lock() = Some(Arc::downgrade(&plan));
        Ok(Prepared { plan, context: planner.task_context() })
    }

    pub async fn query(&self, query: Query) -> Result<Output> {
        let columns = query.columns.clone();
        let Prepared { plan, context } = self.prepare(query).await?;
        let batches = execute_stream(Arc::clone(&plan), context).map_err(classify)?.map(move |batch| {
            // Progress is read from the plan, so it lives as long as its rows are computed.
            let _ = &plan;
            batch.map_err(classify)
        });
        Ok(Output { columns, batches: batches.boxed() })
    }

    /// All the rows of a query that is known to have few.
    pub async fn collect(&self, query: Query) -> Result<Vec<RecordBatch>> {
        self.query(query).await?.batches.try_collect().await
    }

    async fn explain(&self, statement: Statement, detailed: bool) -> Result<Output> {
        let queries = match statement {
            Statement::Query(query) => vec![query],
            Statement::Write(writes) => writes.into_iter().map(|write| write.source).collect(),
            Statement::Explain(_) | Statement::Command(_) => Vec::new(),
        };
        let mut text = "== Physical Plan ==\n".to_owned();
        if queries.is_empty() {
            text.push_str("Execute command\n");
        }
        for query in queries {
            let planner = self.planner()?;
            text += &planner.explain(self.optimize(&planner, query)?, detailed).await?;
        }
        Output::text("plan", text)
    }
}

pub(crate) fn with_overlay(session: &Session, overlay: &[(String, String)]) -> Result<SessionState> {
    let mut state = session.state.read().clone();
    overlay.iter().try_for_each(|(key, value)| set_key(&mut state.settings, key, value))?;
    Ok(state)
}
