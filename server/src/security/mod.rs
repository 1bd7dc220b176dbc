//! Who may connect, and how the connection is kept private.

mod scram;
mod users;

use std::path::Path;
use std::sync::Arc;

use aggrow::{Error, Result, code, error};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection};

pub use self::scram::{Conversation, MECHANISM};
pub use self::users::{Role, User, Users};

/// A certificate and its key. A server that has them accepts nothing but TLS.
#[derive(Clone)]
pub struct Tls(pub(crate) Arc<ServerConfig>);

impl Tls {
    /// Reads PEM files, which may be the same one.
    pub fn read(certificate: &Path, key: &Path) -> Result<Self> {
        let chain = CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let chain = chain.map_err(|cause| error!(code::BAD_VALUE, "{}: {cause}", certificate.display()))?;
        let key = PrivateKeyDer::from_pem_file(key).map_err(|cause| {
            error!(code::BAD_VALUE, "{} has no private key that can be read: {cause}", key.display())
        })?;
        #[expect(deprecated, reason = "the provider with post-quantum key exchange is a second, large C library")]
        let config = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(|cause| error!(code::BAD_VALUE, "{} cannot be used: {cause}", certificate.display()))?;
        Ok(Self(config.into()))
    }

    pub(crate) fn accept(&self) -> Result<ServerConnection> {
        ServerConnection::new(self.0.clone()).map_err(|cause| Error::new(code::INTERNAL, cause))
    }
}
