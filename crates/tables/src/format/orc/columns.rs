//! Encodes the columns of one stripe as ORC's streams.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, StringViewArray};
use arrow::buffer::OffsetBuffer;
use arrow::compute::filter;
use arrow::datatypes::{
    ArrowPrimitiveType, Date32Type, Decimal128Type, DurationMicrosecondType, Float32Type, Float64Type, Int8Type,
    Int16Type, Int32Type, Int64Type, IntervalYearMonthType, Time64NanosecondType, TimestampMicrosecondType,
};
use firesteel_common::settings::Zone;
use firesteel_common::{DataType, Result, bail};
use firesteel_functions::datetime::zone::to_instant;
use itertools::Itertools;
use orc_rust::proto::column_encoding::Kind as Encoding;
use orc_rust::proto::stream::Kind;
use orc_rust::proto::{ColumnEncoding, Stream};

use super::compression::Codec;
use super::statistics::Statistics;
use super::{EPOCH_LOCAL_MICROS, runs};

/// A dictionary is given up once this many strings have been seen and over four in five of them were new.
const DICTIONARY_TRIAL: usize = 10_000;

/// The columns so far, in the order of their numbers.
pub struct Columns {
    codec: Codec,
    zone: Zone,
    pub data: Vec<u8>,
    pub streams: Vec<Stream>,
    pub encodings: Vec<ColumnEncoding>,
    pub statistics: Vec<Statistics>,
}

impl Columns {
    /// Starts with column 0, the struct of all the others.
    pub fn new(codec: Codec, zone: Zone, rows: usize) -> Self {
        let (encodings, statistics) = (vec![encoding(Encoding::Direct)], vec![Statistics::of_rows(rows)]);
        Self { codec, zone, data: Vec::new(), streams: Vec::new(), encodings, statistics }
    }

    /// Adds the next column, and then those inside it.
    pub fn push(&mut self, array: &ArrayRef, data_type: &DataType) -> Result<()> {
        use DataType::*;
        let has_integers = !matches!(data_type, Boolean | Byte | Float | Double | Struct(_));
        self.encodings.push(encoding(if has_integers { Encoding::DirectV2 } else { Encoding::Direct }));
        let values = match array.nulls().filter(|nulls| nulls.null_count() > 0) {
            Some(nulls) => {
                self.stream(Kind::Present, &runs::bits(nulls.inner()))?;
                filter(array, &BooleanArray::new(nulls.inner().clone(), None))?
            }
            None => Arc::clone(array),
        };
        self.statistics.push(Statistics::of_values(&values, values.len() < array.len()));
        match data_type {
            Boolean => self.stream(Kind::Data, &runs::bits(values.as_boolean().values())),
            Byte => self.stream(Kind::Data, &runs::bytes(values.as_primitive::<Int8Type>().values().inner())),
            Short => self.integers::<Int16Type>(&values),
            Int => self.integers::<Int32Type>(&values),
            Long => self.integers::<Int64Type>(&values),
            Date => self.integers::<Date32Type>(&values),
            Time(_) => self.integers::<Time64NanosecondType>(&values),
            TimestampNtz => self.integers::<TimestampMicrosecondType>(&values),
            YearMonthInterval(..) => self.integers::<IntervalYearMonthType>(&values),
            DayTimeInterval(..) => self.integers::<DurationMicrosecondType>(&values),
            Float => self.stream(Kind::Data, values.as_primitive::<Float32Type>().values().inner()),
            Double => self.stream(Kind::Data, values.as_primitive::<Float64Type>().values().inner()),
            Decimal(_, scale) => self.decimals(values.as_primitive::<Decimal128Type>().values(), *scale),
            Timestamp => self.timestamps(values.as_primitive::<TimestampMicrosecondType>().values()),
            Binary => self.byte_strings(Kind::Data, values.as_binary::<i32>().iter().flatten()),
            String | CollatedString(_) | Char(_) | Varchar(_) => self.strings(values.as_string_view()),
            Array(element) => {
                let list = values.as_list::<i32>();
                self.collections(list.offsets(), &[(list.values(), element)])
            }
            Map(key, value) => {
                let map = values.as_map();
                self.collections(map.offsets(), &[(map.keys(), key), (map.values(), value)])
            }
            Struct(fields) => {
                let mut children = values.as_struct().columns().iter().zip(fields.iter());
                children.try_for_each(|(child, field)| self.push(child, &field.data_type))
            }
            Null | Variant | CalendarInterval => Err(firesteel_common::Error::internal(format!("{data_type} in ORC"))),
        }
    }

    /// Adds a stream to the column that was started last.
    fn stream(&mut self, kind: Kind, bytes: &[u8]) -> Result<()> {
        let (column, length) = (self.encodings.len() as u32 - 1, self.codec.append(bytes, &mut self.data)?);
        self.streams.push(Stream { kind: Some(kind.into()), column: Some(column), length: Some(length) });
        Ok(())
    }

