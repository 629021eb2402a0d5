//! Some of the rows of a window, as bits or as row numbers. Each form is made once, when it is first needed.

use std::cell::OnceCell;

use arrow::array::{BooleanBufferBuilder, UInt32Array};
use arrow::buffer::BooleanBuffer;

/// For each byte, the places of its set bits, and how many there are.
static PLACES: [([u32; 8], u8); 256] = {
    let mut table = [([0; 8], 0); 256];
    let mut index = 0;
    while index < 256 * 8 {
        let (byte, bit) = (index / 8, index % 8);
        if byte >> bit & 1 == 1 {
            table[byte].0[table[byte].1 as usize] = bit as u32;
            table[byte].1 += 1;
        }
        index += 1;
    }
    table
};

#[derive(Clone)]
pub struct Selection {
    length: usize,
    count: usize,
    /// At least one of the two is set.
    bits: OnceCell<BooleanBuffer>,
    rows: OnceCell<UInt32Array>,
}

impl Selection {
    pub fn new(bits: BooleanBuffer) -> Self {
        Self { length: bits.len(), count: bits.count_set_bits(), bits: bits.into(), rows: OnceCell::new() }
    }

    /// `rows` ascend, and are less than `length`.
    pub fn of_rows(rows: Vec<u32>, length: usize) -> Self {
        Self { length, count: rows.len(), bits: OnceCell::new(), rows: UInt32Array::from(rows).into() }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn bits(&self) -> &BooleanBuffer {
        self.bits.get_or_init(|| {
            let mut bits = BooleanBufferBuilder::new(self.length);
            bits.append_n(self.length, false);
            self.rows().values().iter().for_each(|&row| bits.set_bit(row as usize, true));
            bits.finish()
        })
    }

    pub fn rows(&self) -> &UInt32Array {
        self.rows.get_or_init(|| set_places(self.bits(), self.count).into())
    }

    /// Those of its rows that `passed`, which has a bit for each row of the window, or else for each selected row.
    #[must_use]
    pub fn narrowed(&self, passed: BooleanBuffer) -> Self {
        if passed.len() == self.length {
            return Self::new(self.bits() & &passed);
        }
        let (mut kept, rows) = (set_places(&passed, passed.count_set_bits()), self.rows().values());
        kept.iter_mut().for_each(|place| *place = rows[*place as usize]);
        Self::of_rows(kept, self.length)
    }

    /// Its rows, counted among those of `wider`, which has them all.
    #[must_use]
    pub fn among(&self, wider: &Self) -> Self {
        let (bits, rows) = (self.bits(), wider.rows().values());
        Self::new(BooleanBuffer::collect_bool(rows.len(), |place| bits.value(rows[place] as usize)))
    }
}

/// Writes eight places for each byte and keeps as many as it has bits, so that no branch depends on the data.
fn set_places(bits: &BooleanBuffer, count: usize) -> Vec<u32> {
    let mut places = vec![0; count + 8];
    let mut found = 0;
    for (index, word) in bits.bit_chunks().iter_padded().enumerate().filter(|(_, word)| *word != 0) {
        for (byte, base) in word.to_le_bytes().into_iter().zip((index as u32 * 64..).step_by(8)) {
            let (within, count) = &PLACES[usize::from(byte)];
            places[found..found + 8].copy_from_slice(&within.map(|place| base + place));
            found += usize::from(*count);
        }
    }
    places.truncate(count);
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_agree_through_narrowing() {
        let thirds = Selection::new(BooleanBuffer::collect_bool(1005, |row| row % 3 == 2).slice(5, 1000));
        let sixths = thirds.narrowed(BooleanBuffer::collect_bool(thirds.count(), |place| place % 2 == 0));
        let late = sixths.narrowed(BooleanBuffer::collect_bool(1000, |row| row > 985));
        assert_eq!(sixths.rows().values().to_vec(), (0..1000).step_by(6).collect::<Vec<_>>());
        assert_eq!(late.rows().values().to_vec(), [990, 996]);
        assert_eq!(late.among(&thirds).rows().values().to_vec(), [330, 332]);
    }
}
