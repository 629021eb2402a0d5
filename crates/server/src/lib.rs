//! The HiveServer2 service, over the engine's public API.

mod connection;
mod cursor;
mod handles;
mod kyuubi;
mod listener;
mod metadata;
mod operation;
mod rowset;
mod schema;
mod service;

pub use listener::Server;
