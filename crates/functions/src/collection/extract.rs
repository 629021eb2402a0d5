//! Takes one value out of a struct, an array or a map: `a.b`, `a[i]`, `element_at` and `get`.

use std::ops::Range;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::Int32Type;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;
use firesteel_common::{DataType, Error, Field, Result, bail, closest, error, quote_identifier, same_name};

use super::keys::Keys;
use super::lists::{Lists, NULL, both, child, pick};
use super::map::keys_and_values;
use crate::{Call, Context, Fails, Function, Inputs, Mode, Typed, cast, coercion};

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::internal("struct_field", struct_field).fails(Fails::Never),
        Function::internal("map_value", map_value).fails(Fails::Never),
        Function::scalar("get", 2..=2, |mut call| {
            let element = call.array_at(0)?;
            call.expect_at(1, &DataType::Int)?;
            call.context.with_mode(Mode::Legacy).run("get", call.args, element)
        })
        .kernel(get)
        .fails(Fails::InAnsiMode)
        .doc("array, index", "The element at `index`, counted from 0, or NULL if there is none."),
        Function::scalar("element_at", 2..=2, |call| resolve_element_at(call.context.mode, call))
            .kernel(element_at)
            .doc(
                "array | map, index | key",
                "The element at `index`, counted from 1 or back from -1, or the value of `key`.",
            ),
        Function::scalar("try_element_at", 2..=2, |call| resolve_element_at(Mode::Try, call))
            .doc("array | map, index | key", "As `element_at`, but NULL for an index past either end."),
    ]
}

/// `value.name`: a field of a struct or of each struct in an array, or the value of a key in a map.
pub fn field(value: Typed, name: &str, context: &Context) -> Result<Typed> {
    let label = format!("{}.{name}", value.label);
    let extracted = match &value.data_type {
        DataType::Struct(fields) => {
            let index = field_index(fields, name)?;
            field_at(value, index, context)?.with_label(label)
        }
        DataType::Array(element) if let DataType::Struct(fields) = &**element => {
            let index = field_index(fields, name)?;
            let (returns, nullable) = (DataType::array(fields[index].data_type.clone()), value.nullable);
            let fields = context.run("struct_field", vec![value, Typed::int(index as i32)], returns)?;
            fields.with_label(label).with_nullable(nullable)
        }
        _ => subscript(value, Typed::string(name), context)?,
    };
    Ok(Typed { name: Some(name.to_owned()), ..extracted })
}

/// `value[index]`.
pub fn subscript(value: Typed, index: Typed, context: &Context) -> Result<Typed> {
    let label = format!("{}[{}]", value.label, index.label);
    let mismatch = |expected: &str| {
        error!(
            "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
            "Cannot resolve \"{label}\": the index must be {expected}, but it is {}. Cast it.",
            index.data_type.sql()
        )
    };
    let has_fields = match &value.data_type {
        DataType::Array(element) => matches!(**element, DataType::Struct(_)),
        other => matches!(other, DataType::Struct(_)),
    };
    if has_fields && let Expr::Literal(ScalarValue::Utf8View(Some(name)), _) = &index.expr {
        return Ok(Typed { name: None, ..field(value, name, context)? });
    }
    let extracted = match value.data_type.clone() {
        DataType::Array(element) if index.data_type.is_integral() || index.data_type == DataType::Null => {
            let index = cast::cast(index, &DataType::Int, &context.with_mode(Mode::Legacy))?;
            context.run("get", vec![value, index], (*element).clone())?
        }
        DataType::Array(_) => return Err(mismatch("an integer")),
        DataType::Map(key, result) => {
            let index = coercion::implicit_cast(&index, &key, context)?.ok_or_else(|| mismatch(&key.sql()))?;
            context.run("map_value", vec![value, index], (*result).clone())?
        }
        DataType::Struct(_) => bail!(
            "INVALID_EXTRACT_FIELD_TYPE",
            "The name of a field must be a string literal, but it is \"{}\".",
            index.label
        ),
        other => bail!(
            "INVALID_EXTRACT_BASE_FIELD_TYPE",
            "Cannot take a value out of \"{}\": it is {}, not a struct, an array or a map.",
            value.label,
            other.sql()
        ),
    };
    Ok(extracted.with_label(label))
}

/// A field of a struct, by its position.
pub fn field_at(value: Typed, index: usize, context: &Context) -> Result<Typed> {
    let field = match &value.data_type {
        DataType::Struct(fields) => fields.get(index).cloned(),
        _ => None,
    };
    let field = field.ok_or_else(|| Error::internal(format!("{} has no field {index}", value.data_type)))?;
    let (nullable, label) = (value.nullable || field.nullable, format!("{}.{}", value.label, field.name));
    let extracted = context.run("struct_field", vec![value, Typed::int(index as i32)], field.data_type)?;
    Ok(Typed { name: Some(field.name), nullable, label, ..extracted })
}

