//! The memory that the operators of all statements draw on. Caches have what they leave.
//!
//! Operators that can spill take what is there while there is plenty. Past that they get even parts, and together
//! never the whole, so that an operator which cannot spill still finds room. A statement that runs out only because
//! others hold memory takes a [`Turn`]: it waits for them to end, and starts again while new statements stay small.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use datafusion::common::human_readable_size;
use datafusion::error::DataFusionError;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation};
use parking_lot::Mutex;

use super::resident::Resident;

/// Of what the other operators leave, the part that those which can spill take as they come.
const PLENTY_FRACTION: f64 = 0.7;

/// The same, for one that holds less than an even part.
const SPILLABLE_FRACTION: f64 = 0.85;

/// The part of the budget that is left to newer statements while one has its turn.
const NEWCOMER_FRACTION: f64 = 0.1;

pub(super) struct Budget {
    limit: usize,
    usage: Mutex<Usage>,
    turns: tokio::sync::Mutex<()>,
    /// Tells the caches how many bytes are free.
    fit_caches: Box<dyn Fn(usize) + Send + Sync>,
}

#[derive(Default)]
struct Usage {
    total: usize,
    unspillable: usize,
    /// The bytes of each consumer that can spill and holds any, by its id.
    spillers: HashMap<usize, usize>,
    /// The bytes of each statement that holds any, by its number.
    statements: HashMap<usize, usize>,
    /// While a statement has its turn: its number, and those of the statements that it waits for.
    favoured: Option<Vec<usize>>,
    resident: Option<Resident>,
}

impl Budget {
    pub fn new(
        limit: usize,
        resident: Option<Resident>,
        fit_caches: impl Fn(usize) + Send + Sync + 'static,
    ) -> Arc<Self> {
        fit_caches(limit);
        let usage = Mutex::new(Usage { resident, ..Usage::default() });
        Arc::new(Self { limit, usage, turns: Default::default(), fit_caches: Box::new(fit_caches) })
    }

    fn change(&self, usage: &mut Usage, statement: usize, consumer: &MemoryConsumer, change: impl Fn(usize) -> usize) {
        let change_entry = |map: &mut HashMap<usize, usize>, key| match change(map.get(&key).copied().unwrap_or(0)) {
            0 => map.remove(&key),
            bytes => map.insert(key, bytes),
        };
        usage.total = change(usage.total);
        change_entry(&mut usage.statements, statement);
        if consumer.can_spill() {
            change_entry(&mut usage.spillers, consumer.id());
        } else {
            usage.unspillable = change(usage.unspillable);
        }
        (self.fit_caches)(usage.usable(self.limit).saturating_sub(usage.total));
    }

    fn newcomer_limit(&self) -> usize {
        (self.limit as f64 * NEWCOMER_FRACTION) as usize
    }
}

impl Usage {
    fn usable(&mut self, limit: usize) -> usize {
        (limit as f64 * self.resident.as_mut().map_or(1.0, Resident::usable_fraction)) as usize
    }

    fn held_by(&self, statement: usize) -> usize {
        self.statements.get(&statement).copied().unwrap_or(0)
    }

    /// What the newcomers hold, if `statement` is one.
    fn held_by_newcomers(&self, statement: usize) -> Option<usize> {
        let favoured = self.favoured.as_ref().filter(|favoured| !favoured.contains(&statement))?;
        Some(self.total - favoured.iter().map(|statement| self.held_by(*statement)).sum::<usize>())
    }

    fn is_within_part(&self, consumer: &MemoryConsumer, bytes: usize, limit: usize) -> bool {
        // One that holds nothing has nothing to spill, so refusing it would only fail its statement.
        let Some(held) = self.spillers.get(&consumer.id()) else { return true };
        let room = limit.saturating_sub(self.unspillable) as f64;
        let together = (self.total - self.unspillable + bytes) as f64;
        let is_small = ((held + bytes) * self.spillers.len()) as f64 <= room * SPILLABLE_FRACTION;
        together <= room * if is_small { SPILLABLE_FRACTION } else { PLENTY_FRACTION }
    }
}

/// One statement's view of the budget.
pub(super) struct StatementMemory {
    budget: Arc<Budget>,
    number: usize,
    /// Whether other statements have had a part in refusing it memory.
    crowded: AtomicBool,
}

/// While it lives, its statement goes before those that start later.
pub struct Turn<'a> {
    budget: &'a Budget,
    _queue: tokio::sync::MutexGuard<'a, ()>,
}

impl StatementMemory {
    pub fn new(budget: Arc<Budget>) -> Self {
        static STATEMENTS: AtomicUsize = AtomicUsize::new(0);
        Self { budget, number: STATEMENTS.fetch_add(1, Ordering::Relaxed), crowded: AtomicBool::new(false) }
    }

