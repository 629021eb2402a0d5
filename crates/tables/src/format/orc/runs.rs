//! ORC's run-length encodings, of bytes, of bits and of integers (version 2).

use arrow::buffer::BooleanBuffer;

const MAX_INTEGER_RUN: usize = 512;
/// Whole bytes or their halves. Packing more tightly would hide the patterns that the codec finds.
const WIDTHS: [(u32, u8); 11] =
    [(1, 0), (2, 1), (4, 3), (8, 7), (16, 15), (24, 23), (32, 27), (40, 28), (48, 29), (56, 30), (64, 31)];

const DIRECT: u8 = 1 << 6;
const DELTA: u8 = 3 << 6;

pub fn bytes(values: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    let literals = |values: &[u8], out: &mut Vec<u8>| {
        for run in values.chunks(128) {
            out.push((run.len() as u8).wrapping_neg());
            out.extend_from_slice(run);
        }
    };
    let (mut start, mut end) = (0, 0);
    for run in values.chunk_by(u8::eq).flat_map(|run| run.chunks(130)) {
        if run.len() >= 3 {
            literals(&values[start..end], &mut out);
            out.extend([run.len() as u8 - 3, run[0]]);
            start = end + run.len();
        }
        end += run.len();
    }
    literals(&values[start..], &mut out);
    out
}

pub fn bits(values: &BooleanBuffer) -> Vec<u8> {
    let packed = values.sliced();
    bytes(&packed.iter().take(values.len().div_ceil(8)).map(|byte| byte.reverse_bits()).collect::<Vec<_>>())
}

pub fn signed(values: &[i64]) -> Vec<u8> {
    integers(values, zigzag)
}

pub fn unsigned(values: &[i64]) -> Vec<u8> {
    integers(values, i64::cast_unsigned)
}

fn zigzag(value: i64) -> u64 {
    (value << 1 ^ value >> 63).cast_unsigned()
}

/// A decimal's digits: zigzag, seven bits at a time.
pub fn push_decimal(value: i128, out: &mut Vec<u8>) {
    push_varint((value << 1 ^ value >> 127).cast_unsigned(), out);
}

fn push_varint(mut value: u128, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

fn integers(values: &[i64], encode: impl Fn(i64) -> u64 + Copy) -> Vec<u8> {
    let mut out = Vec::with_capacity(values.len());
    for block in values.chunks(MAX_INTEGER_RUN) {
        // A delta run takes its direction from its first step, so equal values at the start go apart.
        let leading = block.iter().take_while(|value| **value == block[0]).count();
        if leading < block.len() && is_monotonic(&block[leading - 1..]) {
            push_repeat(&block[..leading - 1], encode, &mut out);
            push_delta(&block[leading - 1..], encode, &mut out);
            continue;
        }
        let (mut start, mut end) = (0, 0);
        for run in block.chunk_by(i64::eq) {
            if run.len() >= 3 && (run.len() >= 12 || encode(run[0]) > 0xff) {
                push_direct(&block[start..end], encode, &mut out);
                push_repeat(run, encode, &mut out);
                start = end + run.len();
            }
            end += run.len();
        }
        push_direct(&block[start..], encode, &mut out);
    }
    out
}

/// Readers add the steps in the column's own width, so the whole span must fit the narrowest one that holds the ends.
fn is_monotonic(values: &[i64]) -> bool {
    let [first, _, .., last] = *values else { return false };
    let widest = first.unsigned_abs().max(last.unsigned_abs());
    let limit =
        [i16::MAX as u64, i32::MAX as u64].into_iter().find(|limit| widest <= limit + 1).unwrap_or(i64::MAX as u64);
    first.abs_diff(last) <= limit && (values.is_sorted() || values.is_sorted_by(|a, b| a >= b))
}

fn push_header(kind: u8, width_code: u8, length: usize, out: &mut Vec<u8>) {
    out.extend([kind | width_code << 1 | ((length - 1) >> 8) as u8, (length - 1) as u8]);
}

fn push_direct(values: &[i64], encode: impl Fn(i64) -> u64 + Copy, out: &mut Vec<u8>) {
    if !values.is_empty() {
        let encoded = values.iter().map(|value| encode(*value));
        let (width, code) = width_of(encoded.clone().fold(0, |all, value| all | value));
        push_header(DIRECT, code, values.len(), out);
        pack(encoded, width, out);
    }
}

fn push_repeat(run: &[i64], encode: impl Fn(i64) -> u64 + Copy, out: &mut Vec<u8>) {
    match run.len() {
        ..3 => push_direct(run, encode, out),
        3..=10 => {
            let value = encode(run[0]);
            let size = width_of(value).0.div_ceil(8) as usize;
            out.push(((size - 1) << 3 | (run.len() - 3)) as u8);
            out.extend_from_slice(&value.to_be_bytes()[8 - size..]);
        }
        _ => push_delta(run, encode, out),
    }
}

/// At least three values, which are all equal, or else monotonic with a first step that is not zero.
fn push_delta(values: &[i64], encode: impl Fn(i64) -> u64, out: &mut Vec<u8>) {
    let first_step = values[1] - values[0];
    let steps = values[1..].windows(2).map(|pair| pair[0].abs_diff(pair[1]));
    let fixed = steps.clone().all(|step| step == first_step.unsigned_abs());
    // The code of one bit means a fixed step here, so two bits is the least.
    let (width, code) = width_of(steps.clone().fold(2, |all, step| all | step));
    push_header(DELTA, if fixed { 0 } else { code }, values.len(), out);
    push_varint(encode(values[0]).into(), out);
    push_varint(zigzag(first_step).into(), out);
    if !fixed {
        pack(steps, width, out);
    }
}

fn width_of(largest: u64) -> (u32, u8) {
    WIDTHS[WIDTHS.partition_point(|(width, _)| *width < u64::BITS - largest.leading_zeros())]
}

/// Most significant bit first, padded to a whole byte.
fn pack(values: impl Iterator<Item = u64>, width: u32, out: &mut Vec<u8>) {
    let (mut pending, mut bits) = (0_u128, 0);
    for value in values {
        pending = pending << width | u128::from(value);
        bits += width;
        if bits >= 64 {
            bits -= 64;
            out.extend_from_slice(&((pending >> bits) as u64).to_be_bytes());
        }
    }
    out.extend_from_slice(&((pending << (64 - bits)) as u64).to_be_bytes()[..bits.div_ceil(8) as usize]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_the_examples_in_the_specification() {
        assert_eq!(unsigned(&[10_000; 5]), [0x0a, 0x27, 0x10]);
        assert_eq!(
            unsigned(&[23713, 43806, 57005, 48879]),
            [0x5e, 0x03, 0x5c, 0xa1, 0xab, 0x1e, 0xde, 0xad, 0xbe, 0xef]
        );
        assert_eq!(unsigned(&[2, 3, 5, 7, 11, 13, 17, 19, 23, 29]), [0xc6, 0x09, 0x02, 0x02, 0x22, 0x42, 0x42, 0x46]);
        assert_eq!(bytes(&[0; 100]), [0x61, 0x00]);
        assert_eq!(bytes(&[0x44, 0x45]), [0xfe, 0x44, 0x45]);
    }
}
