//! Parquet's mix of repeated and bit-packed runs, which holds dictionary keys and definition levels.

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;

/// Eight values of 32 bits, and room to read a whole word at the last of them.
const GROUP_WINDOW: usize = 40;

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

fn varint(data: &mut &[u8]) -> Option<usize> {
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

/// `count` values of one bit.
pub fn bits(data: &[u8], count: usize) -> Option<BooleanBuffer> {
    let mut bits = BooleanBufferBuilder::new(count);
    for_each_run(data, 1, count, |run, _, length| match run {
        Run::Repeated(value) => bits.append_n(length, value != 0),
        Run::Packed(bytes) => bits.append_packed_range(0..length, bytes),
    })?;
    Some(bits.finish())
}

/// `count` values of `width` bits.
pub fn integers(data: &[u8], width: usize, count: usize) -> Option<Vec<u32>> {
    macro_rules! unpackers {
        ($($width:literal)+) => { [$(unpack::<$width> as fn(&[u8], &mut [[u32; 8]])),+] };
    }
    const UNPACKERS: [fn(&[u8], &mut [[u32; 8]]); 33] =
        unpackers!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32);
    let unpack = UNPACKERS.get(width)?;
    let mut values = vec![0; count + 8];
    for_each_run(data, width, count, |run, start, length| match run {
        Run::Repeated(value) => values[start..start + length].fill(value),
        Run::Packed(bytes) => unpack(bytes, values[start..start + length.next_multiple_of(8)].as_chunks_mut().0),
    })?;
    values.truncate(count);
    Some(values)
}

fn unpack<const WIDTH: usize>(mut bytes: &[u8], groups: &mut [[u32; 8]]) {
    for group in groups {
        let mut padded;
        let window = match bytes.first_chunk::<GROUP_WINDOW>() {
            Some(window) => window,
            None => {
                padded = [0; GROUP_WINDOW];
                padded[..bytes.len()].copy_from_slice(bytes);
                &padded
            }
        };
        for (index, value) in group.iter_mut().enumerate() {
            let bit = index * WIDTH;
            let word = window[bit / 8..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word));
            *value = (word >> (bit % 8) & ((1 << WIDTH) - 1)) as u32;
        }
        bytes = bytes.get(WIDTH..).unwrap_or_default();
    }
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
    fn damaged_data_is_refused() {
        assert_eq!(integers(&[3, 0xff], 3, 8), None);
        assert_eq!(integers(&[2, 1], 33, 1), None);
        assert!(bits(&[0xff; 9], 8).is_none());
    }
}
