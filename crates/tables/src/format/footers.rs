//! Reads a footer once for as long as its file's size, time and inode stay the same.

use std::any::Any;
use std::sync::Arc;

use firesteel_common::{Result, error};
use object_store::ObjectMeta;

use super::InputFile;

pub trait CachedFooter: Any + Send + Sync + Sized {
    const FORMAT: &str;

    fn read(file: &InputFile) -> Result<Self>;

    /// About how much memory it takes.
    fn bytes(&self) -> usize;

    fn of(file: &InputFile) -> Result<Arc<Self>> {
        let meta = file.meta();
        if let Some((identity, footer)) = file.caches().footer::<(ObjectMeta, Arc<Self>)>(&meta.location).as_deref()
            && identity == meta
        {
            return Ok(Arc::clone(footer));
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
        file.caches().keep_footer(meta.location.clone(), Arc::new((meta.clone(), Arc::clone(&footer))), footer.bytes());
        Ok(footer)
    }
}
