//! Everyday decimals, dates and timestamps as Thrift strings. Much of the time of a large fetch goes here, so digits are
//! made eight at a time in a register, and copied in pieces of a fixed size. Each function writes at the start of a
//! [`Slot`] and gives the bytes that count, or declines what is unusual.

const MICROS_PER_SECOND: i64 = 1_000_000;
const SECONDS_PER_DAY: i64 = 86_400;
const EIGHT_DIGITS: u64 = 100_000_000;
const ZEROS: u64 = u64::from_le_bytes(*b"00000000");

/// The years 0 to 9999, in days since 1970.
const FOUR_DIGIT_YEARS: std::ops::RangeInclusive<i32> = -719_528..=2_932_896;

pub const SLOT_BYTES: usize = 40;

/// Room for the longest value, and for the padding of its last piece.
pub type Slot = [u8; SLOT_BYTES];

/// Writes a decimal whose scale is under 16 and whose unscaled value has up to 16 digits.
#[inline]
pub fn write_decimal(unscaled: i128, scale: u8, slot: &mut Slot) -> Option<usize> {
    let unscaled = i64::try_from(unscaled).ok()?;
    let (magnitude, scale) = (unscaled.unsigned_abs(), usize::from(scale));
    let start = 4 + usize::from(unscaled < 0);
    slot[4] = b'-';
    // Writes the digits before the point, and then over their end the point and the rest.
    macro_rules! lay_out {
        ($values:expr, $word:ty) => {{
            let values: $word = $values;
            let last_whole = size_of::<$word>() - 1 - scale;
            let leading_zeros = (values.trailing_zeros() as usize / 8).min(last_whole);
            let text = values | <$word>::MAX / 0xff * <$word>::from(b'0');
            let point = start + last_whole + 1 - leading_zeros;
            put(slot, start, (text >> (8 * leading_zeros)).to_le_bytes());
            put(slot, point, (text >> (8 * last_whole) & !0xff | <$word>::from(b'.')).to_le_bytes());
            point
        }};
    }
    let point = if magnitude < EIGHT_DIGITS && scale < 8 {
        lay_out!(digits(magnitude), u64)
    } else if magnitude < EIGHT_DIGITS * EIGHT_DIGITS && scale < 16 {
        lay_out!(
            u128::from(digits(magnitude / EIGHT_DIGITS)) | u128::from(digits(magnitude % EIGHT_DIGITS)) << 64,
            u128
        )
    } else {
        return None;
    };
    Some(finish(slot, point + usize::from(scale > 0) + scale))
}

/// Writes a date in the years 0 to 9999.
#[inline]
pub fn write_date(days: i32, slot: &mut Slot) -> Option<usize> {
    if !FOUR_DIGIT_YEARS.contains(&days) {
        return None;
    }
    // Counted from the 1st of March of the year -400, a leap day is the last day of its year and of its century.
    let quarter_days = 4 * (days + 719_468 + 146_097).cast_unsigned() + 3;
    let (century, in_century) = (quarter_days / 146_097, (quarter_days % 146_097) | 3);
    let since_march = (in_century % 1461 / 4) as usize;
    let year = (100 * century + in_century / 1461 + u32::from(since_march >= MARCH_TO_JANUARY) - 400) as usize;
    put(slot, 4, PAIRS[year / 100]);
    put(slot, 6, PAIRS[year % 100]);
    put(slot, 8, MONTH_AND_DAY[since_march]);
    Some(finish(slot, 14))
}

/// Writes a local time in the years 0 to 9999, without trailing zeros in its fraction.
#[inline]
pub fn write_timestamp(micros: i64, slot: &mut Slot) -> Option<usize> {
    let (seconds, fraction) = (micros.div_euclid(MICROS_PER_SECOND), micros.rem_euclid(MICROS_PER_SECOND));
    write_date(i32::try_from(seconds.div_euclid(SECONDS_PER_DAY)).ok()?, slot)?;
    let second = seconds.rem_euclid(SECONDS_PER_DAY) as usize;
    let [[h1, h2], [m1, m2], [s1, s2]] = [PAIRS[second / 3600], PAIRS[second / 60 % 60], PAIRS[second % 60]];
    put(slot, 14, [b' ', h1, h2, b':', m1, m2, b':', s1, s2]);
    // The six digits lie between two zeros. The first becomes the point.
    let fraction = digits(fraction.cast_unsigned() * 10);
    put(slot, 23, ((fraction | ZEROS) & !0xff | u64::from(b'.')).to_le_bytes());
    Some(finish(slot, 23 + 8 - fraction.leading_zeros() as usize / 8))
}

#[inline]
pub fn put<const N: usize>(slot: &mut Slot, at: usize, bytes: [u8; N]) {
    slot[at..at + N].copy_from_slice(&bytes);
}

/// Puts the length before a text that ends at `end`.
#[inline]
pub fn finish(slot: &mut Slot, end: usize) -> usize {
    put(slot, 0, (end as u32 - 4).to_be_bytes());
    end
}

/// `00` to `99`.
static PAIRS: [[u8; 2]; 100] = {
    let (mut table, mut number) = ([[0; 2]; 100], 0_usize);
    while number < table.len() {
        table[number] = pair(number);
        number += 1;
    }
    table
};

const MARCH_TO_JANUARY: usize = 306;

/// `-03-01` to `-02-29`, padded. From March on, every five months have 153 days.
static MONTH_AND_DAY: [[u8; 8]; 366] = {
    let (mut table, mut day) = ([[0; 8]; 366], 0_usize);
    while day < table.len() {
        let month = (5 * day + 2) / 153;
        let ([m1, m2], [d1, d2]) = (pair((month + 2) % 12 + 1), pair(day - (153 * month + 2) / 5 + 1));
        table[day] = [b'-', m1, m2, b'-', d1, d2, 0, 0];
        day += 1;
    }
    table
};

const fn pair(number: usize) -> [u8; 2] {
    [b'0' + (number / 10) as u8, b'0' + (number % 10) as u8]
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

#[cfg(test)]
mod tests {
    use firesteel_common::settings::Zone;
    use firesteel_functions::{cast, datetime};
    use firesteel_thrift::{Reader, Wire};

    use super::*;

    /// Checks that the quick form, where there is one, is the general one. Says whether there is one.
    fn agree(quick: impl Fn(&mut Slot) -> Option<usize>, general: impl Fn(&mut String)) -> bool {
        let (mut bytes, mut expected) = ([0; SLOT_BYTES], String::new());
        let Some(length) = quick(&mut bytes) else { return false };
        general(&mut expected);
        let mut reader = Reader(&bytes[..length]);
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
            assert_eq!(quick, FOUR_DIGIT_YEARS.contains(&days));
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
