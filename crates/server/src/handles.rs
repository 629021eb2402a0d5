//! The sessions and operations that clients hold handles to, their limits, and their expiry.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::{Duration, Instant};

use bytes::Bytes;
use firesteel_common::settings::server::{
    IDLE_CHECK_OPERATIONS, IDLE_OPERATION_TIMEOUT, IDLE_SESSION_TIMEOUT, SESSIONS_PER_ADDRESS, SESSIONS_PER_USER,
    SESSIONS_PER_USER_AND_ADDRESS,
};
use firesteel_common::{Error, Result, Settings, bail, error};
use firesteel_engine::Session;
use firesteel_thrift::hive::HandleId;
use parking_lot::Mutex;
use uuid::Uuid;

use crate::operation::ClientOperation;

pub fn new_id() -> HandleId {
    let random = || Bytes::copy_from_slice(Uuid::new_v4().as_bytes());
    HandleId { guid: random(), secret: random() }
}

/// The public half of a handle.
pub fn display_id(id: &HandleId) -> Uuid {
    Uuid::from_slice(&id.guid).unwrap_or_default()
}

pub struct LastUse(Mutex<Instant>);

impl LastUse {
    pub fn now() -> Self {
        Self(Mutex::new(Instant::now()))
    }

    pub fn touch(&self) {
        *self.0.lock() = Instant::now();
    }

    pub fn idle(&self) -> Duration {
        self.0.lock().elapsed()
    }
}

pub struct ClientSession {
    pub id: HandleId,
    pub engine: Arc<Session>,
    pub protocol: i32,
    pub user: String,
    pub address: IpAddr,
    /// How many open connections have used it.
    pub connections: AtomicUsize,
    pub last_use: LastUse,
}

struct OpenSession {
    session: Arc<ClientSession>,
    operations: HashMap<HandleId, Arc<ClientOperation>>,
}

#[derive(Default)]
struct Open {
    sessions: HashMap<HandleId, OpenSession>,
    /// The operations of all sessions.
    operations: HashMap<HandleId, Arc<ClientOperation>>,
}

/// The lock is held only to look up, add or remove. Closing happens outside it.
#[derive(Default)]
pub struct Handles(Mutex<Open>);

impl Handles {
    pub fn add_session(&self, new: Arc<ClientSession>, settings: &Settings) -> Result<()> {
        let mut open = self.0.lock();
        let limits = [
            (&SESSIONS_PER_USER, true, false),
            (&SESSIONS_PER_ADDRESS, false, true),
            (&SESSIONS_PER_USER_AND_ADDRESS, true, true),
        ];
        for (key, by_user, by_address) in limits {
            let alike = open.sessions.values().filter(|OpenSession { session, .. }| {
                (!by_user || session.user == new.user) && (!by_address || session.address == new.address)
            });
            let limit = settings.get(key);
            if limit > 0 && alike.count() >= limit {
                let (user, address, key) = (&new.user, new.address, key.row.key);
                bail!("LIMIT_EXCEEDED", "{user} at {address} has reached {key}={limit}. Close a session, or raise it.");
            }
        }
        open.sessions.insert(new.id.clone(), OpenSession { session: new, operations: HashMap::new() });
        Ok(())
    }

    pub fn session(&self, id: &HandleId) -> Result<Arc<ClientSession>> {
        let session = self.0.lock().sessions.get(id).ok_or_else(|| unknown_session(id))?.session.clone();
        session.last_use.touch();
        Ok(session)
    }

    /// Closes its operations too. Says whether it was open.
    pub fn close_session(&self, id: &HandleId) -> bool {
        let mut open = self.0.lock();
        let Some(closed) = open.sessions.remove(id) else { return false };
        for id in closed.operations.keys() {
            open.operations.remove(id);
        }
        drop(open);
        closed.operations.values().for_each(|operation| operation.close());
        tracing::debug!("Closed session {} of {}", display_id(id), closed.session.user);
        true
    }

    pub fn close_all(&self) {
        let ids: Vec<_> = self.0.lock().sessions.keys().cloned().collect();
        for id in ids {
            self.close_session(&id);
        }
    }

    pub fn add_operation(&self, operation: Arc<ClientOperation>) -> Result<()> {
        let mut open = self.0.lock();
        let owner = open.sessions.get_mut(&operation.owner.id).ok_or_else(|| unknown_session(&operation.owner.id))?;
        owner.operations.insert(operation.id.clone(), operation.clone());
        open.operations.insert(operation.id.clone(), operation);
        Ok(())
    }

    pub fn operation(&self, id: &HandleId) -> Result<Arc<ClientOperation>> {
        let operation = self.0.lock().operations.get(id).cloned().ok_or_else(|| {
            let id = display_id(id);
            error!("INVALID_HANDLE.OPERATION_NOT_FOUND", "Invalid OperationHandle: {id} is closed or has expired.")
        })?;
        operation.touch();
        Ok(operation)
    }

    pub fn close_operation(&self, operation: &ClientOperation) {
        let mut open = self.0.lock();
        open.operations.remove(&operation.id);
        if let Some(owner) = open.sessions.get_mut(&operation.owner.id) {
            owner.operations.remove(&operation.id);
        }
        drop(open);
        operation.close();
    }

    /// Every open operation. One that is running counts as in use now.
    pub fn operations(&self) -> Vec<Arc<ClientOperation>> {
        let operations: Vec<_> = self.0.lock().operations.values().cloned().collect();
        operations.iter().filter(|operation| operation.is_running()).for_each(|operation| operation.last_use.touch());
        operations
    }

    pub fn close_idle(&self, settings: &Settings) {
        if let Some(timeout) = settings.get(&IDLE_OPERATION_TIMEOUT).0 {
            for operation in self.operations().iter().filter(|operation| operation.last_use.idle() > timeout) {
                tracing::info!("Operation {} of {} has expired", display_id(&operation.id), operation.owner.user);
                self.close_operation(operation);
            }
        }
        let Some(timeout) = settings.get(&IDLE_SESSION_TIMEOUT).0 else { return };
        let keep_with_operations = settings.get(&IDLE_CHECK_OPERATIONS);
        let is_idle = |open: &&OpenSession| {
            open.session.last_use.idle() > timeout && (!keep_with_operations || open.operations.is_empty())
        };
        let idle: Vec<_> = self.0.lock().sessions.values().filter(is_idle).map(|open| open.session.clone()).collect();
        for session in idle {
            tracing::info!("Session {} of {} has expired", display_id(&session.id), session.user);
            self.close_session(&session.id);
        }
    }
}

/// Hue reconnects when it sees the words "Invalid SessionHandle".
fn unknown_session(id: &HandleId) -> Error {
    let id = display_id(id);
    error!("INVALID_HANDLE.SESSION_NOT_FOUND", "Invalid SessionHandle: {id} is closed or has expired. Connect again.")
}
