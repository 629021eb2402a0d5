//! What the process really holds. The allocator keeps freed memory for a while, so that can be more than is reserved.

use std::time::{Duration, Instant};

const SAMPLE_INTERVAL: Duration = Duration::from_millis(5);

/// Past this part of its memory, the process gives back what the allocator keeps, at this interval.
const NEAR_FRACTION: f64 = 0.8;
const RELEASE_INTERVAL: Duration = Duration::from_millis(100);

/// Operators keep this much of their budget however full the process is, so that they go on.
const MIN_FRACTION: f64 = 0.25;

/// Shrinks the budget as the process grows into its overhead.
pub(super) struct Resident {
    memory: f64,
    overhead: f64,
    fraction: f64,
    next_sample: Instant,
    next_release: Instant,
}

impl Resident {
    pub fn new(memory: f64, overhead: f64) -> Self {
        Self {
            memory,
            overhead: overhead.max(1.0),
            fraction: 1.0,
            next_sample: Instant::now(),
            next_release: Instant::now(),
        }
    }

    /// The part of the budget that caches, and operators which can spill, may use.
    pub fn usable_fraction(&mut self) -> f64 {
        let now = Instant::now();
        if now >= self.next_sample {
            self.next_sample = now + SAMPLE_INTERVAL;
            let mut bytes = resident_bytes().unwrap_or(0.0);
            let is_near = bytes > self.memory * NEAR_FRACTION && now >= self.next_release;
            if is_near || self.fraction_at(bytes) < 1.0 {
                release_free_memory();
                (bytes, self.next_release) = (resident_bytes().unwrap_or(0.0), now + RELEASE_INTERVAL);
            }
            self.fraction = self.fraction_at(bytes);
        }
        self.fraction
    }

    /// The first quarter of the overhead is for the program itself. The last is never meant to be reached.
    fn fraction_at(&self, bytes: f64) -> f64 {
        let used = (bytes - self.memory) / self.overhead;
        (1.0 - (used - 0.25) * 1.5).clamp(MIN_FRACTION, 1.0)
    }
}

/// Makes the allocator give back what it keeps, which it otherwise does only while the process goes on allocating.
pub(super) fn release_free_memory() {
    mimalloc::collect(true);
}

/// `None` on a system other than Linux.
fn resident_bytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes: f64 = status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kilobytes * 1024.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_budget_shrinks_before_the_overhead_is_used_up() {
        let resident = Resident::new(1000.0, 400.0);
        assert_eq!([1100.0, 1200.0, 1300.0, 2000.0].map(|bytes| resident.fraction_at(bytes)), [1.0, 0.625, 0.25, 0.25]);
    }
}
