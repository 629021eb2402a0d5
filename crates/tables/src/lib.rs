//! File formats, scans, file sizing and the commit.

mod cache;
pub mod format;
pub mod scan;
pub mod warehouse;
pub mod write;
