//! The names of collations.

use crate::{DataType, Result, bail};

/// The one spelling of a collation: `unicode_cs_rtrim` is `UNICODE_RTRIM`, and `SR_CYRL_AI_CI` is `sr_Cyrl_CI_AI`.
pub fn collation_name(name: &str) -> Result<String> {
    let upper = name.to_uppercase();
    if matches!(upper.strip_suffix("_RTRIM").unwrap_or(&upper), "UTF8_BINARY" | "UTF8_LCASE") {
        return Ok(upper);
    }
    let is_modifier = |part: &&str| matches!(*part, "CI" | "CS" | "AI" | "AS" | "RTRIM");
    let parts: Vec<_> = upper.split('_').collect();
    let (locale, modifiers) =
        parts.split_at(parts.iter().skip(1).position(is_modifier).map_or(parts.len(), |at| at + 1));
    let is_code =
        |part: &str, lengths: &[usize]| lengths.contains(&part.len()) && part.bytes().all(|b| b.is_ascii_uppercase());
    let locale = match locale {
        ["UNICODE"] => Some("UNICODE".to_owned()),
        [language, rest @ ..] if is_code(language, &[2, 3]) && rest.iter().all(|part| is_code(part, &[3, 4])) => {
            let spell = |part: &&str| match part.split_at(1) {
                (first, others) if part.len() == 4 => format!("_{first}{}", others.to_lowercase()),
                _ => format!("_{part}"),
            };
            Some(language.to_lowercase() + &rest.iter().map(spell).collect::<String>())
        }
        _ => None,
    };
    let has = |modifier| modifiers.contains(&modifier);
    match locale {
        Some(locale) if modifiers.iter().all(is_modifier) && !(has("CI") && has("CS") || has("AI") && has("AS")) => {
            Ok(["CI", "AI", "RTRIM"].into_iter().filter(|m| has(m)).fold(locale, |name, m| format!("{name}_{m}")))
        }
        _ => bail!(
            "COLLATION_INVALID_NAME",
            "There is no collation {name}. Use UTF8_BINARY, UTF8_LCASE, UNICODE or a locale such as de, with _CI, _AI or _RTRIM."
        ),
    }
}

impl DataType {
    /// STRING under the collation of this normalized name.
    pub fn collated(collation: &str) -> Self {
        if collation == "UTF8_BINARY" { Self::String } else { Self::CollatedString(collation.into()) }
    }
}
