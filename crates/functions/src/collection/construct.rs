//! Functions that make an array or a struct.

use arrow::array::{ArrayRef, AsArray, new_empty_array};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::Int32Type;
use datafusion::common::ScalarValue;
use firesteel_common::{DataType, Field, Result, bail};

use super::lists::{Lists, NULL, Shape, both, check_generated, elements_in, pick, structure};
use super::operands::{common_type, element_type};
use crate::{Call, Context, Fails, Function, Inputs, Typed, cast};

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::scalar("array", 0..=usize::MAX, |call| array_of(&call.label(), call.args, call.context))
            .kernel(array)
            .fails(Fails::Never)
            .doc("[expr, ...]", "An array of the arguments."),
        Function::scalar("struct", 0..=usize::MAX, resolve_struct)
            .kernel(make_struct)
            .fails(Fails::Never)
            .doc("[expr, ...]", "A struct of the arguments. A field takes its column's name, or else `colN`."),
        Function::scalar("named_struct", 0..=usize::MAX, resolve_named_struct)
            .doc("name, expr[, ...]", "A struct with these field names and values."),
        Function::scalar("array_repeat", 2..=2, |mut call| {
            call.refuse_cast([1], &DataType::Int)?;
            call.expect_at(1, &DataType::Int)?;
            let returns = DataType::array(call.args[0].data_type.clone());
            call.run(returns)
        })
        .kernel(array_repeat)
        .doc("element, count", "An array that holds `element` `count` times."),
        Function::scalar("arrays_zip", 0..=usize::MAX, resolve_arrays_zip)
            .kernel(arrays_zip)
            .fails(Fails::Never)
            .doc("array, ...", "An array of structs, the Nth of which holds the Nth element of each array."),
    ]
}

/// An array of the values, in their common type. `label` names the call in an error.
pub(super) fn array_of(label: &str, values: Vec<Typed>, context: &Context) -> Result<Typed> {
    let element = common_type(label, values.iter(), context)?;
    let values = values.into_iter().map(|value| cast::cast(value, &element, context)).collect::<Result<_>>()?;
    Ok(context.run("array", values, DataType::array(element))?.with_nullable(false))
}

pub(crate) fn struct_of<N: Into<String>>(
    fields: impl IntoIterator<Item = (N, Typed)>,
    context: &Context,
) -> Result<Typed> {
    let field = |(name, value): (N, Typed)| {
        (Field { nullable: value.nullable, ..Field::new(name, value.data_type.clone()) }, value)
    };
    let (fields, values): (Vec<_>, _) = fields.into_iter().map(field).unzip();
    Ok(context.run("struct", values, DataType::structure(fields))?.with_nullable(false))
}

fn array(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let shape = Shape { offsets: OffsetBuffer::from_repeated_length(inputs.count(), inputs.rows), nulls: None };
    if inputs.count() == 0 {
        return shape.list(new_empty_array(&element_type(&inputs.options.returns).to_arrow()));
    }
    let mut columns = (0..inputs.count()).map(|index| Lists::singles(inputs, index)).collect::<Result<Vec<_>>>()?;
    let pool = Lists::pool(&mut columns)?;
    let mut picks = Vec::with_capacity(inputs.count() * inputs.rows);
    for row in 0..inputs.rows {
        picks.extend(columns.iter().map(|column| column.range(row).map_or(NULL, |range| range.start)));
    }
    shape.list(pick(&pool, &picks)?)
}

fn resolve_struct(call: Call<'_>) -> Result<Typed> {
    let named = |(index, arg): (usize, Typed)| (arg.name.clone().unwrap_or_else(|| format!("col{}", index + 1)), arg);
    struct_of(call.args.into_iter().enumerate().map(named), call.context)
}

fn resolve_named_struct(call: Call<'_>) -> Result<Typed> {
    let (pairs, []) = call.args.as_chunks::<2>() else {
        bail!("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "`named_struct` takes a name and a value for each field.");
    };
    let field = |[name, value]: &[Typed; 2]| match name.constant()? {
        Some(ScalarValue::Utf8View(Some(name))) => Ok((name, value.clone())),
        Some(ScalarValue::Utf8View(None)) => {
            bail!("DATATYPE_MISMATCH.UNEXPECTED_NULL", "Cannot resolve \"{}\": a field name is NULL.", call.label())
        }
        _ => bail!(
            "DATATYPE_MISMATCH.CREATE_NAMED_STRUCT_WITHOUT_FOLDABLE_STRING",
            "Cannot resolve \"{}\": the field name \"{}\" must be a constant string.",
            call.label(),
            name.label
        ),
    };
    struct_of(pairs.iter().map(field).collect::<Result<Vec<_>>>()?, call.context)
}

fn make_struct(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let columns = (0..inputs.count()).map(|index| inputs.array(index)).collect::<Result<_>>()?;
    structure(&inputs.options.returns, columns, inputs.rows)
}

fn array_repeat(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let (elements, counts) = (Lists::singles(inputs, 0)?, inputs.array(1)?);
    let counts = counts.as_primitive::<Int32Type>();
    // The copies of a string share its bytes, until they are written or joined.
    let texts = elements.values.as_string_view_opt();
    let weight = |element: std::ops::Range<usize>| {
        texts.map_or(0, |texts| texts.value(element.start).len() / 8) + elements_in(&elements.values, element)
    };
    let sizes = both(elements.ranges(), counts).flatten();
    check_generated(
        sizes
            .map(|(element, count)| weight(element).saturating_mul(count.max(0) as usize))
            .fold(0, usize::saturating_add),
    )?;
    let (shape, picks) = Shape::fill(both(elements.ranges(), counts), |(element, count), picks| {
        picks.extend(std::iter::repeat_n(element.start, count.max(0) as usize));
        Ok(())
    })?;
    shape.list(pick(&elements.values, &picks)?)
}

fn resolve_arrays_zip(mut call: Call<'_>) -> Result<Typed> {
    let mut fields = Vec::new();
    for index in 0..call.args.len() {
        let name = call.args[index].name.clone().unwrap_or_else(|| index.to_string());
        if call.args[index].data_type == DataType::Null {
            call.cast_at(index, &DataType::array(DataType::Null))?;
        }
        fields.push(Field::new(name, call.array_at(index)?));
    }
    call.run(DataType::array(DataType::structure(fields)))
}

fn arrays_zip(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let arrays = (0..inputs.count()).map(|index| Lists::argument(inputs, index)).collect::<Result<Vec<_>>>()?;
    let longest = |row| arrays.iter().try_fold(0, |longest, array| Some(array.range(row)?.len().max(longest)));
    let (shape, slots) = Shape::fill((0..inputs.rows).map(|row| Some(row).zip(longest(row))), |(row, len), slots| {
        slots.extend((0..len).map(|index| (row, index)));
        Ok(())
    })?;
    let column = |array: &Lists| {
        let position = |&(row, index)| array.range(row).and_then(|mut range| range.nth(index)).unwrap_or(NULL);
        pick(&array.values, &slots.iter().map(position).collect::<Vec<_>>())
    };
    let columns = arrays.iter().map(column).collect::<Result<_>>()?;
    shape.list(structure(&element_type(&inputs.options.returns), columns, slots.len())?)
}
