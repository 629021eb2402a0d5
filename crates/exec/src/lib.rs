//! The optimizer, operators, and the sharing of memory and CPU.

pub mod sharing;
