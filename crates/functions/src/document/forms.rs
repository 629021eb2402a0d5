//! How single values are spelt in CSV, JSON and XML, by a format's options.

use std::borrow::Cow;

use arrow::array::{Array, new_null_array};
use firesteel_common::settings::Zone;
use firesteel_common::{DataType, Result};

use super::json::exact_type;
use super::{Decoded, Options};
use crate::cast::parse;
use crate::cast::text::{Style, ValueWriter};
use crate::datetime::interval::{parse_day_time, parse_year_month};
use crate::datetime::pattern::Pattern;
use crate::datetime::text as datetime;
use crate::kernel::{open, with_integer};

/// Appends the text of a row, which is not NULL.
pub type WriteValue<'a> = Box<dyn Fn(usize, &mut String) -> Result<()> + 'a>;

/// Where text comes from or goes to. Functions keep to Spark exactly, while files lose nothing silently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Function,
    /// A file with `mode=PERMISSIVE`, which has NULL wherever Spark does.
    PermissiveFile,
    File,
}

/// The pattern that an option gives for a type, if it does.
#[derive(Debug)]
struct Layout {
    given: Option<String>,
    /// A pattern may serve for writing only, so a fault in it counts only when it is needed.
    parser: Option<Result<Pattern>>,
}

impl Layout {
    fn new(given: Option<&str>) -> Self {
        Self { given: given.map(str::to_owned), parser: given.map(Pattern::for_parsing) }
    }

    fn parser(&self) -> Result<Option<&Pattern>> {
        self.parser.as_ref().map(|parser| parser.as_ref().map_err(Clone::clone)).transpose()
    }
}

#[derive(Debug)]
pub struct Forms {
    pub origin: Origin,
    pub zone: Zone,
    date: Layout,
    timestamp: Layout,
    timestamp_ntz: Layout,
    /// Whether text that a pattern turns down may still be read as a cast would read it.
    fallback: bool,
    /// NaN and the infinities.
    special_floats: [(String, f64); 3],
}

impl Forms {
    pub fn new(options: Options<'_>, zone: Zone, origin: Origin) -> Result<Self> {
        options.refuse("locale", &["en-US", "en", "US"])?;
        let mut forms = Self {
            date: Layout::new(options.text("dateFormat")),
            timestamp: Layout::new(options.text("timestampFormat")),
            timestamp_ntz: Layout::new(options.text("timestampNTZFormat")),
            fallback: options.flag("enableDateTimeParsingFallback")?,
            ..Self::plain(options.get("timeZone")?.unwrap_or(zone), origin)
        };
        for ((word, _), key) in forms.special_floats.iter_mut().zip(["nanValue", "positiveInf", "negativeInf"]) {
            *word = options.text(key).unwrap_or(word).to_owned();
        }
        Ok(forms)
    }

    /// The forms with no option given.
    pub fn plain(zone: Zone, origin: Origin) -> Self {
        let [date, timestamp, timestamp_ntz] = [None; 3].map(Layout::new);
        let special_floats = [("NaN", f64::NAN), ("Inf", f64::INFINITY), ("-Inf", f64::NEG_INFINITY)]
            .map(|(word, value)| (word.to_owned(), value));
        Self { origin, zone, date, timestamp, timestamp_ntz, fallback: false, special_floats }
    }

    /// Reads a column of a type that is not nested.
    pub fn read(&self, cells: &[Option<&str>], to: &DataType) -> Result<Decoded> {
        let careful = self.origin == Origin::File;
        macro_rules! each {
            ($read:expr) => {
                Decoded::leaves(cells, to, |text| text, |text| $read(if careful { text.trim_ascii() } else { text }))
            };
        }
        match *to {
            _ if to.is_string() => Decoded::leaves(cells, to, |text| text, Some),
            DataType::Binary => Decoded::leaves(cells, to, |text| text, |text| Some(text.as_bytes())),
            _ if to.is_integral() => with_integer!(to, T => each!(|text: &str| text.parse::<T>().ok())),
            DataType::Boolean => each!(boolean),
            DataType::Float => each!(|text| self.special_float(text).map(|x| x as f32).or_else(|| parse::float(text))),
            DataType::Double => each!(|text| self.double(text)),
            DataType::Decimal(precision, scale) => each!(|text| self.decimal(text, precision, scale)),
            DataType::Date => {
                let read = self.date_reader()?;
                each!(read)
            }
            DataType::Timestamp | DataType::TimestampNtz => {
                let read = self.timestamp_reader(to)?;
                each!(read)
            }
            DataType::YearMonthInterval(first, last) => each!(|text| parse_year_month(text, first, last).ok()),
            DataType::DayTimeInterval(first, last) => each!(|text| parse_day_time(text, first, last).ok()),
            DataType::Null => Ok(Decoded::faultless(new_null_array(&to.to_arrow(), cells.len()))),
            _ => Err(firesteel_common::error!("UNSUPPORTED_DATATYPE", "{} cannot be read from this format.", to.sql())),
        }
    }

    fn special_float(&self, text: &str) -> Option<f64> {
        self.special_floats.iter().find(|(word, _)| word == text).map(|(_, value)| *value)
    }

    fn double(&self, text: &str) -> Option<f64> {
        self.special_float(text).or_else(|| parse::float(text))
    }

