//! Explains a name that is not in an operator table.

use aggrow_document::{Error, code, error};

/// A namespace of names that start with `$`.
#[derive(Clone, Copy)]
pub enum Family {
    Stage,
    Expression,
    Accumulator,
    Query,
}

impl Family {
    /// The error for `name`: that MongoDB has it and aggrow does not, or else MongoDB's `code` and the closest name.
    pub fn unknown<'a>(self, name: &str, code: i32, supported: impl IntoIterator<Item = &'a str>) -> Error {
        let noun = self.noun();
        if self.unsupported().split_whitespace().any(|known| name.strip_prefix('$') == Some(known)) {
            return error!(code::NOT_SUPPORTED, "the {noun} {name} is not supported");
        }
        let typed = name.trim_start_matches('$').to_lowercase();
        let distance = |known: &str| strsim::osa_distance(&typed, &known.to_lowercase());
        let known = supported.into_iter().map(|known| &known[1..]).chain(self.unsupported().split_whitespace());
        match known.min_by_key(|known| distance(known)).filter(|known| distance(known) <= typed.len().div_ceil(4)) {
            Some(closest) => error!(code, "unknown {noun} {name}; did you mean ${closest}?"),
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

    fn unsupported(self) -> &'static str {
        match self {
            Self::Stage => {
                "bucket bucketAuto changeStream collStats currentOp densify documents facet fill geoNear graphLookup
                indexStats listSessions lookup merge out planCacheStats rankFusion redact sample score scoreFusion search
                searchMeta setWindowFields unionWith vectorSearch"
            }
            Self::Expression => {
                "acos acosh allElementsTrue anyElementTrue arrayToObject asin asinh atan atan2 atanh avg binarySize bitAnd
                bitNot bitOr bitXor bottom bottomN bsonSize concatArrays convert cos cosh createObjectId createUUID
                currentDate dateAdd dateDiff dateFromParts dateFromString dateSubtract dateToParts dateTrunc
                degreesToRadians deserializeEJSON exp filter firstN function getField hash hexHash indexOfArray
                indexOfBytes lastN let ln log log10 map max maxN median meta min minN objectToArray percentile pow
                radiansToDegrees rand range reduce regexFind regexFindAll regexMatch replaceAll replaceOne reverseArray
                serializeEJSON setDifference setEquals setField setIntersection setIsSubset setUnion sigmoid
                similarityCosine similarityDotProduct similarityEuclidean sin sinh slice sortArray sqrt stdDevPop
                stdDevSamp subtype sum tan tanh toArray toBool toDate toDecimal toHashedIndexKey toObject toObjectId toUUID
                top topN tsIncrement tsSecond unsetField zip"
            }
            Self::Accumulator => {
                "accumulator bottom bottomN concatArrays firstN lastN maxN median mergeObjects minN percentile setUnion
                stdDevPop stdDevSamp top topN"
            }
            Self::Query => {
                "bitsAllClear bitsAllSet bitsAnyClear bitsAnySet geoIntersects geoWithin jsonSchema near nearSphere
                sampleRate text where"
            }
        }
    }
}
