//! Turns a message into JSON values, as Spring AMQP's listener would before it converts them. Pure.

use std::io::{self, Read};

use bytes::Bytes;
use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use serde_json::value::RawValue;

/// The most messages that one of Spring's batches may hold.
pub const PARTS_MAX: usize = 10_000;
/// A batch may inflate to this many times the limit on one message.
const BATCH_FACTOR: usize = 4;
const BATCH_FORMAT: &str = "lengthHeader4";
const JAVA_STREAM: &[u8] = b"\xac\xed\x00\x05";
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// What a message says of its body.
#[derive(Clone, Copy, Debug, Default)]
pub struct Properties<'a> {
    pub content_type: Option<&'a str>,
    pub content_encoding: Option<&'a str>,
    pub batch_format: Option<&'a str>,
}

impl Properties<'_> {
    pub fn is_compressed(&self) -> bool {
        split_encoding(self.content_encoding).0.is_some()
    }
}

/// A message, or one of those in a batch.
#[derive(Debug, PartialEq, Eq)]
pub enum Part {
    /// Exactly one JSON value in UTF-8, with no white space around it.
    Json(Bytes),
    /// `body` is unpacked as far as it could be, and `content_encoding` is what remains on it.
    Bad { flaw: Flaw, content_encoding: Option<String>, body: Bytes },
}

/// The producer's fault. None of these quotes the body.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("the message is not JSON: {0}")]
    NotJson(String),
    #[error(
        "the message is a serialized Java object, not JSON: give the producer's RabbitTemplate a \
         Jackson2JsonMessageConverter (JacksonJsonMessageConverter from Spring AMQP 4)"
    )]
    JavaSerialized,
    #[error("the message is too large: it has {0} bytes, more than max_message leaves room for")]
    TooLarge(usize),
    #[error("the message is too large: it inflates to more than max_message leaves room for")]
    InflatesTooFar,
    #[error("the message is marked as {0}, but cannot be inflated")]
    Damaged(&'static str),
    #[error("the message is in the charset {0:.40}: have the producer send UTF-8")]
    Charset(String),
    #[error("the message is a batch in a format other than lengthHeader4")]
    BatchFormat,
    #[error("the message is marked as a batch, but the lengths in it do not add up")]
    BatchLengths,
    #[error("the message is a batch of more than {PARTS_MAX} messages")]
    BatchTooLong,
}

#[derive(Clone, Copy)]
enum Compression {
    Gzip,
    Zip,
    Deflate,
}

/// Gives `take` at least one part. No JSON part is longer than `bytes_max`.
pub fn decode(properties: Properties, body: Bytes, bytes_max: usize, mut take: impl FnMut(Part)) {
    let bad = |flaw, encoding: Option<&str>, body| Part::Bad {
        flaw,
        content_encoding: encoding.map(str::to_owned),
        body,
    };
    let is_batch = properties.batch_format.is_some();
    let inflated_max = if is_batch { bytes_max.saturating_mul(BATCH_FACTOR) } else { bytes_max };
    let (compression, encoding) = split_encoding(properties.content_encoding);
    let body = match compression.map(|compression| compression.inflate(&body, inflated_max)) {
        None => body,
        Some(Ok(inflated)) => inflated,
        Some(Err(flaw)) => return take(bad(flaw, properties.content_encoding, body)),
    };
    let charset = charset_in(properties.content_type).or(encoding);
    let read = |body: Bytes| match json_in(&body, charset, bytes_max) {
        Ok(json) if json.len() == body.len() => Part::Json(body),
        Ok(json) => Part::Json(Bytes::copy_from_slice(json)),
        Err(flaw) => bad(flaw, encoding, body),
    };
    match properties.batch_format.map(|format| split_batch(format, &body)) {
        None => take(read(body)),
        Some(Ok(parts)) => parts.into_iter().map(read).for_each(take),
        Some(Err(flaw)) => take(bad(flaw, encoding, body)),
    }
}

/// Spring puts the compression before the earlier encoding, with `, ` or `:` between them.
fn split_encoding(encoding: Option<&str>) -> (Option<Compression>, Option<&str>) {
    let Some(whole) = encoding else { return (None, None) };
    let (first, rest) = whole.split_once([',', ':']).unwrap_or((whole, ""));
    let mut known = [Compression::Gzip, Compression::Zip, Compression::Deflate].into_iter();
    let compression = known.find(|it| first.trim().eq_ignore_ascii_case(it.name()));
    let rest = if compression.is_some() { rest } else { whole };
    (compression, Some(rest.trim()).filter(|rest| !rest.is_empty()))
}

fn charset_in(content_type: Option<&str>) -> Option<&str> {
    let mut parameters = content_type?.split(';').filter_map(|it| it.split_once('='));
    let (_, charset) = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("charset"))?;
    Some(charset.trim().trim_matches('"'))
}

