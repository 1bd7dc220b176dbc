//! The one error type, which carries MongoDB's code.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The codes that MongoDB has names for. All others mark one failure each and stand where it is raised.
pub mod code {
    pub const INTERNAL: i32 = 1;
    pub const BAD_VALUE: i32 = 2;
    pub const FAILED_TO_PARSE: i32 = 9;
    pub const UNAUTHORIZED: i32 = 13;
    pub const TYPE_MISMATCH: i32 = 14;
    pub const OVERFLOW: i32 = 15;
    pub const ILLEGAL_OPERATION: i32 = 20;
    pub const INVALID_BSON: i32 = 22;
    pub const NAMESPACE_NOT_FOUND: i32 = 26;
    pub const INDEX_NOT_FOUND: i32 = 27;
    pub const NON_EXISTENT_PATH: i32 = 29;
    pub const FILE_STREAM_FAILED: i32 = 39;
    pub const NAMESPACE_EXISTS: i32 = 48;
    pub const INVALID_NAMESPACE: i32 = 73;
    pub const WRITE_CONFLICT: i32 = 112;
    pub const NOT_SUPPORTED: i32 = 115;
    pub const EXCEEDED_MEMORY_LIMIT: i32 = 146;
    pub const INVALID_PIPELINE_OPERATOR: i32 = 168;
    pub const CONVERSION_FAILURE: i32 = 241;
    pub const DATA_CORRUPTION: i32 = 376;
    pub const DOCUMENT_TOO_LARGE: i32 = 10334;
    pub const DUPLICATE_KEY: i32 = 11000;
    pub const INTERRUPTED: i32 = 11601;
}

/// A failure with MongoDB's code for it, a message, and the place at fault.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    code: i32,
    message: String,
    /// From the outermost inwards, such as the stage and then the field.
    places: Vec<String>,
}

impl Error {
    #[cold]
    pub fn new(code: i32, message: impl fmt::Display) -> Self {
        Self(Box::new(Details { code, message: message.to_string(), places: Vec::new() }))
    }

    pub fn code(&self) -> i32 {
        self.0.code
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Says that the failure happened inside `place`.
    #[must_use]
    pub fn within(mut self, place: impl fmt::Display) -> Self {
        self.0.places.insert(0, place.to_string());
        self
    }

    #[must_use]
    pub fn in_field(self, name: impl fmt::Display) -> Self {
        self.within(format_args!("field '{name}'"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.places.is_empty() {
            write!(f, "{}: ", self.0.places.join(", "))?;
        }
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        // One of ours may have travelled through a reader or a writer.
        if let Some(ours) = error.get_ref().and_then(|cause| cause.downcast_ref::<Self>()) {
            return ours.clone();
        }
        let absent = error.kind() == std::io::ErrorKind::NotFound;
        Self::new(if absent { code::NON_EXISTENT_PATH } else { code::FILE_STREAM_FAILED }, error)
    }
}

/// Builds an [`Error`] from a code and a format string.
#[macro_export]
macro_rules! error {
    ($code:expr, $($message:tt)+) => {
        $crate::Error::new($code, format_args!($($message)+))
    };
}

/// Returns an [`Error`] built from a code and a format string.
#[macro_export]
macro_rules! fail {
    ($($error:tt)+) => {
        return Err($crate::error!($($error)+))
    };
}

/// Returns an [`Error`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            $crate::fail!($($error)+);
        }
    };
}
