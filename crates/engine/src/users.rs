//! The limit on how many statements one user runs at a time.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::Semaphore;

pub(crate) struct UserLimit {
    statements: usize,
    users: Mutex<HashMap<String, Weak<Semaphore>>>,
}

impl UserLimit {
    /// 0 is no limit.
    pub fn new(statements: usize) -> Self {
        let statements = Some(statements).filter(|limit| (1..Semaphore::MAX_PERMITS).contains(limit));
        Self { statements: statements.unwrap_or(Semaphore::MAX_PERMITS), users: Mutex::default() }
    }

    /// Has a permit for each statement that `user` may still start.
    pub fn of(&self, user: &str) -> Arc<Semaphore> {
        let mut users = self.users.lock();
        users.get(user).and_then(Weak::upgrade).unwrap_or_else(|| {
            let permits = Arc::new(Semaphore::new(self.statements));
            users.retain(|_, permits| permits.strong_count() > 0);
            users.insert(user.to_owned(), Arc::downgrade(&permits));
            permits
        })
    }
}
