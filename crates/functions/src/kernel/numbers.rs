//! Tight loops for kernels whose every row nearly always succeeds, such as arithmetic.
//!
//! They run over the values without looking at NULLs, so that the compiler can vectorize them, and go back row by row
//! only if some value was turned down. A closure therefore sees whatever lies under a NULL, and must not panic on it.

use arrow::array::{Array, ArrayData, ArrayRef, BooleanArray, make_array};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, DataType as Arrow};
use firesteel_common::{Error, Result};

use super::{Column, Inputs, Output};

/// A fixed-width value.
pub trait Number: ArrowNativeType + Output + for<'a> Column<'a, Values = ScalarBuffer<Self>> {}

impl<T: ArrowNativeType + Output + for<'a> Column<'a, Values = ScalarBuffer<T>>> Number for T {}

impl Inputs<'_> {
    /// `usual` on each pair of the first two arguments. Where it gives `None`, `unusual` decides.
    #[inline]
    pub fn zip_numbers<A: Number, B: Number, O: Number>(
        &self,
        usual: impl Fn(A, B) -> Option<O>,
        unusual: &dyn Fn(A, B) -> Result<Option<O>>,
    ) -> Result<ArrayRef> {
        let mut nulls = None;
        let ((left, left_mask), (right, right_mask)) = (self.open::<A>(0, &mut nulls)?, self.open::<B>(1, &mut nulls)?);
        let values = match (left_mask, right_mask) {
            (_, 0) if left.len() == self.rows => {
                let right = right[0];
                all(left.iter().map(|left| usual(*left, right)))
            }
            (0, _) if right.len() == self.rows => {
                let left = left[0];
                all(right.iter().map(|right| usual(left, *right)))
            }
            _ => all(left.iter().zip(right.iter()).map(|(left, right)| usual(*left, *right))),
        };
        match values {
            Some(values) => finish(values, nulls, self.options.returns.to_arrow()),
            None => self.zip_rows(&|a, b| usual(a, b).map_or_else(|| unusual(a, b), |value| Ok(Some(value)))),
        }
    }

    fn zip_rows<A: Number, B: Number, O: Number>(&self, each: &dyn Fn(A, B) -> Result<Option<O>>) -> Result<ArrayRef> {
        self.map(|(left, right)| each(left, right))
    }
}

/// An array of type `to`, of `usual` on each value. Where it gives `None`, `unusual` decides.
#[inline]
pub fn map_numbers<A: Number, O: Number>(
    array: &dyn Array,
    to: Arrow,
    usual: impl Fn(A) -> Option<O>,
    unusual: &dyn Fn(A) -> Result<Option<O>>,
) -> Result<ArrayRef> {
    match all(open::<A>(array)?.iter().map(|value| usual(*value))) {
        Some(values) => finish(values, array.nulls().cloned(), to),
        None => {
            let each: &dyn Fn(A) -> Result<Option<O>> = &|a| usual(a).map_or_else(|| unusual(a), |o| Ok(Some(o)));
            map_values(array, to, each)
        }
    }
}

/// An array of type `to`, of `compute` on each value that is not NULL.
pub fn map_values<'a, A: Column<'a>, O: Output>(
    array: &'a dyn Array,
    to: Arrow,
    mut compute: impl FnMut(A) -> Result<Option<O>>,
) -> Result<ArrayRef> {
    let (values, nulls) = (open::<A>(array)?, array.nulls());
    let mut builder = O::builder(array.len());
    for row in 0..array.len() {
        let valid = nulls.is_none_or(|nulls| nulls.is_valid(row));
        O::push(&mut builder, if valid { compute(A::read(&values, row))? } else { None });
    }
    O::finish(builder, to)
}

/// On each row, `chosen` where `mask` is true and else `other`. Arrow's `zip` is slow where the mask often changes.
pub fn choose(mask: &BooleanArray, chosen: &ArrayRef, other: &ArrayRef) -> Result<ArrayRef> {
    fn values<N: Number>(mask: &BooleanBuffer, chosen: &ArrayRef, other: &ArrayRef) -> Result<ArrayRef> {
        let valid =
            |array: &ArrayRef| array.nulls().map_or(BooleanBuffer::new_set(mask.len()), |it| it.inner().clone());
        let nulls = &(mask & &valid(chosen)) | &(&!mask & &valid(other));
        let (firsts, mut values) = (open::<N>(chosen)?, open::<N>(other)?.to_vec());
        mask.set_indices().for_each(|row| values[row] = firsts[row]);
        finish(values, Some(nulls.into()), chosen.data_type().clone())
    }
    let is_true = mask.nulls().map_or_else(|| mask.values().clone(), |nulls| mask.values() & nulls.inner());
    match chosen.data_type().primitive_width() {
        Some(4) => values::<i32>(&is_true, chosen, other),
        Some(8) => values::<i64>(&is_true, chosen, other),
        Some(16) if chosen.data_type().is_numeric() => values::<i128>(&is_true, chosen, other),
        _ => Ok(arrow::compute::kernels::zip::zip(mask, chosen, other)?),
    }
}

/// The values of `array`, to be read as `A`.
pub fn open<'a, A: Column<'a>>(array: &'a dyn Array) -> Result<A::Values> {
    A::open(array).ok_or_else(|| Error::internal(format!("a kernel misread an array of {}", array.data_type())))
}

#[inline]
fn all<O: Default>(results: impl Iterator<Item = Option<O>>) -> Option<Vec<O>> {
    let mut complete = true;
    let values = results.map(|result| {
        complete &= result.is_some();
        result.unwrap_or_default()
    });
    let values = values.collect();
    complete.then_some(values)
}

fn finish<O: ArrowNativeType>(values: Vec<O>, nulls: Option<NullBuffer>, to: Arrow) -> Result<ArrayRef> {
    Ok(make_array(ArrayData::builder(to).len(values.len()).nulls(nulls).add_buffer(Buffer::from_vec(values)).build()?))
}

/// Evaluates `$body` with `$native` standing for the Rust type of `$data_type`, which is integral.
macro_rules! with_integer {
    ($data_type:expr, $native:ident => $body:expr) => {
        match $data_type {
            firesteel_common::DataType::Byte => {
                type $native = i8;
                $body
            }
            firesteel_common::DataType::Short => {
                type $native = i16;
                $body
            }
            firesteel_common::DataType::Int => {
                type $native = i32;
                $body
            }
            _ => {
                type $native = i64;
                $body
            }
        }
    };
}

pub(crate) use with_integer;
