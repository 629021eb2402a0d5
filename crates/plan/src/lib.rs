//! Logical nodes and typed commands.
