//! JSON: its functions, and what tables share with them.

mod infer;
mod path;
mod read;
mod syntax;
mod value;
mod write;

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringViewArray, StringViewBuilder, StructArray};
use arrow::buffer::OffsetBuffer;
use firesteel_common::{DataType, Field, Result, bail};
pub use infer::Inference;
pub(super) use infer::{exact_type, merge};
pub use read::Reader;
pub use syntax::{Dialect, Malformed, Tape};
pub use value::{Kind, Value};
pub use write::Writer;
pub(super) use write::{write_double, write_items, write_string};

use super::arguments::{self, expect_text, prepared};
use super::{Fault, Forms, Options, Origin};
use crate::collection::lists::Shape;
use crate::{Call, Fails, Function, Inputs, Typed};

pub(super) fn functions() -> Vec<Function> {
    let on_text = |name, returns: DataType| {
        let resolve = move |mut call: Call<'_>| {
            expect_text(&mut call)?;
            call.expect(&[DataType::String])?.run(returns.clone())
        };
        Function::scalar(name, 1..=1, resolve).fails(Fails::Never)
    };
    vec![
        Function { arity: 2..=2, ..on_text("get_json_object", DataType::String) }
            .kernel(path::extract)
            .doc("json, path", "The text of what a path such as `$.items[0].name` finds in a JSON document."),
        Function::new(crate::Kind::Generator, "json_tuple", 2..=usize::MAX, json_tuple)
            .kernel(members_by_name)
            .fails(Fails::Never)
            .doc("json, name, ...", "One row, with the text of each of these members of a JSON object."),
        on_text("json_array_length", DataType::Int)
            .kernel(array_lengths)
            .doc("json", "The number of elements of a JSON array."),
        on_text("json_object_keys", DataType::array(DataType::String))
            .kernel(object_keys)
            .doc("json", "The names of the members of a JSON object."),
        Function::scalar("from_json", 2..=3, from_json)
            .kernel(parse_documents)
            .doc("json, schema[, options]", "The struct, array or map that a JSON document holds."),
        Function::scalar("to_json", 1..=2, to_json)
            .kernel(write_documents)
            .doc("expr[, options]", "A struct, array, map or variant as JSON."),
        Function::scalar("schema_of_json", 1..=2, schema_of_json)
            .doc("json[, options]", "The type of a constant JSON document, in DDL."),
    ]
}

fn json_tuple(call: Call<'_>) -> Result<Typed> {
    if !call.args.iter().all(|arg| arg.data_type.is_string()) {
        bail!("DATATYPE_MISMATCH.NON_STRING_TYPE", "Every argument of \"{}\" must be a string.", call.label());
    }
    let fields = (0..call.args.len() - 1).map(|index| Field::new(format!("c{index}"), DataType::String));
    call.run(DataType::array(DataType::structure(fields)))
}

fn members_by_name(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let documents = inputs.array(0)?;
    let names =
        (1..inputs.count()).map(|index| inputs.open::<Option<&str>>(index, &mut None)).collect::<Result<Vec<_>>>()?;
    let mut columns: Vec<_> = names.iter().map(|_| StringViewBuilder::with_capacity(inputs.rows)).collect();
    let (mut tape, mut buffer) = (Tape::default(), String::new());
    for (row, document) in documents.as_string_view().iter().enumerate() {
        let object = document.and_then(|text| tape.parse_one(text, Dialect::LENIENT).ok());
        for ((names, mask), column) in names.iter().zip(&mut columns) {
            let wanted = <Option<&str> as crate::kernel::Column>::read(names, row & mask);
            let members = object.iter().flat_map(|object| object.members());
            let found =
                members.filter(|(name, value)| value.kind() != Kind::Null && wanted == Some(&name.string())).last();
            buffer.clear();
            column.append_option(found.map(|(_, value)| value.write_text(&mut buffer)).map(|()| &buffer));
        }
    }
    let named = |(index, mut column): (usize, StringViewBuilder)| {
        (Arc::new(Field::new(format!("c{index}"), DataType::String).to_arrow()), Arc::new(column.finish()) as ArrayRef)
    };
    let rows = StructArray::from(columns.into_iter().enumerate().map(named).collect::<Vec<_>>());
    Shape { offsets: OffsetBuffer::from_repeated_length(1, inputs.rows), nulls: None }.list(Arc::new(rows))
}

