//! File formats, scans, file sizing and the commit.

pub mod warehouse;
