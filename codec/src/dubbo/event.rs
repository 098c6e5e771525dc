//! Frames about the connection itself.

use bytes::Bytes;

use super::{Frame, HESSIAN2, Header, status};
use crate::cursor::Cursor;
use crate::serialization::Serialization;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Event {
    /// A heartbeat, or the reply to one.
    Heartbeat,
    /// The provider is shutting down and wants no new calls.
    ReadOnly,
    /// Undoes `ReadOnly`.
    Writable,
    /// Another event, or a frame that is none.
    Other,
}

impl Event {
    pub fn of(frame: &Frame) -> Self {
        let header = frame.header;
        if !header.is_event() {
            return Self::Other;
        }
        let text = Serialization::from_id(header.serialization())
            .and_then(|known| known.peek_string(&mut Cursor::new(&frame.body)));
        match text.as_deref() {
            Ok("R") => Self::ReadOnly,
            Ok("W") => Self::Writable,
            Ok("") => Self::Heartbeat,
            // In a serialization that we cannot read, only heartbeats have replies.
            Err(_) if header.is_two_way() || !header.is_request() => Self::Heartbeat,
            _ => Self::Other,
        }
    }
}

pub fn heartbeat(id: u64) -> Frame {
    request(id, true, &[crate::hessian::NULL])
}

/// The body is the heartbeat's own, which is null in whatever serialization the peer uses.
pub fn heartbeat_reply(heartbeat: &Frame) -> Frame {
    let Frame { header, body } = heartbeat.clone();
    Frame {
        header: Header::reply(header.id, header.serialization(), status::OK, header.body_len)
            .into_event(),
        body,
    }
}

pub fn read_only(id: u64) -> Frame {
    request(id, false, b"\x01R")
}

fn request(id: u64, two_way: bool, body: &'static [u8]) -> Frame {
    Frame {
        header: Header::request(id, HESSIAN2, two_way, body.len() as u32).into_event(),
        body: Bytes::from_static(body),
    }
}
