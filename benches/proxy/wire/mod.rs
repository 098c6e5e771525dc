//! Just enough of each protocol to carry bodies, at far less cost than a full implementation.

mod dubbo;
mod http2;
mod http2_headers;

use anyhow::Result;
use bytes::BytesMut;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::payload::Format;

const BUFFER_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Consumer,
    Provider,
}

/// A call or a reply. A consumer numbers the calls of a connection from 0.
pub struct Message {
    pub id: u64,
    pub body: BytesMut,
    /// A dubbo:// reply whose status is not OK.
    pub is_error: bool,
}

trait Framing {
    fn send(&mut self, id: u64, body: &[u8], out: &mut BytesMut) -> Result<()>;
    /// The next whole message, if any. The protocol's own chatter is answered into `out`.
    fn receive(&mut self, input: &mut BytesMut, out: &mut BytesMut) -> Result<Option<Message>>;
}

pub struct Link {
    socket: TcpStream,
    framing: Box<dyn Framing>,
    input: BytesMut,
    out: BytesMut,
}

impl Link {
    pub fn new(socket: TcpStream, format: Format, side: Side) -> Result<Self> {
        socket.set_nodelay(true)?;
        let format = format.on(side);
        let mut out = BytesMut::with_capacity(BUFFER_BYTES);
        let framing: Box<dyn Framing> = match format.dubbo_id() {
            Some(serialization) => Box::new(dubbo::Dubbo { side, serialization }),
            None => Box::new(http2::Http2::new(side, format, socket.peer_addr()?, &mut out)),
        };
        Ok(Self { socket, framing, input: BytesMut::with_capacity(BUFFER_BYTES), out })
    }

    /// Frees the buffers, and keeps the connection open.
    pub fn into_socket(self) -> TcpStream {
        self.socket
    }

    /// Queues a message for the next [`exchange`](Self::exchange).
    pub fn send(&mut self, id: u64, body: &[u8]) -> Result<()> {
        self.framing.send(id, body, &mut self.out)
    }

    /// The next message among the bytes read so far.
    pub fn receive(&mut self) -> Result<Option<Message>> {
        self.framing.receive(&mut self.input, &mut self.out)
    }

    /// Writes what is queued until there is something to read. False once the peer has gone.
    pub async fn exchange(&mut self) -> bool {
        let (mut reader, mut writer) = self.socket.split();
        // Both buffers go back to their start whenever they can, and so stay in the CPU's cache.
        self.input.reserve(BUFFER_BYTES.saturating_sub(self.input.len()).max(BUFFER_BYTES / 4));
        loop {
            tokio::select! {
                biased;
                written = writer.write_buf(&mut self.out), if !self.out.is_empty() => match written {
                    Ok(_) => _ = self.out.try_reclaim(BUFFER_BYTES),
                    Err(_) => return false,
                },
                read = reader.read_buf(&mut self.input) => return read.is_ok_and(|len| len > 0),
            }
        }
    }
}
