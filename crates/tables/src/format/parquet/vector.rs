//! The inner loops of decoding dictionary keys. Each has a form for AVX2, chosen at run time, and one for any processor.
//!
//! Both work on groups of eight keys, and may write a whole group where fewer keys are wanted.

use arrow::buffer::BooleanBuffer;

/// Eight values of 32 bits, and room to read a whole word at the last of them.
const GROUP_WINDOW: usize = 40;

type Unpack = fn(&[u8], &mut [[u32; 8]]);

/// What unpacks values of `width` bits. Bytes that are missing at the end count as zeros.
pub fn unpacker(width: usize) -> Option<Unpack> {
    macro_rules! unpackers {
        ($($width:literal)+) => { [$(unpack::<$width> as Unpack),+] };
    }
    const UNPACKERS: [Unpack; 33] =
        unpackers!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32);
    UNPACKERS.get(width).copied()
}

fn unpack<const WIDTH: usize>(bytes: &[u8], groups: &mut [[u32; 8]]) {
    #[cfg(target_arch = "x86_64")]
    if WIDTH <= avx2::MAX_WIDTH && avx2::is_present() {
        // SAFETY: the processor has the instructions.
        #[expect(unsafe_code)]
        return unsafe { avx2::unpack::<WIDTH>(bytes, groups) };
    }
    unpack_anywhere::<WIDTH>(bytes, groups);
}

fn unpack_anywhere<const WIDTH: usize>(bytes: &[u8], groups: &mut [[u32; 8]]) {
    for_each_group::<WIDTH>(bytes, groups, |window| {
        std::array::from_fn(|index| {
            let bit = index * WIDTH;
            let word = window[bit / 8..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word));
            (word >> (bit % 8) & ((1 << WIDTH) - 1)) as u32
        })
    });
}

#[inline(always)]
fn for_each_group<const WIDTH: usize>(
    mut bytes: &[u8],
    groups: &mut [[u32; 8]],
    decode: impl Fn(&[u8; GROUP_WINDOW]) -> [u32; 8],
) {
    for group in groups {
        let mut padded;
        let window = match bytes.first_chunk() {
            Some(window) => window,
            None => {
                padded = [0; GROUP_WINDOW];
                padded[..bytes.len()].copy_from_slice(bytes);
                &padded
            }
        };
        *group = decode(window);
        bytes = bytes.get(WIDTH..).unwrap_or_default();
    }
}

pub fn greatest(keys: &[u32]) -> u32 {
    #[cfg(target_arch = "x86_64")]
    if avx2::is_present() {
        // SAFETY: the processor has the instructions.
        #[expect(unsafe_code)]
        return unsafe { avx2::greatest(keys) };
    }
    greatest_anywhere(keys)
}

#[inline(always)]
fn greatest_anywhere(keys: &[u32]) -> u32 {
    keys.iter().fold(0, |greatest, &key| greatest.max(key))
}

