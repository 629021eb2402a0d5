//! How statements share the machine: compute threads by pool, one memory budget, and scratch space under a quota.

mod admission;
mod batch_size;
mod memory;
mod pools;
mod queue;
mod resident;
mod scratch;
mod threads;

use std::future::Future;
use std::sync::Arc;

use admission::{Admission, Slot};
pub use batch_size::{compact, size_of_batch};
use datafusion::error::DataFusionError;
use datafusion::execution::config::SessionConfig;
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::memory_pool::{GreedyMemoryPool, MemoryConsumer, MemoryPool, MemoryReservation};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use firesteel_common::settings::execution;
use firesteel_common::{Error, Result, Settings, error};
pub use memory::Turn;
use memory::{Budget, StatementMemory};
use pools::{Policy, PoolName, Pools};
use resident::Resident;
pub(crate) use scratch::Scratch;
pub use scratch::{ScratchFile, Spilled};
pub use threads::Stop;
use threads::{Client, Threads};
use tokio::sync::OnceCell;

/// The part of the machine's memory that a server takes by default.
const MACHINE_FRACTION: f64 = 0.6;

/// The parts of `spark.driver.memory`: for operators and caches, for results that wait for their clients, and for the
/// pages and batches that are on their way through running statements.
const OPERATOR_FRACTION: f64 = 0.7;
const RESULT_FRACTION: f64 = 0.1;
const IN_FLIGHT_FRACTION: f64 = 0.2;

/// What a large statement has in flight on each thread.
const IN_FLIGHT_BYTES: usize = 24 << 20;

/// The server's threads, memory and scratch space.
pub struct Resources {
    threads: Arc<Threads>,
    /// Timers, blocking calls, and the handles of the tasks that DataFusion spawns. It does no query work.
    housekeeping: Option<tokio::runtime::Runtime>,
    pools: Pools,
    budget: Arc<Budget>,
    results: Arc<dyn MemoryPool>,
    admission: Arc<Admission>,
    scratch: Arc<Scratch>,
    runtime: RuntimeEnv,
    config: SessionConfig,
}

/// One statement's part of the [`Resources`].
#[derive(Clone)]
pub struct Share {
    client: Arc<Client>,
    memory: Arc<StatementMemory>,
    pool: (PoolName, Policy),
    admission: Arc<Admission>,
    slot: Arc<OnceCell<Slot>>,
    scratch: Arc<Scratch>,
    runtime: Arc<RuntimeEnv>,
    config: SessionConfig,
}

impl Resources {
    /// `fit_caches` is told how many bytes the caches may hold, each time that changes.
    pub fn start(settings: &Settings, fit_caches: impl Fn(usize) + Send + Sync + 'static) -> Result<Self> {
        let memory = match settings.get(&execution::DRIVER_MEMORY) {
            Some(bytes) => bytes.0 as f64,
            None => machine_memory()? as f64 * MACHINE_FRACTION,
        };
        let resident = Resident::new(memory, settings.get(&execution::MEMORY_OVERHEAD).0 as f64);
        let housekeeping = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("housekeeping")
            .enable_time()
            .build()?;
        let cores = settings.get(&execution::MASTER).threads.or(settings.get(&execution::DRIVER_CORES));
        let cores = cores.or(std::thread::available_parallelism().ok()).map_or(1, usize::from);
        let scratch = Arc::new(Scratch::new(settings));
        // Only our own operators spill.
        let disk = DiskManagerBuilder::default().with_mode(DiskManagerMode::Disabled);
        Ok(Self {
            threads: Threads::start(cores, housekeeping.handle().clone()),
            housekeeping: Some(housekeeping),
            pools: Pools::load(settings)?,
            budget: Budget::new((memory * OPERATOR_FRACTION) as usize, Some(resident), fit_caches),
            results: Arc::new(GreedyMemoryPool::new((memory * RESULT_FRACTION) as usize)),
            admission: Admission::new((memory * IN_FLIGHT_FRACTION) as usize / (cores * IN_FLIGHT_BYTES)),
            config: crate::session::config(cores).with_extension(Arc::clone(&scratch)),
            scratch,
            runtime: RuntimeEnvBuilder::new().with_disk_manager_builder(disk).build()?,
        })
    }

    /// The share of a statement that `user` runs under `settings`.
    pub fn share(&self, user: &str, settings: &Settings, stop: Stop) -> Share {
        let pool = self.pools.pool_for(user, settings);
        let memory = Arc::new(StatementMemory::new(Arc::clone(&self.budget)));
        Share {
            client: self.threads.client(pool.clone(), stop),
            pool,
            admission: Arc::clone(&self.admission),
            slot: Arc::default(),
            config: self.config.clone(),
            scratch: Arc::clone(&self.scratch),
            runtime: Arc::new(RuntimeEnv { memory_pool: memory.clone(), ..self.runtime.clone() }),
            memory,
        }
    }

    /// For the rows of one result, which outlive their statement.
    pub fn result_memory(&self) -> MemoryReservation {
        MemoryConsumer::new("a result").register(&self.results)
    }

    /// Runs a background chore that computes next to nothing.
    pub fn spawn(&self, chore: impl Future<Output = ()> + Send + 'static) {
        if let Some(housekeeping) = &self.housekeeping {
            housekeeping.spawn(chore);
        }
    }
}

fn machine_memory() -> Result<u64> {
    let mut system = sysinfo::System::new()?;
    system.refresh_memory();
    Ok(system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory).min(system.total_memory()))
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

    pub(crate) fn config(&self) -> SessionConfig {
        self.config.clone()
    }

    pub(crate) fn runtime(&self) -> Arc<RuntimeEnv> {
        Arc::clone(&self.runtime)
    }

    /// Waits until one more large statement may run. The statement keeps its slot until it ends.
    pub async fn admit(&self, on_wait: impl FnOnce()) -> Result<()> {
        let enter = async || {
            let slot = self.admission.enter(&self.pool);
            if slot.is_empty() {
                on_wait();
            }
            slot.await
        };
        self.slot.get_or_try_init(enter).await?;
        Ok(())
    }

    /// Whether the statement holds more than `bytes` in its operators, or a slot that another one waits for.
    pub fn is_in_the_way(&self, bytes: usize) -> bool {
        self.memory.reserved() > bytes || self.slot.initialized() && self.admission.has_queue()
    }

    /// After the statement ran out of memory: waits until it can have nearly all of it. `None` if it had that already.
    pub async fn take_turn(&self) -> Option<Turn<'_>> {
        self.memory.take_turn().await
    }

    pub fn scratch_file(&self) -> Result<Arc<ScratchFile>> {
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
