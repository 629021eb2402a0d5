//! What is kept of files between statements: footers and decoded columns, in the memory that statements leave free.

use std::any::Any;
use std::hash::Hash;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use firesteel_common::Settings;
use firesteel_common::settings::files;
use hashlink::LruCache;
use object_store::path::Path;
use parking_lot::Mutex;

const MAX_FOOTER_BYTES: usize = 256 << 20;

pub struct Caches {
    footers: Shelf<Path>,
    columns: Shelf<ChunkKey>,
    column_setting: Option<usize>,
    /// The room while no statement holds any memory.
    budget: OnceLock<usize>,
    room: AtomicUsize,
}

/// One column of one block of a file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ChunkKey {
    /// A footer gets a new number each time it is read, so nothing of a file's earlier content is ever found.
    pub footer: u64,
    pub block: usize,
    pub column: usize,
}

impl Caches {
    pub fn new(settings: &Settings) -> Self {
        Self {
            footers: Shelf::new(),
            columns: Shelf::new(),
            column_setting: settings.get(&files::COLUMN_CACHE).map(|bytes| bytes.0 as usize),
            budget: OnceLock::new(),
            room: AtomicUsize::new(0),
        }
    }

    /// Gives up columns, and then footers, until the rest fits in `room`. The first call gives the whole budget.
    pub fn fit(&self, room: usize) {
        self.budget.get_or_init(|| room);
        self.room.store(room, Relaxed);
        self.trim();
    }

    /// The most that columns ever take.
    pub fn column_capacity(&self) -> usize {
        self.column_setting.unwrap_or(self.budget() / 2).min(self.budget())
    }

    pub fn footer<T: Any + Send + Sync>(&self, path: &Path) -> Option<Arc<T>> {
        self.footers.get(path)
    }

    pub fn keep_footer(&self, path: Path, footer: Arc<dyn Any + Send + Sync>, bytes: usize) {
        self.footers.insert(path, footer, bytes);
        self.trim();
    }

    pub fn chunk<T: Any + Send + Sync>(&self, key: ChunkKey) -> Option<Arc<T>> {
        self.columns.get(&key)
    }

    pub fn keep_chunk(&self, key: ChunkKey, chunk: Arc<dyn Any + Send + Sync>, bytes: usize) {
        self.columns.insert(key, chunk, bytes);
        self.trim();
    }

    fn budget(&self) -> usize {
        self.budget.get().copied().unwrap_or_default()
    }

    fn trim(&self) {
        let room = self.room.load(Relaxed);
        self.footers.shrink_to(room.min(MAX_FOOTER_BYTES).min(self.budget() / 4));
        self.columns.shrink_to(room.saturating_sub(self.footers.bytes.load(Relaxed)).min(self.column_capacity()));
    }
}

type Value = Arc<dyn Any + Send + Sync>;

/// Values and their sizes. The one that was used longest ago goes first.
struct Shelf<K> {
    entries: Mutex<LruCache<K, (Value, usize)>>,
    /// Changed only under the lock.
    bytes: AtomicUsize,
}

impl<K: Eq + Hash> Shelf<K> {
    fn new() -> Self {
        Self { entries: Mutex::new(LruCache::new_unbounded()), bytes: AtomicUsize::new(0) }
    }

    fn get<T: Any + Send + Sync>(&self, key: &K) -> Option<Arc<T>> {
        Arc::clone(&self.entries.lock().get(key)?.0).downcast().ok()
    }

    fn insert(&self, key: K, value: Arc<dyn Any + Send + Sync>, bytes: usize) {
        let mut entries = self.entries.lock();
        self.bytes.fetch_add(bytes, Relaxed);
        self.bytes.fetch_sub(entries.insert(key, (value, bytes)).map_or(0, |(_, stale)| stale), Relaxed);
    }

    fn shrink_to(&self, limit: usize) {
        while self.bytes.load(Relaxed) > limit {
            let mut entries = self.entries.lock();
            let Some((_, (_, bytes))) = entries.remove_lru() else { break };
            self.bytes.fetch_sub(bytes, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn under_pressure_the_oldest_columns_go_first_and_footers_last() {
        let caches = Caches::new(&Settings::default());
        let (path, key) = (Path::from("file"), |block| ChunkKey { footer: 1, block, column: 0 });
        let kept = || (0..3).filter(|&block| caches.chunk::<()>(key(block)).is_some()).collect::<Vec<_>>();
        caches.fit(1000);
        caches.keep_footer(path.clone(), Arc::new(()), 100);
        (0..3).for_each(|block| caches.keep_chunk(key(block), Arc::new(()), 200));
        assert_eq!(kept(), [1, 2]);
        caches.fit(499);
        assert_eq!(kept(), [2]);
        caches.fit(100);
        assert!(kept().is_empty() && caches.footer::<()>(&path).is_some());
        caches.fit(99);
        assert!(caches.footer::<()>(&path).is_none());
    }
}
