//! A data file as formats read it: by position, on the calling thread.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use firesteel_common::{Error, Result, error};
use object_store::ObjectMeta;

use crate::warehouse::Warehouse;

/// Clones share one handle, which is opened at the first read: a cached footer often answers without it.
#[derive(Clone)]
pub struct InputFile(Arc<Shared>);

struct Shared {
    warehouse: Arc<Warehouse>,
    meta: ObjectMeta,
    handle: OnceLock<Result<File>>,
}

impl InputFile {
    pub fn new(warehouse: &Arc<Warehouse>, meta: ObjectMeta) -> Self {
        Self(Arc::new(Shared { warehouse: Arc::clone(warehouse), meta, handle: OnceLock::new() }))
    }

    pub fn meta(&self) -> &ObjectMeta {
        &self.0.meta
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
        let mut bytes = vec![0; length as usize];
        self.handle()?.read_exact_at(&mut bytes, offset)?;
        Ok(bytes.into())
    }

    /// Reads from `offset` to the end, without a buffer.
    pub fn reader_at(&self, offset: u64) -> InputReader {
        InputReader { file: self.clone(), offset }
    }

    pub fn unreadable(&self, cause: impl Display) -> Error {
        error!("FAILED_READ_FILE.NO_HINT", "Cannot read {}: {cause}. Replace the file or remove it.", self.path())
    }

    /// Puts the file's name into an error that a library gave for it. Our own errors pass unchanged.
    pub fn blame(&self, error: Error) -> Error {
        match error.class() {
            "INTERNAL_ERROR" | "IO_ERROR" => self.unreadable(error.message()),
            _ => error,
        }
    }

    fn handle(&self) -> io::Result<&File> {
        let opened = self.0.handle.get_or_init(|| self.0.warehouse.open(&self.0.meta));
        opened.as_ref().map_err(|error| io::Error::other(error.clone().boxed()))
    }
}

pub struct InputReader {
    file: InputFile,
    offset: u64,
}

impl Read for InputReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.size().saturating_sub(self.offset).min(buffer.len() as u64) as usize;
        self.file.handle()?.read_exact_at(&mut buffer[..length], self.offset)?;
        self.offset += length as u64;
        Ok(length)
    }
}
