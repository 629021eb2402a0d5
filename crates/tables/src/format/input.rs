//! A data file as formats read it: by position, on the calling thread.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use firesteel_common::{Error, Result, error};
use object_store::ObjectMeta;
use rustix::buffer::spare_capacity;

use crate::cache::Caches;
use crate::warehouse::Warehouse;

/// One call for all of such a file is quicker than one for each of its pages.
const SMALL_FILE_BYTES: u64 = 64 << 10;

/// Clones share one handle, which is opened at the first read: a cached footer often answers without it.
#[derive(Clone)]
pub struct InputFile(Arc<Shared>);

struct Shared {
    warehouse: Arc<Warehouse>,
    meta: ObjectMeta,
    content: OnceLock<Result<Content>>,
}

enum Content {
    Open(File),
    Whole(Bytes),
}

impl InputFile {
    pub fn new(warehouse: &Arc<Warehouse>, meta: ObjectMeta) -> Self {
        Self(Arc::new(Shared { warehouse: Arc::clone(warehouse), meta, content: OnceLock::new() }))
    }

    pub fn meta(&self) -> &ObjectMeta {
        &self.0.meta
    }

    pub(crate) fn caches(&self) -> &Caches {
        &self.0.warehouse.caches
    }

    pub fn path(&self) -> String {
        format!("/{}", self.0.meta.location)
    }

    /// The size that it had when it was listed.
    pub fn size(&self) -> u64 {
        self.0.meta.size
    }

    pub fn read_at(&self, offset: u64, length: u64) -> io::Result<Bytes> {
        // The range comes from the file's own footer, which may be damaged.
        if offset.checked_add(length).is_none_or(|end| end > self.size()) {
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "it points past its own end"));
        }
        match self.content()? {
            Content::Open(file) => read(file, offset, length),
            Content::Whole(bytes) => Ok(bytes.slice(offset as usize..(offset + length) as usize)),
        }
    }

    /// Reads from `offset` to the end, without a buffer.
    pub fn reader_at(&self, offset: u64) -> InputReader {
        InputReader { file: self.clone(), offset }
    }

    pub fn unreadable(&self, cause: impl Display) -> Error {
        error!("FAILED_READ_FILE.NO_HINT", "Cannot read {}: {cause}. Replace the file or remove it.", self.path())
    }

    /// Runs a step that decodes this file, and puts the file's name into what a library says of it. Libraries panic
    /// on some damaged files, and that counts as such an error. Our own errors pass unchanged.
    pub fn reading<T>(&self, step: impl FnOnce() -> Result<T>) -> Result<T> {
        let outcome = catch_unwind(AssertUnwindSafe(step)).map_err(|_| self.unreadable("decoding it failed"))?;
        outcome.map_err(|error| match error.class() {
            "INTERNAL_ERROR" | "IO_ERROR" => self.unreadable(error.message()),
            _ => error,
        })
    }

    fn content(&self) -> io::Result<&Content> {
        let open = || {
            let file = self.0.warehouse.open(&self.0.meta)?;
            Ok(if self.size() <= SMALL_FILE_BYTES {
                Content::Whole(read(&file, 0, self.size())?)
            } else {
                Content::Open(file)
            })
        };
        self.0.content.get_or_init(open).as_ref().map_err(|error| io::Error::other(error.clone().boxed()))
    }
}

/// Into memory that is not zeroed first.
fn read(file: &File, offset: u64, length: u64) -> io::Result<Bytes> {
    let mut bytes = Vec::with_capacity(length as usize);
    while (bytes.len() as u64) < length {
        let offset = offset + bytes.len() as u64;
        if rustix::io::retry_on_intr(|| rustix::io::pread(file, spare_capacity(&mut bytes), offset))? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    bytes.truncate(length as usize);
    Ok(bytes.into())
}

pub struct InputReader {
    file: InputFile,
    offset: u64,
}

impl Read for InputReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.size().saturating_sub(self.offset).min(buffer.len() as u64) as usize;
        match self.file.content()? {
            Content::Open(file) => file.read_exact_at(&mut buffer[..length], self.offset)?,
            Content::Whole(bytes) => {
                bytes.get(self.offset as usize..).unwrap_or_default().read_exact(&mut buffer[..length])?
            }
        }
        self.offset += length as u64;
        Ok(length)
    }
}