impl Compression {
    fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Zip => "zip",
            Self::Deflate => "deflate",
        }
    }

    /// Stops at `bytes_max`, however far the body would go.
    fn inflate(self, body: &[u8], bytes_max: usize) -> Result<Bytes, Flaw> {
        let mut inflated = Vec::new();
        let limit = (bytes_max as u64).saturating_add(1);
        let read = match self {
            Self::Gzip => MultiGzDecoder::new(body).take(limit).read_to_end(&mut inflated),
            Self::Deflate => ZlibDecoder::new(body).take(limit).read_to_end(&mut inflated),
            Self::Zip => unzip(body, limit, &mut inflated).ok_or(io::ErrorKind::InvalidData.into()),
        };
        if inflated.len() > bytes_max {
            return Err(Flaw::InflatesTooFar);
        }
        read.map(|_| inflated.into()).map_err(|_| Flaw::Damaged(self.name()))
    }
}

/// Reads an archive of one deflated entry, which is what Spring writes.
fn unzip(archive: &[u8], limit: u64, inflated: &mut Vec<u8>) -> Option<usize> {
    const DEFLATED: usize = 8;
    const HAS_DESCRIPTOR: usize = 1 << 3;
    const END_BYTES: usize = 22;
    let number = |bytes: &[u8], at| usize::from(u16::from_le_bytes([bytes[at], bytes[at + 1]]));
    let (head, rest) = archive.split_first_chunk::<30>()?;
    let end = archive.last_chunk::<END_BYTES>()?;
    let has_one_entry = end.starts_with(b"PK\x05\x06") && number(end, 10) == 1;
    if !head.starts_with(b"PK\x03\x04") || number(head, 8) != DEFLATED || !has_one_entry {
        return None;
    }
    let mut decoder = DeflateDecoder::new(rest.get(number(head, 26) + number(head, 28)..)?);
    let len = decoder.by_ref().take(limit).read_to_end(inflated).ok()?;
    let descriptor = decoder.into_inner();
    let stated = match number(head, 6) & HAS_DESCRIPTOR {
        0 => &head[14..],
        _ => descriptor.strip_prefix(b"PK\x07\x08").unwrap_or(descriptor),
    };
    let mut checksum = flate2::Crc::new();
    checksum.update(inflated);
    stated.starts_with(&checksum.sum().to_le_bytes()).then_some(len)
}

fn split_batch(format: &str, body: &[u8]) -> Result<Vec<Bytes>, Flaw> {
    if format != BATCH_FORMAT {
        return Err(Flaw::BatchFormat);
    }
    let mut parts = Vec::new();
    let mut rest = body;
    while parts.len() < PARTS_MAX {
        let (len, after) = rest.split_first_chunk().ok_or(Flaw::BatchLengths)?;
        let len = u32::from_be_bytes(*len) as usize;
        let (part, after) = after.split_at_checked(len).ok_or(Flaw::BatchLengths)?;
        // A slice would keep the whole batch in memory for as long as any part waits.
        parts.push(Bytes::copy_from_slice(part));
        if after.is_empty() {
            return Ok(parts);
        }
        rest = after;
    }
    Err(Flaw::BatchTooLong)
}

/// Each message is checked by itself, so that none can reach into its neighbours in a call.
fn json_in<'a>(body: &'a [u8], charset: Option<&str>, bytes_max: usize) -> Result<&'a [u8], Flaw> {
    if body.starts_with(JAVA_STREAM) {
        return Err(Flaw::JavaSerialized);
    }
    if body.len() > bytes_max {
        return Err(Flaw::TooLarge(body.len()));
    }
    // Text in another charset can happen to be UTF-8 too, and would then say something else.
    if let Some(charset) = charset.filter(|it| !allows_utf8(it) && !body.is_ascii()) {
        return Err(Flaw::Charset(charset.into()));
    }
    let body = body.strip_prefix(BYTE_ORDER_MARK).unwrap_or(body);
    let value = serde_json::from_slice::<&RawValue>(body);
    value.map(|value| value.get().as_bytes()).map_err(|why| Flaw::NotJson(why.to_string()))
}

