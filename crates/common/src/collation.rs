//! The names of collations.

use crate::{DataType, Result, bail};

/// Those that ICU has a collation for, as Spark names them.
const LOCALES: &str = "\
    UNICODE af am ar ar_SAU as az be bg bn bo br bs bs_Cyrl ca ceb chr cs cy da de de_AUT dsb dz ee el en en_USA eo \
    es et fa fa_AFG ff ff_Adlm fi fil fo fr fr_CAN fy ga gl gu ha haw he he_ISR hi hr hsb hu hy id id_IDN ig is it \
    ja ka kk kl km kn ko kok ku ky lb lij lkt ln lo lt lv mk ml mn mr ms mt my nb nb_NOR ne nl nn no nso om or pa \
    pa_Guru pa_Guru_IND pl ps pt ro ru sa se si sk sl smn sq sr sr_Cyrl sr_Cyrl_BIH sr_Cyrl_MNE sr_Cyrl_SRB sr_Latn \
    sr_Latn_BIH sr_Latn_SRB st sv sw ta te th tk tn to tr ug uk ur uz vi wae wo xh yi yo zh zh_Hans zh_Hans_CHN \
    zh_Hans_SGP zh_Hant zh_Hant_HKG zh_Hant_MAC zh_Hant_TWN zu";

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
    let locale = locale.join("_");
    let locale = LOCALES.split(' ').find(|known| known.eq_ignore_ascii_case(&locale)).map(str::to_owned);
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