    fn integers<T: ArrowPrimitiveType<Native: Into<i64>>>(&mut self, values: &ArrayRef) -> Result<()> {
        let values = values.as_primitive::<T>().values().iter().map(|value| (*value).into()).collect_vec();
        self.stream(Kind::Data, &runs::signed(&values))
    }

    fn decimals(&mut self, values: &[i128], scale: u8) -> Result<()> {
        let mut digits = Vec::with_capacity(values.len() * 4);
        values.iter().for_each(|value| runs::push_decimal(*value, &mut digits));
        self.stream(Kind::Data, &digits)?;
        self.stream(Kind::Secondary, &runs::signed(&vec![scale.into(); values.len()]))
    }

    fn timestamps(&mut self, values: &[i64]) -> Result<()> {
        if values.iter().any(|micros| (-999_000..0).contains(micros)) {
            bail!(
                "DATETIME_OVERFLOW",
                "ORC cannot hold a fraction of the last second of 1969 (UTC): it would be read as a time in 1970. \
                 Truncate such values to the second, or write Parquet."
            );
        }
        let epoch = to_instant(EPOCH_LOCAL_MICROS, self.zone) / 1_000_000;
        // Readers expect the milliseconds, and then the seconds toward zero.
        let seconds = values.iter().map(|micros| micros.div_euclid(1000) / 1000 - epoch).collect_vec();
        let nanos = values.iter().map(|micros| without_zeros(micros.rem_euclid(1_000_000) * 1000)).collect_vec();
        self.stream(Kind::Data, &runs::signed(&seconds))?;
        self.stream(Kind::Secondary, &runs::unsigned(&nanos))
    }

    fn strings(&mut self, strings: &StringViewArray) -> Result<()> {
        let Some((entries, keys)) = dictionary(strings) else {
            return self.byte_strings(Kind::Data, strings.bytes_iter());
        };
        self.encodings.pop();
        self.encodings
            .push(ColumnEncoding { dictionary_size: Some(entries.len() as u32), ..encoding(Encoding::DictionaryV2) });
        self.stream(Kind::Data, &runs::unsigned(&keys))?;
        self.byte_strings(Kind::DictionaryData, entries.into_iter())
    }

    fn byte_strings<'a>(&mut self, kind: Kind, values: impl Iterator<Item = &'a [u8]>) -> Result<()> {
        let (mut bytes, mut lengths) = (Vec::new(), Vec::new());
        for value in values {
            bytes.extend_from_slice(value);
            lengths.push(value.len() as i64);
        }
        self.stream(kind, &bytes)?;
        self.stream(Kind::Length, &runs::unsigned(&lengths))
    }

    fn collections(&mut self, offsets: &OffsetBuffer<i32>, children: &[(&ArrayRef, &DataType)]) -> Result<()> {
        self.stream(Kind::Length, &runs::unsigned(&offsets.lengths().map(|length| length as i64).collect_vec()))?;
        let (start, count) = (offsets[0] as usize, offsets.lengths().sum());
        children.iter().try_for_each(|(child, data_type)| self.push(&child.slice(start, count), data_type))
    }
}

fn encoding(kind: Encoding) -> ColumnEncoding {
    ColumnEncoding { kind: Some(kind.into()), ..ColumnEncoding::default() }
}

/// The distinct strings in order, and each row's place among them. `None` if too few repeat.
fn dictionary(strings: &StringViewArray) -> Option<(Vec<&[u8]>, Vec<i64>)> {
    let mut numbers = HashMap::with_hasher(foldhash::fast::RandomState::default());
    let mut keys = Vec::with_capacity(strings.len());
    for string in strings.bytes_iter() {
        let next = numbers.len();
        keys.push(*numbers.entry(string).or_insert(next));
        if keys.len() >= DICTIONARY_TRIAL.min(strings.len()) && numbers.len() * 5 > keys.len() * 4 {
            return None;
        }
    }
    let (entries, numbers): (Vec<_>, Vec<_>) = numbers.into_iter().sorted_unstable().unzip();
    let mut places = vec![0; numbers.len()];
    (0..).zip(numbers).for_each(|(place, number)| places[number] = place);
    (!entries.is_empty()).then(|| (entries, keys.into_iter().map(|number| places[number]).collect()))
}

/// Nanoseconds as ORC keeps them: without their trailing zeros, whose count less one is in the lowest three bits.
fn without_zeros(mut nanos: i64) -> i64 {
    let mut zeros = 0;
    while nanos != 0 && nanos % 10 == 0 {
        (nanos, zeros) = (nanos / 10, zeros + 1);
    }
    // Whole microseconds have at least three, so the count is never one, which could not be told from none.
    nanos << 3 | (zeros - 1).max(0)
}
