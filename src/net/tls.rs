//! TLS settings, and the PEM files that they name. The peer's certificate is always verified.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use rustls_platform_verifier::BuilderVerifierExt;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::Socket;
use crate::units::Address;

const HANDSHAKE_TIME_MAX: Duration = Duration::from_secs(10);

/// Names the file and the remedy, and never quotes a key.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidTls(String);

impl From<rustls::Error> for InvalidTls {
    fn from(error: rustls::Error) -> Self {
        Self(format!("cannot set up TLS: {error}"))
    }
}

fn invalid(file: &Path, why: impl Display) -> InvalidTls {
    InvalidTls(format!("{}: {why}", file.display()))
}

/// With this, the port refuses plain text.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ServerTlsSettings {
    /// A PEM file with the certificate, then any intermediate ones.
    pub cert_file: PathBuf,
    /// A PEM file with its private key, not encrypted.
    pub key_file: PathBuf,
    /// Every client must show a certificate from one of the authorities in this PEM file.
    pub client_ca_file: Option<PathBuf>,
}

impl ServerTlsSettings {
    /// Relative paths start at `folder`. `protocols` are for ALPN, best first.
    pub fn load(&self, folder: &Path, protocols: &[&str]) -> Result<TlsAcceptor, InvalidTls> {
        let builder = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?;
        let builder = match self.client_ca_file.as_ref().map(|file| folder.join(file)) {
            None => builder.with_no_client_auth(),
            Some(file) => {
                let verifier =
                    WebPkiClientVerifier::builder_with_provider(roots(&file)?, provider()).build();
                builder.with_client_cert_verifier(verifier.map_err(|why| invalid(&file, why))?)
            }
        };
        let mut config = with_identity(folder, &self.cert_file, &self.key_file, |chain, key| {
            builder.with_single_cert(chain, key)
        })?;
        config.alpn_protocols = alpn(protocols);
        Ok(Arc::new(config).into())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClientTlsSettings {
    /// A PEM file with the authorities to trust. Left out: the system's.
    pub ca_file: Option<PathBuf>,
    /// For mutual TLS: a PEM file with the certificate to show, then any intermediate ones.
    pub cert_file: Option<PathBuf>,
    /// A PEM file with its private key, not encrypted.
    pub key_file: Option<PathBuf>,
    /// The name that the server's certificate must have. Left out: the host that is dialled.
    pub server_name: Option<String>,
}

#[derive(Clone)]
pub struct ClientTls {
    pub config: Arc<ClientConfig>,
    server_name: Option<ServerName<'static>>,
}

impl ClientTlsSettings {
    /// Relative paths start at `folder`.
    pub fn load(&self, folder: &Path) -> Result<ClientTls, InvalidTls> {
        let builder = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?;
        let builder = match &self.ca_file {
            Some(file) => builder.with_root_certificates(roots(&folder.join(file))?),
            None => builder.with_platform_verifier()?,
        };
        let config = match (&self.cert_file, &self.key_file) {
            (None, None) => builder.with_no_client_auth(),
            (Some(cert), Some(key)) => with_identity(folder, cert, key, |chain, key| {
                builder.with_client_auth_cert(chain, key)
            })?,
            _ => return Err(InvalidTls("give both `cert_file` and `key_file`, or neither".into())),
        };
        let server_name = self.server_name.clone().map(ServerName::try_from).transpose();
        let server_name = server_name
            .map_err(|_| InvalidTls("`server_name` must be a host's name or address".into()))?;
        Ok(ClientTls { config: Arc::new(config), server_name })
    }
}

impl ClientTls {
    /// `protocols` are for ALPN.
    pub async fn handshake(
        &self,
        address: &Address,
        stream: TcpStream,
        protocols: &[&str],
    ) -> io::Result<Socket> {
        let name = match &self.server_name {
            Some(name) => name.clone(),
            None => address.host().to_owned().try_into().map_err(io::Error::other)?,
        };
        let connector = TlsConnector::from(self.config.clone());
        let handshake = connector.with_alpn(alpn(protocols)).connect(name, stream);
        Ok(Socket::secure(Box::pin(within_deadline(handshake)).await?.into()))
    }
}

pub(super) async fn within_deadline<T>(
    handshake: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    let ended = tokio::time::timeout(HANDSHAKE_TIME_MAX, handshake).await;
    let ended = ended.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()));
    ended.map_err(|why| io::Error::new(why.kind(), format!("the TLS handshake failed: {why}")))
}

fn alpn(protocols: &[&str]) -> Vec<Vec<u8>> {
    protocols.iter().map(|name| name.as_bytes().to_vec()).collect()
}

fn provider() -> Arc<CryptoProvider> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds anywhere")]
    Arc::new(rustls::crypto::ring::default_provider())
}

/// For the libraries that take no provider but the process's.
pub fn install_crypto() {
    // Installing fails only when a provider is installed already.
    _ = Arc::unwrap_or_clone(provider()).install_default();
}

/// Without the byte order mark that some editors write.
pub fn read_pem(file: &Path) -> Result<Vec<u8>, InvalidTls> {
    let bytes = std::fs::read(file).map_err(|why| invalid(file, why))?;
    Ok(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes).to_vec())
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>, InvalidTls> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read_pem(file)?).collect();
    let remedy = "it holds no certificate in PEM form, which begins `-----BEGIN CERTIFICATE-----`";
    found.ok().filter(|found| !found.is_empty()).ok_or_else(|| invalid(file, remedy))
}

fn roots(file: &Path) -> Result<Arc<RootCertStore>, InvalidTls> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates(file)? {
        roots.add(certificate).map_err(|why| invalid(file, why))?;
    }
    Ok(Arc::new(roots))
}

fn with_identity<T>(
    folder: &Path,
    cert: &Path,
    key: &Path,
    build: impl FnOnce(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>) -> Result<T, rustls::Error>,
) -> Result<T, InvalidTls> {
    let cert = folder.join(cert);
    let key = folder.join(key);
    let remedy = "it holds no private key in PEM form: `openssl pkey` converts or decrypts one";
    let private =
        PrivateKeyDer::from_pem_slice(&read_pem(&key)?).map_err(|_| invalid(&key, remedy))?;
    build(certificates(&cert)?, private).map_err(|why| match why {
        rustls::Error::InconsistentKeys(_) => invalid(
            &key,
            format!("it is not the key of the first certificate in {}", cert.display()),
        ),
        why => invalid(&cert, format!("it cannot be used with {}: {why}", key.display())),
    })
}
