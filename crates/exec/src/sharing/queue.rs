//! Decides whose task runs next. It knows nothing of threads or clocks.
//!
//! A statement that must stop goes first, since its tasks free their memory only when they run. Then comes a pool below
//! its minimum share. Otherwise the pool that has had the least time for its weight goes, and within it the oldest
//! statement (FIFO) or the one that has had the least time (FAIR).

use std::collections::VecDeque;
use std::time::Duration;

use firesteel_common::settings::execution::SchedulingMode;
use foldhash::HashMap;

use super::Stop;
use super::pools::{Policy, PoolName};

/// How much unused time a pool or statement can save up while it has nothing to run.
const CREDIT: Duration = Duration::from_millis(50);

/// A statement that has had less time than this may run beside the others, so that it need not wait for a thread.
const HEAD_START: Duration = Duration::from_millis(5);

/// Older statements have smaller ids.
pub(super) type StatementId = u64;

pub(super) struct Queue<T> {
    pools: HashMap<u64, Pool>,
    pool_ids: HashMap<PoolName, u64>,
    statements: HashMap<StatementId, Statement<T>>,
    /// The statements that have tasks waiting.
    ready: Vec<StatementId>,
    /// The most weighted time that a pool had when it was picked.
    clock: Duration,
    next_id: u64,
}

struct Pool {
    name: PoolName,
    policy: Policy,
    statements: usize,
    running: usize,
    /// The time that it has had, divided by its weight.
    served: Duration,
    /// The most time that one of its statements had when it was picked.
    clock: Duration,
}

struct Statement<T> {
    pool: u64,
    stop: Stop,
    tasks: VecDeque<T>,
    /// On its pool's clock.
    served: Duration,
    used: Duration,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self {
            pools: HashMap::default(),
            pool_ids: HashMap::default(),
            statements: HashMap::default(),
            ready: Vec::new(),
            clock: Duration::ZERO,
            next_id: 0,
        }
    }
}

impl<T> Queue<T> {
    /// The newest statement's `policy` holds for its whole pool.
    pub fn join(&mut self, name: PoolName, policy: Policy, stop: Stop) -> StatementId {
        self.next_id += 1;
        let pool_id = *self.pool_ids.entry(name.clone()).or_insert(self.next_id);
        let zero = Duration::ZERO;
        let new = Pool { name, policy, statements: 0, running: 0, served: zero, clock: zero };
        let pool = self.pools.entry(pool_id).or_insert(new);
        pool.policy = policy;
        pool.statements += 1;
        self.statements
            .insert(self.next_id, Statement { pool: pool_id, stop, tasks: VecDeque::new(), served: zero, used: zero });
        self.next_id
    }

    /// The statement has no task left.
    pub fn leave(&mut self, id: StatementId) {
        let Some(statement) = self.statements.remove(&id) else { return };
        let Some(pool) = self.pools.get_mut(&statement.pool) else { return };
        pool.statements -= 1;
        if pool.statements == 0 {
            self.pool_ids.remove(&pool.name);
            self.pools.remove(&statement.pool);
        }
    }

    pub fn push(&mut self, id: StatementId, task: T) {
        let clock = self.clock;
        let Some((statement, pool)) = self.entry(id) else { return };
        pool.served = pool.served.max(clock.saturating_sub(CREDIT));
        statement.served = statement.served.max(pool.clock.saturating_sub(CREDIT));
        statement.tasks.push_back(task);
        if statement.tasks.len() == 1 {
            self.ready.push(id);
        }
    }

    /// Whether [`Queue::pop`] would give a task.
    pub fn has_task(&self, only_new: bool) -> bool {
        self.ready.iter().any(|id| self.is_eligible(*id, only_new))
    }

    /// The next task. With `only_new`, only that of a statement which has barely run. Call `charge` after it.
    pub fn pop(&mut self, only_new: bool) -> Option<(StatementId, T)> {
        let eligible = self.ready.iter().copied().enumerate().filter(|(_, id)| self.is_eligible(*id, only_new));
        let (index, id) = eligible.min_by_key(|(_, id)| self.rank(*id))?;
        let (statement, pool) = self.entry(id)?;
        let task = statement.tasks.pop_front()?;
        let owed = pool.running < pool.policy.min_share;
        pool.running += 1;
        pool.clock = pool.clock.max(statement.served);
        let (served, emptied) = (pool.served, statement.tasks.is_empty());
        if !owed && !only_new {
            self.clock = self.clock.max(served);
        }
        if emptied {
            self.ready.swap_remove(index);
        }
        Some((id, task))
    }