fn field_index(fields: &[Field], name: &str) -> Result<usize> {
    let mut matches = (0..fields.len()).filter(|&index| same_name(&fields[index].name, name));
    match (matches.next(), matches.next()) {
        (Some(index), None) => Ok(index),
        (Some(_), Some(_)) => bail!(
            "AMBIGUOUS_REFERENCE_TO_FIELDS",
            "The struct has more than one field named {}. Cast it to give them other names.",
            quote_identifier(name)
        ),
        (None, _) => {
            let similar = closest(name, fields.iter().map(|field| field.name.as_str()), 5);
            let similar: Vec<_> = similar.into_iter().map(quote_identifier).collect();
            let name = quote_identifier(name);
            bail!("FIELD_NOT_FOUND", "The struct has no field {name}. Did you mean one of {}?", similar.join(", "))
        }
    }
}

fn struct_field(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let Some(&ScalarValue::Int32(Some(index))) = inputs.constant(1) else {
        return Err(Error::internal("the position of a field is not constant"));
    };
    if matches!(inputs.options.types[0], DataType::Struct(_)) {
        return child(&inputs.array(0)?, index as usize);
    }
    let (shape, structs) = Lists::argument(inputs, 0)?.dense()?;
    shape.list(child(&structs, index as usize)?)
}

fn resolve_element_at(mode: Mode, mut call: Call<'_>) -> Result<Typed> {
    if let DataType::Map(..) = call.args[0].data_type {
        let value = match_key(&mut call)?;
        return call.run_as("map_value", value);
    }
    let element = call.array_at(0).map_err(|_| call.wrong_type(0, "an ARRAY or a MAP"))?;
    if !matches!(call.args[1].data_type, DataType::Byte | DataType::Short | DataType::Int) {
        return Err(call.wrong_type(1, "INT"));
    }
    call.cast_at(1, &DataType::Int)?;
    call.context.with_mode(mode).run("element_at", call.args, element)
}

/// Brings the keys of the first argument, a map, and the second argument to one type. Returns the type of the values.
pub(super) fn match_key(call: &mut Call<'_>) -> Result<DataType> {
    let (key, value) = call.map_at(0)?;
    let Some(key) = coercion::wider_type_without_strings(&key, &call.args[1].data_type, call.context) else {
        bail!(
            "DATATYPE_MISMATCH.MAP_FUNCTION_DIFF_TYPES",
            "Cannot resolve \"{}\": {} cannot be a key of {}. Cast it.",
            call.label(),
            call.args[1].data_type.sql(),
            call.args[0].data_type.sql()
        );
    };
    call.cast_at(0, &DataType::map(key.clone(), value.clone()))?;
    call.cast_at(1, &key)?;
    Ok(value)
}

/// The element of each array that `locate` finds from the index.
fn element(inputs: &Inputs<'_>, locate: impl Fn(Range<usize>, i32) -> Result<Option<usize>>) -> Result<ArrayRef> {
    let (arrays, indexes) = (Lists::argument(inputs, 0)?, inputs.array(1)?);
    let mut picks = Vec::with_capacity(inputs.rows);
    for row in both(arrays.ranges(), indexes.as_primitive::<Int32Type>()) {
        picks.push(row.map_or(Ok(None), |(range, index)| locate(range, index))?.unwrap_or(NULL));
    }
    pick(&arrays.values, &picks)
}

fn get(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    element(inputs, |range, index| match usize::try_from(index).ok().and_then(|index| range.clone().nth(index)) {
        None => inputs.fail(|| out_of_bounds("INVALID_ARRAY_INDEX", index, &range, "get")),
        found => Ok(found),
    })
}

fn element_at(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    element(inputs, |range, index| match position_from_one(range.clone(), index)? {
        None => inputs.fail(|| out_of_bounds("INVALID_ARRAY_INDEX_IN_ELEMENT_AT", index, &range, "try_element_at")),
        found => Ok(found),
    })
}

/// The position of the element that is counted from 1, or back from -1.
pub(super) fn position_from_one(mut range: Range<usize>, index: i32) -> Result<Option<usize>> {
    match index {
        0 => Err(index_of_zero()),
        1.. => Ok(range.nth(index as usize - 1)),
        _ => Ok(range.nth_back(index.unsigned_abs() as usize - 1)),
    }
}

pub(super) fn index_of_zero() -> Error {
    error!("INVALID_INDEX_OF_ZERO", "There is no element 0. The first has the index 1, and the last -1.")
}

fn out_of_bounds(class: &'static str, index: i32, range: &Range<usize>, cure: &str) -> Error {
    let length = range.len();
    Error::new(class, format!("An array of {length} elements has no index {index}. Use `{cure}` to get NULL instead."))
}

fn map_value(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let (keys, values) = keys_and_values(inputs, 0)?;
    // The map's keys come first in the pool, so their positions are also those of its values.
    let [maps, wanted] = Lists::pooled(keys, Lists::singles(inputs, 1)?)?;
    let keys = Keys::new(&maps.values, &inputs.options.types[1])?;
    let find = |row: Option<(_, Range<usize>)>| row.and_then(|(map, wanted)| keys.find(map, wanted.start));
    pick(&values, &both(maps.ranges(), wanted.ranges()).map(|row| find(row).unwrap_or(NULL)).collect::<Vec<_>>())
}
