//! Sessions, commands and result streams.
