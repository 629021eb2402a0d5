//! Runs a closure over the rows of a batch, and deals with NULLs, constants and Arrow's types for it.
//!
//! ```text
//! inputs.map(|(text, count): (&str, i32)| Ok(Some(text.len() as i32 * count)))
//! ```

use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, BinaryArray, BinaryBuilder, BooleanArray, BooleanBuilder, NullBufferBuilder,
    StringViewArray, StringViewBuilder, make_array,
};
use arrow::buffer::{Buffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::{DataType as Arrow, IntervalMonthDayNano};
use firesteel_common::{Error, Result};

use super::{Inputs, check_cancelled, check_value_size};

/// How many rows pass between two looks at whether the statement was cancelled.
const ROWS_PER_CHECK: usize = 1024;

/// A Rust type that the values of an array can be read as. Numbers go by width: a DATE is an `i32`, a TIMESTAMP an
/// `i64`, a DECIMAL an `i128`. A NULL makes the row's result NULL, unless it is read as an `Option`.
pub trait Column<'a>: Sized {
    type Values;
    /// `None` if the array holds another type.
    fn open(array: &'a dyn Array) -> Option<Self::Values>;
    fn read(values: &Self::Values, row: usize) -> Self;
    fn skipped_rows(array: &dyn Array) -> Option<NullBuffer> {
        array.logical_nulls()
    }
}

/// A Rust type that the values of an array can be built from.
pub trait Output: Sized {
    type Builder;
    fn builder(rows: usize) -> Self::Builder;
    fn push(builder: &mut Self::Builder, value: Option<Self>);
    fn finish(builder: Self::Builder, data_type: Arrow) -> Result<ArrayRef>;

    /// The length of a string or a binary.
    fn bytes(&self) -> usize {
        0
    }
}

macro_rules! numbers {
    ($($native:ty),+) => {$(
        impl Column<'_> for $native {
            type Values = ScalarBuffer<Self>;

            fn open(array: &dyn Array) -> Option<Self::Values> {
                let data = array.to_data();
                (data.data_type().primitive_width() == Some(size_of::<Self>()))
                    .then(|| ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len()))
            }

            #[inline]
            fn read(values: &Self::Values, row: usize) -> Self {
                values[row]
            }
        }

        impl Output for $native {
            type Builder = (Vec<Self>, NullBufferBuilder);

            fn builder(rows: usize) -> Self::Builder {
                (Vec::with_capacity(rows), NullBufferBuilder::new(rows))
            }

            #[inline]
            fn push((values, nulls): &mut Self::Builder, value: Option<Self>) {
                nulls.append(value.is_some());
                values.push(value.unwrap_or_default());
            }

            fn finish((values, mut nulls): Self::Builder, data_type: Arrow) -> Result<ArrayRef> {
                let data = ArrayData::builder(data_type).len(values.len()).nulls(nulls.finish());
                Ok(make_array(data.add_buffer(Buffer::from_vec(values)).build()?))
            }
        }
    )+};
}

numbers!(i8, i16, i32, i64, i128, f32, f64, IntervalMonthDayNano);

macro_rules! columns {
    ($($value:ty: $array:ty, $downcast:ident);+) => {$(
        impl<'a> Column<'a> for $value {
            type Values = &'a $array;

            fn open(array: &'a dyn Array) -> Option<Self::Values> {
                array.$downcast()
            }

            #[inline]
            fn read(values: &Self::Values, row: usize) -> Self {
                values.value(row)
            }
        }
    )+};
}

columns!(
    bool: BooleanArray, as_boolean_opt;
    &'a str: StringViewArray, as_string_view_opt;
    &'a [u8]: BinaryArray, as_binary_opt
);

impl<'a, T: Column<'a>> Column<'a> for Option<T> {
    type Values = (T::Values, Option<NullBuffer>);

    fn open(array: &'a dyn Array) -> Option<Self::Values> {
        Some((T::open(array)?, array.logical_nulls()))
    }

    #[inline]
    fn read((values, nulls): &Self::Values, row: usize) -> Self {
        nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then(|| T::read(values, row))
    }

    fn skipped_rows(_: &dyn Array) -> Option<NullBuffer> {
        None
    }
}

macro_rules! outputs {
    ($($value:ty: $builder:ty = $new:expr, $bytes:expr);+) => {$(
        impl Output for $value {
            type Builder = $builder;

            fn builder(rows: usize) -> Self::Builder {
                $new(rows)
            }

            #[inline]
            fn push(builder: &mut Self::Builder, value: Option<Self>) {
                builder.append_option(value);
            }

            fn finish(mut builder: Self::Builder, _: Arrow) -> Result<ArrayRef> {
                Ok(Arc::new(builder.finish()))
            }

            #[inline]
            fn bytes(&self) -> usize {
                $bytes(self)
            }
        }
    )+};
}

