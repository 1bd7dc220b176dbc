//! The locales that MongoDB accepts, which are those that ICU 57 has rules for.

use icu_collator::CollatorPreferences;
use icu_collator::preferences::CollationType;
use icu_locale_core::Locale;

const LOCALES: &str = "
    af am ar as az be bg bn bo bs bs_Cyrl ca chr cs cy da de de_AT dsb dz ee el en en_US en_US_POSIX eo es et fa fa_AF fi
    fil fo fr fr_CA ga gl gu ha haw he hi hr hsb hu hy id ig is it ja ka kk kl km kn ko kok ky lb lkt ln lo lt lv mk ml mn
    mr ms mt my nb ne nl nn om or pa pl ps pt ro ru se si sk sl smn sq sr sr_Latn sv sw ta te th to tr ug uk ur vi wae yi
    yo zh zh_Hant zu";

/// Each variant's name, the rules that it selects, and the locales that have it.
const VARIANTS: &[(&str, CollationType, &str)] = &[
    ("big5han", CollationType::Stroke, "zh zh_Hant"),
    ("compat", CollationType::Compat, "ar"),
    ("dictionary", CollationType::Dict, "si"),
    ("emoji", CollationType::Emoji, LOCALES),
    ("eor", CollationType::Eor, LOCALES),
    ("gb2312han", CollationType::Pinyin, "zh zh_Hant"),
    ("phonebook", CollationType::Phonebk, "de de_AT"),
    ("phonetic", CollationType::Phonetic, "ln"),
    ("pinyin", CollationType::Pinyin, "zh_Hant"),
    ("search", CollationType::Search, LOCALES),
    ("searchjl", CollationType::Searchjl, "ko"),
    ("standard", CollationType::Standard, "sv zh zh_Hant"),
    ("traditional", CollationType::Trad, "bn es fi kn vi"),
    ("unihan", CollationType::Unihan, "ja ko zh zh_Hant"),
    ("zhuyin", CollationType::Zhuyin, "zh zh_Hant"),
];

/// Reads a name such as `fr_CA` or `de@collation=phonebook`.
pub(super) fn preferences(name: &str) -> Option<CollatorPreferences> {
    let (locale, variant) = name.split_once("@collation=").map_or((name, None), |(locale, rest)| (locale, Some(rest)));
    let is_among = |locales: &str| locales.split_whitespace().any(|known| known == locale);
    let parsed = Locale::try_from_str(&locale.replace('_', "-")).ok().filter(|_| is_among(LOCALES))?;
    let mut preferences = CollatorPreferences::from(parsed);
    if let Some(variant) = variant {
        let (_, rules, _) = VARIANTS.iter().find(|(name, _, locales)| *name == variant && is_among(locales))?;
        preferences.collation_type = Some(*rules);
    }
    Some(preferences)
}
