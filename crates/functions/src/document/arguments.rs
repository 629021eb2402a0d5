//! The constant arguments of the `from_`, `to_` and `schema_of_` functions: a schema, a sample and a map of options.

use std::collections::BTreeMap;

use arrow::array::{Array, AsArray};
use datafusion::common::ScalarValue;
use firesteel_common::{DataType, Error, Result, bail};

use super::{Options, ParseMode, Recovery};
use crate::{Call, Inputs, Typed};

pub(super) type Properties = BTreeMap<String, String>;

/// Takes the map at `index`, if it is there, out of the arguments. Labels do not show it.
pub(super) fn take_options(call: &mut Call<'_>, index: usize) -> Result<Properties> {
    let Some(map) = call.args.split_off(index).pop() else { return Ok(Properties::new()) };
    let (DataType::Map(key, value), Some(ScalarValue::Map(map))) = (&map.data_type, map.constant()?) else {
        bail!("INVALID_OPTIONS.NON_MAP_FUNCTION", "Give the options of `{}` as map('key', 'value', ...).", call.name);
    };
    if map.is_null(0) || map.value_length(0) == 0 {
        return Ok(Properties::new());
    }
    if !key.is_string() || !value.is_string() {
        bail!("INVALID_OPTIONS.NON_STRING_TYPE", "The keys and values of the options must be strings. Quote them.");
    }
    let entries = map.value(0);
    let pairs = entries.column(0).as_string_view().iter().zip(entries.column(1).as_string_view());
    Ok(pairs.filter_map(|(key, value)| Some((key?.to_owned(), value?.to_owned()))).collect())
}

/// Takes the last argument, which is a type or a list of columns in DDL.
pub(super) fn take_schema(call: &mut Call<'_>) -> Result<DataType> {
    let Some(ScalarValue::Utf8View(Some(text))) =
        call.args.pop().map(|schema| schema.constant()).transpose()?.flatten()
    else {
        bail!("INVALID_SCHEMA.NON_STRING_LITERAL", "The schema of `{}` must be a constant string.", call.name);
    };
    let schema = (call.context.parse_schema)(&text, &call.context.settings).map_err(Error::without_place)?;
    if schema != schema.without_lengths() {
        bail!(
            "UNSUPPORTED_CHAR_OR_VARCHAR_AS_STRING",
            "The schema of `{}` cannot hold CHAR or VARCHAR. Use STRING.",
            call.name
        );
    }
    Ok(schema)
}

/// The first argument, which is the constant text whose schema is wanted.
pub(super) fn sample(call: &Call<'_>) -> Result<String> {
    match call.constant_at(0)? {
        ScalarValue::Utf8View(Some(text)) => Ok(text),
        null if null.is_null() => {
            bail!("DATATYPE_MISMATCH.UNEXPECTED_NULL", "The argument of `{}` is NULL.", call.name)
        }
        _ => Err(call.wrong_type(0, "STRING")),
    }
}

/// Makes the first argument a string, if it is one already or NULL.
pub(super) fn expect_text(call: &mut Call<'_>) -> Result<()> {
    match &call.args[0].data_type {
        text if text.is_string() || *text == DataType::Null => call.expect_at(0, &DataType::String),
        _ => Err(call.wrong_type(0, "STRING")),
    }
}

/// What a `from_` function does with a bad record. It has no row to drop.
pub(super) fn recovery(options: Options<'_>) -> Result<Recovery> {
    let recovery = Recovery::new(options, ParseMode::Permissive)?;
    if recovery.mode == ParseMode::DropMalformed {
        bail!("PARSE_MODE_UNSUPPORTED", "A function cannot drop a row. Give the mode PERMISSIVE or FAILFAST.");
    }
    Ok(recovery)
}

/// The row's kernel over the first argument, with `options` for [`prepared`] to find.
pub(super) fn run_with(mut call: Call<'_>, options: &Properties, returns: DataType) -> Result<Typed> {
    let label = call.label();
    call.args.push(Typed::string(serde_json::to_string(options)?));
    Ok(call.run(returns)?.with_label(label))
}

/// What `prepare` makes of the options that [`run_with`] passed.
pub(super) fn prepared<'a, T: Send + Sync + 'static>(
    inputs: &'a Inputs<'_>,
    prepare: impl FnOnce(Options<'_>) -> Result<T>,
) -> Result<&'a T> {
    inputs.prepared(|| {
        let options = inputs.array(1)?;
        prepare(Options::new(&serde_json::from_str(options.as_string_view().value(0))?))
    })
}