    pub fn charge(&mut self, id: StatementId, time: Duration) {
        let clock = self.clock;
        let Some((statement, pool)) = self.entry(id) else { return };
        statement.served += time;
        statement.used += time;
        let weighted = pool.served + time / u32::try_from(pool.policy.weight).unwrap_or(u32::MAX);
        // Time within the minimum share is no debt to be paid later.
        let guaranteed = pool.running <= pool.policy.min_share;
        pool.served = if guaranteed { weighted.min(pool.served.max(clock + CREDIT)) } else { weighted };
        pool.running -= 1;
    }

    fn is_eligible(&self, id: StatementId, only_new: bool) -> bool {
        !only_new || self.statements.get(&id).is_some_and(|statement| statement.used < HEAD_START)
    }

    /// Smaller goes first.
    fn rank(&self, id: StatementId) -> Option<(bool, usize, Duration, u64, Duration, StatementId)> {
        let statement = self.statements.get(&id)?;
        let pool = self.pools.get(&statement.pool)?;
        let percent_of_minimum = (pool.running * 100).checked_div(pool.policy.min_share).unwrap_or(100).min(100);
        let within = match pool.policy.mode {
            SchedulingMode::Fifo => Duration::ZERO,
            SchedulingMode::Fair => statement.served,
        };
        Some((statement.stop.get().is_none(), percent_of_minimum, pool.served, statement.pool, within, id))
    }

    fn entry(&mut self, id: StatementId) -> Option<(&mut Statement<T>, &mut Pool)> {
        let statement = self.statements.get_mut(&id)?;
        let pool = self.pools.get_mut(&statement.pool)?;
        Some((statement, pool))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 4,000 slices each statement gets on two threads, when all are always busy.
    fn slices(statements: &[(&str, usize, usize, SchedulingMode)]) -> Vec<usize> {
        let mut queue = Queue::default();
        for (index, &(name, weight, min_share, mode)) in statements.iter().enumerate() {
            let id = queue.join(PoolName::Named(name.into()), Policy { weight, min_share, mode }, Stop::default());
            (0..3).for_each(|_| queue.push(id, index));
        }
        let mut counts = vec![0; statements.len()];
        let mut running: VecDeque<_> = (0..2).filter_map(|_| queue.pop(false)).collect();
        for _ in 0..4000 {
            let (id, index) = running.pop_front().unwrap();
            counts[index] += 1;
            queue.push(id, index);
            queue.charge(id, Duration::from_millis(1));
            running.push_back(queue.pop(false).unwrap());
        }
        counts.into_iter().map(|count| (count + 50) / 100).collect()
    }

    #[test]
    fn pools_share_by_weight_however_many_statements_they_have() {
        let fair = SchedulingMode::Fair;
        assert_eq!(slices(&[("a", 3, 0, fair), ("b", 1, 0, fair), ("b", 1, 0, fair)]), [30, 5, 5]);
    }

    #[test]
    fn a_minimum_share_goes_before_weight() {
        let fair = SchedulingMode::Fair;
        assert_eq!(slices(&[("a", 100, 0, fair), ("b", 1, 1, fair)]), [20, 20]);
    }

    #[test]
    fn a_statement_that_must_stop_does_not_wait_for_its_turn() {
        let (mut queue, stops) = (Queue::default(), [Stop::default(), Stop::default()]);
        let policy = Policy { weight: 1, min_share: 0, mode: SchedulingMode::Fifo };
        for (index, stop) in stops.iter().enumerate() {
            let id = queue.join(PoolName::Named("a".into()), policy, stop.clone());
            queue.push(id, index);
        }
        stops[1].get_or_init(|| firesteel_common::Error::internal("cancelled"));
        assert_eq!(queue.pop(false).unwrap().1, 1);
    }

    #[test]
    fn fifo_serves_the_oldest() {
        let fifo = SchedulingMode::Fifo;
        assert_eq!(slices(&[("a", 1, 0, fifo), ("a", 1, 0, fifo)]), [40, 0]);
    }
}
