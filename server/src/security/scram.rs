//! SCRAM-SHA-256, by which a client proves that it knows a password without sending it.

use std::sync::Arc;

use aggrow::{Error, Result, error};
use rsasl::callback::{Context, Request, SessionCallback, SessionData};
use rsasl::mechanisms::scram::SCRAM_SHA256;
use rsasl::mechanisms::scram::properties::ScramStoredPassword;
use rsasl::prelude::{SASLConfig, SASLServer, Session, SessionError};
use rsasl::property::AuthId;
use rsasl::validate::{Validate, Validation, ValidationError};

use super::{User, Users};
use crate::errors::AUTHENTICATION_FAILED;

pub const MECHANISM: &str = "SCRAM-SHA-256";

/// An authentication that has begun.
pub struct Conversation {
    /// `None` once the proof has been accepted.
    session: Option<Session<Directory>>,
    /// Older clients expect one more, empty, step.
    skips_empty_step: bool,
}

/// Answers the library's questions about users.
struct Directory(Arc<Users>);

impl Validation for Directory {
    type Value = User;
}

/// SCRAM escapes the two characters that its messages use.
fn user_name(context: &Context) -> String {
    context.get_ref::<AuthId>().unwrap_or_default().replace("=2C", ",").replace("=3D", "=")
}

impl SessionCallback for Directory {
    fn callback(&self, _: &SessionData, context: &Context, request: &mut Request) -> Result<(), SessionError> {
        let account = self.0.account(&user_name(context));
        let keys =
            ScramStoredPassword::new(account.iterations, &account.salt, &account.stored_key, &account.server_key);
        request.satisfy::<ScramStoredPassword>(&keys).map(drop)
    }

    /// It is called only for a proof that holds.
    fn validate(&self, _: &SessionData, context: &Context, validate: &mut Validate) -> Result<(), ValidationError> {
        let name = user_name(context);
        validate.finalize::<Self>(User { role: self.0.account(&name).role, name });
        Ok(())
    }
}

/// The client is not told why.
fn failed(cause: impl std::fmt::Display) -> Error {
    tracing::warn!("authentication failed: {cause}");
    error!(AUTHENTICATION_FAILED, "authentication failed")
}

impl Conversation {
    pub fn begin(users: Arc<Users>, skips_empty_step: bool) -> Result<Self> {
        let config = SASLConfig::builder().with_defaults().with_callback(Directory(users)).map_err(failed)?;
        let session = SASLServer::new(config).start_suggested(SCRAM_SHA256.mechanism).map_err(failed)?;
        Ok(Self { session: Some(session), skips_empty_step })
    }

    /// Gives the answer to the client's message, and the user if the message proved who that is.
    pub fn step(&mut self, message: &[u8]) -> Result<(Vec<u8>, Option<User>)> {
        let mut answer = Vec::new();
        let Some(session) = &mut self.session else {
            self.skips_empty_step = true;
            return Ok((answer, None));
        };
        if session.step(Some(message), &mut answer).map_err(failed)?.is_running() {
            return Ok((answer, None));
        }
        let user = session.validation().ok_or_else(|| failed("the user or the password is wrong"))?;
        self.session = None;
        Ok((answer, Some(user)))
    }

    pub fn is_done(&self) -> bool {
        self.session.is_none() && self.skips_empty_step
    }
}
