//! A broker's URL, and a connection to it.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use lapin::tcp::AsyncTcpStream;
use lapin::types::ShortString;
use lapin::uri::{AMQPScheme, AMQPUri};
use lapin::{Channel, Connection, ConnectionProperties, ErrorKind};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::transport;
use crate::broker::{BrokerError, Message};
use crate::net::{ClientTls, ClientTlsSettings};
use crate::units::{Address, Secret};

/// The broker takes a dead consumer's messages back after two or three times this long.
const HEARTBEAT_SECONDS: u16 = 10;
const ANSWER_TIME_MAX: Duration = Duration::from_secs(10);
const CLOSE_TIME_MAX: Duration = Duration::from_secs(2);
const REPLY_SUCCESS: u16 = 200;

#[derive(Clone)]
pub struct Endpoint {
    uri: AMQPUri,
    address: Address,
    tls: Option<ClientTls>,
}

/// A connection with one channel.
pub(super) struct Link {
    pub connection: Connection,
    pub channel: Channel,
    /// What the broker delivers, for the first subscription to take.
    pub messages: Mutex<Option<mpsc::UnboundedReceiver<Message>>>,
}

impl Endpoint {
    /// Connects to nothing. Relative paths start at `folder`. An error never quotes the URL.
    pub fn new(
        url: &Secret,
        tls: Option<&ClientTlsSettings>,
        folder: &Path,
    ) -> Result<Self, String> {
        let uri = parse(url.expose())?;
        let tls = match (&uri.scheme, tls) {
            (AMQPScheme::AMQP, None) => None,
            (AMQPScheme::AMQP, Some(_)) => return Err("`tls` needs a URL with amqps://".into()),
            (AMQPScheme::AMQPS, tls) => Some(tls.cloned().unwrap_or_default().load(folder)),
        };
        let address = match (&uri.authority.host, uri.authority.port) {
            (host, port) if host.contains(':') => format!("[{host}]:{port}").parse()?,
            (host, port) => format!("{host}:{port}").parse()?,
        };
        Ok(Self { uri, address, tls: tls.transpose().map_err(|why| why.to_string())? })
    }

    /// `name` is what the broker's console calls the connection.
    pub(super) async fn connect(&self, name: &str) -> Result<Link, BrokerError> {
        let Self { uri, address, tls } = self.clone();
        let (delivered, messages) = mpsc::unbounded_channel();
        let dial = async move |_, _| {
            let transport = transport::dial(&address, tls.as_ref(), delivered.clone()).await?;
            Ok(AsyncTcpStream::Plain(transport))
        };
        let properties = ConnectionProperties::default().with_connection_name(name.into());
        answer(async {
            let runtime = transport::runtime();
            let connection = Connection::connector(uri, runtime, dial, properties).await?;
            let channel = connection.create_channel().await?;
            Ok(Link { connection, channel, messages: Mutex::new(Some(messages)) })
        })
        .await
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let vhost = self.uri.vhost.replace('/', "%2f");
        write!(f, "{}://{}/{vhost}", self.uri.scheme, self.address)
    }
}

impl Link {
    /// The channel's end is answered only once the broker has taken in all that came before it.
    pub async fn close(&self) {
        let closing = async {
            _ = self.channel.close(REPLY_SUCCESS, "done".into()).await;
            _ = self.connection.close(REPLY_SUCCESS, "done".into()).await;
        };
        _ = tokio::time::timeout(CLOSE_TIME_MAX, closing).await;
    }
}

fn parse(url: &str) -> Result<AMQPUri, String> {
    const FORM: &str = "write it like amqp://user:password@host:5672/%2f, with `%` escapes for \
                        any of `@ / ? # %` in the user, the password or the virtual host";
    // The rest of a password with such a sign in it would be shown as the host or the virtual host.
    let after_scheme = url.split_once("://").map_or("", |(_, rest)| rest);
    let after_host = after_scheme.split_once(['/', '?', '#']).map_or("", |(_, rest)| rest);
    let uri = url.parse::<AMQPUri>().ok().filter(|_| !after_host.contains('@'));
    let mut uri = uri.ok_or_else(|| format!("this is not the URL of a broker: {FORM}"))?;
    // As in Spring Boot, a URL that ends with its slash means the default virtual host.
    if uri.vhost.is_empty() {
        uri.vhost = "/".into();
    }
    // The next consumer waits only so long for a dead one's messages, which it must not overtake.
    let asked = uri.query.heartbeat.filter(|seconds| (1..HEARTBEAT_SECONDS).contains(seconds));
    uri.query.heartbeat = Some(asked.unwrap_or(HEARTBEAT_SECONDS));
    Ok(uri)
}

/// The name of a queue or an exchange, or a routing key.
pub(super) fn short_name(setting: &str, name: &str) -> Result<ShortString, String> {
    let name = ShortString::try_new(name).ok().filter(|_| !name.contains('\0'));
    name.ok_or_else(|| format!("`{setting}` must be 255 bytes or fewer, with no NUL"))
}

/// Waits a limited time for the broker.
pub(super) async fn answer<T>(
    request: impl Future<Output = lapin::Result<T>>,
) -> Result<T, BrokerError> {
    let answer = tokio::time::timeout(ANSWER_TIME_MAX, request).await;
    answer.map_err(|_| BrokerError("the broker did not answer in time".into()))?.map_err(explain)
}

pub(super) fn explain(error: lapin::Error) -> BrokerError {
    BrokerError(match error.kind() {
        ErrorKind::ProtocolError(refusal) => format!("the broker says {}", refusal.get_message()),
        ErrorKind::IOError(error) => format!("no connection to the broker: {error}"),
        ErrorKind::InvalidChannelState(..) | ErrorKind::InvalidConnectionState(_) => {
            "the connection to the broker has closed".into()
        }
        _ => error.to_string(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(url: &str) -> Result<String, String> {
        Endpoint::new(&url.parse().unwrap(), None, Path::new("")).map(|it| it.to_string())
    }

    #[test]
    fn a_url_is_shown_without_its_user_and_password() {
        assert_eq!(shown("amqp://app:s%2fcret@mq/shop").unwrap(), "amqp://mq:5672/shop");
        assert_eq!(shown("amqp://app:secret@[::1]:5/").unwrap(), "amqp://[::1]:5/%2f");
    }

    #[test]
    fn a_url_can_only_shorten_the_heartbeat() {
        for (asked, seconds) in [(0, 10), (3, 3), (60, 10)] {
            let uri = parse(&format!("amqp://mq/%2f?heartbeat={asked}")).unwrap();
            assert_eq!(uri.query.heartbeat, Some(seconds));
        }
    }

    #[test]
    fn a_password_that_lacks_an_escape_is_refused_and_not_quoted() {
        for password in ["12/secret", "se/secret", "12?secret", "12#secret", "x@y/secret"] {
            let why = shown(&format!("amqp://app:{password}@mq/%2f")).unwrap_err();
            assert!(why.contains("escapes") && !why.contains("secret"), "{why}");
        }
    }
}
