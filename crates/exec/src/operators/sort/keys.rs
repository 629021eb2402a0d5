//! Sorts byte strings of which none is the start of another, as Arrow's row format makes them.
//!
//! Most of their bytes are the same in every row: NULL flags, the high bytes of numbers, padding. So the first twelve
//! bytes that do differ are packed into an integer, the integers are sorted, and each run of ties goes on from there.

use std::ops::Range;

use tokio::task::yield_now;

/// How many bytes are looked at for those that differ, in one pass.
const WINDOW: usize = 64;

const PACKED_BYTES: usize = 12;

/// So few rows are sorted by comparing their keys.
const FEW: usize = 16;

/// The rows that are worked on between two pauses.
const STINT: usize = 1 << 17;

/// The packed bytes of a row's key, and below them the row's number, which settles the last ties.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry(u128);

impl Entry {
    pub fn new(number: u32) -> Self {
        Self(number.into())
    }

    pub fn number(self) -> u32 {
        self.0 as u32
    }
}

/// Counts the rows that were worked on, and pauses the task now and then.
struct Effort(usize);

impl Effort {
    async fn add(&mut self, rows: usize) {
        self.0 += rows;
        if self.0 >= STINT {
            self.0 = 0;
            yield_now().await;
        }
    }
}

/// The entries come in the order of their numbers. `key` gives the bytes of a row by its number.
pub async fn sort<'a>(entries: &mut [Entry], key: impl Fn(u32) -> &'a [u8]) {
    let mut effort = Effort(0);
    // Each is a run of entries whose keys are equal before an offset.
    let mut pending: Vec<(Range<usize>, usize)> = vec![(0..entries.len(), 0)];
    while let Some((range, offset)) = pending.pop() {
        let rest = |entry: &Entry, offset: usize| key(entry.number()).get(offset..).unwrap_or_default();
        let ties = &mut entries[range.clone()];
        let mut spread = Spread::default();
        for stint in ties.chunks(STINT) {
            stint.iter().for_each(|entry| spread.add(rest(entry, offset)));
            effort.add(stint.len()).await;
        }
        let (positions, next) = spread.differing();
        for stint in ties.chunks_mut(STINT) {
            stint.iter_mut().for_each(|entry| *entry = pack(rest(entry, offset), &positions, entry.number()));
            effort.add(stint.len()).await;
        }
        sort_integers(ties, &mut effort).await;
        let Some(offset) = next.map(|next| offset + next) else { continue };
        let mut start = range.start;
        for run in ties.chunk_by_mut(|a, b| a.0 >> 32 == b.0 >> 32) {
            match run.len() {
                1 => {}
                ..=FEW => run.sort_by_key(|entry| rest(entry, offset)),
                _ => pending.push((start..start + run.len(), offset)),
            }
            start += run.len();
            effort.add(run.len()).await;
        }
    }
}

async fn sort_integers(entries: &mut [Entry], effort: &mut Effort) {
    let mut parts = if entries.is_sorted() { Vec::new() } else { vec![entries] };
    while let Some(part) = parts.pop() {
        effort.add(part.len()).await;
        if part.len() <= 4 * STINT {
            part.sort_unstable();
        } else {
            let (low, _, high) = part.select_nth_unstable(part.len() / 2);
            parts.extend([high, low]);
        }
    }
}

fn pack(key: &[u8], positions: &[usize], number: u32) -> Entry {
    // A key that ends early differs from the longer ones before it ends, so its padding decides nothing.
    let bytes = positions.iter().map(|position| key.get(*position).copied().unwrap_or(0));
    Entry(bytes.fold(0, |packed, byte| packed << 8 | u128::from(byte)) << 32 | u128::from(number))
}

/// For each position in the window, the bits that are set in every key, and in any key.
struct Spread {
    every: [u8; WINDOW],
    any: [u8; WINDOW],
    longest: usize,
}

impl Default for Spread {
    fn default() -> Self {
        Self { every: [u8::MAX; WINDOW], any: [0; WINDOW], longest: 0 }
    }
}

impl Spread {
    fn add(&mut self, key: &[u8]) {
        self.longest = self.longest.max(key.len());
        for ((every, any), byte) in self.every.iter_mut().zip(&mut self.any).zip(key) {
            *every &= byte;
            *any |= byte;
        }
    }

    /// The positions to pack, and the one from which ties go on, unless they are equal keys.
    fn differing(&self) -> (Vec<usize>, Option<usize>) {
        let mut positions = (0..self.longest.min(WINDOW)).filter(|at| self.every[*at] != self.any[*at]);
        let packed = positions.by_ref().take(PACKED_BYTES).collect();
        (packed, positions.next().or((self.longest > WINDOW).then_some(WINDOW)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn agrees_with_a_stable_sort_on_keys_of_many_lengths_with_long_common_starts() {
        let key = |row: u64| {
            let mix = row.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 20;
            let start = ["", "some long start that only a few of the rows have in common", "b"][mix as usize % 3];
            format!("{}{}\0", start.repeat(mix as usize / 3 % 3), mix / 9 % 500).into_bytes()
        };
        let keys: Vec<_> = (0..20_000).map(key).collect();
        let mut expected: Vec<_> = (0..20_000).collect();
        let mut entries: Vec<_> = expected.iter().copied().map(Entry::new).collect();
        sort(&mut entries, |number| &keys[number as usize]).await;
        expected.sort_by_key(|number| &keys[*number as usize]);
        assert!(entries.into_iter().map(Entry::number).eq(expected));
    }
}
