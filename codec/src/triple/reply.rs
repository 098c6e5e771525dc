use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, StatusCode};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode, utf8_percent_encode};

use super::headers;
use super::payload::{Mode, Payload};
use crate::error::Result;
use crate::limits::rewritten_max;
use crate::protobuf::Shape;
use crate::tree::{Format, Tree};
use crate::{DecodedReply, decoded};

const GRPC_STATUS: &str = "grpc-status";
const GRPC_MESSAGE: &str = "grpc-message";

/// Java decodes `grpc-message` as it would a query, where `+` is a space.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%').add(b'+');
const MESSAGE_LEN_MAX: usize = 1024;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// `None` for JSON, and for a gRPC reply that is all in its headers.
    pub trailers: Option<HeaderMap>,
}

/// The gRPC status of an error of the proxy's own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Code {
    InvalidArgument = 3,
    DeadlineExceeded = 4,
    NotFound = 5,
    Internal = 13,
    Unavailable = 14,
}

impl Code {
    pub(super) fn http(self) -> StatusCode {
        match self {
            Self::InvalidArgument => StatusCode::BAD_REQUEST,
            Self::DeadlineExceeded => StatusCode::GATEWAY_TIMEOUT,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::Internal => StatusCode::INTERNAL_SERVER_ERROR,
            Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct ReplyEnvelope {
    original: Reply,
    /// `None` for an exception that is only a status and a text.
    mode: Option<Mode>,
}

impl Reply {
    /// An error in the form that the request calls for: gRPC's trailers-only, or Triple's JSON.
    pub fn error(request_headers: &HeaderMap, code: Code, text: &str) -> Self {
        let mut headers = HeaderMap::new();
        if !headers::is_grpc(request_headers) {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
            let body = serde_json::json!({"status": code.http().as_str(), "message": text})
                .to_string()
                .into();
            return Self { status: code.http(), headers, body, trailers: None };
        }
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc+proto"));
        headers.insert(GRPC_STATUS, (code as u16).into());
        let message =
            utf8_percent_encode(text[..text.floor_char_boundary(MESSAGE_LEN_MAX)].trim(), ESCAPED);
        if let Ok(message) = message.to_string().try_into() {
            headers.insert(GRPC_MESSAGE, message);
        }
        Self { status: StatusCode::OK, headers, body: Bytes::new(), trailers: None }
    }

    pub(super) fn ok(request_headers: &HeaderMap, body: Bytes) -> Self {
        let mut headers = HeaderMap::new();
        let mut trailers = None;
        match request_headers.get(CONTENT_TYPE).filter(|_| headers::is_grpc(request_headers)) {
            Some(grpc) => {
                headers.insert(CONTENT_TYPE, grpc.clone());
                let mut status = HeaderMap::new();
                status.insert(GRPC_STATUS, 0.into());
                trailers = Some(status);
            }
            None => _ = headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json")),
        }
        Self { status: StatusCode::OK, headers, body, trailers }
    }

    pub(super) fn ending(&self) -> &HeaderMap {
        self.trailers.as_ref().unwrap_or(&self.headers)
    }

    pub(super) fn grpc_status(&self) -> Option<&str> {
        headers::text(self.ending(), GRPC_STATUS)
    }

    pub(super) fn grpc_message(&self) -> String {
        percent_decode(self.ending().get(GRPC_MESSAGE).map_or(&[], HeaderValue::as_bytes))
            .decode_utf8_lossy()
            .into()
    }

    pub(crate) fn decode(&self, shape: Option<&Shape>, threw: bool) -> Result<DecodedReply> {
        let (tree, value, mode, len) = if let Some(thrown) = self.exception_with_class(threw) {
            // A tree of JSON has no classes.
            let mut tree = Tree::new(Format::Hessian2, Bytes::new())?;
            let value = tree.push_json(&thrown, &[])?;
            (tree, value, None, 0)
        } else if let Some(text) = self.bare_exception() {
            // The text also goes under Throwable's field name, so that a route reads it as on
            // dubbo://.
            let mut tree = Tree::new(Format::Json, Bytes::new())?;
            let value =
                tree.push_json(&serde_json::json!({"detailMessage": text, "message": text}), &[])?;
            (tree, value, None, 0)
        } else {
            let Payload { mut tree, values, mode, len } =
                Payload::read(&self.headers, &self.body, shape)?;
            let value = values.first().copied().unwrap_or_else(|| tree.push_null());
            (tree, value, Some(mode), len)
        };
        let envelope =
            decoded::ReplyEnvelope::Http(Box::new(ReplyEnvelope { original: self.clone(), mode }));
        Ok(DecodedReply { tree, value, threw, size_max: rewritten_max(len), envelope })
    }
}

impl ReplyEnvelope {
    pub fn encode(&self, reply: &DecodedReply) -> Result<Reply> {
        let Some(mode) = &self.mode else { return Ok(self.original.clone()) };
        let body = mode.write(&reply.tree, &[reply.value], reply.size_max)?;
        Ok(Reply {
            headers: headers::for_new_body(&self.original.headers),
            body,
            ..self.original.clone()
        })
    }
}
