//! What stops a kernel early: a cancelled statement, or a result that would be too large.

use std::cell::Cell;
use std::sync::OnceLock;

use firesteel_common::{Result, bail};

/// The most that one generated string or binary holds.
const MAX_VALUE_BYTES: usize = 128 << 20;
/// The most that a kernel generates for one batch of rows.
pub(crate) const MAX_BATCH_BYTES: usize = 256 << 20;
/// The same, where the caller can try again with fewer rows.
const SMALL_BATCH_BYTES: usize = 16 << 20;

static IS_CANCELLED: OnceLock<fn() -> bool> = OnceLock::new();

thread_local! {
    static CAN_SPLIT: Cell<bool> = const { Cell::new(false) };
}

/// `is_cancelled` says whether the statement that the calling thread works for has ended. Slow kernels poll it.
pub fn watch_cancellation(is_cancelled: fn() -> bool) {
    IS_CANCELLED.get_or_init(|| is_cancelled);
}

#[inline]
pub(crate) fn check_cancelled() -> Result<()> {
    if IS_CANCELLED.get().is_some_and(|is_cancelled| is_cancelled()) {
        bail!("QUERY_CANCELLED", "The statement was cancelled.");
    }
    Ok(())
}

/// Within `evaluate`, a kernel that would generate much fails with BATCH_TOO_LARGE. The caller then tries fewer rows.
pub fn with_smaller_batches<T>(evaluate: impl FnOnce() -> T) -> T {
    struct Restore(bool);

    impl Drop for Restore {
        fn drop(&mut self) {
            CAN_SPLIT.set(self.0);
        }
    }

    let _restore = Restore(CAN_SPLIT.replace(true));
    evaluate()
}

/// Asks for a smaller batch, if that can be had and this many bytes call for it.
#[inline]
pub(crate) fn prefer_small_batch(bytes: usize) -> Result<()> {
    if bytes > SMALL_BATCH_BYTES && CAN_SPLIT.get() {
        bail!("BATCH_TOO_LARGE", "A function would generate over 16 MiB for this batch of rows.");
    }
    Ok(())
}

#[inline]
pub(crate) fn check_value_size(bytes: usize) -> Result<()> {
    if bytes > MAX_VALUE_BYTES {
        bail!("LIMIT_EXCEEDED", "A generated string or binary may have at most 128 MiB. Make a shorter value.");
    }
    Ok(())
}

/// Counts the bytes that a kernel generates for one batch, where a small argument can ask for a great many.
#[derive(Default)]
pub(crate) struct Generated(usize);

impl Generated {
    /// Call it before making a value of this size.
    #[inline]
    pub fn reserve(&mut self, bytes: usize) -> Result<()> {
        check_value_size(bytes)?;
        self.0 += bytes;
        prefer_small_batch(self.0)?;
        if self.0 > MAX_BATCH_BYTES {
            bail!("LIMIT_EXCEEDED", "A function may generate 256 MiB for one batch of rows. Make shorter values.");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use firesteel_common::{DataType, Settings};

    use super::*;
    use crate::{Context, Typed};

    thread_local! {
        /// The statement counts as cancelled once it has been asked about this often.
        static POLLS_LEFT: Cell<usize> = const { Cell::new(usize::MAX) };
    }

    #[test]
    fn a_cancellation_stops_a_kernel_within_one_value() {
        watch_cancellation(|| POLLS_LEFT.replace(POLLS_LEFT.get().saturating_sub(1)) == 0);
        let context = Context::new(&Settings::default(), "user", "default");
        let text = |part: &str, times| Typed::string(part.repeat(times));
        let collated = Typed { data_type: DataType::collated("UNICODE_CI"), ..text("a", 1_000_000) };
        let calls = [
            ("levenshtein", [text("a", 1_000_000), text("b", 1_000_000)]),
            ("rlike", [text("a", 1_000_000), Typed::string(r"(a)\1{1,500}b")]),
            ("contains", [collated, text("b", 100)]),
        ];
        for (name, args) in calls {
            let call = context.call(name, args.into()).unwrap();
            POLLS_LEFT.set(10);
            assert_eq!(call.constant().unwrap_err().class(), "QUERY_CANCELLED", "{name}");
            POLLS_LEFT.set(usize::MAX);
        }
    }

    #[test]
    fn asks_for_a_smaller_batch_only_where_one_can_be_had() {
        let reserve = || Generated::default().reserve(20 << 20).map_err(|error| error.class().to_owned());
        assert_eq!(with_smaller_batches(reserve), Err("BATCH_TOO_LARGE".to_owned()));
        assert_eq!(reserve(), Ok(()));
    }
}
