//! Explains a name that is not in an operator table.

use aggrow_document::{Error, code, error};

/// A namespace of names that start with `$`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Stage,
    Expression,
    Accumulator,
    Query,
}

/// Why MongoDB's names are left out, and those names in each family.
const LEFT_OUT: [(&str, &[(Family, &str)]); 6] = [
    (
        "aggrow does not run JavaScript",
        &[(Family::Expression, "$function"), (Family::Accumulator, "$accumulator"), (Family::Query, "$where")],
    ),
    (
        "aggrow has no geospatial operators",
        &[(Family::Stage, "$geoNear"), (Family::Query, "$geoIntersects $geoWithin $within $near $nearSphere $geoNear")],
    ),
    (
        "aggrow has no text or vector search, and none of the scores that they attach to documents",
        &[
            (Family::Stage, "$search $searchBeta $searchMeta $vectorSearch $listSearchIndexes"),
            (Family::Stage, "$rankFusion $score $scoreFusion"),
            (Family::Query, "$text"),
        ],
    ),
    (
        "aggrow has no encrypted fields",
        &[(Family::Expression, "$encStrContains $encStrEndsWith $encStrNormalizedEq $encStrStartsWith")],
    ),
    ("aggrow has no change streams", &[(Family::Stage, "$changeStream $changeStreamSplitLargeEvent")]),
    (
        "it reports on the inner state of a MongoDB server",
        &[
            (Family::Stage, "$currentOp $indexStats $planCacheStats $querySettings $queryStats"),
            (Family::Stage, "$listCatalog $listClusterCatalog $listLocalSessions $listSampledQueries $listSessions"),
            (Family::Stage, "$listCachedAndActiveUsers $listExtensions $listMqlEntities $shardedDataDistribution"),
        ],
    ),
];

impl Family {
    /// The names that MongoDB has and aggrow leaves out, each with the reason.
    pub fn left_out(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        LEFT_OUT.into_iter().flat_map(move |(reason, families)| {
            let own = families.iter().filter(move |(family, _)| *family == self);
            own.flat_map(|(_, names)| names.split(' ')).map(move |name| (name, reason))
        })
    }

    /// The error for `name`: why it is left out, or else MongoDB's `code` and the closest name.
    pub fn unknown<'a>(self, name: &str, code: i32, supported: impl IntoIterator<Item = &'a str>) -> Error {
        let noun = self.noun();
        if let Some((_, reason)) = self.left_out().find(|(known, _)| *known == name) {
            return error!(code::NOT_SUPPORTED, "the {noun} {name} is not supported: {reason}");
        }
        let typed = name.trim_start_matches('$').to_lowercase();
        let distance = |known: &str| strsim::osa_distance(&typed, &known[1..].to_lowercase());
        let closest = supported.into_iter().min_by_key(|known| distance(known));
        match closest.filter(|known| distance(known) <= typed.len().div_ceil(4)) {
            Some(closest) => error!(code, "unknown {noun} {name}; did you mean {closest}?"),
            None => error!(code, "unknown {noun} {name}"),
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Stage => "stage",
            Self::Expression => "expression",
            Self::Accumulator => "accumulator",
            Self::Query => "query operator",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_what_is_left_out_from_what_is_misspelt() {
        let explain = |family: Family, name| family.unknown(name, 2, ["$match", "$regex"]);
        assert_eq!(explain(Family::Query, "$where").code(), code::NOT_SUPPORTED);
        assert!(explain(Family::Query, "$where").message().contains("JavaScript"));
        assert_eq!(explain(Family::Stage, "$where"), Error::new(2, "unknown stage $where"));
        assert_eq!(explain(Family::Stage, "$mtach"), Error::new(2, "unknown stage $mtach; did you mean $match?"));
    }
}
