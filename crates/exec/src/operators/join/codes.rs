//! Turns the keys of each row into one number, which is equal where the keys are.

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{cast, max, min};
use arrow::datatypes::{DataType, Date32Type, Int32Type, Int64Type};
use datafusion::common::Result;
use datafusion::common::hash_utils::{RandomState, create_hashes};

/// The code of a row that matches nothing.
pub const NO_MATCH: u64 = u64::MAX;

pub enum Coder {
    /// Integer keys as the digits of one number. Equal codes mean equal keys.
    Packed { digits: Vec<Digit>, codes: u64 },
    /// Equal codes need a look at the keys.
    Hashed,
}

pub struct Digit {
    min: i64,
    /// The largest value less `min`. A NULL that can match is one more.
    span: u64,
    weight: u64,
}

impl Coder {
    pub fn new(build_keys: &[ArrayRef]) -> Result<Self> {
        let (mut digits, mut codes) = (Vec::new(), 1_u64);
        for key in build_keys {
            let Some(values) = integers(key)? else { return Ok(Self::Hashed) };
            let (min, max) = min(&values).zip(max(&values)).unwrap_or_default();
            let span = max.abs_diff(min);
            let Some(more) = span.checked_add(2).and_then(|base| base.checked_mul(codes)) else {
                return Ok(Self::Hashed);
            };
            digits.push(Digit { min, span, weight: std::mem::replace(&mut codes, more) });
        }
        Ok(Self::Packed { digits, codes })
    }

    pub fn codes(&self, keys: &[ArrayRef], null_safe: &[bool], rows: usize) -> Result<Vec<u64>> {
        let mut codes = vec![0; rows];
        match self {
            Self::Packed { digits, .. } => {
                for ((digit, key), null_safe) in digits.iter().zip(keys).zip(null_safe) {
                    integers(key)?.inspect(|values| digit.add(values, *null_safe, &mut codes));
                }
            }
            Self::Hashed => {
                create_hashes(keys, &RandomState::default(), &mut codes)?.iter_mut().for_each(|code| *code >>= 1);
                let nulls =
                    keys.iter().zip(null_safe).filter(|(_, safe)| !**safe).filter_map(|(key, _)| key.logical_nulls());
                nulls.for_each(|valid| (!valid.inner()).set_indices().for_each(|row| codes[row] = NO_MATCH));
            }
        }
        Ok(codes)
    }
}

impl Digit {
    /// For the only key: each row's entry in a table that is indexed by code, or zero. `None` for an uncommon type.
    pub fn look_up(&self, key: &ArrayRef, entries: &[u32]) -> Option<Vec<u32>> {
        let entry = |value: i64| entries[value.wrapping_sub(self.min).cast_unsigned().min(self.span + 1) as usize];
        let mut found: Vec<_> = match narrow_integers(key) {
            Some(values) => values.iter().map(|value| entry((*value).into())).collect(),
            None => key.as_primitive_opt::<Int64Type>()?.values().iter().map(|value| entry(*value)).collect(),
        };
        if let Some(valid) = key.nulls().filter(|valid| valid.null_count() > 0) {
            (!valid.inner()).set_indices().for_each(|row| found[row] = 0);
        }
        Some(found)
    }

    /// Adding saturates, so a row that one key rules out stays [`NO_MATCH`].
    fn add(&self, values: &Int64Array, null_safe: bool, codes: &mut [u64]) {
        let nulls = values.nulls().filter(|valid| valid.null_count() > 0).map(|valid| !valid.inner());
        let null_part = if null_safe { (self.span + 1) * self.weight } else { NO_MATCH };
        let null_codes: Vec<_> = nulls.iter().flat_map(|it| it.set_indices()).map(|row| (row, codes[row])).collect();
        for (code, value) in codes.iter_mut().zip(values.values()) {
            let offset = value.wrapping_sub(self.min).cast_unsigned();
            *code = code.saturating_add(if offset <= self.span { offset * self.weight } else { NO_MATCH });
        }
        null_codes.into_iter().for_each(|(row, before)| codes[row] = before.saturating_add(null_part));
    }
}

/// The values of a column of integers, dates or timestamps.
pub fn integers(array: &ArrayRef) -> Result<Option<Int64Array>> {
    Ok(match array.data_type() {
        DataType::Int64 => Some(array.as_primitive().clone()),
        DataType::Int32 => Some(array.as_primitive::<Int32Type>().unary(i64::from)),
        DataType::Date32 => Some(array.as_primitive::<Date32Type>().unary(i64::from)),
        DataType::Int8 | DataType::Int16 | DataType::Timestamp(..) => {
            Some(cast(array, &DataType::Int64)?.as_primitive().clone())
        }
        _ => None,
    })
}

/// The values of a column of INT or DATE.
pub fn narrow_integers(array: &ArrayRef) -> Option<&[i32]> {
    match array.data_type() {
        DataType::Int32 => Some(array.as_primitive::<Int32Type>().values()),
        DataType::Date32 => Some(array.as_primitive::<Date32Type>().values()),
        _ => None,
    }
}

/// A bit for each value. Whole chunks need no bounds checks.
#[inline]
pub fn bits<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> BooleanBuffer {
    let byte = |values: &[T]| values.iter().rev().fold(0, |byte, value| byte << 1 | u8::from(test(*value)));
    let (chunks, rest) = values.as_chunks::<8>();
    let bytes: Vec<_> = chunks.iter().map(|chunk| byte(chunk)).chain([byte(rest)]).collect();
    BooleanBuffer::new(bytes.into(), 0, values.len())
}

/// Spreads a code over the high bits of a word: Fibonacci hashing.
pub fn spread(code: u64) -> u64 {
    code.wrapping_mul(0x9E37_79B9_7F4A_7C15)
}
