//! LIKE and ILIKE. With a constant pattern they are DataFusion's own expression, which scans can prune by.

use arrow::array::ArrayRef;
use arrow::compute::kernels::comparison;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;
use firesteel_common::DataType::{self, Boolean};
use firesteel_common::{Result, bail};

use super::collation::ignores_case;
use super::{expect_text, find};
use crate::{Call, Function, Inputs, Typed};

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::scalar("like", 2..=3, resolve_like)
            .kernel(|inputs| find::compare(inputs, comparison::like))
            .fails(crate::Fails::Never)
            .doc(
                "str, pattern[, escape]",
                "Whether the string fits, where `_` is any character and `%` any run of them.",
            ),
        Function::scalar("ilike", 2..=3, resolve_like).doc("str, pattern[, escape]", "As `like`, ignoring case."),
        Function::internal("like_pattern", like_patterns),
    ]
}

fn resolve_like(mut call: Call<'_>) -> Result<Typed> {
    let escape = escape_of(&call)?;
    call.args.truncate(2);
    expect_text(&mut call, 0)?;
    expect_text(&mut call, 1)?;
    let (context, mut text, mut pattern) = (call.context, call.args[0].clone(), call.args[1].clone());
    let label = match (call.name, escape) {
        ("ilike", _) => call.label(),
        (_, '\\') => format!("{} LIKE {}", text.label, pattern.label),
        _ => format!("{} LIKE {} ESCAPE '{escape}'", text.label, pattern.label),
    };
    let nullable = text.nullable || pattern.nullable;
    if ignores_case(&text.data_type)? || call.name == "ilike" {
        (text, pattern) = (context.call("lower", vec![text])?, context.call("lower", vec![pattern])?);
    }
    let pattern = context.run("like_pattern", vec![pattern, Typed::string(escape)], DataType::String)?;
    let like = match pattern.constant() {
        Ok(Some(constant @ ScalarValue::Utf8View(Some(_)))) => {
            Typed::new(text.expr.like(Expr::Literal(constant, None)), Boolean)
        }
        _ => context.run("like", vec![text, pattern], Boolean)?,
    };
    Ok(like.with_label(label).with_nullable(nullable))
}

fn escape_of(call: &Call<'_>) -> Result<char> {
    let Some(escape) = call.args.get(2) else { return Ok('\\') };
    let constant = call.constant_at(2)?;
    let mut characters = constant.try_as_str().flatten().unwrap_or_default().chars();
    match (characters.next(), characters.next()) {
        (Some(only), None) => Ok(only),
        _ => bail!("INVALID_ESCAPE_CHAR", "The escape must be a string of one character, not {}.", escape.label),
    }
}

/// Checks patterns, and rewrites them with the backslash that Arrow escapes by.
fn like_patterns(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    inputs.map_text(|(pattern, escape): (&str, &str), out| {
        let mut characters = pattern.chars();
        while let Some(character) = characters.next() {
            if !escape.starts_with(character) {
                out.extend((character == '\\').then_some('\\').into_iter().chain([character]));
                continue;
            }
            match characters.next() {
                Some(special @ ('_' | '%')) => out.extend(['\\', special]),
                Some('\\') if character == '\\' => out.push_str("\\\\"),
                Some(same) if same == character => out.push(same),
                Some(other) => bail!(
                    "INVALID_FORMAT.ESC_IN_THE_MIDDLE",
                    "In '{pattern}', the escape stands before '{other}'. It can escape only _, % and itself."
                ),
                None => bail!("INVALID_FORMAT.ESC_AT_THE_END", "'{pattern}' ends with the escape. Write it twice."),
            }
        }
        Ok(Some(()))
    })
}
