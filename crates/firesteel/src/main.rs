//! The `firesteel` command.

mod config;
mod serve;
mod shell;

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::Parser;
use config::Flags;
use tracing_subscriber::EnvFilter;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A drop-in replacement for the Spark Thrift Server.
#[derive(Parser)]
#[command(version, args_override_self = true)]
enum Command {
    /// Serve Spark SQL to JDBC, ODBC and other HiveServer2 clients. Takes the flags of start-thriftserver.sh.
    Serve(Flags),
    /// Run Spark SQL from a prompt, a file or the command line. Takes the flags of spark-sql.
    Sql(shell::Arguments),
}

fn main() -> ExitCode {
    let outcome = match Command::try_parse().unwrap_or_else(|error| refuse_flags(&error)) {
        Command::Serve(flags) => {
            start_log("warn,firesteel=info");
            serve::run(&flags)
        }
        Command::Sql(arguments) => {
            start_log("warn");
            shell::run(arguments)
        }
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("firesteel: {}", error.message());
        ExitCode::FAILURE
    })
}

/// Puts clap's complaint and its tip on one line, like every other refusal to start.
fn refuse_flags(error: &clap::Error) -> ! {
    let Some(complaint) = error.to_string().strip_prefix("error: ").map(str::to_owned) else { error.exit() };
    let lines = complaint.lines().map(str::trim).filter(|line| !line.is_empty());
    let lines: Vec<_> = lines.take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more")).collect();
    eprintln!("firesteel: {}. See --help.", lines.join("; "));
    std::process::exit(error.exit_code())
}

/// The log goes to standard error. FIRESTEEL_LOG takes a level, or `tracing`'s filters.
fn start_log(default_filter: &str) {
    let filter = EnvFilter::try_from_env("FIRESTEEL_LOG").unwrap_or_else(|_| EnvFilter::new(default_filter));
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(std::io::stderr);
    log.with_ansi(std::io::stderr().is_terminal()).log_internal_errors(false).init();
}
