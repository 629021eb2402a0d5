//! A drop-in replacement for the Spark Thrift Server.

fn main() {}
