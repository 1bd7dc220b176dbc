//! Checks a collation document.

use std::sync::Arc;

use aggrow_document::code::{BAD_VALUE, INTERNAL, TYPE_MISMATCH};
use aggrow_document::text::join;
use aggrow_document::{Document, Result, Value, ensure, error, fail};
use icu_collator::Collator;
use icu_collator::options::{AlternateHandling, CaseLevel, CollatorOptions, MaxVariable, Strength};
use icu_collator::preferences::{CollationCaseFirst, CollationNumericOrdering};

use super::provider::Provider;
use super::{Collation, Rules, locales};

/// The version of ICU that MongoDB names in its collations.
const VERSION: &str = "57.1";

#[derive(Default)]
struct Specification<'a> {
    locale: Option<&'a str>,
    version: Option<&'a str>,
    options: CollatorOptions,
    case_first: Option<CollationCaseFirst>,
    numeric_ordering: Option<CollationNumericOrdering>,
    backwards: Option<bool>,
}

impl Collation {
    pub fn parse(document: Document) -> Result<Self> {
        let mut given = Specification::default();
        for (name, value) in document.entries() {
            given.set(name, value).map_err(|error| error.in_field(name).within("collation"))?;
        }
        let locale = match given.locale {
            None if !document.is_empty() => fail!(40414, "a collation needs a locale"),
            None | Some("simple") => return Ok(Self::default()),
            Some(locale) => locale,
        };
        let mut preferences = locales::preferences(locale)?;
        ensure!(given.version.is_none_or(|version| version == VERSION), 161, "the only collation version is {VERSION}");
        preferences.case_first = given.case_first;
        preferences.numeric_ordering = given.numeric_ordering;
        let is_backwards = given.backwards.unwrap_or(locale == "fr_CA");
        let collator = Collator::try_new_unstable(&Provider { is_backwards }, preferences, given.options)
            .map_err(|cause| error!(INTERNAL, "{cause}"))?;
        let resolved = collator.as_borrowed().resolved_options();
        ensure!(
            !is_backwards || resolved.strength > Strength::Primary,
            BAD_VALUE,
            "backwards needs a strength above 1"
        );
        let tells_cases = resolved.case_level == CaseLevel::On || resolved.strength > Strength::Secondary;
        ensure!(
            tells_cases || resolved.case_first == CollationCaseFirst::False,
            BAD_VALUE,
            "caseFirst needs caseLevel or a strength above 2"
        );
        let specification = Value::Document(document).into();
        Ok(Self(Some(Arc::new(Rules { collator, specification, memo: Default::default() }))))
    }
}

impl<'a> Specification<'a> {
    fn set(&mut self, name: &str, value: Value<'a>) -> Result<()> {
        use {AlternateHandling as Alternate, CollationCaseFirst as First, CollationNumericOrdering as Numeric};
        match name {
            "locale" => self.locale = text(value)?,
            "version" => self.version = text(value)?,
            "strength" => self.options.strength = strength(value)?,
            "caseLevel" => self.options.case_level = flag(value, CaseLevel::Off, CaseLevel::On)?,
            "numericOrdering" => self.numeric_ordering = flag(value, Numeric::False, Numeric::True)?,
            // The collator always normalises, which changes nothing for text that has no need of it.
            "normalization" => drop(flag(value, false, true)?),
            "backwards" if value.is_nullish() => fail!(TYPE_MISMATCH, "expected a boolean, not null"),
            "backwards" => self.backwards = flag(value, false, true)?,
            "caseFirst" => {
                let choices = [("upper", First::Upper), ("lower", First::Lower), ("off", First::False)];
                self.case_first = choice(value, &choices)?;
            }
            "alternate" => {
                let choices = [("non-ignorable", Alternate::NonIgnorable), ("shifted", Alternate::Shifted)];
                self.options.alternate_handling = choice(value, &choices)?;
            }
            "maxVariable" => {
                let choices = [("punct", MaxVariable::Punctuation), ("space", MaxVariable::Space)];
                self.options.max_variable = choice(value, &choices)?;
            }
            _ => fail!(40415, "there is no such option"),
        }
        Ok(())
    }
}

fn text(value: Value<'_>) -> Result<Option<&str>> {
    ensure!(value.is_nullish() || value.as_str().is_some(), TYPE_MISMATCH, "expected a string, not {}", value.kind());
    Ok(value.as_str())
}

fn flag<T>(value: Value, off: T, on: T) -> Result<Option<T>> {
    match value {
        Value::Bool(flag) => Ok(Some(if flag { on } else { off })),
        _ if value.is_nullish() => Ok(None),
        _ => fail!(TYPE_MISMATCH, "expected a boolean, not {}", value.kind()),
    }
}

fn choice<T: Copy>(value: Value, choices: &[(&str, T)]) -> Result<Option<T>> {
    let Some(given) = text(value)? else { return Ok(None) };
    match choices.iter().find(|(name, _)| *name == given) {
        Some(&(_, chosen)) => Ok(Some(chosen)),
        None => fail!(BAD_VALUE, "'{given}' is not one of {}", join(choices.iter().map(|(name, _)| name))),
    }
}

fn strength(value: Value) -> Result<Option<Strength>> {
    Ok(Some(match value.truncated() {
        Some(1) => Strength::Primary,
        Some(2) => Strength::Secondary,
        Some(3) => Strength::Tertiary,
        Some(4) => Strength::Quaternary,
        Some(5) => Strength::Identical,
        _ if value.is_nullish() => return Ok(None),
        _ if value.is_number() => fail!(BAD_VALUE, "expected a number from 1 to 5, not {value}"),
        _ => fail!(TYPE_MISMATCH, "expected a number, not {}", value.kind()),
    }))
}
