//! The 16-byte header, and events.

use bytes::{Buf, BufMut, Bytes, BytesMut};

use super::{HESSIAN2, status};

pub const HEADER_LEN: usize = 16;
const MAGIC: [u8; 2] = [0xda, 0xbb];
const REQUEST: u8 = 0x80;
const TWO_WAY: u8 = 0x40;
const EVENT: u8 = 0x20;
const SERIALIZATION: u8 = 0x1f;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Header {
    pub flags: u8,
    pub status: u8,
    pub id: u64,
    pub body_len: u32,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Frame {
    pub header: Header,
    pub body: Bytes,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum FrameError {
    #[error("this is not a dubbo:// frame")]
    BadMagic,
    #[error("a frame of {} bytes is over the limit", .0.body_len)]
    TooLarge(Header),
}

impl Header {
    pub fn request(id: u64, serialization: u8, two_way: bool, body_len: u32) -> Self {
        Self {
            flags: REQUEST | if two_way { TWO_WAY } else { 0 } | serialization,
            status: 0,
            id,
            body_len,
        }
    }

    pub fn reply(id: u64, serialization: u8, status: u8, body_len: u32) -> Self {
        Self { flags: serialization, status, id, body_len }
    }

    pub fn parse(bytes: &[u8; HEADER_LEN]) -> Result<Self, FrameError> {
        let mut rest = bytes.strip_prefix(&MAGIC).ok_or(FrameError::BadMagic)?;
        Ok(Self {
            flags: rest.get_u8(),
            status: rest.get_u8(),
            id: rest.get_u64(),
            body_len: rest.get_u32(),
        })
    }

    pub fn to_bytes(&self) -> [u8; HEADER_LEN] {
        let mut bytes = [0; HEADER_LEN];
        let mut out = &mut bytes[..];
        out.put_slice(&[MAGIC[0], MAGIC[1], self.flags, self.status]);
        out.put_u64(self.id);
        out.put_u32(self.body_len);
        bytes
    }

    pub fn is_request(&self) -> bool {
        self.flags & REQUEST != 0
    }

    pub fn is_two_way(&self) -> bool {
        self.flags & TWO_WAY != 0
    }

    pub fn is_event(&self) -> bool {
        self.flags & EVENT != 0
    }

    pub fn serialization(&self) -> u8 {
        self.flags & SERIALIZATION
    }
}

/// Takes the first frame off `buffer`, if it is all there. An error leaves the buffer as it is.
pub fn split_frame(
    buffer: &mut BytesMut,
    body_len_max: usize,
) -> Result<Option<Frame>, FrameError> {
    if buffer.iter().zip(MAGIC).any(|(byte, magic)| *byte != magic) {
        return Err(FrameError::BadMagic);
    }
    let Some(header) = buffer.first_chunk().map(Header::parse).transpose()? else {
        return Ok(None);
    };
    let len = header.body_len as usize;
    if len > body_len_max {
        return Err(FrameError::TooLarge(header));
    }
    if buffer.len() < HEADER_LEN + len {
        return Ok(None);
    }
    buffer.advance(HEADER_LEN);
    Ok(Some(Frame { header, body: buffer.split_to(len).freeze() }))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Event {
    Heartbeat,
    ReadOnly,
    Writable,
    Other,
}

impl Event {
    pub fn of(frame: &Frame) -> Self {
        match frame.body[..] {
            [b'N'] | [0, 0, 0, 1, 0xaf] => Self::Heartbeat,
            [1, b'R'] | [0, 0, 0, 2, 0x4a, b'R'] => Self::ReadOnly,
            [1, b'W'] | [0, 0, 0, 2, 0x4a, b'W'] => Self::Writable,
            _ => Self::Other,
        }
    }
}

fn event(header: Header, body: Bytes) -> Frame {
    Frame {
        header: Header { flags: header.flags | EVENT, body_len: body.len() as u32, ..header },
        body,
    }
}

pub fn heartbeat(id: u64) -> Frame {
    event(Header::request(id, HESSIAN2, true, 0), Bytes::from_static(b"N"))
}

pub fn heartbeat_reply(to: &Frame) -> Frame {
    event(Header::reply(to.header.id, to.header.serialization(), status::OK, 0), to.body.clone())
}

pub fn read_only(id: u64) -> Frame {
    event(Header::request(id, HESSIAN2, false, 0), Bytes::from_static(b"\x01R"))
}
