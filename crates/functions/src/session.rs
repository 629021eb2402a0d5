//! Functions of the session and the statement rather than of values, and those that raise errors.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use arrow::array::{ArrayRef, AsArray, Int64Array};
use firesteel_common::{CATALOG, DataType, Error, Result, SPARK_VERSION, VERSION};

use crate::{Call, Fails, Function, Inputs, Typed};

pub(crate) fn functions() -> Vec<Function> {
    let text = |name, value: fn(&Call<'_>) -> String, help| {
        Function::scalar(name, 0..=0, move |call| Ok(Typed::string(value(&call)).with_label(call.label())))
            .doc("", help)
    };
    vec![
        text("current_user", |call| call.context.user.clone(), "The session's user.")
            .aliases(&["user", "session_user"]),
        text("current_catalog", |_| CATALOG.to_owned(), "The name of the catalog."),
        text(
            "version",
            |_| format!("{SPARK_VERSION} firesteel-{VERSION}"),
            "The version of Spark that is followed, and Firesteel's own.",
        ),
        Function::scalar("current_schema", 0..=0, |call| {
            Ok(Typed::string(&call.context.database).with_label("current_schema()"))
        })
        .aliases(&["current_database"])
        .doc("", "The session's database."),
        Function::scalar("typeof", 1..=1, |call| Ok(Typed::string(call.args[0].data_type.to_string()).with_label("")))
            .doc("expr", "The name of the value's type."),
        Function::simple("monotonically_increasing_id", [], DataType::Long, next_ids)
            .volatile()
            .fails(Fails::Never)
            .doc("", "A number that no other row gets."),
        // Volatile, so that it is never folded while planning.
        Function::scalar("raise_error", 1..=1, |call| {
            let label = format!("raise_error(USER_RAISED_EXCEPTION, map(errorMessage, {}))", call.args[0].label);
            Ok(call.expect(&[DataType::String])?.run(DataType::Null)?.with_label(label))
        })
        .kernel(raise)
        .volatile()
        .doc("message", "Fails the statement."),
        Function::scalar("assert_true", 1..=2, assert_true)
            .doc("condition[, message]", "NULL if the condition is true. Otherwise it fails the statement."),
    ]
}

fn next_ids(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let count = inputs.rows as i64;
    let first = inputs.prepared(|| Ok(AtomicI64::new(0)))?.fetch_add(count, Ordering::Relaxed);
    Ok(Arc::new(Int64Array::from_iter_values(first..first + count)))
}

fn raise(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let messages = inputs.array(0)?;
    Err(Error::new("USER_RAISED_EXCEPTION", messages.as_string_view().iter().next().flatten().unwrap_or("null")))
}

fn assert_true(mut call: Call<'_>) -> Result<Typed> {
    if call.args.len() == 1 {
        call.args.push(Typed::string(format!("'{}' is not true!", call.args[0].label)));
    }
    let (label, context) = (call.label(), call.context);
    let failure = context.call("raise_error", call.args.split_off(1))?;
    Ok(context.call("if", vec![call.args.remove(0), Typed::null(DataType::Null)?, failure])?.with_label(label))
}
