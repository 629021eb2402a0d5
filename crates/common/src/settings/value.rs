//! The kinds of value that a setting takes, read as Spark reads them.

use std::time::Duration;

pub trait Value: Sized {
    /// On failure, says what is expected, to follow the word "give".
    fn parse(text: &str) -> Result<Self, String>;
}

impl Value for String {
    fn parse(text: &str) -> Result<Self, String> {
        Ok(text.to_owned())
    }
}

impl Value for bool {
    fn parse(text: &str) -> Result<Self, String> {
        text.trim().to_ascii_lowercase().parse().map_err(|_| "true or false".to_owned())
    }
}

macro_rules! number {
    ($($kind:ty: $expected:literal),+) => {$(
        impl Value for $kind {
            fn parse(text: &str) -> Result<Self, String> {
                text.trim().parse().map_err(|_| $expected.to_owned())
            }
        }
    )+};
}

number!(
    i64: "a whole number",
    usize: "a whole number, 0 or more",
    std::num::NonZeroUsize: "a whole number, 1 or more",
    u16: "a whole number from 0 to 65535",
    f64: "a number"
);

/// Unset where the text is empty.
impl<T: Value> Value for Option<T> {
    fn parse(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() { Ok(None) } else { T::parse(text).map(Some) }
    }
}

/// A comma-separated list.
impl<T: Value> Value for Vec<T> {
    fn parse(text: &str) -> Result<Self, String> {
        text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(T::parse).collect()
    }
}

/// One of a few words.
pub trait Choice: Copy + 'static {
    const WORDS: &[(&str, Self)];
}

impl<T: Choice> Value for T {
    fn parse(text: &str) -> Result<Self, String> {
        let found = T::WORDS.iter().find(|(word, _)| word.eq_ignore_ascii_case(text.trim()));
        found.map(|(_, value)| *value).ok_or_else(|| {
            let words: Vec<_> = T::WORDS.iter().map(|(word, _)| *word).collect();
            format!("one of {}", words.join(", "))
        })
    }
}

/// A size such as `512m` or `8GB`. A bare number counts units of `1 << SHIFT` bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bytes<const SHIFT: u32 = 0>(pub u64);

impl<const SHIFT: u32> Value for Bytes<SHIFT> {
    fn parse(text: &str) -> Result<Self, String> {
        let size = scaled(text, |unit| match unit {
            "" => Some(1 << SHIFT),
            "b" => Some(1),
            "k" | "kb" => Some(1 << 10),
            "m" | "mb" => Some(1 << 20),
            "g" | "gb" => Some(1 << 30),
            "t" | "tb" => Some(1 << 40),
            "p" | "pb" => Some(1 << 50),
            _ => None,
        });
        size.map(Self).ok_or_else(|| "a size: a whole number and a unit, such as 512m or 8g".to_owned())
    }
}

/// A length of time such as `30s` or `2h`. A bare number counts milliseconds. Zero or less means none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Millis(pub Option<Duration>);

/// As [`Millis`], but a bare number counts seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seconds(pub Option<Duration>);

impl Value for Millis {
    fn parse(text: &str) -> Result<Self, String> {
        duration(text, 1).map(Self)
    }
}

impl Value for Seconds {
    fn parse(text: &str) -> Result<Self, String> {
        duration(text, 1000).map(Self)
    }
}

fn duration(text: &str, bare_millis: u64) -> Result<Option<Duration>, String> {
    let negative = text.trim().strip_prefix('-');
    let millis = scaled(negative.unwrap_or(text), |unit| match unit {
        "" | "l" => Some(bare_millis),
        "ms" | "msec" => Some(1),
        "s" | "sec" | "seconds" => Some(1000),
        "m" | "min" | "minutes" => Some(60_000),
        "h" | "hour" | "hours" => Some(3_600_000),
        "d" | "day" | "days" => Some(86_400_000),
        _ => None,
    });
    let millis = millis.ok_or_else(|| "a time: a whole number and a unit, such as 30s or 2h".to_owned())?;
    Ok((millis > 0 && negative.is_none()).then(|| Duration::from_millis(millis)))
}

fn scaled(text: &str, unit_size: impl Fn(&str) -> Option<u64>) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    number.parse::<u64>().ok()?.checked_mul(unit_size(unit)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes() {
        assert_eq!(Bytes::<0>::parse(" 128M "), Ok(Bytes(128 << 20)));
        assert_eq!(Bytes::<20>::parse("512"), Ok(Bytes(512 << 20)));
        for bad in ["1.5g", "-1", "g", "8 g", "99999999999p"] {
            assert!(Bytes::<0>::parse(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn times() {
        assert_eq!(Seconds::parse("2"), Ok(Seconds(Some(Duration::from_secs(2)))));
        assert_eq!(Millis::parse("2min"), Ok(Millis(Some(Duration::from_secs(120)))));
        assert_eq!(Millis::parse("-1"), Ok(Millis(None)));
    }
}
