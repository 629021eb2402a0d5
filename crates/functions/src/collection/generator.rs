//! Functions that make rows. Each resolves to an array of structs, whose fields have the default column names.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array};
use datafusion::common::ScalarValue;
use firesteel_common::{DataType, Field, Result, bail};

use super::construct::{array_of, struct_of};
use super::lists::{Lists, check_size, child, structure};
use super::operands::element_type;
use crate::{Call, Fails, Function, Inputs, Kind, Typed, cast};

pub(super) fn functions() -> Vec<Function> {
    let explode = |name, numbered| {
        Function::new(Kind::Generator, name, 1..=1, move |call| resolve_explode(call, numbered))
            .parameters(&["collection"])
            .kernel(move |inputs| explode(inputs, numbered))
            .fails(Fails::Never)
    };
    let inline = |name| Function::new(Kind::Generator, name, 1..=1, resolve_inline).parameters(&["input"]);
    vec![
        explode("explode", false).doc("array | map", "A row for each element (`col`) or entry (`key`, `value`)."),
        explode("explode_outer", false).doc("array | map", "As `explode`, with a row of NULLs if there is no other."),
        explode("posexplode", true).doc("array | map", "As `explode`, after a column `pos` that counts from 0."),
        explode("posexplode_outer", true)
            .doc("array | map", "As `posexplode`, with a row of NULLs if there is no other."),
        inline("inline").doc("structs", "A row for each struct in an array, and a column for each field."),
        inline("inline_outer").doc("structs", "As `inline`, with a row of NULLs if there is no other."),
        Function::new(Kind::Generator, "stack", 2..=usize::MAX, resolve_stack)
            .doc("n, expr, ...", "The values laid out in `n` rows, and padded with NULLs."),
    ]
}

fn resolve_explode(call: Call<'_>, numbered: bool) -> Result<Typed> {
    let required = |name, data_type| Field { nullable: false, ..Field::new(name, data_type) };
    let mut fields = Vec::from_iter(numbered.then(|| required("pos", DataType::Int)));
    match &call.args[0].data_type {
        DataType::Array(element) => fields.push(Field::new("col", (**element).clone())),
        DataType::Map(key, value) => {
            fields.extend([required("key", (**key).clone()), Field::new("value", (**value).clone())]);
        }
        _ => return Err(call.wrong_type(0, "an ARRAY or a MAP")),
    }
    call.run(DataType::array(DataType::structure(fields)))
}

fn explode(inputs: &Inputs<'_>, numbered: bool) -> Result<ArrayRef> {
    let (shape, elements) = Lists::argument(inputs, 0)?.dense()?;
    let (rows, mut columns) = (elements.len(), Vec::<ArrayRef>::new());
    if numbered {
        columns.push(Arc::new(Int32Array::from_iter_values(
            shape.offsets.lengths().flat_map(|len| 0..len as i32).collect::<Vec<_>>(),
        )));
    }
    match inputs.options.types[0] {
        DataType::Map(..) => columns.extend([child(&elements, 0)?, child(&elements, 1)?]),
        _ => columns.push(elements),
    }
    shape.list(structure(&element_type(&inputs.options.returns), columns, rows)?)
}

fn resolve_inline(mut call: Call<'_>) -> Result<Typed> {
    match call.array_at(0) {
        Ok(DataType::Struct(_)) => Ok(Typed { name: None, ..call.args.remove(0).with_label("") }),
        _ => Err(call.wrong_type(0, "an ARRAY of structs")),
    }
}

fn resolve_stack(call: Call<'_>) -> Result<Typed> {
    if call.args[0].data_type != DataType::Int {
        return Err(call.wrong_type(0, "INT"));
    }
    let ScalarValue::Int32(Some(rows @ 1..)) = call.constant_at(0)? else {
        bail!("DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE", "Cannot resolve \"{}\": `n` must be 1 or more.", call.label());
    };
    let (rows, values) = (rows as usize, &call.args[1..]);
    // Each row is an expression of its own, which costs far more than an element.
    check_size(rows.saturating_mul(1000))?;
    let width = values.len().div_ceil(rows);
    let types = (0..width).map(|column| stack_column_type(&call, column, width)).collect::<Result<Vec<_>>>()?;
    let cell = |row: usize, column: usize| match values.get(row * width + column) {
        Some(value) => cast::cast(value.clone(), &types[column], call.context),
        None => Typed::null(types[column].clone()),
    };
    let row = |row| {
        let cells = (0..width).map(|column| Ok((format!("col{column}"), cell(row, column)?.with_nullable(true))));
        struct_of(cells.collect::<Result<Vec<_>>>()?, call.context)
    };
    array_of(call.name, (0..rows).map(row).collect::<Result<_>>()?, call.context)
}

fn stack_column_type(call: &Call<'_>, column: usize, width: usize) -> Result<DataType> {
    let types = call.args[1..].iter().skip(column).step_by(width).map(|value| &value.data_type);
    let mut types = types.filter(|data_type| **data_type != DataType::Null);
    let first = types.next().unwrap_or(&DataType::Null);
    if let Some(other) = types.find(|other| *other != first) {
        bail!(
            "DATATYPE_MISMATCH.STACK_COLUMN_DIFF_TYPES",
            "Cannot resolve \"{}\": column {column} holds both {} and {}. Cast its values to one type.",
            call.label(),
            first.sql(),
            other.sql()
        );
    }
    Ok(first.clone())
}
