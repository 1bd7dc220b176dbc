//! ICU's rules with the direction of accents overridden, for which its collator has no option.

use icu_collator::provider::{
    Baked, CollationDiacriticsV1, CollationJamoV1, CollationMetadata, CollationMetadataV1, CollationReorderingV1,
    CollationRootV1, CollationSpecialPrimariesV1, CollationTailoringV1,
};
use icu_normalizer::provider::{Baked as Normalizer, NormalizerNfdDataV1, NormalizerNfdTablesV1};
use icu_provider::{DataError, DataPayload, DataProvider, DataRequest, DataResponse};

/// The bit of [`CollationMetadata`] that compares accents from the end of the string.
const BACKWARDS: u32 = 1 << 7;

pub(super) struct Provider {
    pub is_backwards: bool,
}

impl DataProvider<CollationMetadataV1> for Provider {
    fn load(&self, request: DataRequest) -> Result<DataResponse<CollationMetadataV1>, DataError> {
        let DataResponse::<CollationMetadataV1> { metadata, payload } = Baked.load(request)?;
        let bits = payload.get().bits & !BACKWARDS | if self.is_backwards { BACKWARDS } else { 0 };
        Ok(DataResponse { metadata, payload: DataPayload::from_owned(CollationMetadata { bits }) })
    }
}

macro_rules! pass_on {
    ($source:ident: $($marker:ident),+) => {$(
        impl DataProvider<$marker> for Provider {
            fn load(&self, request: DataRequest) -> Result<DataResponse<$marker>, DataError> {
                $source.load(request)
            }
        }
    )+};
}

pass_on!(Baked: CollationDiacriticsV1, CollationJamoV1, CollationReorderingV1);
pass_on!(Baked: CollationRootV1, CollationSpecialPrimariesV1, CollationTailoringV1);
pass_on!(Normalizer: NormalizerNfdDataV1, NormalizerNfdTablesV1);