/// Some clients put a word that is no charset in `content_encoding`.
fn allows_utf8(charset: &str) -> bool {
    let harmless = ["utf-8", "utf8", "identity", "binary", "application/json"];
    harmless.iter().any(|name| name.eq_ignore_ascii_case(charset))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    const BYTES_MAX: usize = 100;
    const PLAIN: Properties =
        Properties { content_type: None, content_encoding: None, batch_format: None };
    const BATCH: Properties = Properties { batch_format: Some(BATCH_FORMAT), ..PLAIN };

    fn read(properties: Properties, body: &[u8]) -> Vec<Result<Bytes, Flaw>> {
        let mut parts = Vec::new();
        decode(properties, Bytes::copy_from_slice(body), BYTES_MAX, |part| match part {
            Part::Json(json) => parts.push(Ok(json)),
            Part::Bad { flaw, .. } => parts.push(Err(flaw)),
        });
        parts
    }

    fn encoded(encoding: &str) -> Properties<'_> {
        Properties { content_encoding: Some(encoding), ..PLAIN }
    }

    fn gzip(body: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(body).unwrap();
        encoder.finish().unwrap()
    }

    fn batch(parts: &[&str]) -> Vec<u8> {
        let sized = |part: &&str| [&(part.len() as u32).to_be_bytes(), part.as_bytes()].concat();
        parts.iter().flat_map(sized).collect()
    }

    #[test]
    fn a_value_keeps_its_digits_and_loses_what_is_around_it() {
        let json = r#"{"id": 9223372036854775807, "price": 1.10}"#;
        assert_eq!(read(PLAIN, format!("\u{feff} {json}\n").as_bytes()), [Ok(json.into())]);
    }

    #[test]
    fn anything_but_one_value_is_not_json() {
        for body in [&b""[..], b" ", b"1,2", b"{} {}", b"{}],[{}", b"\"open", b"\"\xff\"", b"NaN"] {
            assert!(matches!(read(PLAIN, body)[..], [Err(Flaw::NotJson(_))]), "{body:?}");
        }
    }

    #[test]
    fn another_charset_is_read_only_where_it_agrees_with_utf8() {
        let latin = Properties { content_type: Some("text/plain; Charset=\"latin1\""), ..PLAIN };
        for (properties, name) in [(encoded("GBK"), "GBK"), (latin, "latin1")] {
            assert_eq!(read(properties, b"\"a\""), [Ok("\"a\"".into())]);
            assert_eq!(read(properties, "\"é\"".as_bytes()), [Err(Flaw::Charset(name.into()))]);
        }
    }

    #[test]
    fn the_limit_is_exact_whether_or_not_the_body_is_compressed() {
        let longest = "1".repeat(BYTES_MAX);
        let longer = "1".repeat(BYTES_MAX + 1);
        assert_eq!(read(PLAIN, longest.as_bytes()), [Ok(longest.clone().into())]);
        assert_eq!(read(PLAIN, longer.as_bytes()), [Err(Flaw::TooLarge(BYTES_MAX + 1))]);
        for encoding in ["gzip", "gzip:UTF-8", "GZIP, UTF-8"].map(encoded) {
            assert_eq!(read(encoding, &gzip(longest.as_bytes())), [Ok(longest.clone().into())]);
            assert_eq!(read(encoding, &gzip(longer.as_bytes())), [Err(Flaw::InflatesTooFar)]);
        }
    }

    #[test]
    fn a_compressed_body_that_is_cut_short_is_damaged() {
        let whole = gzip(b"12345");
        for len in 0..whole.len() {
            assert_eq!(read(encoded("gzip"), &whole[..len]), [Err(Flaw::Damaged("gzip"))], "{len}");
        }
        let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::none());
        encoder.write_all(b"12345").unwrap();
        let whole = encoder.finish().unwrap();
        for len in 1..whole.len() {
            let parts = read(encoded("deflate"), &whole[..len]);
            assert_eq!(parts, [Err(Flaw::Damaged("deflate"))], "{len}");
        }
        assert_eq!(read(encoded("zip"), &whole), [Err(Flaw::Damaged("zip"))]);
    }

    #[test]
    fn each_message_of_a_batch_is_judged_by_itself() {
        let large = "1".repeat(BYTES_MAX + 1);
        let parts = [Ok("1".into()), Err(Flaw::TooLarge(BYTES_MAX + 1)), Ok("2".into())];
        let body = batch(&["1", &large, "2"]);
        assert_eq!(read(BATCH, &body), parts);
        assert_eq!(
            read(Properties { content_encoding: Some("gzip"), ..BATCH }, &gzip(&body)),
            parts
        );
    }

    #[test]
    fn a_batch_that_cannot_be_split_is_one_flaw() {
        let two = batch(&["1", "22"]);
        for body in [&b""[..], &two[..7], &two[..two.len() - 1], b"\xff\xff\xff\xff1"] {
            assert_eq!(read(BATCH, body), [Err(Flaw::BatchLengths)]);
        }
        let other = Properties { batch_format: Some("other"), ..PLAIN };
        assert_eq!(read(other, &two), [Err(Flaw::BatchFormat)]);
        assert_eq!(read(BATCH, &batch(&vec!["1"; PARTS_MAX])).len(), PARTS_MAX);
        assert_eq!(read(BATCH, &batch(&vec!["1"; PARTS_MAX + 1])), [Err(Flaw::BatchTooLong)]);
    }
}
