//! Carries the engine's errors through DataFusion and gRPC, and tells them from those of the network.

use aggrow::shards::HOST_UNREACHABLE;
use aggrow::{Error, code};
use datafusion::error::DataFusionError;
use tonic::{Code, Status};

const AUTHENTICATION_FAILED: i32 = 18;
const MARK: &str = "aggrow error ";

fn write(error: &Error) -> String {
    format!("{MARK}{} {error}", error.code())
}

fn read(text: &str) -> Option<Error> {
    let (code, message) = text.strip_prefix(MARK)?.split_once(' ')?;
    Some(Error::new(code.parse().ok()?, message))
}

pub fn to_datafusion(error: Error) -> DataFusionError {
    DataFusionError::Execution(write(&error))
}

pub fn from_datafusion(error: DataFusionError) -> Error {
    match error.find_root() {
        DataFusionError::Execution(text) if let Some(ours) = read(text) => ours,
        cause => Error::new(HOST_UNREACHABLE, cause),
    }
}

pub fn to_status(error: Error) -> Status {
    Status::aborted(write(&error))
}

pub fn from_status(status: Status) -> Error {
    let causes = std::iter::successors(std::error::Error::source(&status), |cause| cause.source());
    match status.code() {
        Code::Aborted if let Some(ours) = read(status.message()) => ours,
        Code::Unauthenticated => Error::new(AUTHENTICATION_FAILED, status.message()),
        Code::FailedPrecondition => Error::new(code::NOT_SUPPORTED, status.message()),
        _ => Error::new(HOST_UNREACHABLE, causes.last().map_or(status.message().into(), ToString::to_string)),
    }
}
