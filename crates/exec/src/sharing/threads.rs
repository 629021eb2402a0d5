//! The compute threads. They run the tasks of all statements, a short slice at a time, in the queue's order.
//!
//! DataFusion spawns its tasks on Tokio. A tracer takes each of them over, and leaves Tokio only a handle to wait on.

use std::any::Any;
use std::cell::RefCell;
use std::future::{Future, poll_fn};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use async_task::{Runnable, Task};
use datafusion::common::runtime::{JoinSetTracer, set_join_set_tracer};
use firesteel_common::Error;
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::runtime::Handle;
use tokio::task::coop;

use super::pools::{Policy, PoolName};
use super::queue::{Queue, StatementId};

/// Plans and expressions are walked recursively. Only the pages that are touched cost memory.
const STACK_BYTES: usize = 256 << 20;

/// Tokio lets a task pass 128 yield points, which for a scan are batches. A slice starts with this many used up.
const SPENT_BUDGET: usize = 120;

/// A thread that has had no work for this long ends.
const IDLE_LIFETIME: Duration = Duration::from_secs(60);

pub(super) struct Threads {
    cores: usize,
    runtime: Handle,
    state: Mutex<State>,
    work: Condvar,
}

#[derive(Default)]
struct State {
    queue: Queue<(Runnable, Arc<Client>)>,
    /// Threads that are running a slice, and not blocked in it.
    busy: usize,
    /// Threads that are starting, or waiting for work.
    idle: usize,
    stopped: bool,
}

/// A statement's place in the queue.
pub(super) struct Client {
    threads: Arc<Threads>,
    id: StatementId,
    stop: Stop,
}

/// Why a statement must end now, once it must. Functions that work long on one batch look at it.
pub type Stop = Arc<OnceLock<Error>>;

/// What a compute thread is running.
struct Slice {
    client: Arc<Client>,
    blocked: Duration,
}

thread_local! {
    static SLICE: RefCell<Option<Slice>> = const { RefCell::new(None) };
}

impl Threads {
    pub fn start(cores: usize, runtime: Handle) -> Arc<Self> {
        // It fails only where an earlier engine in this process has set the same tracer.
        let _ = set_join_set_tracer(&Tracer);
        firesteel_functions::kernel::watch_cancellation(is_stopped);
        Arc::new(Self { cores, runtime, state: Mutex::default(), work: Condvar::new() })
    }

    pub fn client(self: &Arc<Self>, (name, policy): (PoolName, Policy), stop: Stop) -> Arc<Client> {
        Arc::new(Client {
            threads: Arc::clone(self),
            id: self.state.lock().queue.join(name, policy, stop.clone()),
            stop,
        })
    }

    pub fn stop(&self) {
        self.state.lock().stopped = true;
        self.work.notify_all();
    }

    /// `None` if no task may start now. Otherwise, whether only the task of a new statement may.
    fn vacancy(&self, state: &State) -> Option<bool> {
        (state.busy < 2 * self.cores).then_some(state.busy >= self.cores)
    }

    /// Wakes or starts a thread, if there is a task that may run.
    fn staff(self: &Arc<Self>, state: &mut State) {
        if !self.vacancy(state).is_some_and(|only_new| state.queue.has_task(only_new)) {
            return;
        }
        if state.idle > 0 {
            self.work.notify_one();
            return;
        }
        let threads = Arc::clone(self);
        match std::thread::Builder::new()
            .name("compute".to_owned())
            .stack_size(STACK_BYTES)
            .spawn(move || threads.serve())
        {
            Ok(_) => state.idle += 1,
            Err(cause) => tracing::warn!("cannot start a compute thread: {cause}"),
        }
    }

