//! Data types and struct fields.

use firesteel_common::settings::sql::{TIMESTAMP_TYPE, TimestampType};
use firesteel_common::{DataType, Error, Field, IntervalUnit, MAX_DECIMAL_PRECISION, Result, bail, closest, error};

use super::Parser;
use crate::lexer::Kind;

const COMMON_TYPES: &str = "BOOLEAN TINYINT SMALLINT INT INTEGER BIGINT FLOAT DOUBLE DECIMAL NUMERIC STRING CHAR VARCHAR \
    BINARY DATE TIMESTAMP TIMESTAMP_NTZ INTERVAL VARIANT ARRAY MAP STRUCT";

impl Parser<'_> {
    pub(crate) fn data_type(&mut self) -> Result<DataType> {
        let offset = self.offset();
        let data_type = self.nested(Self::named_type).map_err(|error| error.at(offset))?;
        if self.sees("(") && self.kind(1) == Kind::Number {
            return Err(error!("UNSUPPORTED_DATATYPE", "{} takes no length. Remove it.", data_type.sql()).at(offset));
        }
        Ok(data_type)
    }

    fn named_type(&mut self) -> Result<DataType> {
        if self.kind(0) != Kind::Word {
            return Err(self.expected("a data type"));
        }
        let name = self.peek(0);
        self.skip(1);
        Ok(match name {
            "BOOLEAN" => DataType::Boolean,
            "TINYINT" | "BYTE" => DataType::Byte,
            "SMALLINT" | "SHORT" => DataType::Short,
            "INT" | "INTEGER" => DataType::Int,
            "BIGINT" | "LONG" => DataType::Long,
            "FLOAT" | "REAL" => DataType::Float,
            "DOUBLE" => DataType::Double,
            "DECIMAL" | "DEC" | "NUMERIC" => self.decimal_type()?,
            "STRING" => {
                self.after("COLLATE", Self::collation)?.map_or(DataType::String, |name| DataType::collated(&name))
            }
            "CHAR" | "CHARACTER" => DataType::Char(self.length(name)?),
            "VARCHAR" => DataType::Varchar(self.length(name)?),
            "BINARY" => DataType::Binary,
            "DATE" => DataType::Date,
            "TIME" => self.time_type()?,
            "TIMESTAMP" if self.eat("WITHOUT TIME ZONE") => DataType::TimestampNtz,
            "TIMESTAMP" if self.settings.get(&TIMESTAMP_TYPE) == TimestampType::Ntz => DataType::TimestampNtz,
            "TIMESTAMP" | "TIMESTAMP_LTZ" => DataType::Timestamp,
            "TIMESTAMP_NTZ" => DataType::TimestampNtz,
            "INTERVAL" => match self.interval_units()? {
                Some((first, last)) if first <= IntervalUnit::Month => DataType::YearMonthInterval(first, last),
                Some((first, last)) => DataType::DayTimeInterval(first, last),
                None => DataType::CalendarInterval,
            },
            "VOID" => DataType::Null,
            "VARIANT" => DataType::Variant,
            "ARRAY" | "MAP" | "STRUCT" => self.nested_type(name)?,
            "GEOMETRY" | "GEOGRAPHY" => return Err(Error::unsupported(format_args!("the type {name}"))),
            _ => {
                let nearest = closest(name, COMMON_TYPES.split(' '), 1).concat();
                bail!("UNSUPPORTED_DATATYPE", "There is no data type \"{name}\". Did you mean {nearest}?")
            }
        })
    }

    /// The normalized name of a collation.
    pub(super) fn collation(&mut self) -> Result<String> {
        firesteel_common::collation_name(&self.written_collation()?)
    }

    pub(super) fn written_collation(&mut self) -> Result<String> {
        let name = self.name()?;
        if name.parts.len() > 1 && !name.qualifier().join(".").eq_ignore_ascii_case("system.builtin") {
            bail!("COLLATION_INVALID_NAME", "There is no collation {name}. All are in system.builtin.");
        }
        Ok(name.last().to_owned())
    }

    fn length(&mut self, name: &str) -> Result<u32> {
        if !self.sees("(") {
            bail!("DATATYPE_MISSING_SIZE", "{name} needs a length, as in {name}(10).");
        }
        self.parenthesized(Self::unsigned)
    }

    fn decimal_type(&mut self) -> Result<DataType> {
        let numbers: Vec<u32> = if self.sees("(") { self.tuple(Self::unsigned)? } else { vec![10] };
        let (precision, scale) = match numbers[..] {
            [precision] => (precision, 0),
            [precision, scale] => (precision, scale),
            _ => bail!("PARSE_SYNTAX_ERROR", "DECIMAL takes a precision and a scale, and no more."),
        };
        match (u8::try_from(precision), u8::try_from(scale)) {
            _ if scale > precision => {
                bail!("UNSUPPORTED_DATATYPE", "A scale of {scale} needs a precision of {scale} or more.")
            }
            (Ok(precision @ 1..=MAX_DECIMAL_PRECISION), Ok(scale)) => Ok(DataType::Decimal(precision, scale)),
            _ => bail!("DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION", "A DECIMAL has 1 to 38 digits, not {precision}."),
        }
    }

    fn time_type(&mut self) -> Result<DataType> {
        let digits: u32 = if self.sees("(") { self.parenthesized(Self::unsigned)? } else { 6 };
        self.eat("WITHOUT TIME ZONE");
        match u8::try_from(digits) {
            Ok(digits @ 0..=6) => Ok(DataType::Time(digits)),
            _ => bail!("UNSUPPORTED_TIME_PRECISION", "A TIME has 0 to 6 fractional digits, not {digits}."),
        }
    }

    fn nested_type(&mut self, name: &str) -> Result<DataType> {
        if name == "STRUCT" && self.eat_any(&["<>", "< >"]) {
            return Ok(DataType::structure([]));
        }
        if !self.eat("<") {
            bail!("INCOMPLETE_TYPE_DEFINITION", "Say what the {name} holds, between < and >.");
        }
        let data_type = match name {
            "ARRAY" => DataType::array(self.data_type()?),
            "MAP" => {
                let key = self.data_type()?;
                self.expect(",")?;
                DataType::map(key, self.data_type()?)
            }
            _ => DataType::structure(self.list(Self::field)?),
        };
        self.expect(">")?;
        Ok(data_type)
    }

    pub(crate) fn field(&mut self) -> Result<Field> {
        let name = self.declared_identifier()?;
        self.eat(":");
        let data_type = self.data_type()?;
        let nullable = !self.eat("NOT NULL");
        Ok(Field { name, data_type, nullable, comment: self.after("COMMENT", Self::string)? })
    }
}
