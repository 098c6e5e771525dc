//! Cuts each message's properties down to the three that the proxy reads. Pure.
//!
//! RabbitMQ passes on whatever a producer wrote, such as a binary `correlation_id`. lapin ends the
//! connection at any text that is not UTF-8, so one such message would stop its queue.

use std::io;

use bytes::{BufMut, BytesMut};
use tokio_util::codec::{Decoder, LengthDelimitedCodec};

pub const BATCH_FORMAT_HEADER: &str = "springBatchFormat";

/// A frame has its type, channel and length, then its payload, then `FRAME_END`.
const LENGTH_AT: usize = 3;
const PAYLOAD_AT: usize = 7;
const FRAME_END: u8 = 0xce;
/// RabbitMQ's frames have 128 KiB unless it is told otherwise, and its messages 512 MiB at most.
const FRAME_BYTES_MAX: usize = 513 << 20;
const METHOD: u8 = 1;
const CONTENT_HEADER: u8 = 2;
const BASIC_DELIVER: &[u8] = &[0, 60, 0, 60];
/// The class, the weight and the body's size.
const FLAGS_AT: usize = 12;
const CONTENT_TYPE: u16 = 1 << 15;
const CONTENT_ENCODING: u16 = 1 << 14;
const HEADERS: u16 = 1 << 13;

/// Gives all the whole frames that have come as one chunk.
pub struct Frames(LengthDelimitedCodec);

impl Default for Frames {
    fn default() -> Self {
        let mut codec = LengthDelimitedCodec::builder();
        codec.length_field_offset(LENGTH_AT).length_adjustment(PAYLOAD_AT as isize + 1);
        Self(codec.num_skip(0).max_frame_length(FRAME_BYTES_MAX).new_codec())
    }
}

impl Decoder for Frames {
    type Item = BytesMut;
    type Error = io::Error;

    fn decode(&mut self, input: &mut BytesMut) -> io::Result<Option<BytesMut>> {
        let not_amqp = |_| io::Error::other("the server does not speak AMQP 0-9-1 on this port");
        let mut output = BytesMut::new();
        while let Some(frame) = self.0.decode(input).map_err(not_amqp)? {
            output.reserve(frame.len() + input.len());
            let start = output.len();
            let (head, payload) = frame[..frame.len() - 1].split_at(PAYLOAD_AT);
            output.put_slice(head);
            // A payload that is cut short stays so, for lapin to refuse.
            _ = match head[0] {
                METHOD if payload.starts_with(BASIC_DELIVER) => put_deliver(payload, &mut output),
                CONTENT_HEADER => put_content_header(payload, &mut output),
                _ => put(payload, &mut output),
            };
            let len = (output.len() - start - PAYLOAD_AT) as u32;
            output[start + LENGTH_AT..start + PAYLOAD_AT].copy_from_slice(&len.to_be_bytes());
            output.put_u8(FRAME_END);
        }
        Ok((!output.is_empty()).then_some(output))
    }
}

fn put(bytes: &[u8], output: &mut BytesMut) -> Option<()> {
    output.put_slice(bytes);
    Some(())
}

/// Leaves the exchange and the routing key empty.
fn put_deliver(payload: &[u8], output: &mut BytesMut) -> Option<()> {
    const TAG_AND_FLAG_BYTES: usize = 9;
    let mut rest = payload.get(BASIC_DELIVER.len()..)?;
    short_string(&mut rest)?;
    rest.split_off(..TAG_AND_FLAG_BYTES)?;
    output.put_slice(&payload[..payload.len() - rest.len()]);
    put(&[0, 0], output)
}

fn put_content_header(payload: &[u8], output: &mut BytesMut) -> Option<()> {
    let (head, rest) = payload.split_at_checked(FLAGS_AT)?;
    let (flags, mut rest) = rest.split_first_chunk()?;
    let flags = u16::from_be_bytes(*flags) & (CONTENT_TYPE | CONTENT_ENCODING | HEADERS);
    output.put_slice(head);
    output.put_u16(flags);
    for _ in 0..(flags & !HEADERS).count_ones() {
        let text = short_string(&mut rest)?;
        output.put_u8(text.len() as u8);
        output.extend(text.iter().map(|&byte| if byte.is_ascii() { byte } else { b'?' }));
    }
    if flags & HEADERS != 0 {
        let entry = batch_format_entry(long_string(&mut rest)?).unwrap_or_default();
        output.put_u32(entry.len() as u32);
        output.put_slice(entry);
    }
    Some(())
}

