//! The optimizer, operators, and the sharing of memory and CPU.
//!
//! A [`Planner`] *imports* the analyzer's plan into a *tree* of its own, applies the *rules*, and *lowers* the tree to
//! *operators*: DataFusion's for scans, limits and merges, and ours for the rest.

mod import;
mod lower;
mod operators;
mod planner;
mod rules;
mod scalar;
mod session;
pub mod sharing;
mod tree;

pub use planner::{Planner, is_user_distributed};
pub use tree::Plan;
