//! Everyday decimals, dates and timestamps as Thrift strings. Most of the time of a large fetch goes here, so digits are
//! made eight at a time in a register, and copied in pieces of a fixed size. Each function declines what is unusual.

use chrono::{Datelike, NaiveDate};

const MICROS_PER_SECOND: i64 = 1_000_000;
const SECONDS_PER_DAY: i64 = 86_400;
const EIGHT_DIGITS: u64 = 100_000_000;
const ZEROS: u64 = u64::from_le_bytes(*b"00000000");

/// Writes a decimal whose scale is under 16 and whose unscaled value has up to 16 digits.
#[inline]
pub fn write_decimal(unscaled: i128, scale: u8, out: &mut Vec<u8>) -> Option<()> {
    let magnitude = u64::try_from(unscaled.unsigned_abs()).ok().filter(|value| *value < EIGHT_DIGITS * EIGHT_DIGITS)?;
    let scale = u32::from(scale);
    let last_whole = 15_u32.checked_sub(scale)?;
    let high = if magnitude < EIGHT_DIGITS { 0 } else { digits(magnitude / EIGHT_DIGITS) };
    let values = u128::from(high) | u128::from(digits(magnitude % EIGHT_DIGITS)) << 64;
    let leading_zeros = (values.trailing_zeros() / 8).min(last_whole);
    let text = values | u128::from(ZEROS) | u128::from(ZEROS) << 64;
    let whole = last_whole + 1 - leading_zeros;
    let length = u32::from(unscaled < 0) + whole + u32::from(scale > 0) + scale;
    out.extend_from_slice(&length.to_be_bytes());
    if unscaled < 0 {
        out.push(b'-');
    }
    write_first(whole, text >> (8 * leading_zeros), out);
    if scale > 0 {
        write_first(1 + scale, text >> (8 * last_whole) & !0xff | u128::from(b'.'), out);
    }
    Some(())
}

/// Writes a date in the years 0 to 9999.
#[inline]
pub fn write_date(days: i32, out: &mut Vec<u8>) -> Option<()> {
    write_first(14, u128::from(10_u32.swap_bytes()) | date(days)? << 32, out);
    Some(())
}

/// Writes a local time in the years 0 to 9999, without trailing zeros in its fraction.
#[inline]
pub fn write_timestamp(micros: i64, out: &mut Vec<u8>) -> Option<()> {
    let (seconds, fraction) = (micros.div_euclid(MICROS_PER_SECOND), micros.rem_euclid(MICROS_PER_SECOND));
    let date = date(i32::try_from(seconds.div_euclid(SECONDS_PER_DAY)).ok()?)?;
    let second = seconds.rem_euclid(SECONDS_PER_DAY).cast_unsigned();
    let time = digits(second / 3600 * 10_000 + second / 60 % 60 * 100 + second % 60) | ZEROS;
    let [_, _, h1, h2, m1, m2, s1, s2] = time.to_le_bytes();
    // The six digits lie between two zeros. The first becomes the point.
    let fraction = digits(fraction.cast_unsigned() * 10);
    let fraction_length = 8 - fraction.leading_zeros() / 8;
    write_first(14, u128::from((19 + fraction_length).swap_bytes()) | date << 32, out);
    out.extend_from_slice(&[b' ', h1, h2, b':', m1, m2, b':', s1, s2]);
    write_first(fraction_length, u128::from((fraction | ZEROS) & !0xff | u64::from(b'.')), out);
    Some(())
}

/// The ten bytes of `2024-01-02`.
#[inline]
fn date(days: i32) -> Option<u128> {
    let date = NaiveDate::from_epoch_days(days)?;
    let year = u32::try_from(date.year()).ok().filter(|year| *year <= 9999)?;
    let text = u128::from(digits((year * 10_000 + date.month() * 100 + date.day()).into()) | ZEROS);
    let dash = u128::from(b'-');
    Some(text & 0xffff_ffff | dash << 32 | (text >> 32 & 0xffff) << 40 | dash << 56 | text >> 48 << 64)
}

/// The eight digits of a number under 10^8, a byte for each, the first in the lowest byte. The number is split in two
/// lanes, then four, then eight; each multiplication and shift divides all the lanes at once.
#[inline]
fn digits(number: u64) -> u64 {
    let fours = (number / 10_000) | ((number % 10_000) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x7f_0000_007f;
    let twos = hundreds | ((fours - hundreds * 100) << 16);
    let tens = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | ((twos - tens * 10) << 8)
}

/// Writes the lowest `count` bytes of `bytes`.
#[inline]
pub fn write_first(count: u32, bytes: u128, out: &mut Vec<u8>) {
    let end = out.len() + count as usize;
    out.extend_from_slice(&bytes.to_le_bytes());
    out.truncate(end);
}

#[cfg(test)]
mod tests {
    use firesteel_common::settings::Zone;
    use firesteel_functions::{cast, datetime};
    use firesteel_thrift::{Reader, Wire};

    use super::*;

    /// Checks that the quick form, where there is one, is the general one. Says whether there is one.
    fn agree(quick: impl Fn(&mut Vec<u8>) -> Option<()>, general: impl Fn(&mut String)) -> bool {
        let (mut bytes, mut expected) = (Vec::new(), String::new());
        if quick(&mut bytes).is_none() {
            assert!(bytes.is_empty());
            return false;
        }
        general(&mut expected);
        let mut reader = Reader(&bytes);
        assert_eq!(String::read(&mut reader).unwrap(), expected);
        assert!(reader.0.is_empty());
        true
    }

    #[test]
    fn decimals() {
        let edges = (0..20).flat_map(|power| [-1, 0, 1].map(|step| 10_i128.pow(power) + step));
        for value in edges.chain((0..34).map(|power| 3_i128.pow(power))).flat_map(|value| [value, -value]) {
            for scale in 0..20 {
                let quick =
                    agree(|out| write_decimal(value, scale, out), |out| cast::text::write_decimal(value, scale, out));
                assert_eq!(quick, scale < 16 && value.abs() < 10_i128.pow(16));
            }
        }
    }

    #[test]
    fn dates() {
        for days in (-720_000..2_940_000).step_by(97).chain([i32::MIN, -719_529, -719_528, 2_932_896, 2_932_897]) {
            let quick = agree(|out| write_date(days, out), |out| datetime::text::write_date(days, out));
            assert_eq!(quick, (-719_528..=2_932_896).contains(&days));
        }
    }

    #[test]
    fn timestamps() {
        for seconds in (-62_000_000_000..250_000_000_000_i64).step_by(99_999_989) {
            for micros in [0, 1, 10, 120_000, 500_000, 999_999].map(|fraction| seconds * MICROS_PER_SECOND + fraction) {
                let general = |out: &mut String| datetime::text::write_timestamp(micros, Zone::UTC, out);
                assert!(agree(|out| write_timestamp(micros, out), general));
            }
        }
    }
}
