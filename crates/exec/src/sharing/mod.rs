//! How statements share the machine: compute threads by pool, one memory budget, and scratch space under a quota.

mod memory;
mod pools;
mod queue;
mod scratch;
mod threads;

use std::future::Future;
use std::sync::Arc;

use datafusion::error::DataFusionError;
use datafusion::execution::disk_manager::DiskManagerBuilder;
use datafusion::execution::memory_pool::MemoryPool;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use firesteel_common::settings::execution;
use firesteel_common::{Error, Result, Settings, error};
pub use memory::Turn;
use memory::{Budget, StatementMemory};
use pools::Pools;
use scratch::Scratch;
pub use scratch::ScratchFile;
use threads::{Client, Threads};

/// The server's threads, memory and scratch space.
pub struct Resources {
    threads: Arc<Threads>,
    /// Timers, blocking calls, and the handles of the tasks that DataFusion spawns. It does no query work.
    housekeeping: Option<tokio::runtime::Runtime>,
    pools: Pools,
    budget: Arc<Budget>,
    scratch: Arc<Scratch>,
    runtime: RuntimeEnv,
}

/// One statement's part of the [`Resources`].
#[derive(Clone)]
pub struct Share {
    client: Arc<Client>,
    memory: Arc<StatementMemory>,
    scratch: Arc<Scratch>,
    runtime: Arc<RuntimeEnv>,
}

impl Resources {
    pub fn start(settings: &Settings) -> Result<Self> {
        let housekeeping = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("housekeeping")
            .enable_time()
            .build()?;
        let cores = settings.get(&execution::MASTER).threads.or(settings.get(&execution::DRIVER_CORES));
        let cores = cores.or(std::thread::available_parallelism().ok()).map_or(1, usize::from);
        let scratch = Arc::new(Scratch::new(settings));
        let disk = DiskManagerBuilder::default().with_temp_file_factory(Arc::new(scratch::Factory(scratch.clone())));
        Ok(Self {
            threads: Threads::start(cores, housekeeping.handle().clone()),
            housekeeping: Some(housekeeping),
            pools: Pools::load(settings)?,
            budget: Arc::new(Budget::new(settings)?),
            scratch,
            runtime: RuntimeEnvBuilder::new().with_disk_manager_builder(disk).build()?,
        })
    }

    /// The share of a statement that `user` runs under `settings`.
    pub fn share(&self, user: &str, settings: &Settings) -> Share {
        let memory = Arc::new(StatementMemory::new(Arc::clone(&self.budget)));
        Share {
            client: self.threads.client(self.pools.pool_for(user, settings)),
            scratch: Arc::clone(&self.scratch),
            runtime: Arc::new(RuntimeEnv { memory_pool: memory.clone(), ..self.runtime.clone() }),
            memory,
        }
    }

    /// Runs a background chore that computes next to nothing.
    pub fn spawn(&self, chore: impl Future<Output = ()> + Send + 'static) {
        if let Some(housekeeping) = &self.housekeeping {
            housekeeping.spawn(chore);
        }
    }
}

impl Drop for Resources {
    fn drop(&mut self) {
        self.threads.stop();
        // Dropping a runtime waits for its threads, which is not allowed in async code.
        if let Some(housekeeping) = self.housekeeping.take() {
            housekeeping.shutdown_background();
        }
    }
}

impl Share {
    /// Runs `work` on the compute threads. The tasks that DataFusion spawns from it are charged to this share too.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.client.spawn(work).detach();
    }

    /// Runs a step that waits for a lock or a disk, and lets other work have this thread's core meanwhile.
    pub fn blocking<T>(&self, step: impl FnOnce() -> T) -> T {
        threads::blocking(step)
    }

    pub fn threads(&self) -> usize {
        self.client.cores()
    }

    pub fn runtime(&self) -> Arc<RuntimeEnv> {
        Arc::clone(&self.runtime)
    }

    /// The bytes that the statement's operators have reserved.
    pub fn memory_held(&self) -> usize {
        self.memory.reserved()
    }

    /// After the statement ran out of memory: waits until it can have nearly all of it. `None` if it had that already.
    pub async fn take_turn(&self) -> Option<Turn<'_>> {
        self.memory.take_turn().await
    }

    pub fn scratch_file(&self) -> Result<ScratchFile> {
        self.scratch.create()
    }
}

/// Our error for one that comes out of a running plan.
pub fn classify(error: DataFusionError) -> Error {
    match error.find_root() {
        DataFusionError::ResourcesExhausted(what) => error!("OUT_OF_MEMORY", "{what}"),
        _ => error.into(),
    }
}
