//! Spark's Murmur3 and xxHash64 of values of any type. Bucketed tables and REPARTITION depend on the first.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, Int64Array};
use arrow::datatypes::{DataType as Arrow, IntervalMonthDayNano, IntervalUnit};
use firesteel_common::{DataType, Error, Result, bail};
use twox_hash::XxHash64;

use crate::cast::stray_bytes;
use crate::kernel::Column;
use crate::{Call, Fails, Function, Inputs, Typed};

const SEED: u8 = 42;
/// A decimal of up to this precision is hashed as a long.
const MAX_LONG_DIGITS: u8 = 18;

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::scalar("hash", 1..=usize::MAX, |call| resolve(call, DataType::Int))
            .kernel(|inputs| Ok(Arc::new(Int32Array::from(murmur3(&arguments(inputs)?, inputs.rows)?))))
            .fails(Fails::Never)
            .doc("expr, ...", "The 32-bit Murmur3 hash of the values."),
        Function::scalar("xxhash64", 1..=usize::MAX, |call| resolve(call, DataType::Long))
            .kernel(|inputs| Ok(Arc::new(Int64Array::from(hash_rows::<i64>(&arguments(inputs)?, inputs.rows)?))))
            .fails(Fails::Never)
            .doc("expr, ...", "The 64-bit xxHash of the values."),
    ]
}

fn resolve(call: Call<'_>, returns: DataType) -> Result<Typed> {
    let any = |test: fn(&DataType) -> bool| call.args.iter().any(|arg| arg.data_type.contains(&test));
    if any(|inner| matches!(inner, DataType::Map(..))) {
        bail!("DATATYPE_MISMATCH.HASH_MAP_TYPE", "Equal maps may hash differently. Hash their sorted entries.");
    }
    if any(|inner| *inner == DataType::Variant) {
        bail!("DATATYPE_MISMATCH.HASH_VARIANT_TYPE", "A VARIANT cannot be hashed. Cast it to another type.");
    }
    Ok(call.run(returns)?.with_nullable(false))
}

fn arguments(inputs: &Inputs<'_>) -> Result<Vec<ArrayRef>> {
    (0..inputs.count()).map(|index| inputs.array(index)).collect()
}

/// Spark's `hash(columns...)` on each row. A row's bucket or partition is this modulo their number, made positive.
pub fn murmur3(columns: &[ArrayRef], rows: usize) -> Result<Vec<i32>> {
    hash_rows(columns, rows)
}

/// Spark's Murmur3 of some bytes.
pub fn murmur3_bytes(bytes: &[u8], seed: i32) -> i32 {
    seed.then(bytes)
}

/// A hash so far, which seeds the hash of the next value.
trait Hash: Copy + From<u8> + 'static {
    fn then(self, bytes: &[u8]) -> Self;
}

impl Hash for i64 {
    #[inline]
    fn then(self, bytes: &[u8]) -> Self {
        XxHash64::oneshot(self.cast_unsigned(), bytes).cast_signed()
    }
}

impl Hash for i32 {
    /// Unlike the standard Murmur3, Spark mixes each of the last few bytes as a whole signed word.
    #[inline]
    fn then(self, bytes: &[u8]) -> Self {
        let (words, tail) = bytes.as_chunks();
        let tail = tail.iter().map(|byte| i32::from(byte.cast_signed()).cast_unsigned());
        let mixed =
            words.iter().map(|word| u32::from_le_bytes(*word)).chain(tail).fold(self.cast_unsigned(), |hash, word| {
                let word = word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
                (hash ^ word).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64)
            });
        let hash = mixed ^ bytes.len() as u32;
        let hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
        let hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
        (hash ^ hash >> 16).cast_signed()
    }
}

