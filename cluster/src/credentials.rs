//! What coordinators and workers show each other.

use aggrow::{Error, Result, code, ensure, error};
use subtle::ConstantTimeEq;
use tonic::Status;
use tonic::codegen::http::{HeaderMap, HeaderValue};

const TOKEN: &str = "aggrow-token";
const VERSION: &str = "aggrow-version";
const OWN_VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Clone)]
pub struct Credentials {
    token: HeaderValue,
    /// The certificates, as PEM, that workers' own must be signed by. Without them, workers are on this machine.
    pub authority: Option<Vec<u8>>,
}

impl Credentials {
    /// The token is a secret that all members of a cluster share.
    pub fn new(token: &str) -> Result<Self> {
        let token = HeaderValue::from_str(token.trim()).ok().filter(|token| !token.is_empty());
        let mut token = token.ok_or_else(|| error!(code::BAD_VALUE, "the cluster's token must be a line of text"))?;
        token.set_sensitive(true);
        Ok(Self { token, authority: None })
    }

    /// From `AGGROW_CLUSTER_TOKEN`, and the file that `AGGROW_CLUSTER_CA` names, if it is set.
    pub fn from_environment() -> Result<Self> {
        let token = std::env::var("AGGROW_CLUSTER_TOKEN").unwrap_or_default();
        ensure!(!token.is_empty(), code::BAD_VALUE, "set AGGROW_CLUSTER_TOKEN to the secret that the cluster shares");
        let read = |path| std::fs::read(path).map_err(|cause| Error::from(cause).within("AGGROW_CLUSTER_CA"));
        Ok(Self { authority: std::env::var_os("AGGROW_CLUSTER_CA").map(read).transpose()?, ..Self::new(&token)? })
    }

    pub(crate) fn show(&self, headers: &mut HeaderMap) {
        headers.insert(TOKEN, self.token.clone());
        headers.insert(VERSION, HeaderValue::from_static(OWN_VERSION));
    }

    pub(crate) fn check(&self, headers: &HeaderMap) -> Result<(), Status> {
        let shown = |name| headers.get(name).map_or(&[][..], HeaderValue::as_bytes);
        if !bool::from(shown(TOKEN).ct_eq(self.token.as_bytes())) {
            return Err(Status::unauthenticated("it has another cluster token"));
        }
        // Stages are named by their numbers and rows travel in the engine's own forms, which versions need not share.
        if shown(VERSION) != OWN_VERSION.as_bytes() {
            let theirs = String::from_utf8_lossy(shown(VERSION));
            return Err(Status::failed_precondition(format!(
                "it runs aggrow {OWN_VERSION}, and the coordinator {theirs}"
            )));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use tonic::Code;

    use super::*;

    #[test]
    fn only_the_same_token_and_version_pass() {
        let (ours, mut headers) = (Credentials::new("secret").unwrap(), HeaderMap::new());
        let refusal = |headers: &HeaderMap| ours.check(headers).err().map(|status| status.code());
        assert_eq!(refusal(&headers), Some(Code::Unauthenticated));
        Credentials::new("secret2").unwrap().show(&mut headers);
        assert_eq!(refusal(&headers), Some(Code::Unauthenticated));
        ours.show(&mut headers);
        assert_eq!(refusal(&headers), None);
        headers.insert(VERSION, HeaderValue::from_static("0.0.1"));
        assert_eq!(refusal(&headers), Some(Code::FailedPrecondition));
    }
}
