//! The sequence of `java.util.Random`, which decides some of Spark's results.

const MULTIPLIER: u64 = 0x5_DEEC_E66D;

#[derive(Clone, Debug)]
pub(super) struct JavaRandom(u64);

impl JavaRandom {
    pub const fn new(seed: i64) -> Self {
        Self(seed.cast_unsigned() ^ MULTIPLIER)
    }

    pub fn bits(&mut self, count: u32) -> i64 {
        self.0 = self.0.wrapping_mul(MULTIPLIER).wrapping_add(11) & ((1 << 48) - 1);
        (self.0 >> (48 - count)).cast_signed()
    }

    /// From 0 up to 1.
    pub fn fraction(&mut self) -> f64 {
        ((self.bits(26) << 27) + self.bits(27)) as f64 / (1_i64 << 53) as f64
    }
}
