//! Thrift's binary protocol, its SASL and plain transports, and the messages of HiveServer2.
//!
//! Every failure is an [`std::io::Error`]: after one, the position in the stream is unknown and the connection is over.

mod binary;
pub mod hive;
mod message;
mod scan;
mod transport;

pub use binary::{Field, Kind, Reader, Wire, write_bytes, write_field_header, write_list_header, write_stop};
pub use message::{Exception, Header, Message, MessageKind};
pub use scan::Limits;
pub use transport::Transport;

fn invalid(problem: impl Into<String>) -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::InvalidData, problem.into())
}
