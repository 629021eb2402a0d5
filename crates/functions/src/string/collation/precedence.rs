//! Brings the string arguments of a call to one collation: that of COLLATE, or else of columns, or else of literals.

use std::cell::RefCell;

use datafusion::logical_expr::Expr;
use firesteel_common::{DataType, Result, bail};
use itertools::Itertools;

use super::{Collation, INDETERMINATE};
use crate::kernel::Udf;
use crate::{Call, Typed};

/// The functions that look for a string in another. Spark has them for no collation that ignores only accents.
const SEARCHING: &[&str] = &[
    "btrim",
    "contains",
    "endswith",
    "instr",
    "locate",
    "ltrim",
    "replace",
    "rtrim",
    "split_part",
    "startswith",
    "str_to_map",
    "substring_index",
    "translate",
    "trim",
];

/// The other functions that compare their arguments.
const COMPARING: &[&str] = &[
    "!=",
    "<",
    "<=",
    "<=>",
    "=",
    ">",
    ">=",
    "array_contains",
    "array_except",
    "array_intersect",
    "array_position",
    "array_remove",
    "array_union",
    "arrays_overlap",
    "between",
    "equal_null",
    "find_in_set",
    "greatest",
    "ilike",
    "in",
    "least",
    "like",
    "nullif",
    "regexp_count",
    "regexp_extract",
    "regexp_extract_all",
    "regexp_instr",
    "regexp_replace",
    "regexp_substr",
    "rlike",
    "split",
];

/// The functions that only pass their arguments on, and so can do without a collation.
const COMBINING: &[&str] = &[
    "array",
    "array_append",
    "array_insert",
    "array_join",
    "array_prepend",
    "coalesce",
    "concat",
    "concat_ws",
    "elt",
    "if",
    "ifnull",
    "levenshtein",
    "lpad",
    "mask",
    "nvl",
    "overlay",
    "rpad",
    "when",
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    Literal,
    /// A literal under a view's default collation, or cast to a collation.
    CollatedLiteral,
    Column,
    Explicit,
}

pub(crate) fn unify(call: &mut Call<'_>) -> Result<()> {
    let is_collated = |inner: &DataType| matches!(inner, DataType::CollatedString(_));
    let name = call.function.name;
    if !call.args.iter().any(|arg| arg.data_type.contains(&is_collated))
        || ![SEARCHING, COMPARING, COMBINING].iter().any(|names| names.contains(&name))
    {
        return Ok(());
    }
    let strings: Vec<_> = call.args.iter().map(string_type).collect();
    let common = strongest(&call.args, &strings)?;
    if name == "split_part" && common == DataType::CollatedString(INDETERMINATE.into()) {
        bail!("INDETERMINATE_COLLATION", "The strings have different collations. Choose one with COLLATE.");
    }
    if !COMBINING.contains(&name) {
        Collation::of(&common)?;
    }
    let DataType::CollatedString(collation) = &common else { return convert(call, &strings, &common) };
    if SEARCHING.contains(&name) && collation.contains("_AI") && !collation.contains("_CI") {
        bail!(
            "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
            "`{name}` cannot search under {collation}. Use _CI_AI or no _AI."
        );
    }
    for (arg, own) in call.args.iter_mut().zip(&strings).filter(|_| !["btrim", "regexp_count"].contains(&name)) {
        if matches!(arg.expr, Expr::Literal(..)) && *own == Some(DataType::String) && arg.data_type.is_string() {
            arg.label = format!("'{}' collate {collation}", arg.label);
        }
    }
    convert(call, &strings, &common)
}

fn convert(call: &mut Call<'_>, strings: &[Option<DataType>], common: &DataType) -> Result<()> {
    for index in strings.iter().positions(Option::is_some) {
        let to = call.args[index].data_type.map_leaves(&|leaf| if leaf.is_string() { common } else { leaf }.clone());
        call.cast_at(index, &to)?;
    }
    Ok(())
}

/// The type of the strings in a value, if it has some and all have one type.
fn string_type(value: &Typed) -> Option<DataType> {
    let found = RefCell::new(Vec::new());
    value.data_type.contains(&|inner| {
        found.borrow_mut().extend(inner.is_string().then(|| inner.clone()));
        false
    });
    found.into_inner().into_iter().all_equal_value().ok()
}

fn strongest(args: &[Typed], strings: &[Option<DataType>]) -> Result<DataType> {
    let claims = args.iter().zip(strings).filter_map(|(arg, string)| {
        let string = string.as_ref()?;
        let least = if *string == DataType::String { Claim::Literal } else { Claim::CollatedLiteral };
        Some((claim(&arg.expr).max(least), string))
    });
    let strongest = claims.max_set_by_key(|(claim, _)| *claim);
    match strongest.iter().dedup().collect::<Vec<_>>().as_slice() {
        [] => Ok(DataType::String),
        [(_, only)] => Ok((*only).clone()),
        [(Claim::Explicit, first), (_, second), ..] => {
            bail!(
                "COLLATION_MISMATCH.EXPLICIT",
                "COLLATE asks for both {} and {}. Choose one.",
                first.sql(),
                second.sql()
            )
        }
        _ => Ok(DataType::CollatedString(INDETERMINATE.into())),
    }
}

/// A function passes on the strongest claim among its string arguments.
fn claim(expr: &Expr) -> Claim {
    let inherited = match expr {
        Expr::Literal(..) | Expr::Cast(_) => None,
        Expr::Alias(alias) => Some(claim(&alias.expr)),
        Expr::Case(case) => {
            case.when_then_expr.iter().map(|(_, then)| then).chain(&case.else_expr).map(|then| claim(then)).max()
        }
        Expr::AggregateFunction(aggregate) => aggregate.params.args.first().map(claim),
        Expr::ScalarFunction(call) => match Udf::of(call) {
            Some(udf) if udf.function.name == "collate" => Some(Claim::Explicit),
            Some(udf) => {
                let strings =
                    call.args.iter().zip(&udf.options.types).filter(|(_, of)| of.contains(&DataType::is_string));
                strings.map(|(arg, _)| claim(arg)).max()
            }
            None => call.args.iter().map(claim).max(),
        },
        _ => Some(Claim::Column),
    };
    inherited.unwrap_or(Claim::Literal)
}
