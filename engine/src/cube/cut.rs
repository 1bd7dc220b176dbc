//! Cuts and drill-downs, as they are written in a command or a URL.

use aggrow_document::text::{self, join};
use aggrow_document::{Decimal, OwnedValue, Result, Value, code, ensure, fail};

use super::model::{Depth, Model, position};
use crate::{Encode, Object, object};

const NULL: &str = "__null__";
/// Each key becomes a few comparisons on every state.
const MAX_KEYS: usize = 1000;

pub struct Cut {
    /// The whole hierarchy that it is in.
    pub within: Depth,
    pub is_inverted: bool,
    pub shape: Shape,
}

/// A path is keys from the top level down. An empty one leaves a range open.
pub enum Shape {
    /// One path is a point.
    Paths(Vec<Vec<Key>>),
    Range(Vec<Key>, Vec<Key>),
}

/// Text has no types, so a key is every value that it can be read as. `None` is null.
pub struct Key(Option<String>);

/// Splits at each separator that has no backslash before it. The pieces keep their backslashes.
fn split(text: &str, separator: char) -> Vec<&str> {
    let mut is_escaped = false;
    text.split(|letter| {
        let splits = letter == separator && !is_escaped;
        is_escaped = letter == '\\' && !is_escaped;
        splits
    })
    .collect()
}

impl Key {
    fn parse(text: &str) -> Result<Self> {
        let (mut letters, mut key) = (text.chars(), String::new());
        while let Some(letter) = letters.next() {
            let Some(letter) = (if letter == '\\' { letters.next() } else { Some(letter) }) else {
                fail!(code::FAILED_TO_PARSE, "it ends in a backslash")
            };
            key.push(letter);
        }
        Ok(Self((text != NULL).then_some(key)))
    }

    /// What it stands for beside a string, with the types of the values that are compared with that.
    fn reading(&self) -> Vec<(&'static [&'static str], OwnedValue)> {
        let Some(text) = self.0.as_deref() else { return Vec::new() };
        let double = || text.parse().ok().filter(|number: &f64| number.is_finite()).map(Value::Double);
        let number = text.parse().ok().map(Value::integer).or_else(double);
        let decimal =
            number.filter(|number| number.as_whole().is_none()).and_then(|_| Decimal::parse(text)).map(Value::Decimal);
        let readings: [(&[&str], _); 5] = [
            (&["int", "long", "double"], number),
            (&["decimal"], decimal.or(number)),
            (&["bool"], text.parse().ok().map(Value::Bool)),
            (&["objectId"], text::object_id(text).ok()),
            (&["date"], text::date(Value::text(text)).ok()),
        ];
        readings.into_iter().filter_map(|(types, value)| Some((types, value?.into()))).collect()
    }

    fn literal(&self) -> Object {
        object! {"$literal": self.0.as_deref().map_or(Value::Null, Value::text)}
    }

    fn equals(&self, member: &Object) -> Object {
        let mut values: Vec<_> = self.reading().into_iter().map(|(_, value)| value).collect();
        values.dedup();
        let values = values.into_iter().chain([self.literal().to_value()]);
        object! {"$or": values.map(|value| object! {"$eq": (member, value)}).collect::<Vec<_>>()}
    }

    fn compares(&self, operator: &str, member: &Object) -> Object {
        let by_type = |otherwise: Object, (types, value): (&[&str], OwnedValue)| {
            object! {"$cond": (object! {"$in": (object! {"$type": member}, types)}, value, otherwise)}
        };
        object! {operator: (member, self.reading().into_iter().fold(self.literal(), by_type))}
    }
}

/// Whether the members lie `beyond` the path, level by level, or on it.
fn reaches(path: &[Key], members: &[Object], beyond: &str) -> Object {
    path.iter().zip(members).rev().fold(object! {"$literal": true}, |deeper, (key, member)| {
        object! {"$or": [key.compares(beyond, member), object! {"$and": [key.equals(member), deeper]}]}
    })
}

impl Model {
    pub(super) fn parse_cuts(&self, text: &str) -> Result<Vec<Cut>> {
        let keys = text.matches(['|', ';', ',']).count();
        ensure!(keys < MAX_KEYS, code::BAD_VALUE, "a cut has at most {MAX_KEYS} keys");
        let cuts = split(text, '|').into_iter().filter(|cut| !cut.is_empty());
        cuts.map(|cut| self.parse_cut(cut).map_err(|error| error.within(format_args!("the cut '{cut}'")))).collect()
    }

