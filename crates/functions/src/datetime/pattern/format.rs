//! Writes a timestamp by a pattern.

use firesteel_common::Result;
use firesteel_common::settings::Zone;

use super::{Field, Item, Number, Pattern};
use crate::datetime::calendar::{
    Date, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, MODIFIED_JULIAN_EPOCH, weekday, year_start,
};
use crate::datetime::text::write_padded;
use crate::datetime::zone::Local;

impl Pattern {
    /// Appends the instant as the zone's clock shows it. A TIMESTAMP_NTZ takes [`Zone::UTC`].
    pub fn write(&self, instant: i64, zone: Zone, out: &mut String) -> Result<()> {
        let local = Local::of(instant, zone);
        Moment { instant, zone, local, date: Date::of(local.days) }.write(&self.items, out)
    }

    /// Appends the date's midnight.
    pub fn write_date(&self, days: i32, out: &mut String) -> Result<()> {
        let local = Local::midnight(days.into());
        Moment { instant: 0, zone: Zone::UTC, local, date: Date::of(local.days) }.write(&self.items, out)
    }
}

struct Moment {
    instant: i64,
    zone: Zone,
    local: Local,
    date: Date,
}

impl Moment {
    fn write(&self, items: &[Item], out: &mut String) -> Result<()> {
        for item in items {
            match item {
                Item::Literal(text) => out.push_str(text),
                Item::Number(number) => write_number(*number, self.get(number.field), out),
                Item::Name(field, names) => out.push_str(names[(self.get(*field) - field.lowest()) as usize]),
                Item::Fraction(digits) => {
                    let end = out.len() + digits;
                    write_padded(self.get(Field::Micros).unsigned_abs() * 1000, 9, out);
                    out.truncate(end);
                }
                Item::Zone(style) => style.write(self.instant, self.zone, out)?,
                Item::Optional(items) => self.write(items, out)?,
            }
        }
        Ok(())
    }

    #[inline]
    fn get(&self, field: Field) -> i64 {
        let (Date { year, month, day }, Local { days, micros }) = (self.date, self.local);
        let hour = micros / MICROS_PER_HOUR;
        match field {
            Field::Era => (year > 0).into(),
            Field::YearOfEra if year <= 0 => 1 - year,
            Field::Year | Field::YearOfEra => year,
            Field::Quarter => self.date.quarter(),
            Field::Month => month,
            Field::DayOfYear => days - year_start(year) + 1,
            Field::Day => day,
            Field::AlignedWeekday => (day - 1) % 7 + 1,
            Field::Weekday => weekday(days),
            Field::ModifiedJulianDay => days - MODIFIED_JULIAN_EPOCH,
            Field::HalfOfDay => hour / 12,
            Field::Hour0To23 => hour,
            Field::Hour1To24 => (hour + 23) % 24 + 1,
            Field::Hour0To11 => hour % 12,
            Field::Hour1To12 => (hour + 11) % 12 + 1,
            Field::Minute => micros / MICROS_PER_MINUTE % 60,
            Field::Second => micros / MICROS_PER_SECOND % 60,
            Field::Micros => micros % MICROS_PER_SECOND,
        }
    }
}

#[inline]
fn write_number(number: Number, value: i64, out: &mut String) {
    if number.is_two_digit_year() {
        return write_padded(value.unsigned_abs() % 100, 2, out);
    }
    if value < 0 {
        out.push('-');
    } else if number.marks_excess() && value >= 10_i64.pow(number.least as u32) {
        out.push('+');
    }
    write_padded(value.unsigned_abs(), number.least, out);
}
