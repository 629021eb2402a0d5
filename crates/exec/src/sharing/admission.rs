//! Lets only so many large statements run at a time. Each has pages and batches on their way that no operator reserves.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::pools::{Policy, PoolName};

pub(super) struct Admission {
    slots: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    admitted: HashMap<PoolName, usize>,
    /// Oldest first.
    waiting: Vec<Waiter>,
}

struct Waiter {
    pool: PoolName,
    weight: usize,
    reply: oneshot::Sender<Slot>,
}

/// Dropping it lets the next statement in.
pub(super) struct Slot {
    admission: Arc<Admission>,
    pool: PoolName,
}

impl Admission {
    pub fn new(slots: usize) -> Arc<Self> {
        Arc::new(Self { slots: slots.max(1), state: Mutex::default() })
    }

    pub fn enter(self: &Arc<Self>, (pool, policy): &(PoolName, Policy)) -> oneshot::Receiver<Slot> {
        let (reply, slot) = oneshot::channel();
        self.state.lock().waiting.push(Waiter { pool: pool.clone(), weight: policy.weight, reply });
        self.admit_next();
        slot
    }

    pub fn has_queue(&self) -> bool {
        self.state.lock().waiting.iter().any(|waiter| !waiter.reply.is_closed())
    }

    /// The pool that has the fewest slots for its weight goes first. The last quarter of the slots is kept for pools
    /// that have none, so that one pool's long statements cannot shut another out.
    fn admit_next(self: &Arc<Self>) {
        let mut state = self.state.lock();
        state.waiting.retain(|waiter| !waiter.reply.is_closed());
        let free = self.slots - state.admitted.values().sum::<usize>();
        let held = |waiter: &Waiter| state.admitted.get(&waiter.pool).copied().unwrap_or(0);
        let kept_from = |waiter: &Waiter| if held(waiter) == 0 { 0 } else { self.slots.div_ceil(4) };
        let eligible = state.waiting.iter().enumerate().filter(|(_, waiter)| free > kept_from(waiter));
        let Some((index, _)) = eligible.min_by_key(|(_, waiter)| (held(waiter) << 20) / waiter.weight) else { return };
        let Waiter { pool, reply, .. } = state.waiting.remove(index);
        *state.admitted.entry(pool.clone()).or_default() += 1;
        drop(state);
        // If the statement has just been cancelled, the slot comes back here and is dropped, which passes it on.
        let _ = reply.send(Slot { admission: Arc::clone(self), pool });
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.admission.state.lock().admitted.retain(|pool, slots| {
            *slots -= usize::from(*pool == self.pool);
            *slots > 0
        });
        self.admission.admit_next();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_pool_queues_and_leaves_a_slot_to_another() {
        let admission = Admission::new(4);
        let enter = |name: &str| admission.enter(&(PoolName::Named(name.into()), Policy::DEFAULT));
        let mut etl: Vec<_> = (0..3).map(|_| enter("etl").try_recv().unwrap()).collect();
        let (cancelled, mut fifth) = (enter("etl"), enter("etl"));
        assert!(fifth.try_recv().is_err());

        drop(enter("bi").try_recv().unwrap());
        assert!(fifth.try_recv().is_err());

        drop((cancelled, etl.pop()));
        assert!(fifth.try_recv().is_ok());
        assert!(!admission.has_queue());
    }
}
