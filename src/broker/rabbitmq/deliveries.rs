//! Takes the messages out of what the broker sends, and leaves all other frames to lapin. Pure.
//!
//! lapin ends the connection at any property that is not UTF-8, such as a binary `correlation_id`, so
//! one such message would stop its queue. It also spends more on a message than all else does.

use std::io;

use bytes::BytesMut;
use tokio_util::codec::{Decoder, LengthDelimitedCodec};

use crate::broker::Message;

/// A frame has its type, channel and length, then its payload, then one more byte.
const LENGTH_AT: usize = 3;
const PAYLOAD_AT: usize = 7;
/// RabbitMQ can be set to take no more.
const MESSAGE_BYTES_MAX: usize = 512 << 20;
const METHOD: u8 = 1;
const CONTENT_HEADER: u8 = 2;
const CONTENT_BODY: u8 = 3;
const BASIC_DELIVER: &[u8] = &[0, 60, 0, 60];
const CLASS_AND_WEIGHT_BYTES: usize = 4;
const CONTENT_TYPE: u16 = 1 << 15;
const CONTENT_ENCODING: u16 = 1 << 14;
const HEADERS: u16 = 1 << 13;
const BATCH_FORMAT_HEADER: &[u8] = b"springBatchFormat";

#[derive(Debug, PartialEq, Eq)]
pub enum Received {
    Message(Message),
    /// One whole frame.
    Other(BytesMut),
}

/// For a connection with one channel.
pub struct Deliveries {
    frames: LengthDelimitedCodec,
    awaited: Awaited,
}

#[derive(Default)]
enum Awaited {
    #[default]
    Delivery,
    Header(Message),
    Body {
        message: Message,
        body: Vec<u8>,
        len: usize,
    },
}

impl Default for Deliveries {
    fn default() -> Self {
        let mut frames = LengthDelimitedCodec::builder();
        frames.length_field_offset(LENGTH_AT).length_adjustment(PAYLOAD_AT as isize + 1);
        frames.num_skip(0).max_frame_length(MESSAGE_BYTES_MAX);
        Self { frames: frames.new_codec(), awaited: Awaited::Delivery }
    }
}

impl Deliveries {
    /// None until more bytes have come.
    pub fn next(&mut self, input: &mut BytesMut) -> io::Result<Option<Received>> {
        let not_amqp = || io::Error::other("the server does not speak AMQP 0-9-1 on this port");
        while let Some(frame) = self.frames.decode(input).map_err(|_| not_amqp())? {
            let payload = &frame[PAYLOAD_AT..frame.len() - 1];
            let awaited = match (std::mem::take(&mut self.awaited), frame[0]) {
                (Awaited::Delivery, METHOD) if payload.starts_with(BASIC_DELIVER) => {
                    read_delivery(payload).map(Awaited::Header)
                }
                (Awaited::Header(message), CONTENT_HEADER) => read_header(payload, message),
                (Awaited::Body { message, mut body, len }, CONTENT_BODY) => {
                    body.extend_from_slice(payload);
                    (body.len() <= len).then_some(Awaited::Body { message, body, len })
                }
                (awaited, _) => {
                    self.awaited = awaited;
                    return Ok(Some(Received::Other(frame)));
                }
            };
            match awaited.ok_or_else(not_amqp)? {
                Awaited::Body { message, body, len } if body.len() == len => {
                    return Ok(Some(Received::Message(Message { body: body.into(), ..message })));
                }
                awaited => self.awaited = awaited,
            }
        }
        Ok(None)
    }
}

fn read_delivery(payload: &[u8]) -> Option<Message> {
    let mut rest = payload.strip_prefix(BASIC_DELIVER)?;
    let _consumer = short_string(&mut rest)?;
    let tag = u64::from_be_bytes(take(&mut rest)?);
    let [flags] = take(&mut rest)?;
    Some(Message { tag, is_redelivered: flags & 1 == 1, ..Message::default() })
}

fn read_header(payload: &[u8], mut message: Message) -> Option<Awaited> {
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    let mut rest = payload.get(CLASS_AND_WEIGHT_BYTES..)?;
    let len = usize::try_from(u64::from_be_bytes(take(&mut rest)?)).ok()?;
    let flags = u16::from_be_bytes(take(&mut rest)?);
    if flags & CONTENT_TYPE != 0 {
        message.content_type = Some(text(short_string(&mut rest)?));
    }
    if flags & CONTENT_ENCODING != 0 {
        message.content_encoding = Some(text(short_string(&mut rest)?));
    }
    if flags & HEADERS != 0 {
        message.batch_format = batch_format_in(long_string(&mut rest)?).map(text);
    }
    (len <= MESSAGE_BYTES_MAX).then_some(Awaited::Body { message, body: Vec::new(), len })
}

