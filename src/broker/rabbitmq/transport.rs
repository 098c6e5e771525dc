//! The proxy's own socket under lapin, so that what the broker sends passes through [`Frames`].

use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use async_compat::Compat;
use async_rs::traits::Reactor;
use async_rs::util::RuntimeParts;
use async_rs::{Runtime, Tokio};
use bytes::BytesMut;
use futures_util::{AsyncRead, AsyncWrite, Stream, future};
use tokio::io::Join;
use tokio::net::TcpStream;
use tokio_util::codec::FramedRead;
use tokio_util::io::StreamReader;

use super::frames::Frames;
use crate::net::{ClientTls, ReadHalf, Socket, WriteHalf};
use crate::units::Address;

const READ_BYTES: usize = 64 << 10;

type Transport = Compat<Join<StreamReader<FramedRead<ReadHalf, Frames>, BytesMut>, WriteHalf>>;

pub async fn dial(address: &Address, tls: Option<&ClientTls>) -> io::Result<Transport> {
    let stream = TcpStream::connect(address.as_str()).await?;
    stream.set_nodelay(true)?;
    let socket = match tls {
        Some(tls) => tls.handshake(address, stream, &[]).await?,
        None => Socket::plain(stream),
    };
    let frames = FramedRead::with_capacity(socket.reader, Frames::default(), READ_BYTES);
    Ok(Compat::new(tokio::io::join(StreamReader::new(frames), socket.writer)))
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
