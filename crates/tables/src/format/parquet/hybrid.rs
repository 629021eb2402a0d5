//! Parquet's mix of repeated and bit-packed runs, which holds dictionary keys and definition levels.

use arrow::buffer::{BooleanBuffer, Buffer};

use super::vector;

const SHORT_RUN: usize = 16;

enum Run<'a> {
    Repeated(u32),
    /// The bytes go on past the run, to the end of the data.
    Packed(&'a [u8]),
}

/// Calls `visit` with each run, its first row and its length, up to `count` values. `None` if the data is damaged.
fn for_each_run(mut data: &[u8], width: usize, count: usize, mut visit: impl FnMut(Run, usize, usize)) -> Option<()> {
    let mut done = 0;
    while done < count {
        let header = varint(&mut data)?;
        let length;
        if header & 1 == 1 {
            length = ((header >> 1) * 8).min(count - done);
            // Some writers leave the padding off the last run.
            data.get(..(length * width).div_ceil(8))?;
            visit(Run::Packed(data), done, length);
            data = data.get((header >> 1) * width..).unwrap_or_default();
        } else {
            length = (header >> 1).min(count - done);
            let bytes = data.split_off(..width.div_ceil(8))?;
            visit(Run::Repeated(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte))), done, length);
        }
        done += length;
    }
    Some(())
}

pub fn varint(data: &mut &[u8]) -> Option<usize> {
    let mut value = 0;
    for shift in (0..35).step_by(7) {
        let byte = *data.split_off_first()?;
        value |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

/// `count` values of one bit, most of which are expected to be set.
pub fn bits(data: &[u8], count: usize) -> Option<BooleanBuffer> {
    let mut words = vec![u64::MAX; count / 64 + 2];
    let mut copy = |start: usize, length: usize, word_at: &dyn Fn(usize) -> u64| {
        for done in (0..length).step_by(64) {
            let clear = u128::from(!word_at(done / 8) & u64::MAX >> (64 - (length - done).min(64))) << (start % 64);
            words[(start + done) / 64] &= !(clear as u64);
            words[(start + done) / 64 + 1] &= !((clear >> 64) as u64);
        }
    };
    for_each_run(data, 1, count, |run, start, length| match run {
        Run::Repeated(0) => copy(start, length, &|_| 0),
        Run::Repeated(_) => {}
        Run::Packed(bytes) => copy(start, length, &|offset| first_word(&bytes[offset..])),
    })?;
    words.iter_mut().for_each(|word| *word = word.to_le());
    Some(BooleanBuffer::new(Buffer::from_vec(words), 0, count))
}

fn first_word(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(word) => u64::from_le_bytes(*word),
        None => bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

/// `count` values of `width` bits.
pub fn integers(data: &[u8], width: usize, count: usize) -> Option<Vec<u32>> {
    let unpack = vector::unpacker(width)?;
    let mut values = vec![0; count + SHORT_RUN];
    for_each_run(data, width, count, |run, start, length| match run {
        // The next run overwrites what is too much, and the branch is easier to predict than a loop's end.
        Run::Repeated(value) if length <= SHORT_RUN => values[start..start + SHORT_RUN].fill(value),
        Run::Repeated(value) => values[start..start + length].fill(value),
        Run::Packed(bytes) => unpack(bytes, values[start..start + length.next_multiple_of(8)].as_chunks_mut().0),
    })?;
    values.truncate(count);
    Some(values)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_both_kinds_of_run() {
        // Two 5s, then the example in Parquet's specification: 0 to 7 in three bits each.
        let data = [4, 5, 3, 0b1000_1000, 0b1100_0110, 0b1111_1010];
        assert_eq!(integers(&data, 3, 9), Some(vec![5, 5, 0, 1, 2, 3, 4, 5, 6]));
    }

    #[test]
    fn bits_cross_words() {
        // 61 ones, a byte with only its ends set, 70 zeros and 3 ones.
        let bits = bits(&[122, 1, 3, 0b1000_0001, 140, 1, 0, 6, 1], 142).unwrap();
        assert_eq!(bits.set_indices().collect::<Vec<_>>(), (0..62).chain([68, 139, 140, 141]).collect::<Vec<_>>());
    }

    #[test]
    fn damaged_data_is_refused() {
        assert_eq!(integers(&[3, 0xff], 3, 8), None);
        assert_eq!(integers(&[2, 1], 33, 1), None);
        assert!(bits(&[0xff; 9], 8).is_none());
    }
}