    /// Spark drops every comma. In a file they must set off thousands, since `1,5` is one and a half in much of the world.
    pub(super) fn decimal(&self, text: &str, precision: u8, scale: u8) -> Option<i128> {
        if self.origin != Origin::File && text.trim_ascii().len() < text.len() {
            return None;
        }
        parse::decimal(text, precision, scale).ok().or_else(|| {
            let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
            let mut groups = whole.trim_start_matches(['-', '+']).split(',');
            let first = groups.next().is_some_and(|group| (1..=3).contains(&group.len()) && !group.starts_with('0'));
            let grouped = first && groups.all(|group| group.len() == 3) && !fraction.contains(',');
            parse::decimal(&text.replace(',', ""), precision, scale)
                .ok()
                .filter(|_| grouped || self.origin != Origin::File)
        })
    }

    pub(super) fn has_date_pattern(&self) -> bool {
        self.date.given.is_some()
    }

    pub(super) fn date_reader(&self) -> Result<impl Fn(&str) -> Option<i32>> {
        let pattern = self.date.parser()?;
        let (lenient, origin) = (pattern.is_none() || self.fallback, self.origin);
        Ok(move |text: &str| {
            pattern
                .and_then(|pattern| pattern.parse_date(text))
                .or_else(|| lenient.then(|| datetime::parse_date(text).filter(|_| !is_count(text, origin)))?)
        })
    }

    pub(super) fn timestamp_reader(&self, to: &DataType) -> Result<impl Fn(&str) -> Option<i64> + use<'_>> {
        let zoned = *to == DataType::Timestamp;
        let pattern = if zoned { &self.timestamp } else { &self.timestamp_ntz }.parser()?;
        let plain = move |text: &str| match zoned {
            _ if is_count(text, self.origin) => None,
            true => datetime::parse_timestamp(text, self.zone),
            false => datetime::parse_timestamp_ntz(text).filter(|_| !datetime::has_zone(text)),
        };
        Ok(move |text: &str| match pattern {
            None => plain(text),
            Some(pattern) if zoned => {
                pattern.parse_timestamp(text, self.zone).or_else(|| self.fallback.then(|| plain(text))?)
            }
            Some(pattern) => pattern.parse_timestamp_ntz(text),
        })
    }

    /// Gives the narrowest type that a text can be read as.
    pub(super) fn type_reader(&self, dates: bool) -> Result<impl Fn(&str) -> DataType> {
        let (date, timestamp) = (self.date_reader()?, self.timestamp_reader(&DataType::Timestamp)?);
        Ok(move |text: &str| match text {
            _ if text.parse::<i32>().is_ok() => DataType::Int,
            _ if text.parse::<i64>().is_ok() => DataType::Long,
            _ if self.double(text).is_some() => match (!text.contains('.')).then(|| exact_type(text)).flatten() {
                Some(whole @ DataType::Decimal(_, 0)) => whole,
                _ => DataType::Double,
            },
            _ if dates && (self.has_date_pattern() || text.len() == "yyyy-MM-dd".len()) && date(text).is_some() => {
                DataType::Date
            }
            _ if timestamp(text).is_some() => DataType::Timestamp,
            _ if boolean(text).is_some() => DataType::Boolean,
            _ => DataType::String,
        })
    }

    /// The writer of an array of a type that is not nested.
    pub fn writer<'a>(&self, array: &'a dyn Array, data_type: &DataType) -> Result<WriteValue<'a>> {
        match (data_type, &self.date.given) {
            (DataType::Date, Some(pattern)) => {
                let (days, pattern) = (open::<i32>(array)?, Pattern::for_formatting(pattern)?);
                Ok(Box::new(move |row, out| pattern.write_date(days[row], out)))
            }
            (DataType::Timestamp, _) => self.timestamp_writer(array, &self.timestamp, self.zone, "XXXXX"),
            (DataType::TimestampNtz, _) => self.timestamp_writer(array, &self.timestamp_ntz, Zone::UTC, ""),
            _ => {
                let writer = ValueWriter::new(array, data_type, Style::LegacyCast, self.zone)?;
                Ok(Box::new(move |row, out| {
                    writer.write(row, out);
                    Ok(())
                }))
            }
        }
    }

    /// By default Spark writes milliseconds. A file gets microseconds where a value has them, which Spark reads too.
    fn timestamp_writer<'a>(
        &self,
        array: &'a dyn Array,
        layout: &Layout,
        zone: Zone,
        offset: &str,
    ) -> Result<WriteValue<'a>> {
        let pattern = |fraction| {
            let default = || Cow::from(format!("yyyy-MM-dd'T'HH:mm:ss.{fraction}{offset}"));
            Pattern::for_formatting(&layout.given.as_ref().map_or_else(default, Cow::from))
        };
        let (coarse, fine) =
            (pattern("SSS")?, pattern(if self.origin == Origin::Function { "SSS" } else { "SSSSSS" })?);
        let micros = open::<i64>(array)?;
        Ok(Box::new(move |row, out| {
            if micros[row] % 1000 == 0 { &coarse } else { &fine }.write(micros[row], zone, out)
        }))
    }
}

/// In a file, `45293` is more likely a spreadsheet's count of days than the year that Spark takes it for.
#[inline]
fn is_count(text: &str, origin: Origin) -> bool {
    origin == Origin::File && text.len() > 4 && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn boolean(text: &str) -> Option<bool> {
    text.eq_ignore_ascii_case("true").then_some(true).or_else(|| text.eq_ignore_ascii_case("false").then_some(false))
}
