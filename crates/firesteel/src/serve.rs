//! `firesteel serve`: runs the server until SIGTERM or SIGINT.

use std::io::Write;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use firesteel_common::{Result, Settings, VERSION};
use firesteel_engine::Engine;
use firesteel_server::Server;
use tokio::signal::unix::{SignalKind, signal};

use crate::config::{self, Flags};

pub fn run(flags: &Flags) -> Result<ExitCode> {
    let settings = config::load(flags)?;
    // Each connection and each file being scanned takes a descriptor. Java raises this limit too.
    rlimit::increase_nofile_limit(u64::MAX)?;
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let mut network = tokio::runtime::Builder::new_multi_thread();
    let network = network.worker_threads(cores.div_ceil(4)).thread_name("network").enable_all().build()?;
    let served = network.block_on(serve(settings));
    network.shutdown_background();
    served.map(|()| ExitCode::SUCCESS)
}

async fn serve(settings: Settings) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let server = Server::bind(&settings)?;
    let engine = Engine::start(settings.clone())?;
    config::log_unused(&settings);
    // The daemon script and the tests wait for this line.
    writeln!(std::io::stdout(), "Firesteel {VERSION} is listening: {}", server.jdbc_url())?;
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("Stopping once the work in hand is done");
    };
    server.serve(engine.clone(), stop).await;
    engine.drain().await;
    tracing::info!("Stopped");
    Ok(())
}