fn array_lengths(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let mut tape = Tape::default();
    inputs.map(|(text,): (&str,)| {
        let array = tape.parse_one(text, Dialect::LENIENT).ok().filter(|value| value.kind() == Kind::Array);
        Ok(array.map(|array| array.elements().count() as i32))
    })
}

fn object_keys(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let (documents, mut tape) = (inputs.array(0)?, Tape::default());
    let objects = tape.parse_all(documents.as_string_view().iter(), Dialect::LENIENT);
    let objects = objects.into_iter().map(|object| object?.ok().filter(|value| value.kind() == Kind::Object));
    let (shape, names) = Shape::fill(objects, |object, names| {
        names.extend(object.members().map(|(name, _)| name.string()));
        Ok(())
    })?;
    shape.list(Arc::new(StringViewArray::from_iter_values(names)))
}

fn from_json(mut call: Call<'_>) -> Result<Typed> {
    let options = arguments::take_options(&mut call, 2)?;
    let schema = arguments::take_schema(&mut call)?;
    expect_text(&mut call)?;
    let recovery = arguments::recovery(Options::new(&options))?;
    match &schema {
        DataType::Struct(fields) => recovery.check(fields)?,
        DataType::Array(_) | DataType::Map(..) | DataType::Variant => {}
        _ => bail!(
            "DATATYPE_MISMATCH.INVALID_JSON_SCHEMA",
            "The schema must be a struct, an array or a map, not {}.",
            schema.sql()
        ),
    }
    if schema.contains(&|inner| matches!(inner, DataType::Map(key, _) if !key.is_string())) {
        bail!(
            "DATATYPE_MISMATCH.INVALID_JSON_MAP_KEY_TYPE",
            "The keys of each map in {} must be STRING.",
            schema.sql()
        );
    }
    let is_map = matches!(schema, DataType::Map(..));
    let parsed = arguments::run_with(call, &options, schema)?;
    Ok(if is_map { parsed.with_label("entries") } else { parsed })
}

fn parse_documents(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let (reader, recovery) = prepared(inputs, |options| {
        Ok((Reader::new(options, inputs.options.zone, Origin::Function)?, arguments::recovery(options)?))
    })?;
    let (documents, mut tape) = (inputs.array(0)?, Tape::default());
    let documents = documents.as_string_view();
    let texts = documents.iter().map(|text| text.filter(|text| !text.trim_ascii().is_empty()));
    let mut faults = Vec::new();
    let roots =
        tape.parse_all(texts, reader.dialect).into_iter().enumerate().map(|(row, root)| {
            Some(root?.map_err(|malformed| faults.push(Fault::new(row, malformed.to_string()))).ok())
        });
    let decoded = reader.documents(&roots.collect::<Vec<_>>(), &inputs.options.returns)?;
    recovery.apply_to_strings(decoded.with_faults(faults), documents)
}

fn to_json(mut call: Call<'_>) -> Result<Typed> {
    let options = arguments::take_options(&mut call, 1)?;
    let data_type = &call.args[0].data_type;
    if *data_type == DataType::Null {
        return Ok(Typed::null(DataType::String)?.with_label(call.label()));
    }
    if !data_type.is_nested() && *data_type != DataType::Variant {
        bail!(
            "DATATYPE_MISMATCH.INVALID_JSON_SCHEMA",
            "`to_json` takes a struct, an array or a map, not {}.",
            data_type.sql()
        );
    }
    arguments::run_with(call, &options, DataType::String)
}

fn write_documents(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let writer = prepared(inputs, |options| Writer::new(options, inputs.options.zone, Origin::Function))?;
    let values = inputs.array(0)?;
    crate::kernel::write_column(&values, &writer.documents(&values, &inputs.options.types[0])?)
}

fn schema_of_json(mut call: Call<'_>) -> Result<Typed> {
    let options = arguments::take_options(&mut call, 1)?;
    let (options, sample) = (Options::new(&options), arguments::sample(&call)?);
    let forms = Forms::new(options, call.context.zone, Origin::Function)?;
    let mut inference = Inference::new(options, &forms)?;
    if !sample.trim_ascii().is_empty() {
        match Tape::default().parse_one(&sample, Dialect::new(options)?) {
            Ok(value) => inference.add(value),
            Err(malformed) => {
                bail!("MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION", "The sample is malformed: {malformed}.")
            }
        }
    }
    Ok(Typed::string(inference.finish().sql()).with_label(call.label()))
}
