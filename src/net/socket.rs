//! A connection, plain or with TLS.

use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio_util::either::Either;

type TlsStream = tokio_rustls::TlsStream<TcpStream>;

pub type ReadHalf = Either<OwnedReadHalf, tokio::io::ReadHalf<TlsStream>>;
/// With TLS, what is written may wait in a buffer until it is flushed.
pub type WriteHalf = Either<OwnedWriteHalf, tokio::io::WriteHalf<TlsStream>>;

pub struct Socket {
    pub reader: ReadHalf,
    pub writer: WriteHalf,
}

impl Socket {
    pub fn plain(stream: TcpStream) -> Self {
        let (reader, writer) = stream.into_split();
        Self { reader: Either::Left(reader), writer: Either::Left(writer) }
    }

    pub(super) fn secure(stream: TlsStream) -> Self {
        let (reader, writer) = tokio::io::split(stream);
        Self { reader: Either::Right(reader), writer: Either::Right(writer) }
    }

    pub fn has_tls(&self) -> bool {
        matches!(self.reader, Either::Right(_))
    }

    pub fn into_split(self) -> (ReadHalf, WriteHalf) {
        (self.reader, self.writer)
    }
}
