//! The proxy's own socket under lapin, from which the messages go straight to the consumer.

use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::pin::pin;
use std::time::{Duration, Instant};

use async_compat::Compat;
use async_rs::traits::Reactor;
use async_rs::util::RuntimeParts;
use async_rs::{Runtime, Tokio};
use bytes::BytesMut;
use futures_util::stream::{self, BoxStream};
use futures_util::{AsyncRead, AsyncWrite, Stream, StreamExt, future};
use tokio::io::{AsyncReadExt, Join};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio_util::io::StreamReader;

use super::deliveries::{Deliveries, Received};
use crate::broker::Message;
use crate::net::{ClientTls, ReadHalf, Socket, WriteHalf};
use crate::units::Address;

const READ_BYTES: usize = 64 << 10;
/// The broker writes each message by itself, and waking for each would cost more than the message.
const READ_PAUSE: Duration = Duration::from_millis(1);
/// The broker sends no heartbeat while messages flow, and lapin sees none of those.
const HEARTBEAT: &[u8] = &[8, 0, 0, 0, 0, 0, 0, 0xce];
const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(500);
const FRAMES_WAITING_MAX: usize = 64;

type Frame = io::Result<BytesMut>;
type Transport = Compat<Join<StreamReader<BoxStream<'static, Frame>, BytesMut>, WriteHalf>>;

/// The prefetch limits how many wait in `messages`.
pub async fn dial(
    address: &Address,
    tls: Option<&ClientTls>,
    messages: mpsc::UnboundedSender<Message>,
) -> io::Result<Transport> {
    let stream = TcpStream::connect(address.as_str()).await?;
    stream.set_nodelay(true)?;
    let Socket { reader, writer } = match tls {
        Some(tls) => tls.handshake(address, stream, &[]).await?,
        None => Socket::plain(stream),
    };
    let (to_lapin, mut frames) = mpsc::channel(FRAMES_WAITING_MAX);
    tokio::spawn(async move {
        tokio::select! {
                    () = to_lapin.closed() => {}
                    error = read(reader, &messages, &to_lapin) => {
         _ = to_lapin.send(Err(error)).await;
        }
                }
    });
    let frames = stream::poll_fn(move |context| frames.poll_recv(context)).boxed();
    Ok(Compat::new(tokio::io::join(StreamReader::new(frames), writer)))
}

/// Returns why the connection has ended.
async fn read(
    mut reader: ReadHalf,
    messages: &mpsc::UnboundedSender<Message>,
    to_lapin: &mpsc::Sender<Frame>,
) -> io::Error {
    let mut deliveries = Deliveries::default();
    let mut input = BytesMut::new();
    let mut last_frame = Instant::now();
    let mut has_messages = false;
    loop {
        input.reserve(READ_BYTES);
        let mut reading = pin!(reader.read_buf(&mut input));
        let read = match future::poll_immediate(&mut reading).await {
            Some(read) => read,
            None => {
                if std::mem::take(&mut has_messages) {
                    tokio::time::sleep(READ_PAUSE).await;
                }
                reading.await
            }
        };
        match read {
            Ok(0) => return io::ErrorKind::ConnectionAborted.into(),
            Ok(_) => {}
            Err(error) => return error,
        }
        while let Some(received) = deliveries.next(&mut input).transpose() {
            match received {
                Ok(Received::Message(message)) => has_messages |= messages.send(message).is_ok(),
                Ok(Received::Other(frame)) => {
                    last_frame = Instant::now();
                    _ = to_lapin.send(Ok(frame)).await;
                }
                Err(error) => return error,
            }
        }
        if last_frame.elapsed() >= HEARTBEAT_INTERVAL {
            last_frame = Instant::now();
            _ = to_lapin.send(Ok(HEARTBEAT.into())).await;
        }
    }
}

pub fn runtime() -> Runtime<RuntimeParts<Tokio, Timers>> {
    Runtime::new(RuntimeParts::new(Tokio::current(), Timers(Tokio::current())))
}

/// lapin takes the type of its socket from a reactor, and asks that reactor only for timers.
#[derive(Clone, Debug)]
pub struct Timers(Tokio);

impl Reactor for Timers {
    type TcpStream = Transport;
    type Sleep = <Tokio as Reactor>::Sleep;

    fn sleep(&self, time: Duration) -> Self::Sleep {
        self.0.sleep(time)
    }

    fn interval(&self, time: Duration) -> impl Stream<Item = Instant> + Send + 'static {
        self.0.interval(time)
    }

    fn register<H: Read + Write + Send + 'static>(
        &self,
        _: H,
    ) -> io::Result<impl AsyncRead + AsyncWrite + Send + Unpin + 'static> {
        Err::<Transport, _>(io::ErrorKind::Unsupported.into())
    }

    fn tcp_connect_addr(
        &self,
        _: SocketAddr,
    ) -> impl Future<Output = io::Result<Transport>> + Send + 'static {
        future::err(io::ErrorKind::Unsupported.into())
    }
}
