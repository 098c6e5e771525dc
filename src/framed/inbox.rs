//! Reads frames.

use std::io::{self, ErrorKind};
use std::time::Duration;

use backorder_codec::dubbo::{self, Frame, FrameError, Header};
use bytes::{Buf, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::STALL_MAX;

const READ_BYTES_MIN: usize = 2 << 10;
const READ_BYTES_MAX: usize = 512 << 10;

pub enum Received {
    Frame(Frame),
    /// The body is over the limit. It will be passed over, and the connection stays usable.
    TooLarge(Header),
}

pub struct Inbox<R> {
    socket: R,
    buffer: BytesMut,
    body_len_max: usize,
    silence_max: Duration,
    /// Follows the traffic, so that a quiet connection holds little memory.
    read_bytes: usize,
    to_skip: usize,
}

impl<R: AsyncRead + Unpin> Inbox<R> {
    pub fn new(socket: R, body_len_max: usize, silence_max: Duration) -> Self {
        let (buffer, read_bytes) = (BytesMut::new(), READ_BYTES_MIN);
        Self { socket, buffer, body_len_max, silence_max, read_bytes, to_skip: 0 }
    }

    /// `start` has been read from the socket already.
    pub fn after(mut self, start: &[u8]) -> Self {
        self.buffer.extend_from_slice(start);
        self
    }

    /// None once the peer has closed the connection.
    pub async fn next(&mut self) -> io::Result<Option<Received>> {
        loop {
            let skipped = self.to_skip.min(self.buffer.len());
            self.buffer.advance(skipped);
            self.to_skip -= skipped;
            match dubbo::split_frame(&mut self.buffer, self.body_len_max) {
                Ok(Some(frame)) => return Ok(Some(Received::Frame(frame))),
                Ok(None) => {}
                // Java writes the length as a signed number.
                Err(FrameError::TooLarge(header)) if i32::try_from(header.body_len).is_ok() => {
                    self.to_skip = dubbo::HEADER_LEN + header.body_len as usize;
                    return Ok(Some(Received::TooLarge(header)));
                }
                Err(error) => return Err(io::Error::new(ErrorKind::InvalidData, error)),
            }
            if self.fill().await? == 0 {
                return Ok(None);
            }
        }
    }

    async fn fill(&mut self) -> io::Result<usize> {
        if self.buffer.capacity() - self.buffer.len() < self.read_bytes {
            self.buffer.reserve(self.read_bytes);
        }
        let between_frames = self.buffer.is_empty() && self.to_skip == 0;
        let patience = if between_frames { self.silence_max } else { STALL_MAX };
        let read = tokio::time::timeout(patience, self.socket.read_buf(&mut self.buffer)).await??;
        self.read_bytes = if read >= self.read_bytes {
            (read * 2).min(READ_BYTES_MAX)
        } else {
            (self.read_bytes / 2).max(read + READ_BYTES_MIN).min(self.read_bytes)
        };
        Ok(read)
    }
}