    fn serve(self: Arc<Self>) {
        let mut state = self.state.lock();
        let mut finished: Option<Slice> = None;
        let mut timed_out = false;
        while !state.stopped {
            let next = self.vacancy(&state).and_then(|only_new| state.queue.pop(only_new));
            if let Some((id, (task, client))) = next {
                (state.idle, state.busy, timed_out) = (state.idle - 1, state.busy + 1, false);
                self.staff(&mut state);
                let time = MutexGuard::unlocked(&mut state, || {
                    drop(finished.take());
                    let time;
                    (finished, time) = self.run(task, client);
                    time
                });
                state.queue.charge(id, time);
                (state.idle, state.busy) = (state.idle + 1, state.busy - 1);
            } else if finished.is_some() {
                // A client's last reference takes the lock as it goes.
                MutexGuard::unlocked(&mut state, || drop(finished.take()));
            } else if timed_out {
                break;
            } else {
                timed_out = self.work.wait_for(&mut state, IDLE_LIFETIME).timed_out();
            }
        }
        state.idle -= 1;
        drop(state);
        super::resident::release_free_memory();
    }

    fn run(&self, task: Runnable, client: Arc<Client>) -> (Option<Slice>, Duration) {
        let start = Instant::now();
        SLICE.set(Some(Slice { client, blocked: Duration::ZERO }));
        self.runtime.block_on(async {
            for _ in 0..SPENT_BUDGET {
                if let Poll::Ready(unit) = coop::poll_proceed(&mut Context::from_waker(Waker::noop())) {
                    unit.made_progress();
                }
            }
            task.run();
        });
        let slice = SLICE.take();
        let blocked = slice.as_ref().map_or(Duration::ZERO, |slice| slice.blocked);
        (slice, start.elapsed().saturating_sub(blocked))
    }
}

impl Client {
    /// Dropping the task cancels it. A panic in it reaches whoever awaits it.
    pub fn spawn<T: Send + 'static>(self: &Arc<Self>, work: impl Future<Output = T> + Send + 'static) -> Task<T> {
        let client = Arc::clone(self);
        let schedule = async_task::WithInfo(move |task, info: async_task::ScheduleInfo| {
            let mut state = client.threads.state.lock();
            state.queue.push(client.id, (task, Arc::clone(&client)));
            // A task that yields leaves its own thread free.
            if !info.woken_while_running {
                client.threads.staff(&mut state);
            }
        });
        let (task, handle) = async_task::Builder::new().propagate_panic(true).spawn(|()| work, schedule);
        task.schedule();
        handle
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.threads.state.lock().queue.leave(self.id);
    }
}

fn current_client() -> Option<Arc<Client>> {
    SLICE.with_borrow(|slice| slice.as_ref().map(|slice| Arc::clone(&slice.client)))
}

fn is_stopped() -> bool {
    SLICE.with_borrow(|slice| slice.as_ref().is_some_and(|slice| slice.client.stop.get().is_some()))
}

/// Runs `step` without counting this thread as busy.
pub(super) fn blocking<T>(step: impl FnOnce() -> T) -> T {
    struct Blocked(Option<Slice>, Instant);

    impl Drop for Blocked {
        fn drop(&mut self) {
            if let Some(mut slice) = self.0.take() {
                slice.client.threads.state.lock().busy += 1;
                slice.blocked += self.1.elapsed();
                SLICE.set(Some(slice));
            }
        }
    }

    let blocked = Blocked(SLICE.take(), Instant::now());
    if let Some(Slice { client, .. }) = &blocked.0 {
        let mut state = client.threads.state.lock();
        state.busy -= 1;
        client.threads.staff(&mut state);
    }
    step()
}

struct Tracer;

type Erased = Box<dyn Any + Send>;

impl JoinSetTracer for Tracer {
    fn trace_future(&self, mut work: BoxFuture<'static, Erased>) -> BoxFuture<'static, Erased> {
        match current_client() {
            // Tokio takes a while to drop the tasks of a statement that has stopped. They do no work meanwhile.
            Some(client) => client
                .spawn(poll_fn(move |context| if is_stopped() { Poll::Pending } else { work.poll_unpin(context) }))
                .boxed(),
            None => work,
        }
    }

    fn trace_block(&self, step: Box<dyn FnOnce() -> Erased + Send>) -> Box<dyn FnOnce() -> Erased + Send> {
        step
    }
}
