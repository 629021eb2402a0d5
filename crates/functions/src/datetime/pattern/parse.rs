//! Reads a timestamp by a pattern, as strictly as Java does. Missing fields are those of 1970-01-01 00:00.

use firesteel_common::settings::Zone;

use super::{Field, Item, Number, Pattern};
use crate::datetime::calendar::{
    Date, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, MODIFIED_JULIAN_EPOCH, year_start,
};
use crate::datetime::text::{Cursor, fraction_micros, value_of};
use crate::datetime::zone::Local;

impl Pattern {
    /// `zone` applies unless the text names one.
    pub fn parse_timestamp(&self, text: &str, zone: Zone) -> Option<i64> {
        let fields = self.read(text)?;
        fields.local()?.instant(fields.zone.unwrap_or(zone))
    }

    /// A zone in the text is ignored.
    pub fn parse_timestamp_ntz(&self, text: &str) -> Option<i64> {
        self.read(text)?.local()?.instant(Zone::UTC)
    }

    /// A time or a zone in the text is ignored.
    pub fn parse_date(&self, text: &str) -> Option<i32> {
        self.read(text)?.local()?.days.try_into().ok()
    }

    fn read(&self, text: &str) -> Option<Fields> {
        let (mut fields, mut cursor) = (Fields::default(), Cursor(text));
        fields.read(&self.items, &mut cursor)?;
        cursor.0.is_empty().then_some(fields)
    }
}

#[derive(Clone, Default)]
struct Fields {
    values: [Option<i32>; Field::Micros as usize + 1],
    zone: Option<Zone>,
}

impl Fields {
    fn read(&mut self, items: &[Item], cursor: &mut Cursor<'_>) -> Option<()> {
        for item in items {
            match item {
                Item::Literal(text) if text.len() == 1 && cursor.eat(text.as_bytes()[0]) => {}
                Item::Literal(text) => cursor.eat_word(text).then_some(())?,
                Item::Number(number) => self.set(number.field, read_number(*number, cursor)?)?,
                Item::Name(field, names) => {
                    let index = names.iter().position(|name| cursor.eat_word(name))?;
                    self.set(*field, index as i64 + field.lowest())?;
                }
                Item::Fraction(most) => {
                    let digits = take_digits(cursor, 1, *most, 0)?;
                    self.set(Field::Micros, fraction_micros(digits))?;
                }
                Item::Zone(style) => {
                    let zone = style.read(cursor)?;
                    self.zone = self.zone.filter(|_| style.is_offset()).or(Some(zone));
                }
                Item::Optional(items) => {
                    let (mut fields, mut rest) = (self.clone(), Cursor(cursor.0));
                    if fields.read(items, &mut rest).is_some() {
                        (*self, *cursor) = (fields, rest);
                    }
                }
            }
        }
        Some(())
    }

    /// A field that the text gives twice must agree with itself.
    fn set(&mut self, field: Field, value: i64) -> Option<()> {
        let value = value.try_into().ok()?;
        (*self.values[field as usize].get_or_insert(value) == value).then_some(())
    }

    fn get(&self, field: Field) -> Option<i64> {
        self.values[field as usize].map(i64::from)
    }

    fn agrees(&self, field: Field, value: i64) -> bool {
        self.get(field).is_none_or(|given| given == value)
    }

    fn local(&self) -> Option<Local> {
        Some(Local { days: self.days()?, micros: self.micros()? })
    }

    fn days(&self) -> Option<i64> {
        let given_year = match (self.get(Field::YearOfEra), self.get(Field::Era)) {
            (Some(..=0), _) => return None,
            (Some(year), Some(era)) => Some(if era == 0 { 1 - year } else { year }),
            _ => self.get(Field::Year),
        };
        let year = given_year.unwrap_or(1970);
        let (days, year) = match (self.get(Field::ModifiedJulianDay), self.get(Field::DayOfYear)) {
            (Some(julian), _) => (julian + MODIFIED_JULIAN_EPOCH, given_year),
            (_, Some(day)) => (year_start(year) + day - 1, Some(year)),
            _ => {
                let [month, day] = [Field::Month, Field::Day].map(|field| self.get(field).unwrap_or(1));
                return Date::new(year, month, day).map(Date::days);
            }
        };
        let date = Date::of(days);
        let agrees = self.agrees(Field::Month, date.month) && self.agrees(Field::Day, date.day);
        (agrees && year.is_none_or(|year| year == date.year)).then_some(days)
    }

    fn micros(&self) -> Option<i64> {
        let first = |one, other, length: i64| self.get(one).or_else(|| self.get(other).map(|hour| hour % length));
        let within_half = first(Field::Hour0To11, Field::Hour1To12, 12).unwrap_or(0);
        let hour = first(Field::Hour0To23, Field::Hour1To24, 24)
            .unwrap_or_else(|| self.get(Field::HalfOfDay).unwrap_or(0) * 12 + within_half);
        let [minute, second, micros] = [Field::Minute, Field::Second, Field::Micros].map(|f| self.get(f).unwrap_or(0));
        let valid = (0..24).contains(&hour)
            && (0..60).contains(&minute)
            && (0..60).contains(&second)
            && self.agrees(Field::Hour1To24, (hour + 23) % 24 + 1)
            && self.agrees(Field::Hour0To11, hour % 12)
            && self.agrees(Field::Hour1To12, (hour + 11) % 12 + 1)
            && self.agrees(Field::HalfOfDay, hour / 12);
        valid.then(|| hour * MICROS_PER_HOUR + minute * MICROS_PER_MINUTE + second * MICROS_PER_SECOND + micros)
    }
}

#[inline]
fn read_number(number: Number, cursor: &mut Cursor<'_>) -> Option<i64> {
    let plus = number.marks_excess() && cursor.eat(b'+');
    let minus = !plus && number.most == super::ANY_WIDTH && cursor.eat(b'-');
    let digits = take_digits(cursor, number.least, number.most, number.reserved)?;
    let value: i64 = if digits.len() < super::ANY_WIDTH { value_of(digits.bytes()) } else { digits.parse().ok()? };
    if minus {
        return (value != 0).then_some(-value);
    }
    let sign_fits = !number.marks_excess() || plus == (digits.len() > number.least);
    sign_fits.then_some(if number.is_two_digit_year() { 2000 + value } else { value })
}

#[inline]
fn take_digits<'a>(cursor: &mut Cursor<'a>, least: usize, most: usize, reserved: usize) -> Option<&'a str> {
    let available = cursor.0.bytes().take(most + reserved).take_while(u8::is_ascii_digit).count();
    let digits;
    (digits, cursor.0) = cursor.0.split_at(available.saturating_sub(reserved).max(least).min(available));
    (digits.len() >= least).then_some(digits)
}
