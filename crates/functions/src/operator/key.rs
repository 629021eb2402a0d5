//! The form in which values are compared. Arrow tells -0.0 from 0.0 and one NaN from another, and knows no collation.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StructArray, make_array};
use arrow::datatypes::{ArrowPrimitiveType, DataType as Arrow, Field, Float32Type, Float64Type};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;
use firesteel_common::{DataType, Error, Result, bail};
use num_traits::{Float, Zero};

use crate::string::collation;
use crate::{Context, Fails, Function, Typed};

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::internal("normalize_floats", |inputs| normalize_floats(&inputs.array(0)?)).fails(Fails::Never),
        Function::internal("comparison_key", |inputs| key_array(&inputs.array(0)?, &inputs.options.types[0]))
            .fails(Fails::Never),
    ]
}

pub fn is_orderable(data_type: &DataType) -> bool {
    !data_type.contains(&|inner| matches!(inner, DataType::Map(..) | DataType::Variant | DataType::CalendarInterval))
}

pub(crate) fn check_orderable(data_type: &DataType, label: &str) -> Result<()> {
    if !is_orderable(data_type) {
        bail!(
            "DATATYPE_MISMATCH.INVALID_ORDERING_TYPE",
            "Cannot resolve \"{label}\": values of type {} have no order, and cannot be compared.",
            data_type.sql()
        );
    }
    Ok(())
}

fn is_collated(data_type: &DataType) -> bool {
    matches!(data_type, DataType::CollatedString(_))
}

/// The value to sort, group or join by: itself, or its collation's key. Fails if its type has no order.
pub fn sort_key(value: Typed, context: &Context) -> Result<Typed> {
    check_orderable(&value.data_type, &value.label)?;
    if !value.data_type.contains(&is_collated) {
        return Ok(value);
    }
    let returns = value.data_type.map_leaves(&|leaf| if is_collated(leaf) { DataType::Binary } else { leaf.clone() });
    wrap("comparison_key", value, returns, context)
}

/// `value` with one zero and one NaN, wherever it holds floats.
pub fn normalized(value: Typed, context: &Context) -> Result<Typed> {
    match &value.expr {
        _ if !value.data_type.contains(&DataType::is_floating) => Ok(value),
        Expr::Literal(literal, _) => {
            let literal = ScalarValue::try_from_array(&normalize_floats(&literal.to_array()?)?, 0)?;
            Ok(Typed { expr: Expr::Literal(literal, None), ..value })
        }
        _ => {
            let returns = value.data_type.clone();
            wrap("normalize_floats", value, returns, context)
        }
    }
}

fn wrap(kernel: &str, value: Typed, returns: DataType, context: &Context) -> Result<Typed> {
    let (label, nullable) = (value.label.clone(), value.nullable);
    Ok(context.run(kernel, vec![value], returns)?.with_label(label).with_nullable(nullable))
}

/// An array that Arrow compares as Spark compares `array`.
pub fn key_array(array: &ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    match data_type {
        _ if !data_type.contains(&is_collated) => normalize_floats(array),
        DataType::Array(element) => {
            let (_, offsets, values, nulls) = array.as_list::<i32>().clone().into_parts();
            let keys = key_array(&values, element)?;
            let field = Field::new_list_field(keys.data_type().clone(), true);
            Ok(Arc::new(ListArray::try_new(field.into(), offsets, keys, nulls)?))
        }
        DataType::Struct(fields) => {
            let columns = array.as_struct().columns().iter().zip(fields.iter());
            let keys =
                columns.map(|(column, field)| key_array(column, &field.data_type)).collect::<Result<Vec<_>>>()?;
            let fields =
                fields.iter().zip(&keys).map(|(field, key)| Field::new(&field.name, key.data_type().clone(), true));
            Ok(Arc::new(StructArray::try_new(fields.collect(), keys, array.nulls().cloned())?))
        }
        DataType::Map(..) => Err(Error::unsupported("comparing maps of collated strings")),
        _ => collation::keys(array, data_type),
    }
}

/// The array with -0.0 as 0.0 and every NaN as the one that sorts last, at any depth.
pub fn normalize_floats(array: &ArrayRef) -> Result<ArrayRef> {
    match array.data_type() {
        Arrow::Float32 => Ok(normalize::<Float32Type>(array)),
        Arrow::Float64 => Ok(normalize::<Float64Type>(array)),
        Arrow::List(_) | Arrow::Map(..) | Arrow::Struct(_) => {
            let data = array.to_data();
            let children: Vec<_> = data.child_data().iter().cloned().map(make_array).collect();
            let normal = children.iter().map(normalize_floats).collect::<Result<Vec<_>>>()?;
            if children.iter().zip(&normal).all(|(before, after)| Arc::ptr_eq(before, after)) {
                return Ok(Arc::clone(array));
            }
            Ok(make_array(data.into_builder().child_data(normal.iter().map(Array::to_data).collect()).build()?))
        }
        _ => Ok(Arc::clone(array)),
    }
}

fn normalize<T: ArrowPrimitiveType<Native: Float>>(array: &ArrayRef) -> ArrayRef {
    let floats = array.as_primitive::<T>();
    let odd = |value: &T::Native| value.is_nan() | (value.is_zero() & value.is_sign_negative());
    // No early exit, so that the scan is vectorized.
    if !floats.values().iter().fold(false, |found, value| found | odd(value)) {
        return Arc::clone(array);
    }
    Arc::new(floats.unary::<_, T>(|value| if value.is_nan() { Float::nan() } else { value + Zero::zero() }))
}
