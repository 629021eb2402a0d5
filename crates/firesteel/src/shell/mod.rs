//! `firesteel sql`: the counterpart of `spark-sql`, on an engine of its own in this process.

mod output;
mod prompt;

use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use firesteel_common::{Result, bail};
use firesteel_engine::{Engine, Operation, Options, Session};
use indicatif::{ProgressBar, ProgressStyle};
use output::{Format, Printer};
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};

use crate::config::{self, Flags, key_and_value};

/// Rows are printed this many at a time, so a result of any size streams.
const PAGE_ROWS: usize = 1000;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Arguments {
    /// Run these statements and exit.
    #[arg(short = 'e', value_name = "SQL", allow_hyphen_values = true, conflicts_with = "file")]
    statements: Option<String>,
    /// Run the statements in this file and exit.
    #[arg(short = 'f')]
    file: Option<PathBuf>,
    /// Run the statements in this file first.
    #[arg(short = 'i', value_name = "FILE")]
    init: Vec<PathBuf>,
    /// A value for ${KEY} in statements.
    #[arg(short = 'd', long, visible_alias = "define", value_name = "KEY=VALUE", value_parser = key_and_value)]
    hivevar: Vec<(String, String)>,
    /// The database to start in.
    #[arg(long)]
    database: Option<String>,
    /// Print no times and no progress.
    #[arg(short = 'S', long)]
    silent: bool,
    #[command(flatten)]
    flags: Flags,
}

struct Script {
    text: String,
    file: Option<PathBuf>,
}

impl Script {
    fn of(text: String) -> Self {
        Self { text, file: None }
    }

    fn read(path: &Path) -> Result<Self> {
        Ok(Self { text: config::read_text(path)?, file: Some(path.to_owned()) })
    }
}

struct Shell {
    runtime: Runtime,
    session: Arc<Session>,
    format: Format,
    silent: bool,
    echo: bool,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let mut scripts: Vec<_> = arguments.init.iter().map(|path| Script::read(path)).collect::<Result<_>>()?;
    let main_script = main_script(&arguments)?;
    let interactive = main_script.is_none();
    scripts.extend(main_script);

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let engine = Engine::start(config::load(&arguments.flags)?)?;
    let user = ["USER", "LOGNAME"].into_iter().find_map(|variable| std::env::var(variable).ok());
    let user = user.unwrap_or_else(|| "anonymous".to_owned());
    let session = runtime.block_on(engine.open_session(&user, &arguments.hivevar, arguments.database.as_deref()))?;
    let format = if interactive { Format::Table } else { Format::Tabs };
    let shell = Shell { runtime, session, format, silent: arguments.silent, echo: arguments.flags.verbose };

    let succeeded = scripts.iter().all(|script| shell.run_script(script));
    if succeeded && interactive {
        prompt::run(&shell)?;
    }
    shell.runtime.block_on(engine.drain());
    Ok(if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// `None` where statements are to be typed.
fn main_script(arguments: &Arguments) -> Result<Option<Script>> {
    match (&arguments.statements, &arguments.file) {
        (Some(statements), _) => Ok(Some(Script::of(statements.clone()))),
        (None, Some(path)) => Script::read(path).map(Some),
        (None, None) if std::io::stdin().is_terminal() => Ok(None),
        (None, None) => {
            let mut bytes = Vec::new();
            std::io::stdin().read_to_end(&mut bytes)?;
            Ok(Some(Script::of(config::decode(&bytes, Path::new("standard input"))?)))
        }
    }
}

fn is_exit(statement: &str) -> bool {
    ["exit", "quit"].iter().any(|word| statement.trim().eq_ignore_ascii_case(word))
}

impl Shell {
    /// Stops at the first failure, and says whether there was none.
    fn run_script(&self, script: &Script) -> bool {
        // The last statement needs no `;`, and may end in a comment.
        let text = format!("{}\n;", script.text);
        let (statements, unfinished) = firesteel_syntax::split_statements(&text);
        let unfinished = Some(unfinished).filter(|text| !text.trim().is_empty());
        let mut statements = statements.into_iter().chain(unfinished).take_while(|statement| !is_exit(statement));
        let failed = statements.find(|statement| !self.run_statement(statement));
        if let (Some(statement), Some(file)) = (failed, &script.file) {
            let before = &text[..statement.as_ptr().addr() - text.as_ptr().addr()];
            eprintln!("The statement starts on line {} of {}.", 1 + before.matches('\n').count(), file.display());
        }
        failed.is_none()
    }

    /// Prints its rows or its error, and says whether it succeeded. Ctrl-C cancels it.
    fn run_statement(&self, statement: &str) -> bool {
        if self.echo {
            eprintln!("{}", statement.trim());
        }
        let started = Instant::now();
        let operation = self.session.execute(statement.trim(), Options::default());
        let outcome = self.runtime.block_on(async {
            let mut interrupt = signal(SignalKind::interrupt())?;
            tokio::select! {
                rows = self.print_result(&operation) => rows,
                _ = interrupt.recv() => {
                    operation.cancel();
                    // A write that has begun to commit goes through.
                    self.wait(&operation).await?;
                    bail!("QUERY_CANCELLED", "The statement has finished, and the rest of its result is not shown.")
                }
            }
        });
        let seconds = started.elapsed().as_secs_f64();
        match &outcome {
            Ok(_) if self.silent => {}
            Ok(0) => eprintln!("Time taken: {seconds:.3} seconds"),
            Ok(rows) => eprintln!("Time taken: {seconds:.3} seconds, Fetched {rows} row(s)"),
            Err(error) => eprintln!("{error}"),
        }
        outcome.is_ok()
    }

    async fn print_result(&self, operation: &Operation) -> Result<u64> {
        self.wait(operation).await?;
        let mut printer = Printer::new(self.format, operation, &self.session.settings());
        let mut printed = 0;
        loop {
            let batches = operation.read(printed, PAGE_ROWS).await?;
            printer.print(&batches)?;
            if batches.is_empty() {
                return Ok(printed);
            }
            printed += batches.iter().map(|batch| batch.num_rows() as u64).sum::<u64>();
            // Rows that are always ready would otherwise keep Ctrl-C out.
            tokio::task::yield_now().await;
        }
    }

    /// Shows a progress bar meanwhile, if standard error is a terminal.
    async fn wait(&self, operation: &Operation) -> Result<()> {
        const STEPS: u64 = 1000;
        let bar = if self.silent { ProgressBar::hidden() } else { ProgressBar::new(STEPS) };
        let bar = bar.with_style(ProgressStyle::with_template("{spinner} {elapsed} {bar:40} {percent:>3}% {msg}")?);
        let state = loop {
            if let Ok(state) = tokio::time::timeout(PROGRESS_INTERVAL, operation.wait()).await {
                break state;
            }
            let progress = operation.progress();
            bar.set_message(format!("{} rows read", indicatif::HumanCount(progress.rows_read)));
            bar.set_position((progress.fraction.unwrap_or_default() * STEPS as f64) as u64);
        };
        state.error().map_or(Ok(()), Err)
    }
}
