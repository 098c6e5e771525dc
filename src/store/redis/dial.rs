//! Opens connections, and puts Redis's errors into words.
//!
//! A connection here never reconnects or retries by itself. So no write is sent twice, and `WAIT`
//! always speaks of the writes before it.

use std::path::PathBuf;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, Client, ClientTlsConfig, ConnectionAddr, ErrorKind, IntoConnectionInfo,
    RedisConnectionInfo, RedisError, RedisResult, TlsCertificates,
};

use super::settings::{RedisSettings, Topology};
use crate::net;
use crate::store::StoreError;
use crate::units::Secret;

/// No operation of the store takes longer.
pub const DEADLINE: Duration = Duration::from_millis(1500);

/// How a script says `NOPERM`, before and since Redis 7.2.
const ACL_IN_SCRIPT: [&str; 2] = ["The user executing the script", "ACL failure in script"];

#[derive(Clone)]
pub struct Dialer {
    login: RedisConnectionInfo,
    tls: Option<TlsCertificates>,
}

impl Dialer {
    /// For the servers that hold the ledger.
    pub fn new(settings: &RedisSettings) -> Result<Self, StoreError> {
        let mut login = match settings.topology {
            Topology::Sentinel(_) => RedisConnectionInfo::default(),
            _ => settings.topology.login(),
        };
        if let Some(database) = settings.database {
            login = login.set_db(database.into());
        }
        let tls = settings.tls.then(|| certificates(settings)).transpose()?;
        Ok(Self { login: log_in(login, &settings.user, &settings.password), tls })
    }

    /// For the servers that say where the ledger is.
    pub fn for_directory(&self, topology: &Topology) -> Self {
        let Topology::Sentinel(sentinel) = topology else { return self.clone() };
        let login = log_in(topology.login().set_db(0), &sentinel.user, &sentinel.password);
        Self { login, tls: self.tls.clone() }
    }

    pub async fn dial(&self, address: &ConnectionAddr) -> RedisResult<MultiplexedConnection> {
        let address = match (address.clone(), &self.tls) {
            (ConnectionAddr::Tcp(host, port), Some(_)) => {
                ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None }
            }
            (address, _) => address,
        };
        let info = address
            .into_connection_info()?
            .set_redis_settings(self.login.clone().set_skip_set_lib_name())
            .set_tcp_settings(TcpSettings::default().set_nodelay(true));
        let client = match &self.tls {
            Some(certificates) => Client::build_with_tls(info, certificates.clone())?,
            None => Client::open(info)?,
        };
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(DEADLINE))
            .set_response_timeout(Some(DEADLINE));
        client.get_multiplexed_async_connection_with_config(&config).await
    }
}

fn log_in(
    mut login: RedisConnectionInfo,
    user: &Option<String>,
    password: &Option<Secret>,
) -> RedisConnectionInfo {
    if let Some(user) = user {
        login = login.set_username(user);
    }
    if let Some(password) = password {
        login = login.set_password(password.expose());
    }
    // Replies are read in the shapes of this version.
    login.set_protocol(redis::ProtocolVersion::RESP2)
}

fn certificates(settings: &RedisSettings) -> Result<TlsCertificates, StoreError> {
    net::install_crypto();
    let read = |path: &PathBuf| {
        net::read_pem(path)
            .map_err(|error| StoreError::Unusable(format!("cannot read a file for Redis: {error}")))
    };
    let client_tls = match &settings.cert_and_key_files {
        Some([cert, key]) => {
            Some(ClientTlsConfig { client_cert: read(cert)?, client_key: read(key)? })
        }
        None => None,
    };
    Ok(TlsCertificates { client_tls, root_cert: settings.ca_file.as_ref().map(read).transpose()? })
}

/// A pipeline's first error stands for it: the rest follow from that one.
pub fn first_of(error: RedisError) -> RedisError {
    let errors = error.clone().into_server_errors();
    errors.and_then(|errors| Some(errors.first()?.1.clone().into())).unwrap_or(error)
}

pub fn explain(address: &ConnectionAddr, error: RedisError) -> StoreError {
    let error = first_of(error);
    let code = error.code().unwrap_or_default();
    let words = match error.detail() {
        // Redis may repeat a command's arguments, and those may be a payload or a password.
        Some(detail) if !code.is_empty() => {
            format!("{code} {}", detail.split(", with args").next().unwrap_or_default())
        }
        _ => error.to_string(),
    };
    let unusable = |what: &str| StoreError::Unusable(format!("Redis at {address} {what}"));
    let unavailable = |what: &str| StoreError::Unavailable(format!("Redis at {address} {what}"));
    if error.kind() == ErrorKind::AuthenticationFailed || matches!(code, "NOAUTH" | "WRONGPASS") {
        unusable("refused the login: check `user` and `password`")
    } else if code == "NOPERM" || ACL_IN_SCRIPT.iter().any(|text| words.contains(text)) {
        unusable(&format!("does not allow all that Backorder needs; see docs/redis.md: {words}"))
    } else if error.kind() == ErrorKind::InvalidClientConfig || words.contains("certificate") {
        unusable(&format!("cannot be used with these TLS settings: {words}"))
    } else if code == "OOM" {
        unavailable("is full: raise `maxmemory`, or lower `history.max_size`")
    } else if error.is_timeout() {
        unavailable("did not answer in time")
    } else if error.is_io_error() {
        unavailable(&format!("cannot be reached: {words}"))
    } else {
        unavailable(&format!("answered: {words}"))
    }
}
