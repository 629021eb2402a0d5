//! Keeps the footers that were used last, each for as long as its file's size, time and tag stay the same.

use std::any::Any;
use std::sync::{Arc, LazyLock};

use firesteel_common::{Result, error};
use hashlink::LruCache;
use object_store::ObjectMeta;
use object_store::path::Path;
use parking_lot::Mutex;

use super::InputFile;

const CACHE_BYTES: usize = 64 << 20;

static CACHE: LazyLock<Mutex<Cache>> =
    LazyLock::new(|| Mutex::new(Cache { entries: LruCache::new_unbounded(), bytes: 0 }));

struct Cache {
    entries: LruCache<Path, Entry>,
    bytes: usize,
}

struct Entry {
    identity: ObjectMeta,
    footer: Arc<dyn Any + Send + Sync>,
    bytes: usize,
}

pub trait CachedFooter: Any + Send + Sync + Sized {
    const FORMAT: &str;

    fn read(file: &InputFile) -> Result<Self>;

    /// About how much memory it takes.
    fn bytes(&self) -> usize;

    fn of(file: &InputFile) -> Result<Arc<Self>> {
        let meta = file.meta();
        let cached =
            CACHE.lock().entries.get(&meta.location).filter(|it| it.identity == *meta).map(|it| it.footer.clone());
        if let Some(footer) = cached.and_then(|footer| footer.downcast().ok()) {
            return Ok(footer);
        }
        let footer = Arc::new(Self::read(file).map_err(|cause| match cause.class() {
            "INTERNAL_ERROR" | "IO_ERROR" => error!(
                "FAILED_READ_FILE.CANNOT_READ_FILE_FOOTER",
                "{} is truncated, or is not in the {} format ({}). Replace the file or remove it.",
                file.path(),
                Self::FORMAT,
                cause.message()
            ),
            _ => cause,
        })?);
        CACHE.lock().insert(Entry { identity: meta.clone(), bytes: footer.bytes(), footer: footer.clone() });
        Ok(footer)
    }
}

impl Cache {
    fn insert(&mut self, entry: Entry) {
        self.bytes += entry.bytes;
        self.bytes -= self.entries.insert(entry.identity.location.clone(), entry).map_or(0, |stale| stale.bytes);
        while self.bytes > CACHE_BYTES
            && let Some((_, oldest)) = self.entries.remove_lru()
        {
            self.bytes -= oldest.bytes;
        }
    }
}