fn batch_format_entry(mut table: &[u8]) -> Option<&[u8]> {
    loop {
        let entry = table;
        let name = short_string(&mut table)?;
        let kind = *table.split_off_first()?;
        match kind {
            b'V' => &[],
            b't' | b'b' | b'B' => table.split_off(..1)?,
            b's' | b'u' | b'U' => table.split_off(..2)?,
            b'I' | b'i' | b'f' => table.split_off(..4)?,
            b'D' => table.split_off(..5)?,
            b'l' | b'L' | b'd' | b'T' => table.split_off(..8)?,
            b'S' | b'x' | b'A' | b'F' => long_string(&mut table)?,
            _ => return None,
        };
        if name == BATCH_FORMAT_HEADER.as_bytes() && kind == b'S' {
            return Some(&entry[..entry.len() - table.len()]);
        }
    }
}

fn short_string<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = *bytes.split_off_first()?;
    bytes.split_off(..usize::from(len))
}

fn long_string<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = u32::from_be_bytes(*bytes.split_off(..4)?.first_chunk()?);
    bytes.split_off(..len as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(kind: u8, payload: &[u8]) -> Vec<u8> {
        [&[kind, 0, 1], &(payload.len() as u32).to_be_bytes()[..], payload, &[FRAME_END]].concat()
    }

    fn header(flags: u16, properties: &[u8], table: &[u8], after: &[u8]) -> Vec<u8> {
        let len = (table.len() as u32).to_be_bytes();
        let parts = [&[7; FLAGS_AT], &flags.to_be_bytes()[..], properties, &len, table, after];
        frame(CONTENT_HEADER, &parts.concat())
    }

    /// Gives the decoder `step` bytes at a time.
    fn decoded(bytes: &[u8], step: usize) -> Vec<u8> {
        let mut frames = Frames::default();
        let mut input = BytesMut::new();
        let mut output = Vec::new();
        for chunk in bytes.chunks(step) {
            input.put_slice(chunk);
            output.extend(frames.decode(&mut input).unwrap().unwrap_or_default());
        }
        output
    }

    #[test]
    fn only_what_the_proxy_reads_is_left_however_the_bytes_come() {
        let format = b"\x11springBatchFormatS\0\0\0\x02ab";
        let table = [&b"\x01\xffI\0\0\0\x01\x01aF\0\0\0\x01\xff\x01bV"[..], format, b"\x01cV"];
        let sent = [
            frame(METHOD, b"\0\x3c\0\x3c\x01c12345678\x01\x01\xff\x02\xff\xff"),
            header(0xa400, b"\x02a\xff", &table.concat(), b"\x02\xff\xfe"),
            frame(3, b"\xff"),
        ];
        let left = [
            frame(METHOD, b"\0\x3c\0\x3c\x01c12345678\x01\0\0"),
            header(0xa000, b"\x02a?", format, b""),
            frame(3, b"\xff"),
        ];
        for step in 1..200 {
            assert_eq!(decoded(&sent.concat(), step), left.concat(), "{step}");
        }
    }

    #[test]
    fn any_payload_gives_one_whole_frame() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..20_000 {
            let len = random.usize(..40);
            let bytes = (0..len).map(|_| *random.choice(b"\0\0\0\0\x01\x05\xe0SVF").unwrap());
            let payload = [BASIC_DELIVER.to_vec(), bytes.collect()].concat();
            let sent = frame(random.u8(METHOD..=CONTENT_HEADER), &payload);
            let left = decoded(&sent, sent.len());
            assert_eq!(left, frame(sent[0], &left[PAYLOAD_AT..left.len() - 1]));
        }
    }
}