fn batch_format_in(mut table: &[u8]) -> Option<&[u8]> {
    loop {
        let name = short_string(&mut table)?;
        let value = match &take(&mut table)? {
            b"V" => &[],
            b"t" | b"b" | b"B" => table.split_off(..1)?,
            b"s" | b"u" | b"U" => table.split_off(..2)?,
            b"I" | b"i" | b"f" => table.split_off(..4)?,
            b"D" => table.split_off(..5)?,
            b"l" | b"L" | b"d" | b"T" => table.split_off(..8)?,
            b"S" | b"x" | b"A" | b"F" => long_string(&mut table)?,
            _ => return None,
        };
        if name == BATCH_FORMAT_HEADER {
            return Some(value);
        }
    }
}

fn take<const LEN: usize>(bytes: &mut &[u8]) -> Option<[u8; LEN]> {
    bytes.split_off(..LEN)?.try_into().ok()
}

fn short_string<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let [len] = take(bytes)?;
    bytes.split_off(..usize::from(len))
}

fn long_string<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = u32::from_be_bytes(take(bytes)?);
    bytes.split_off(..len as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(kind: u8, payload: &[u8]) -> Vec<u8> {
        [&[kind, 0, 1], &(payload.len() as u32).to_be_bytes()[..], payload, &[0xce]].concat()
    }

    /// Two messages, with a heartbeat in the first, and then a body that is no delivery's.
    fn sent() -> Vec<u8> {
        let delivery = b"\0\x3c\0\x3c\x01c\0\0\0\0\0\0\0\x07\x01\x01\xff\x02\xff\xff";
        let table =
            b"\x01\xffI\0\0\0\x01\x01aF\0\0\0\x01\xff\x01bV\x11springBatchFormatS\0\0\0\x02ab";
        let start = b"\0\x3c\0\0\0\0\0\0\0\0\0\x03\xa4\0\x02a\xff\0\0\0";
        let header = [&start[..], &[table.len() as u8], table, b"\x02\xff\xfe"].concat();
        let frames = [
            frame(METHOD, delivery),
            frame(CONTENT_HEADER, &header),
            frame(CONTENT_BODY, b"12"),
            frame(8, b""),
            frame(CONTENT_BODY, b"3"),
            frame(METHOD, b"\0\x3c\0\x3c\0\0\0\0\0\0\0\0\x08\0\0\0"),
            frame(CONTENT_HEADER, &[0; 14]),
            frame(CONTENT_BODY, b"4"),
        ];
        frames.concat()
    }

    /// Gives the reader `step` bytes at a time.
    fn read(bytes: &[u8], step: usize) -> io::Result<Vec<Received>> {
        let mut deliveries = Deliveries::default();
        let mut input = BytesMut::new();
        let mut received = Vec::new();
        for chunk in bytes.chunks(step) {
            input.extend_from_slice(chunk);
            while let Some(next) = deliveries.next(&mut input)? {
                received.push(next);
            }
        }
        Ok(received)
    }

    #[test]
    fn messages_are_read_whatever_their_properties_and_however_the_bytes_come() {
        let first = Message {
            tag: 7,
            is_redelivered: true,
            content_type: Some("a\u{fffd}".into()),
            content_encoding: None,
            batch_format: Some("ab".into()),
            body: "123".into(),
        };
        let wanted = [
            Received::Other(frame(8, b"")[..].into()),
            Received::Message(first),
            Received::Message(Message { tag: 8, ..Message::default() }),
            Received::Other(frame(CONTENT_BODY, b"4")[..].into()),
        ];
        for step in 1..300 {
            assert_eq!(read(&sent(), step).unwrap(), wanted, "{step}");
        }
    }

    #[test]
    fn changed_bytes_are_refused_or_give_no_more_than_was_sent() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..20_000 {
            let mut bytes = sent();
            let at = random.usize(..bytes.len());
            bytes[at] = random.u8(..);
            let received = read(&bytes, bytes.len()).unwrap_or_default();
            let messages = received.iter().filter(|it| matches!(it, Received::Message(_)));
            assert!(messages.count() <= 2);
        }
        assert!(read(b"HTTP/1.1 400 Bad Request", 100).is_err());
    }
}
