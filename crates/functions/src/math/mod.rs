//! Mathematical functions.

mod bucket;
mod radix;
mod random;
mod real;
mod round;

pub use random::XorShift;
pub(crate) use round::{clear_rounding, round_unscaled};

use crate::Function;

pub(crate) fn functions() -> Vec<Function> {
    let files = [bucket::functions, radix::functions, random::functions, real::functions, round::functions];
    files.iter().flat_map(|file| file()).collect()
}
