//! The one memory budget that the operators of all statements draw on.
//!
//! Operators that can spill get even parts of what the others leave, and together never the whole, so that an operator
//! which cannot spill still finds room.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::common::human_readable_size;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation};
use firesteel_common::Settings;
use firesteel_common::settings::execution;
use parking_lot::Mutex;

/// The part of the machine's memory that a server takes by default.
const MACHINE_FRACTION: f64 = 0.6;

/// The part of `spark.driver.memory` that operators may reserve. The rest is for batches on their way and for caches.
const OPERATOR_FRACTION: f64 = 0.75;

/// The part of the free budget that operators which can spill may take.
const SPILLABLE_FRACTION: f64 = 0.75;

#[derive(Debug)]
pub(super) struct Budget {
    limit: usize,
    usage: Mutex<Usage>,
}

#[derive(Debug, Default)]
struct Usage {
    total: usize,
    unspillable: usize,
    /// The bytes of each consumer that can spill and holds any, by its id.
    spillers: HashMap<usize, usize>,
}

impl Budget {
    pub fn new(settings: &Settings) -> firesteel_common::Result<Self> {
        let memory = match settings.get(&execution::DRIVER_MEMORY) {
            Some(bytes) => bytes.0 as f64,
            None => machine_memory()? as f64 * MACHINE_FRACTION,
        };
        Ok(Self { limit: (memory * OPERATOR_FRACTION) as usize, usage: Mutex::default() })
    }
}

fn machine_memory() -> firesteel_common::Result<u64> {
    let mut system = sysinfo::System::new()?;
    system.refresh_memory();
    Ok(system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory).min(system.total_memory()))
}

impl Usage {
    fn fits(&self, consumer: &MemoryConsumer, bytes: usize, limit: usize) -> bool {
        if self.total.saturating_add(bytes) > limit {
            return false;
        }
        if !consumer.can_spill() {
            return true;
        }
        let held = self.spillers.get(&consumer.id());
        let spillers = self.spillers.len() + usize::from(held.is_none());
        let part = limit.saturating_sub(self.unspillable) as f64 * SPILLABLE_FRACTION / spillers as f64;
        // One that holds nothing has nothing to spill, so refusing it would only fail its statement.
        held.is_none_or(|held| held + bytes <= part as usize)
    }

    fn grow(&mut self, consumer: &MemoryConsumer, bytes: usize) {
        self.total += bytes;
        if !consumer.can_spill() {
            self.unspillable += bytes;
        } else if bytes > 0 {
            *self.spillers.entry(consumer.id()).or_default() += bytes;
        }
    }

    fn shrink(&mut self, consumer: &MemoryConsumer, bytes: usize) {
        self.total -= bytes;
        if !consumer.can_spill() {
            self.unspillable -= bytes;
        } else if let Some(held) = self.spillers.get_mut(&consumer.id()) {
            *held -= bytes;
            if *held == 0 {
                self.spillers.remove(&consumer.id());
            }
        }
    }
}

/// One statement's view of the budget.
#[derive(Debug)]
pub(super) struct StatementMemory {
    budget: Arc<Budget>,
    held: AtomicUsize,
}

impl StatementMemory {
    pub fn new(budget: Arc<Budget>) -> Self {
        Self { budget, held: AtomicUsize::new(0) }
    }
}

impl MemoryPool for StatementMemory {
    fn name(&self) -> &str {
        "statement"
    }

    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        self.budget.usage.lock().grow(reservation.consumer(), bytes);
        self.held.fetch_add(bytes, Ordering::Relaxed);
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        self.budget.usage.lock().shrink(reservation.consumer(), bytes);
        self.held.fetch_sub(bytes, Ordering::Relaxed);
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        let mut usage = self.budget.usage.lock();
        if !usage.fits(reservation.consumer(), bytes, self.budget.limit) {
            return Err(DataFusionError::ResourcesExhausted(format!(
                "{} holds {} and needs {} more, but only {} of {} is free. Raise --driver-memory.",
                reservation.consumer().name(),
                human_readable_size(reservation.size()),
                human_readable_size(bytes),
                human_readable_size(self.budget.limit.saturating_sub(usage.total)),
                human_readable_size(self.budget.limit),
            )));
        }
        usage.grow(reservation.consumer(), bytes);
        self.held.fetch_add(bytes, Ordering::Relaxed);
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.held.load(Ordering::Relaxed)
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.budget.limit)
    }
}

impl fmt::Display for StatementMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", human_readable_size(self.reserved()), human_readable_size(self.budget.limit))
    }
}
