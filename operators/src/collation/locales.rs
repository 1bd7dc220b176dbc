//! The locales that MongoDB accepts, which are those that ICU 57 has rules for.

use aggrow_document::code::{BAD_VALUE, NOT_SUPPORTED};
use aggrow_document::{Result, ensure, error};
use icu_collator::CollatorPreferences;
use icu_collator::preferences::CollationType;
use icu_locale_core::Locale;

const LOCALES: &str = "
    af am ar as az be bg bn bo bs bs_Cyrl ca chr cs cy da de de_AT dsb dz ee el en en_US en_US_POSIX eo es et fa fa_AF fi
    fil fo fr fr_CA ga gl gu ha haw he hi hr hsb hu hy id ig is it ja ka kk kl km kn ko kok ky lb lkt ln lo lt lv mk ml mn
    mr ms mt my nb ne nl nn om or pa pl ps pt ro ru se si sk sl smn sq sr sr_Latn sv sw ta te th to tr ug uk ur vi wae yi
    yo zh zh_Hant zu";

/// MongoDB has these, but the collator lacks their rules and would silently give another order.
const UNSUPPORTED: &str = "
    haw kl lkt se smn ko@collation=searchjl zh@collation=big5han zh@collation=gb2312han zh@collation=standard
    zh_Hant@collation=big5han zh_Hant@collation=gb2312han zh_Hant@collation=standard";

/// Each variant's name, the rules that it selects, and the locales that have it.
const VARIANTS: &[(&str, CollationType, &str)] = &[
    ("compat", CollationType::Compat, "ar"),
    ("dictionary", CollationType::Dict, "si"),
    ("emoji", CollationType::Emoji, LOCALES),
    ("eor", CollationType::Eor, LOCALES),
    ("phonebook", CollationType::Phonebk, "de de_AT"),
    ("phonetic", CollationType::Phonetic, "ln"),
    ("pinyin", CollationType::Pinyin, "zh_Hant"),
    ("search", CollationType::Search, LOCALES),
    ("standard", CollationType::Standard, "sv"),
    ("traditional", CollationType::Trad, "bn es fi kn vi"),
    ("unihan", CollationType::Unihan, "ja ko zh zh_Hant"),
    ("zhuyin", CollationType::Zhuyin, "zh zh_Hant"),
];

/// Reads a name such as `fr_CA` or `de@collation=phonebook`.
pub(super) fn preferences(name: &str) -> Result<CollatorPreferences> {
    ensure!(!is_among(name, UNSUPPORTED), NOT_SUPPORTED, "the collation of the locale '{name}' is not supported");
    let unknown = || error!(BAD_VALUE, "'{name}' is not a locale that has a collation");
    let (locale, variant) = name.split_once("@collation=").map_or((name, None), |(locale, rest)| (locale, Some(rest)));
    let parsed = Locale::try_from_str(&locale.replace('_', "-")).ok().filter(|_| is_among(locale, LOCALES));
    let mut preferences = CollatorPreferences::from(parsed.ok_or_else(unknown)?);
    if let Some(variant) = variant {
        let known = VARIANTS.iter().find(|(name, _, locales)| *name == variant && is_among(locale, locales));
        preferences.collation_type = Some(known.ok_or_else(unknown)?.1);
    }
    Ok(preferences)
}

fn is_among(locale: &str, locales: &str) -> bool {
    locales.split_whitespace().any(|known| known == locale)
}
