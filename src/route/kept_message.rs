//! A message from a queue that could not be made a call. It is stored in a call's place, to be
//! looked at, and is never sent.

use backorder_codec::{Request, triple};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue};
use serde_json::{Value, json};

use crate::mapping::{MASK, is_secret_name};

const MEDIA_TYPE: &str = "application/vnd.backorder.kept-message";
const TYPE_HEADER: &str = "message-content-type";
const ENCODING_HEADER: &str = "message-content-encoding";
/// No JSON starts so, and so no mapping can find items in the stored body.
const FIRST_BYTE: u8 = 0;

#[derive(Debug, PartialEq, Eq)]
pub struct KeptMessage {
    pub content_type: Option<String>,
    pub content_encoding: Option<String>,
    pub body: Bytes,
}

/// How much of a body is hidden. No path reaches into what cannot be parsed.
#[derive(Clone, Copy, Debug)]
pub enum BodyMasking {
    Nothing,
    /// All that follows the name of a secret.
    Secrets,
    All,
}

impl KeptMessage {
    /// `path` names the service and the method that the message was meant for.
    pub fn to_call(&self, path: &str) -> Request {
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(MEDIA_TYPE));
        let properties =
            [(TYPE_HEADER, &self.content_type), (ENCODING_HEADER, &self.content_encoding)];
        for (name, value) in properties {
            if let Some(value) = value.as_ref().and_then(|value| value.parse().ok()) {
                headers.insert(name, value);
            }
        }
        let body = [&[FIRST_BYTE], &self.body[..]].concat().into();
        triple::Request { path: path.into(), headers, body }.into()
    }

    /// None for a real call.
    pub fn of_call(call: &Request) -> Option<Self> {
        let Request::Http(triple::Request { headers, body, .. }) = call else { return None };
        if headers.get(CONTENT_TYPE)? != MEDIA_TYPE || body.first() != Some(&FIRST_BYTE) {
            return None;
        }
        let text = |name| Some(String::from_utf8_lossy(headers.get(name)?.as_bytes()).into());
        Some(Self {
            content_type: text(TYPE_HEADER),
            content_encoding: text(ENCODING_HEADER),
            body: body.slice(1..),
        })
    }

    pub fn to_json(&self, masking: BodyMasking) -> Value {
        let mut shown = json!({
            "content_type": self.content_type,
            "content_encoding": self.content_encoding,
            "bytes": self.body.len(),
        });
        let secrets_from = match masking {
            BodyMasking::Nothing => None,
            BodyMasking::Secrets if !self.is_compressed() => end_of_secret_name(&self.body),
            BodyMasking::Secrets | BodyMasking::All => Some(0),
        };
        match (str::from_utf8(&self.body), secrets_from) {
            (Ok(text), None) => shown["text"] = text.into(),
            (Ok(text), Some(end)) => shown["text"] = format!("{}{MASK}", &text[..end]).into(),
            (Err(_), None) => shown["base64"] = BASE64_STANDARD.encode(&self.body).into(),
            (Err(_), Some(_)) => shown["base64"] = MASK.into(),
        }
        shown
    }

    /// No name can be seen in a body that is still compressed.
    fn is_compressed(&self) -> bool {
        let encoding = self.content_encoding.as_deref().unwrap_or_default().to_ascii_lowercase();
        encoding.contains("zip") || encoding.contains("deflate")
    }
}

fn end_of_secret_name(body: &[u8]) -> Option<usize> {
    let mut start = 0;
    for word in body.split(|byte| !byte.is_ascii_alphanumeric() && !b"_-".contains(byte)) {
        let end = start + word.len();
        if str::from_utf8(word).is_ok_and(|word| !word.is_empty() && is_secret_name(word)) {
            return Some(end);
        }
        start = end + 1;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(body: &[u8]) -> KeptMessage {
        let body = Bytes::copy_from_slice(body);
        KeptMessage { content_type: Some("text/plain".into()), content_encoding: None, body }
    }

    #[test]
    fn a_kept_message_comes_back_whole_and_cannot_be_decoded_as_a_call() {
        for body in [&b""[..], b"[[{}]]", b"\xac\xed\0\x05"] {
            let call = Request::from_stored(kept(body).to_call("/S/m").to_stored()).unwrap();
            assert_eq!(KeptMessage::of_call(&call), Some(kept(body)));
            assert!(call.decode(None).is_err());
        }
    }

    #[test]
    fn what_may_be_a_secret_is_not_shown() {
        let cut_short = kept(r#"{"name": "库", "password": "hunter2", "#.as_bytes());
        assert_eq!(
            cut_short.to_json(BodyMasking::Secrets)["text"],
            r#"{"name": "库", "password***"#
        );
        assert_eq!(cut_short.to_json(BodyMasking::All)["text"], MASK);
        assert_eq!(kept(b"\xac\xed\0\x08password").to_json(BodyMasking::Secrets)["base64"], MASK);
        assert_eq!(kept(b"\xac\xed\0\x05").to_json(BodyMasking::Secrets)["base64"], "rO0ABQ==");
        let packed = KeptMessage { content_encoding: Some("GZIP:UTF-8".into()), ..kept(b"\x8b") };
        assert_eq!(packed.to_json(BodyMasking::Secrets)["base64"], MASK);
        assert_eq!(packed.to_json(BodyMasking::Nothing)["base64"], "iw==");
    }
}
