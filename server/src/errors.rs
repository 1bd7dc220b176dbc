//! Failures as clients are told of them.

use aggrow::{Document, Error, Object, Value, code, object};

pub const INVALID_LENGTH: i32 = 16;
pub const PROTOCOL_ERROR: i32 = 17;
pub const AUTHENTICATION_FAILED: i32 = 18;
pub const CURSOR_NOT_FOUND: i32 = 43;
pub const MAX_TIME_EXPIRED: i32 = 50;
pub const COMMAND_NOT_FOUND: i32 = 59;
pub const CANNOT_CREATE_INDEX: i32 = 67;
pub const INVALID_OPTIONS: i32 = 72;
pub const NOT_SUPPORTED_ON_VIEW: i32 = 166;
pub const OPTION_NOT_SUPPORTED_ON_VIEW: i32 = 167;
pub const INVALID_INDEX_OPTION: i32 = 197;

/// Some clients go by these, and not by the numbers.
#[rustfmt::skip]
const NAMES: &[(i32, &str)] = &[
    (1, "InternalError"), (2, "BadValue"), (4, "NoSuchKey"), (5, "GraphContainsCycle"), (9, "FailedToParse"),
    (13, "Unauthorized"), (14, "TypeMismatch"), (15, "Overflow"), (16, "InvalidLength"), (17, "ProtocolError"),
    (18, "AuthenticationFailed"), (20, "IllegalOperation"), (22, "InvalidBSON"), (26, "NamespaceNotFound"),
    (27, "IndexNotFound"), (28, "PathNotViable"), (29, "NonExistentPath"), (34, "CannotBackfillArray"),
    (39, "FileStreamFailed"), (40, "ConflictingUpdateOperators"), (43, "CursorNotFound"), (48, "NamespaceExists"),
    (50, "MaxTimeMSExpired"), (52, "DollarPrefixedFieldName"), (53, "InvalidIdField"), (54, "NotSingleValueField"),
    (55, "InvalidDBRef"), (56, "EmptyFieldName"), (59, "CommandNotFound"), (66, "ImmutableField"),
    (67, "CannotCreateIndex"), (72, "InvalidOptions"), (73, "InvalidNamespace"), (76, "NoReplicationEnabled"),
    (85, "IndexOptionsConflict"), (86, "IndexKeySpecsConflict"), (96, "OperationFailed"), (111, "NotExactValueField"),
    (112, "WriteConflict"), (115, "CommandNotSupported"), (123, "NotAReplicaSet"), (143, "CursorInUse"),
    (146, "ExceededMemoryLimit"), (165, "ViewDepthLimitExceeded"), (166, "CommandNotSupportedOnView"),
    (167, "OptionNotSupportedOnView"), (168, "InvalidPipelineOperator"), (197, "InvalidIndexSpecificationOption"),
    (224, "QueryFeatureNotAllowed"), (237, "CursorKilled"), (241, "ConversionFailure"), (291, "NoQueryExecutionPlans"),
    (292, "QueryExceededMemoryLimitNoDiskUseAllowed"), (322, "APIVersionError"), (334, "MechanismUnavailable"),
    (352, "UnsupportedOpQueryCommand"), (376, "DataCorruptionDetected"), (10334, "BSONObjectTooLarge"),
    (11000, "DuplicateKey"), (11600, "InterruptedAtShutdown"), (11601, "Interrupted"), (31082, "SearchNotEnabled"),
    (40413, "IDLDuplicateField"), (40414, "IDLFailedToParse"), (40415, "IDLUnknownField"),
];

/// A message may quote a value of any size, and a reply may hold 100,000 messages.
const MAX_MESSAGE_BYTES: usize = 4096;
const MAX_DETAILED_BYTES: usize = 1 << 20;

fn message(error: &Error) -> String {
    let mut message = error.to_string();
    message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
    message
}

/// The whole reply to a command that failed.
pub fn reply(error: &Error) -> Object {
    let name = NAMES.iter().find(|(code, _)| *code == error.code());
    let name = name.map_or_else(|| format!("Location{}", error.code()), |(_, name)| (*name).into());
    object! {"ok": 0.0, "errmsg": message(error), "code": error.code(), "codeName": name}
}

/// The `writeErrors` of a reply, if there are any. `id_of` gives the `_id` that a statement wrote, where it is known.
pub fn write_errors<'a>(failures: &[(usize, Error)], id_of: impl Fn(usize) -> Value<'a>) -> Option<Vec<Object>> {
    let mut bytes = 0;
    let describe = |(index, error): &(usize, Error)| {
        let mut entry = object! {"index": index, "code": error.code()};
        if bytes > MAX_DETAILED_BYTES {
            return entry.with("errmsg", "");
        }
        entry.push("errmsg", message(error));
        if error.code() == code::DUPLICATE_KEY {
            let key = object! {"_id": id_of(*index)};
            entry.push("keyPattern", object! {"_id": 1});
            entry.push("keyValue", Some(key.document()).filter(|key| !key.is_empty() && is_small(*key)));
        }
        bytes += entry.document().as_bytes().len();
        entry
    };
    (!failures.is_empty()).then(|| failures.iter().map(describe).collect())
}

fn is_small(document: Document) -> bool {
    document.as_bytes().len() <= MAX_MESSAGE_BYTES
}