    fn parse_cut(&self, text: &str) -> Result<Cut> {
        let Some((name, paths)) = text.split_once(':') else {
            fail!(code::FAILED_TO_PARSE, "write it as dimension:key")
        };
        let within = self.hierarchy(name.strip_prefix('!').unwrap_or(name))?;
        let path = |text: &str| {
            let keys = split(text, ',');
            let levels = || join(self.levels(within).map(|level| &level.about.name));
            ensure!(keys.len() <= within.levels, code::BAD_VALUE, "it has more keys than the levels {}", levels());
            keys.into_iter().map(Key::parse).collect::<Result<Vec<_>>>()
        };
        let end = |text: &str| if text.is_empty() { Ok(Vec::new()) } else { path(text) };
        let shape = match (&split(paths, '-')[..], &split(paths, ';')[..]) {
            ([_], several) => Shape::Paths(several.iter().map(|text| path(text)).collect::<Result<_>>()?),
            ([from, to], [_]) => Shape::Range(end(from)?, end(to)?),
            _ => fail!(code::FAILED_TO_PARSE, "it can be a set or one range; write a - that is part of a key as \\-"),
        };
        Ok(Cut { within, is_inverted: name.starts_with('!'), shape })
    }

    /// Reads `dimension@hierarchy:level|…`. `default` gives the number of levels where none is named.
    pub(super) fn parse_depths(&self, text: &str, default: impl Fn(Depth) -> usize) -> Result<Vec<Depth>> {
        let mut depths: Vec<Depth> = Vec::new();
        for part in text.split('|').filter(|part| !part.is_empty()) {
            let (name, level) = part.split_once(':').map_or((part, None), |(name, level)| (name, Some(level)));
            let whole = self.hierarchy(name)?;
            let named = level.map(|level| position("level", level, self.levels(whole).map(|level| &level.about)));
            let is_new = depths.iter().all(|depth| depth.dimension != whole.dimension);
            ensure!(is_new, code::BAD_VALUE, "the dimension of '{part}' is there twice");
            depths
                .push(Depth { levels: named.transpose()?.map_or_else(|| default(whole), |level| level + 1), ..whole });
        }
        Ok(depths)
    }

    /// The drill-down to a level of a dimension, or else to its last. The hierarchy and the level may be empty.
    pub fn whole_drilldown(&self, dimension: &str, hierarchy: &str, level: &str) -> Result<String> {
        let name = if hierarchy.is_empty() { dimension.into() } else { format!("{dimension}@{hierarchy}") };
        let last = self.levels(self.hierarchy(&name)?).last().map_or("", |last| &last.about.name);
        Ok(format!("{name}:{}", if level.is_empty() { last } else { level }))
    }

    /// The `$match` that keeps the facts within all the cuts.
    pub(super) fn filter(&self, cuts: &[Cut]) -> Object {
        let condition = |Cut { within, is_inverted, shape }: &Cut| {
            let members: Vec<_> = self.levels(*within).map(|level| level.key_expression()).collect();
            let is_on = |path: &Vec<Key>| object! {"$and": path.iter().zip(&members).map(|(key, member)| key.equals(member)).collect::<Vec<_>>()};
            let holds = match shape {
                Shape::Paths(paths) => object! {"$or": paths.iter().map(is_on).collect::<Vec<_>>()},
                Shape::Range(from, to) => {
                    // Null sorts first, but lies in no range that does not name it.
                    let is_known = (from.is_empty() && to.first().is_some_and(|key| key.0.is_some()))
                        .then(|| object! {"$ne": (&members[0], Value::Null)});
                    object! {"$and": [Some(reaches(from, &members, "$gt")), Some(reaches(to, &members, "$lt")), is_known]}
                }
            };
            object! {"$expr": if *is_inverted { object! {"$not": [holds]} } else { holds }}
        };
        let all: Vec<_> = cuts.iter().map(condition).collect();
        object! {"$match": object! {"$and": (!all.is_empty()).then_some(all)}}
    }

    pub(super) fn describe_cut(&self, Cut { within, is_inverted, shape }: &Cut) -> Object {
        let path = |keys: &Vec<Key>| {
            keys.iter().map(|key| key.0.as_deref().map_or(Value::Null, Value::text)).collect::<Vec<_>>().to_value()
        };
        let dimension = &self.dimensions[within.dimension];
        let described = object! {
            "dimension": &dimension.about.name,
            "hierarchy": &dimension.hierarchies[within.hierarchy].about.name,
            "invert": *is_inverted,
        };
        match shape {
            Shape::Paths(paths) if paths.len() == 1 => described.with("type", "point").with("path", path(&paths[0])),
            Shape::Paths(paths) => {
                described.with("type", "set").with("paths", paths.iter().map(path).collect::<Vec<_>>())
            }
            Shape::Range(from, to) => described.with("type", "range").with("from", path(from)).with("to", path(to)),
        }
    }
}
