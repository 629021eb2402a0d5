//! Casts between Spark's types.

mod array;
mod float_text;
mod interval;
mod label;
mod number;
pub mod parse;
mod rules;
pub mod stray_bytes;
pub mod text;

pub use array::cast_array;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Cast, Expr};
use firesteel_common::settings::sql::{self, StoreAssignment};
use firesteel_common::{DataType, Error, Result, bail, error, quote_identifier};
pub use label::literal_label;
pub use rules::{can_cast, can_store, can_up_cast};
pub(crate) use rules::{fits_variant, may_give_null, same_structure};

use crate::kernel::Options;
use crate::{Context, Fails, Function, Inputs, Mode, Typed, datetime};

pub(crate) fn functions() -> Vec<Function> {
    let fails = Fails::If(|options: &Options| rules::can_fail(&options.types[0], &options.returns, options.mode));
    let named = [
        ("boolean", DataType::Boolean),
        ("tinyint", DataType::Byte),
        ("smallint", DataType::Short),
        ("int", DataType::Int),
        ("bigint", DataType::Long),
        ("float", DataType::Float),
        ("double", DataType::Double),
        ("decimal", DataType::Decimal(10, 0)),
        ("date", DataType::Date),
        ("timestamp", DataType::Timestamp),
        ("binary", DataType::Binary),
        ("string", DataType::String),
    ];
    let named = named.into_iter().map(|(name, to)| {
        Function::scalar(name, 1..=1, move |mut call| {
            let to =
                if to == DataType::Timestamp { datetime::default_timestamp_type(call.context) } else { to.clone() };
            cast(call.args.remove(0), &to, call.context)
        })
        .doc("expr", "Casts the value to the type of this name.")
    });
    let kernels = [
        Function::internal("cast_value", cast_first).fails(fails),
        Function::internal("store_value", store_first).fails(fails),
    ];
    named.chain(kernels).collect()
}

fn cast_first(inputs: &Inputs<'_>) -> Result<arrow::array::ArrayRef> {
    let Options { types, returns, mode, zone } = inputs.options;
    cast_array(&inputs.array(0)?, &types[0], returns, *mode, *zone)
}

/// The second argument names the column.
fn store_first(inputs: &Inputs<'_>) -> Result<arrow::array::ArrayRef> {
    cast_first(inputs).map_err(|cause| match (cause.class(), inputs.constant(1)) {
        ("CAST_OVERFLOW" | "NUMERIC_VALUE_OUT_OF_RANGE.WITH_SUGGESTION", Some(column)) => error!(
            "CAST_OVERFLOW_IN_TABLE_INSERT",
            "A value of type {} does not fit the {} column or variable {column}. Use try_cast to store NULL instead.",
            inputs.options.types[0].sql(),
            inputs.options.returns.sql()
        ),
        _ => cause,
    })
}

/// `CAST(value AS to)` in the context's mode, where `Mode::Try` is TRY_CAST. It keeps the label.
pub fn cast(value: Typed, to: &DataType, context: &Context) -> Result<Typed> {
    if value.data_type == *to {
        return Ok(value);
    }
    let to = to.without_lengths();
    if to.contains(&|inner| matches!(inner, DataType::Time(_))) && value.data_type != DataType::Null {
        return Err(datetime::time_is_unsupported());
    }
    if !can_cast(&value.data_type, &to, context.mode) {
        return Err(impossible(&value, &to, context.mode));
    }
    convert(value, to, None, context)
}

/// A cast that the statement spells out: [`cast`], with Spark's label.
pub fn written(value: Typed, to: &DataType, context: &Context) -> Result<Typed> {
    let keyword = if context.mode == Mode::Try { "TRY_CAST" } else { "CAST" };
    let label = match to.is_nested() {
        true => value.label.clone(),
        false => format!("{keyword}({} AS {})", value.label, to.without_lengths().sql()),
    };
    Ok(cast(value, to, context)?.with_label(label))
}

/// `value` as it is stored in `column`, by `spark.sql.storeAssignmentPolicy`, with CHAR and VARCHAR lengths checked.
pub fn assign(value: Typed, column: &str, to: &DataType, context: &Context) -> Result<Typed> {
    let from = &value.data_type;
    let (allowed, mode) = match context.settings.get(&sql::STORE_ASSIGNMENT) {
        StoreAssignment::Ansi => (can_store(from, to), Mode::Ansi),
        StoreAssignment::Strict => (can_up_cast(from, to), context.mode),
        StoreAssignment::Legacy => (can_cast(from, to, Mode::Legacy), Mode::Legacy),
    };
    let column = quote_identifier(column);
    if !allowed {
        bail!(
            "INCOMPATIBLE_DATA_FOR_TABLE.CANNOT_SAFELY_CAST",
            "A value of type {} cannot safely be stored in {column}, which is {}. Cast it.",
            from.sql(),
            to.sql()
        );
    }
    convert(value, to.clone(), Some(column), &context.with_mode(mode))
}

/// Builds a cast that is known to exist. `column` is where the value is stored, if it is.
fn convert(value: Typed, to: DataType, column: Option<String>, context: &Context) -> Result<Typed> {
    let Typed { expr, data_type: from, nullable, label, name } = value;
    let (expr, nullable) = match fold(&expr, &from, &to, context) {
        Some(folded) => (Expr::Literal(folded.clone(), None), folded.is_null()),
        None if array::is_unchanged(&from, &to) => (expr, nullable),
        None if rules::is_native(&from, &to) => (Expr::Cast(Cast::new(Box::new(expr), to.to_arrow())), nullable),
        None => {
            let nullable = nullable || context.mode == Mode::Try || may_give_null(&from, &to);
            let kernel = if column.is_some() { "store_value" } else { "cast_value" };
            let args = [Typed::new(expr, from)].into_iter().chain(column.map(Typed::string));
            (context.run(kernel, args.collect(), to.clone())?.expr, nullable)
        }
    };
    Ok(Typed { expr, data_type: to.without_lengths(), nullable, label, name })
}

/// The cast of a literal. One that fails is left to run, since its branch may never be taken.
fn fold(expr: &Expr, from: &DataType, to: &DataType, context: &Context) -> Option<ScalarValue> {
    let Expr::Literal(value, _) = expr else { return None };
    if let ScalarValue::Utf8View(Some(text)) = value
        && let Some(special) = datetime::literal::special_value(text, to, context)
    {
        return Some(special);
    }
    let cast = cast_array(&value.to_array().ok()?, from, to, context.mode, context.zone).ok()?;
    ScalarValue::try_from_array(&cast, 0).ok()
}

fn impossible(value: &Typed, to: &DataType, mode: Mode) -> Error {
    let from = &value.data_type;
    let problem = format!("Cannot cast \"{}\" from {} to {}.", value.label, from.sql(), to.sql());
    match (from, to) {
        (DataType::Date, _) if to.is_numeric() => {
            error!("DATATYPE_MISMATCH.CAST_WITH_FUNC_SUGGESTION", "{problem} Use unix_date.")
        }
        (_, DataType::Date) if from.is_numeric() => {
            error!("DATATYPE_MISMATCH.CAST_WITH_FUNC_SUGGESTION", "{problem} Use date_from_unix_date.")
        }
        _ if mode == Mode::Ansi && can_cast(from, to, Mode::Legacy) => error!(
            "DATATYPE_MISMATCH.CAST_WITH_CONF_SUGGESTION",
            "{problem} It is allowed with spark.sql.ansi.enabled=false."
        ),
        _ => error!("DATATYPE_MISMATCH.CAST_WITHOUT_SUGGESTION", "{problem}"),
    }
}
