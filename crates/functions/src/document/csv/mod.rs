//! CSV: its functions, and what tables share with them.

mod read;
mod split;
mod write;

use arrow::array::{Array, ArrayRef, AsArray};
use firesteel_common::{DataType, Field, Result, bail};
pub use read::Reader;
pub use split::{Dialect, Flaw, Records};
pub use write::Writer;

use super::arguments::{self, expect_text, prepared};
use super::{Decoded, Fault, Options, Origin};
use crate::{Call, Function, Inputs, Typed};

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::scalar("from_csv", 2..=3, from_csv)
            .kernel(parse_records)
            .doc("csv, schema[, options]", "The struct that a line of CSV holds."),
        Function::scalar("to_csv", 1..=2, to_csv)
            .kernel(write_records)
            .doc("expr[, options]", "A struct as a line of CSV."),
        Function::scalar("schema_of_csv", 1..=2, schema_of_csv)
            .doc("csv[, options]", "The type of a constant line of CSV, in DDL."),
    ]
}

fn from_csv(mut call: Call<'_>) -> Result<Typed> {
    let options = arguments::take_options(&mut call, 2)?;
    let schema = arguments::take_schema(&mut call)?;
    expect_text(&mut call)?;
    let DataType::Struct(fields) = &schema else {
        bail!("INVALID_SCHEMA.NON_STRUCT_TYPE", "The schema of `from_csv` must be a struct, not {}.", schema.sql());
    };
    arguments::recovery(Options::new(&options))?.check(fields)?;
    arguments::run_with(call, &options, schema)
}

fn parse_records(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let (reader, recovery) = prepared(inputs, |options| {
        Ok((Reader::new(options, inputs.options.zone, Origin::Function)?, arguments::recovery(options)?))
    })?;
    let fields: &[Field] = if let DataType::Struct(fields) = &inputs.options.returns { fields } else { &[] };
    let lines = inputs.array(0)?;
    let mut records = Records::default();
    lines.as_string_view().iter().for_each(|line| records.push_text(line.unwrap_or_default(), &reader.dialect));

    let places = reader.places(fields, recovery);
    let width = places.iter().flatten().count();
    let uneven = (0..records.count()).filter(|row| lines.is_valid(*row) && records.cells(*row).len() != width);
    let faults = uneven.map(|row| Fault::new(row, format!("it has {} fields, not {width}", records.cells(row).len())));
    let columns = reader.columns(&records, fields, &places)?;
    let decoded = Decoded::structs(fields, columns, inputs.rows, lines.nulls().cloned())?.with_faults(faults.collect());
    recovery.apply_to_strings(decoded, lines.as_string_view())
}

fn to_csv(mut call: Call<'_>) -> Result<Typed> {
    let options = arguments::take_options(&mut call, 1)?;
    let data_type = &call.args[0].data_type;
    if !matches!(data_type, DataType::Struct(_)) || data_type.contains(&|inner| *inner == DataType::Variant) {
        bail!(
            "DATATYPE_MISMATCH.UNSUPPORTED_INPUT_TYPE",
            "`to_csv` takes a struct without VARIANT, not {}.",
            data_type.sql()
        );
    }
    arguments::run_with(call, &options, DataType::String)
}

fn write_records(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let writer = prepared(inputs, |options| Writer::new(options, inputs.options.zone, Origin::Function))?;
    let fields: &[Field] = if let DataType::Struct(fields) = &inputs.options.types[0] { fields } else { &[] };
    let structs = inputs.array(0)?;
    crate::kernel::write_column(&structs, &writer.records(structs.as_struct().columns(), fields)?)
}

fn schema_of_csv(mut call: Call<'_>) -> Result<Typed> {
    let options = arguments::take_options(&mut call, 1)?;
    let reader = Reader::new(Options::new(&options), call.context.zone, Origin::Function)?;
    let (sample, mut records) = (arguments::sample(&call)?, Records::default());
    records.push_text(&sample, &reader.dialect);
    let mut types = vec![DataType::Null; records.cells(0).len()];
    reader.infer(&records, &(0..types.len()).map(Some).collect::<Vec<_>>(), &mut types)?;
    let field =
        |(index, seen)| Field::new(format!("_c{index}"), if seen == DataType::Null { DataType::String } else { seen });
    Ok(Typed::string(DataType::structure(types.into_iter().enumerate().map(field)).sql()).with_label(call.label()))
}
