//! The `[tls]` settings: for both listeners, and for connections to others.

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::serve::Listener;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde::{Deserialize, Serialize};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tonic::transport::{Certificate, ClientTlsConfig, Identity, ServerTlsConfig};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// The `[tls]` settings. Each is a PEM file.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Settings {
    /// The certificate chain of both listeners. It is also shown to gRPC servers that ask for one.
    pub cert: Option<PathBuf>,
    /// Its private key.
    pub key: Option<PathBuf>,
    /// Authorities to trust in every connection to others, besides the system's.
    pub ca: Option<PathBuf>,
    /// With it, the gRPC listener takes only clients with a certificate from these authorities.
    pub client_ca: Option<PathBuf>,
}

impl Settings {
    /// Every file.
    pub fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        [&mut self.cert, &mut self.key, &mut self.ca, &mut self.client_ca].into_iter().flatten()
    }
}

/// A setting that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("tls.{setting}: {problem}")]
pub struct TlsError {
    setting: &'static str,
    problem: String,
}

/// The files' contents.
#[derive(Clone, Default)]
pub struct Tls {
    server: Option<(Identity, Arc<ServerConfig>)>,
    ca: Option<Certificate>,
    client_ca: Option<Certificate>,
}

impl Tls {
    /// Reads the files, and makes every HTTP client of the process trust `ca`.
    pub fn load(settings: &Settings) -> Result<Self, TlsError> {
        let failed =
            |setting, problem: &dyn ToString| TlsError { setting, problem: problem.to_string() };
        let server = match (&settings.cert, &settings.key) {
            (Some(cert), Some(key)) => {
                let ((cert, chain), key) = (certificates("cert", cert)?, read("key", key)?);
                let parsed = PrivateKeyDer::from_pem_slice(&key)
                    .map_err(|_| failed("key", &"it holds no PEM key"))?;
                let config = ServerConfig::builder_with_provider(flotilla_outbound::install_tls())
                    .with_safe_default_protocol_versions()
                    .and_then(|it| it.with_no_client_auth().with_single_cert(chain, parsed));
                Some((
                    Identity::from_pem(cert, key),
                    Arc::new(config.map_err(|error| failed("key", &error))?),
                ))
            }
            (None, None) if settings.client_ca.is_none() => None,
            _ => return Err(failed("cert", &"set it together with tls.key")),
        };
        let authorities = |setting, path: &Option<PathBuf>| {
            let read = path.as_ref().map(|path| certificates(setting, path)).transpose()?;
            Ok(read.map(|(pem, _)| Certificate::from_pem(pem)))
        };
        let ca = authorities("ca", &settings.ca)?;
        if let Some(ca) = &ca {
            flotilla_outbound::trust(ca.get_ref()).map_err(|error| failed("ca", &error))?;
        }
        Ok(Self { server, ca, client_ca: authorities("client_ca", &settings.client_ca)? })
    }

    /// Whether the listeners speak TLS.
    pub fn is_served(&self) -> bool {
        self.server.is_some()
    }

    pub(crate) fn for_grpc_server(&self) -> Option<ServerTlsConfig> {
        let config = ServerTlsConfig::new().identity(self.server.as_ref()?.0.clone());
        Some(
            self.client_ca
                .iter()
                .cloned()
                .fold(config.timeout(HANDSHAKE_TIMEOUT), ServerTlsConfig::client_ca_root),
        )
    }

    pub(crate) fn for_grpc_client(&self) -> ClientTlsConfig {
        flotilla_outbound::install_tls();
        // Loaded here, because tonic fails on a system without roots even if it is given others.
        let system = rustls_native_certs::load_native_certs().certs;
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(system);
        let config =
            ClientTlsConfig::new().trust_anchors(roots.roots).ca_certificates(self.ca.clone());
        self.server.iter().fold(config, |config, (identity, _)| config.identity(identity.clone()))
    }

    pub(crate) fn for_http<L>(&self, listener: L) -> Result<TlsListener<L>, L> {
        let Some((_, config)) = &self.server else { return Err(listener) };
        Ok(TlsListener {
            listener,
            acceptor: Arc::clone(config).into(),
            handshakes: JoinSet::new(),
        })
    }
}

impl std::fmt::Debug for Tls {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Tls").finish_non_exhaustive()
    }
}

/// PEM is ASCII, but an editor may have put a byte order mark before it.
fn read(setting: &'static str, path: &Path) -> Result<Vec<u8>, TlsError> {
    let unreadable = |error| TlsError { setting, problem: format!("{}: {error}", path.display()) };
    let bytes = std::fs::read(path).map_err(unreadable)?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned().into_bytes())
}

fn certificates(
    setting: &'static str,
    path: &Path,
) -> Result<(Vec<u8>, Vec<CertificateDer<'static>>), TlsError> {
    let pem = read(setting, path)?;
    let parsed = CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>().ok();
    let none =
        || TlsError { setting, problem: format!("{} holds no PEM certificate", path.display()) };
    let parsed = parsed.filter(|all| !all.is_empty()).ok_or_else(none)?;
    Ok((pem, parsed))
}

/// Shakes hands concurrently, so that a silent client holds up no other.
pub(crate) struct TlsListener<L> {
    listener: L,
    acceptor: TlsAcceptor,
    handshakes: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl<L: Listener<Io = TcpStream, Addr = SocketAddr>> Listener for TlsListener<L> {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, peer) = self.listener.accept() => {
                    let handshake = tokio::time::timeout(HANDSHAKE_TIMEOUT, self.acceptor.accept(stream));
                    self.handshakes.spawn(async move { Some((handshake.await.ok()?.ok()?, peer)) });
                }
                Some(finished) = self.handshakes.join_next() => {
                    if let Ok(Some(connection)) = finished {
                        return connection;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}