outputs!(
    bool: BooleanBuilder = BooleanBuilder::with_capacity, |_| 0;
    &str: StringViewBuilder = StringViewBuilder::with_capacity, str::len;
    String: StringViewBuilder = StringViewBuilder::with_capacity, str::len;
    std::borrow::Cow<'_, str>: StringViewBuilder = StringViewBuilder::with_capacity, str::len;
    &[u8]: BinaryBuilder = |rows| BinaryBuilder::with_capacity(rows, 0), <[u8]>::len;
    Vec<u8>: BinaryBuilder = |rows| BinaryBuilder::with_capacity(rows, 0), <[u8]>::len
);

/// The first arguments of a kernel on one row: a tuple of [`Column`] types.
pub trait Row<'a>: Sized {
    /// Calls `visit` for each row, with `None` where a NULL argument settles the result.
    fn each(inputs: &'a Inputs<'_>, visit: impl FnMut(Option<Self>) -> Result<()>) -> Result<()>;
}

macro_rules! rows {
    ($(($($kind:ident $index:tt),+))+) => {$(
        impl<'a, $($kind: Column<'a>),+> Row<'a> for ($($kind,)+) {
            #[inline]
            fn each(inputs: &'a Inputs<'_>, mut visit: impl FnMut(Option<Self>) -> Result<()>) -> Result<()> {
                let mut nulls = None;
                let columns = ($(inputs.open::<$kind>($index, &mut nulls)?,)+);
                for start in (0..inputs.rows).step_by(ROWS_PER_CHECK) {
                    check_cancelled()?;
                    for row in start..inputs.rows.min(start + ROWS_PER_CHECK) {
                        let valid = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
                        visit(valid.then(|| ($($kind::read(&columns.$index.0, row & columns.$index.1),)+)))?;
                    }
                }
                // A search that gave up on seeing the cancellation has left a wrong value.
                check_cancelled()
            }
        }
    )+};
}

rows!((A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6));

impl Inputs<'_> {
    /// The array of `compute` on each row. It is not called where an argument is NULL.
    pub fn map<'a, R: Row<'a>, O: Output>(
        &'a self,
        mut compute: impl FnMut(R) -> Result<Option<O>>,
    ) -> Result<ArrayRef> {
        let mut builder = O::builder(self.rows);
        R::each(self, |row| {
            let value = row.map_or(Ok(None), &mut compute)?;
            check_value_size(value.as_ref().map_or(0, O::bytes))?;
            O::push(&mut builder, value);
            Ok(())
        })?;
        O::finish(builder, self.options.returns.to_arrow())
    }

    /// As [`Inputs::map`], for a closure that writes a string into a buffer. `Ok(None)` gives NULL.
    pub fn map_text<'a, R: Row<'a>>(
        &'a self,
        mut write: impl FnMut(R, &mut String) -> Result<Option<()>>,
    ) -> Result<ArrayRef> {
        let mut builder = StringViewBuilder::with_capacity(self.rows);
        let mut text = String::new();
        R::each(self, |row| {
            text.clear();
            let written = row.map_or(Ok(None), |row| write(row, &mut text))?;
            check_value_size(text.len())?;
            builder.append_option(written.map(|()| &text));
            Ok(())
        })?;
        Ok(Arc::new(builder.finish()))
    }

    /// An argument's values, and the mask that turns a row number into an index: 0 for a constant.
    /// Adds the rows where it is NULL to `nulls`.
    pub fn open<'a, C: Column<'a>>(
        &'a self,
        index: usize,
        nulls: &mut Option<NullBuffer>,
    ) -> Result<(C::Values, usize)> {
        let mismatch = || Error::internal(format!("a kernel misread argument {index} of {:?}", self.options.types));
        let array = self.arrays.get(index).ok_or_else(mismatch)?.as_ref();
        let constant = self.constant(index).is_some();
        match C::skipped_rows(array).filter(|skipped| skipped.null_count() > 0) {
            Some(_) if constant => *nulls = Some(NullBuffer::new_null(self.rows)),
            skipped => *nulls = NullBuffer::union(nulls.as_ref(), skipped.as_ref()),
        }
        Ok((C::open(array).ok_or_else(mismatch)?, if constant { 0 } else { usize::MAX }))
    }
}

/// The strings that `write` gives for the values of `array`.
pub fn write_column(array: &dyn Array, write: &dyn Fn(usize, &mut String) -> Result<()>) -> Result<ArrayRef> {
    let (mut builder, mut text) = (StringViewBuilder::with_capacity(array.len()), String::new());
    for row in 0..array.len() {
        text.clear();
        let written = array.is_valid(row).then(|| write(row, &mut text)).transpose()?;
        check_value_size(text.len())?;
        builder.append_option(written.map(|()| &text));
    }
    Ok(Arc::new(builder.finish()))
}
