//! Snappy's raw format, tuned for Parquet pages.
//!
//! The `snap` crate needs its output zeroed first, and takes a branch for each element, of which a dictionary of numbers
//! has two for every value. This takes a short literal and the copy after it in one step.

use bytes::Bytes;
use parquet::column::page::Page;

use super::hybrid::varint;

/// The room that one quick step may read or write.
const STEP: usize = 32;
/// No element makes more than 64 bytes out of 3.
const MAX_RATIO: usize = 22;

const LITERAL: usize = 0;

/// For the tag of a copy: its length, a mask for the offset in the next two bytes, and the offset's bits in the tag.
/// Other tags have a length that no quick step takes.
static COPIES: [(u8, u16, u16); 256] = {
    let mut table = [(u8::MAX, 0, 0); 256];
    let mut tag = 0;
    while tag < 256 {
        match tag & 3 {
            1 => table[tag] = ((tag >> 2 & 7) as u8 + 4, 0xff, (tag as u16 >> 5) << 8),
            2 => table[tag] = ((tag >> 2) as u8 + 1, 0xffff, 0),
            _ => {}
        }
        tag += 1;
    }
    table
};

/// Decompresses a page that was read as it is stored. `None` if it is damaged.
pub fn decompress_page(page: &mut Page) -> Option<()> {
    let (buffer, levels) = match page {
        Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0),
        Page::DataPageV2 { is_compressed: false, .. } => return Some(()),
        Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
            (buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)
        }
    };
    if buffer.len() != levels {
        *buffer = decompress(buffer, levels)?;
    }
    Some(())
}

/// The first `plain` bytes are not compressed.
fn decompress(stored: &Bytes, plain: usize) -> Option<Bytes> {
    let (plain, mut elements) = stored.split_at_checked(plain)?;
    let length = varint(&mut elements)?;
    // Packed keys seldom compress, and are then one long literal, which needs no copy.
    if let ([], [0xf4, low, high, literal @ ..]) = (plain, elements)
        && usize::from(u16::from_le_bytes([*low, *high])) + 1 == length
        && literal.len() == length
    {
        return Some(stored.slice_ref(literal));
    }
    let mut out = plain.to_vec();
    append(elements, length, &mut out)?;
    Some(out.into())
}

/// Appends the `length` bytes that `elements` stand for to `out`.
fn append(mut elements: &[u8], length: usize, out: &mut Vec<u8>) -> Option<()> {
    (length / MAX_RATIO <= elements.len()).then(|| out.reserve_exact(length + STEP))?;
    let end = out.len() + length;
    loop {
        elements = quick_steps(elements, out);
        let Some(&tag) = elements.split_off_first() else { return (out.len() == end).then_some(()) };
        let tag = usize::from(tag);
        let mut number = |bytes: usize| {
            Some(elements.split_off(..bytes)?.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte)))
        };
        let (mut length, offset) = match tag & 3 {
            LITERAL => {
                let last = if tag >> 2 < 60 { tag >> 2 } else { number((tag >> 2) - 59)? };
                out.extend_from_slice(elements.split_off(..=last)?);
                continue;
            }
            1 => ((tag >> 2 & 7) + 4, tag >> 5 << 8 | number(1)?),
            2 => ((tag >> 2) + 1, number(2)?),
            _ => ((tag >> 2) + 1, number(4)?),
        };
        let start = out.len().checked_sub(offset).filter(|_| offset > 0 && out.len() + length <= end)?;
        while length > 0 {
            let part = length.min(out.len() - start);
            out.extend_from_within(start..start + part);
            length -= part;
        }
    }
}

/// Takes literals and copies of up to 16 bytes, for as long as there is room to move 16 whatever their length.
#[expect(unsafe_code)]
fn quick_steps<'a>(mut elements: &'a [u8], out: &mut Vec<u8>) -> &'a [u8] {
    let (bytes, mut done, capacity) = (out.as_mut_ptr(), out.len(), out.capacity());
    while let Some(step) = elements.first_chunk::<STEP>()
        && done + STEP <= capacity
    {
        let (tag, mut used) = (usize::from(step[0]), 0);
        if tag & 3 == LITERAL {
            if tag >> 2 >= 16 {
                break;
            }
            // SAFETY: there is room for 32 bytes at `done`.
            unsafe { bytes.add(done).copy_from_nonoverlapping(step[1..17].as_ptr(), 16) };
            (done, used) = (done + (tag >> 2) + 1, (tag >> 2) + 2);
        }
        let tag = usize::from(step[used]);
        let (length, mask, high) = COPIES[tag];
        let offset = usize::from(u16::from_le_bytes([step[used + 1], step[used + 2]]) & mask | high);
        let length = usize::from(length);
        if length > offset.min(16) || offset > done {
            elements = &elements[used..];
            break;
        }
        // SAFETY: there is still room for 16 bytes at `done`, and the source starts before it. The `length` bytes that
        // count lie before `done`, and so are written already; `copy_from` allows the rest to overlap or be unwritten.
        unsafe { bytes.add(done).copy_from(bytes.add(done - offset), 16) };
        done += length;
        elements = &elements[used + (tag & 3) + 1..];
    }
    // SAFETY: every byte up to `done` was written above, or was there before.
    unsafe { out.set_len(done) };
    elements
}

#[cfg(test)]
mod tests {
    use rand::{RngCore, SeedableRng};

    use super::*;

    #[test]
    fn agrees_with_the_library_on_whole_and_damaged_data() {
        let mut random = rand::rngs::StdRng::seed_from_u64(1);
        for round in 0..400 {
            let (mask, repeats) = (u64::MAX >> (round % 64), round % 3 * 9 + 1);
            let values = (0..round).flat_map(|_| (random.next_u64() & mask).to_le_bytes().repeat(repeats));
            let mut stored = snap::raw::Encoder::new().compress_vec(&values.collect::<Vec<_>>()).unwrap();
            for _ in 0..5 {
                let expected = snap::raw::Decoder::new().decompress_vec(&stored).ok();
                assert_eq!(decompress(&stored.clone().into(), 0).map(Vec::from), expected);
                let place = random.next_u32() as usize % stored.len();
                stored[place] ^= 1 << (random.next_u32() % 7);
            }
        }
    }
}