    /// Waits until the statement has nearly all of the budget to itself. `None` if it had that when it ran out.
    pub async fn take_turn(&self) -> Option<Turn<'_>> {
        if !self.crowded.load(Ordering::Relaxed) {
            return None;
        }
        let budget = self.budget.as_ref();
        let turn = Turn { budget, _queue: budget.turns.lock().await };
        {
            let mut usage = budget.usage.lock();
            usage.favoured = Some(usage.statements.keys().copied().chain([self.number]).collect());
        }
        while budget.usage.lock().total > budget.newcomer_limit() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        budget.usage.lock().favoured = Some(vec![self.number]);
        Some(turn)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.budget.usage.lock().favoured = None;
    }
}

impl MemoryPool for StatementMemory {
    fn name(&self) -> &str {
        "statement"
    }

    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        self.budget.change(&mut self.budget.usage.lock(), self.number, reservation.consumer(), |held| held + bytes);
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        self.budget.change(&mut self.budget.usage.lock(), self.number, reservation.consumer(), |held| held - bytes);
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> datafusion::error::Result<()> {
        let (budget, consumer) = (&self.budget, reservation.consumer());
        let mut usage = budget.usage.lock();
        let newcomers = usage.held_by_newcomers(self.number);
        let free = budget.limit.saturating_sub(usage.total);
        let free = newcomers.map_or(free, |held| free.min(budget.newcomer_limit().saturating_sub(held)));
        let usable = usage.usable(budget.limit);
        if bytes <= free && usage.is_within_part(consumer, bytes, usable) {
            budget.change(&mut usage, self.number, consumer, |held| held + bytes);
            return Ok(());
        }
        if newcomers.is_some() || usage.total > usage.held_by(self.number) {
            self.crowded.store(true, Ordering::Relaxed);
        }
        Err(DataFusionError::ResourcesExhausted(format!(
            "{} holds {} and needs {} more, with {} of {} free. Raise --driver-memory.",
            consumer.name(),
            human_readable_size(reservation.size()),
            human_readable_size(bytes),
            human_readable_size(free),
            human_readable_size(budget.limit),
        )))
    }

    fn reserved(&self) -> usize {
        self.budget.usage.lock().held_by(self.number)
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

impl fmt::Debug for StatementMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn statement(budget: &Arc<Budget>, can_spill: bool) -> (Arc<StatementMemory>, MemoryReservation) {
        let memory = Arc::new(StatementMemory::new(Arc::clone(budget)));
        let reservation = MemoryConsumer::new("test").with_can_spill(can_spill).register(&(memory.clone() as _));
        (memory, reservation)
    }

    #[test]
    fn operators_that_can_spill_leave_room_for_one_that_cannot() {
        let budget = Budget::new(1000, None, |_| ());
        let ((_, sort), (_, join)) = (statement(&budget, true), statement(&budget, false));
        while sort.try_grow(10).is_ok() {}
        assert_eq!(sort.size(), 850);
        join.try_grow(150).unwrap();
    }

    #[test]
    fn small_operators_do_not_make_a_large_one_spill_and_are_not_shut_out_by_it() {
        let budget = Budget::new(1000, None, |_| ());
        let ((_, large), (_, small)) = (statement(&budget, true), statement(&budget, true));
        small.try_grow(10).unwrap();
        while large.try_grow(10).is_ok() {}
        while small.try_grow(10).is_ok() {}
        assert_eq!((large.size(), small.size()), (690, 160));
    }

    #[test]
    fn caches_have_what_operators_leave() {
        static ROOM: AtomicUsize = AtomicUsize::new(0);
        let (_, join) = statement(&Budget::new(1000, None, |room| ROOM.store(room, Ordering::Relaxed)), false);
        join.try_grow(900).unwrap();
        assert_eq!(ROOM.load(Ordering::Relaxed), 100);
        drop(join);
        assert_eq!(ROOM.load(Ordering::Relaxed), 1000);
    }

    #[tokio::test]
    async fn a_crowded_statement_waits_for_its_turn_and_newcomers_stay_small() {
        let budget = Budget::new(1000, None, |_| ());
        let ((_, first), (second, retried)) = (statement(&budget, false), statement(&budget, false));
        first.try_grow(600).unwrap();
        assert!(retried.try_grow(600).is_err());

        let mut turn = Box::pin(second.take_turn());
        assert!((&mut turn).now_or_never().is_none());
        let (_, newcomer) = statement(&budget, false);
        assert!(newcomer.try_grow(200).is_err());
        newcomer.try_grow(50).unwrap();
        first.try_grow(200).unwrap();
        drop(first);

        let _turn = turn.await.unwrap();
        retried.try_grow(900).unwrap();
    }

    #[tokio::test]
    async fn a_statement_that_is_too_large_alone_gets_no_turn() {
        let (memory, reservation) = statement(&Budget::new(1000, None, |_| ()), false);
        assert!(reservation.try_grow(1001).is_err());
        assert!(memory.take_turn().await.is_none());
    }
}