/// For each byte, how many of its bits are set below each place.
static RANKS: [[u32; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut index = 0;
    while index < 256 * 8 {
        table[index / 8][index % 8] = ((index / 8) & ((1 << (index % 8)) - 1)).count_ones();
        index += 1;
    }
    table
};

/// Moves each of `keys` to the next row that is `present`. The other rows get one of the keys, or 0.
pub fn spread(mut keys: Vec<u32>, present: &BooleanBuffer) -> Vec<u32> {
    keys.extend([0; 8]);
    #[cfg(target_arch = "x86_64")]
    if avx2::is_present() {
        // SAFETY: the processor has the instructions.
        #[expect(unsafe_code)]
        return unsafe { avx2::spread(&keys, present) };
    }
    spread_anywhere(&keys, present)
}

fn spread_anywhere(keys: &[u32], present: &BooleanBuffer) -> Vec<u32> {
    spread_by(keys, present, |next, ranks| ranks.map(|rank| next[rank as usize % 8]))
}

#[inline(always)]
fn spread_by(mut keys: &[u32], present: &BooleanBuffer, pick: impl Fn(&[u32; 8], &[u32; 8]) -> [u32; 8]) -> Vec<u32> {
    let mut groups = Vec::with_capacity(present.len().div_ceil(8));
    groups.extend(present.sliced().iter().take(present.len().div_ceil(8)).map(|&byte| {
        let group = keys.first_chunk().map_or([0; 8], |next| pick(next, &RANKS[usize::from(byte)]));
        keys = keys.get(byte.count_ones() as usize..).unwrap_or_default();
        group
    }));
    let mut rows = groups.into_flattened();
    rows.truncate(present.len());
    rows
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use arrow::buffer::BooleanBuffer;
    use bytemuck::cast;

    /// A wider value may reach into a fifth byte.
    pub const MAX_WIDTH: usize = 25;

    pub fn is_present() -> bool {
        is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt")
    }

    /// Each half of a register takes the bytes of four values. A shuffle gives each value its own four bytes.
    #[target_feature(enable = "avx2,popcnt")]
    pub fn unpack<const WIDTH: usize>(bytes: &[u8], groups: &mut [[u32; 8]]) {
        let second_half = WIDTH / 2;
        let first_byte = |value: usize| (value * WIDTH / 8 - value / 4 * second_half) as u32;
        let places: [u32; 8] = std::array::from_fn(|value| first_byte(value) * 0x0101_0101 + 0x0302_0100);
        let shifts: [u32; 8] = std::array::from_fn(|value| (value * WIDTH % 8) as u32);
        let mask = _mm256_set1_epi32(((1_u64 << WIDTH) - 1) as i32);
        super::for_each_group::<WIDTH>(bytes, groups, |window| {
            let half = |start: usize| cast(window[start..].first_chunk::<16>().copied().unwrap_or_default());
            let words = _mm256_shuffle_epi8(_mm256_set_m128i(half(second_half), half(0)), cast(places));
            cast(_mm256_and_si256(_mm256_srlv_epi32(words, cast(shifts)), mask))
        });
    }

    #[target_feature(enable = "avx2,popcnt")]
    pub fn greatest(keys: &[u32]) -> u32 {
        super::greatest_anywhere(keys)
    }

    #[target_feature(enable = "avx2,popcnt")]
    pub fn spread(keys: &[u32], present: &BooleanBuffer) -> Vec<u32> {
        super::spread_by(keys, present, |next, ranks| cast(_mm256_permutevar8x32_epi32(cast(*next), cast(*ranks))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_is_unpacked() {
        let bytes: Vec<u8> = (0..300_u32).map(|index| (index * index * 37 + index / 3) as u8).collect();
        let value = |width: usize, index: usize| {
            let bit = |bit: usize| u32::from(bytes[bit / 8] >> (bit % 8) & 1);
            (0..width).map(|place| bit(index * width + place) << place).sum::<u32>()
        };
        let check = |width: usize, unpack: Unpack| {
            let mut groups = [[0; 8]; 9];
            unpack(&bytes[..9 * width], &mut groups);
            assert_eq!(groups.as_flattened(), (0..72).map(|index| value(width, index)).collect::<Vec<_>>());
        };
        (0..=32).for_each(|width| check(width, unpacker(width).unwrap()));
        check(13, unpack_anywhere::<13>);
    }

    #[test]
    fn keys_go_to_the_rows_that_are_present() {
        let present = BooleanBuffer::collect_bool(101, |row| row % 7 != 3 && row / 20 != 2);
        let keys: Vec<_> = present.set_indices_u32().collect();
        for rows in [spread(keys.clone(), &present), spread_anywhere(&[&keys[..], &[0; 8]].concat(), &present)] {
            assert!(rows.len() == 101 && keys.iter().all(|&row| rows[row as usize] == row));
        }
    }
}