fn hash_rows<H: Hash>(columns: &[ArrayRef], rows: usize) -> Result<Vec<H>> {
    let mut hashes = vec![H::from(SEED); rows];
    for column in columns {
        let step = hasher(column)?;
        for (row, hash) in hashes.iter_mut().enumerate() {
            *hash = step(*hash, row);
        }
    }
    Ok(hashes)
}

/// Adds one row of an array to a hash. A NULL leaves the hash as it is.
type Step<'a, H> = Box<dyn Fn(H, usize) -> H + 'a>;

fn hasher<H: Hash>(array: &dyn Array) -> Result<Step<'_, H>> {
    let int = |hash: H, value: i32| hash.then(&value.to_le_bytes());
    let long = |hash: H, value: i64| hash.then(&value.to_le_bytes());
    match array.data_type() {
        Arrow::Null => Ok(Box::new(|hash, _| hash)),
        Arrow::Boolean => leaf(array, move |hash, value: bool| int(hash, value.into())),
        Arrow::Int8 => leaf(array, move |hash, value: i8| int(hash, value.into())),
        Arrow::Int16 => leaf(array, move |hash, value: i16| int(hash, value.into())),
        Arrow::Int32 | Arrow::Date32 | Arrow::Interval(IntervalUnit::YearMonth) => leaf(array, int),
        Arrow::Int64 | Arrow::Timestamp(..) | Arrow::Duration(_) | Arrow::Time64(_) => leaf(array, long),
        Arrow::Float32 => leaf(array, |hash: H, value: f32| {
            hash.then(&if value.is_nan() { f32::NAN } else { value + 0.0 }.to_le_bytes())
        }),
        Arrow::Float64 => leaf(array, |hash: H, value: f64| {
            hash.then(&if value.is_nan() { f64::NAN } else { value + 0.0 }.to_le_bytes())
        }),
        Arrow::Decimal128(..=MAX_LONG_DIGITS, _) => leaf(array, move |hash, value: i128| long(hash, value as i64)),
        Arrow::Decimal128(..) => leaf(array, |hash: H, value: i128| {
            let sign_bits = value.leading_zeros().max(value.leading_ones());
            hash.then(&value.to_be_bytes()[(sign_bits as usize - 1) / 8..])
        }),
        Arrow::Interval(_) => leaf(array, move |hash, value: IntervalMonthDayNano| {
            int(int(long(hash, value.nanoseconds / 1000), value.days), value.months)
        }),
        Arrow::Utf8View => leaf(array, |hash: H, text: &str| hash.then(&stray_bytes::to_bytes(text))),
        Arrow::Binary => leaf(array, |hash: H, bytes: &[u8]| hash.then(bytes)),
        Arrow::List(_) => {
            let lists = array.as_list::<i32>();
            let (element, offsets) = (hasher(lists.values())?, lists.value_offsets());
            Ok(unless_null(array, move |hash, row| {
                (offsets[row] as usize..offsets[row + 1] as usize).fold(hash, &element)
            }))
        }
        Arrow::Struct(_) => {
            let fields = array.as_struct().columns().iter().map(|field| hasher(field)).collect::<Result<Vec<_>>>()?;
            Ok(unless_null(array, move |hash, row| fields.iter().fold(hash, |hash, field| field(hash, row))))
        }
        _ => Err(Error::unsupported("hashing a map")),
    }
}

fn leaf<'a, H: Hash, C: Column<'a> + 'a>(array: &'a dyn Array, add: impl Fn(H, C) -> H + 'a) -> Result<Step<'a, H>> {
    let values = crate::kernel::open::<C>(array)?;
    Ok(unless_null(array, move |hash, row| add(hash, C::read(&values, row))))
}

fn unless_null<'a, H: Hash>(array: &'a dyn Array, step: impl Fn(H, usize) -> H + 'a) -> Step<'a, H> {
    match array.nulls() {
        Some(nulls) => Box::new(move |hash, row| if nulls.is_valid(row) { step(hash, row) } else { hash }),
        None => Box::new(step),
    }
}
