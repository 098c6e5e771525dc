//! The body of a reply: a flag, perhaps a value and perhaps attachments; or an error's text.

use std::borrow::Cow;

use bytes::Bytes;
use serde_json::{Value, json};

use super::{HESSIAN2, Request, body, status};
use crate::cursor::Cursor;
use crate::error::{Error, Result};
use crate::limits::rewritten_max;
use crate::serialization::Serialization;
use crate::tree::{Kind, NodeId, Tree};
use crate::{DecodedReply, Fault, ReplyClass, decoded, dubbo_go, hessian};

const THREW: i64 = 0;
const VALUE: i64 = 1;
const NOTHING: i64 = 2;
/// Added to one of the flags above.
const WITH_ATTACHMENTS: i64 = 3;

/// What Dubbo says under `BAD_REQUEST` of a service or method that it lacks. From 3.2 it decodes on
/// the I/O thread by default, which drops the cause, so the text is that of undecodable arguments.
const NOT_FOUND: [&str; 2] = ["Service not found:", "not found, invocation rejected"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reply {
    pub serialization: u8,
    pub status: u8,
    pub body: Bytes,
}

#[derive(Debug, Clone)]
pub(crate) struct ReplyEnvelope {
    pub(super) serialization: Serialization,
    pub attachments: Option<NodeId>,
}

impl Reply {
    /// An error that Java raises as an `RpcException` with this text. `status` must not be `OK`.
    /// A consumer reads each reply by its own serialization id, so Hessian2 serves for those we lack.
    pub fn error(request_serialization: u8, status: u8, text: &str) -> Self {
        let serialization =
            Serialization::from_id(request_serialization).unwrap_or(Serialization::Hessian2);
        let body = body::from_json(serialization, [&json!(text)]).unwrap_or_default();
        Self { serialization: serialization as u8, status, body }
    }

    /// A Hessian2 reply, made without Java. See [`Request::from_json`](super::Request::from_json).
    pub fn from_json(value: &Value) -> Result<Self> {
        if value.is_null() { Self::ok([&json!(NOTHING)]) } else { Self::ok([&json!(VALUE), value]) }
    }

    /// Such as `{"$class": "java.lang.RuntimeException", "detailMessage": "no"}`.
    pub fn thrown_from_json(thrown: &Value) -> Result<Self> {
        Self::ok([&json!(THREW), thrown])
    }

    fn ok<const N: usize>(values: [&Value; N]) -> Result<Self> {
        Ok(Self {
            serialization: HESSIAN2,
            status: status::OK,
            body: body::from_json(Serialization::Hessian2, values)?,
        })
    }

    /// A reply with status `OK` that cannot be read counts as `Returned`, and fails to decode.
    pub fn class(&self) -> ReplyClass {
        let serialization = Serialization::from_id(self.serialization);
        let mut input = Cursor::new(&self.body);
        if let Some(text) = self.error_text() {
            let fault = fault_of(self.status, ReplyClass::clip(&text));
            return ReplyClass::failed_with(fault, format_args!("status {}", self.status), &text);
        }
        match serialization.and_then(|known| known.peek_int(&mut input)) {
            Ok(THREW | WITH_ATTACHMENTS) => ReplyClass::Threw,
            _ => ReplyClass::Returned,
        }
    }

    /// The whole text under any status but `OK`.
    pub(crate) fn error_text(&self) -> Option<Cow<'_, str>> {
        let read = |known: Serialization| known.peek_string(&mut Cursor::new(&self.body));
        let text = || Serialization::from_id(self.serialization).and_then(read).unwrap_or_default();
        (self.status != status::OK).then(text)
    }

    pub(crate) fn class_for(&self, call: &Request) -> ReplyClass {
        let class = self.class();
        if matches!(class, ReplyClass::Failed(_)) {
            return class;
        }
        if self.serialization != call.serialization {
            let found =
                format!("it has serialization {}, not {}", self.serialization, call.serialization);
            return ReplyClass::not_for_this_call(&found);
        }
        self.dubbo_go_failure(call).unwrap_or(class)
    }

    /// dubbo-go gives status `OK` also to calls that never reached the method.
    fn dubbo_go_failure(&self, call: &Request) -> Option<ReplyClass> {
        let is_padded = self.serialization == HESSIAN2 && self.body.ends_with(&[hessian::NULL]);
        if !is_padded {
            return None;
        }
        let flag = Serialization::Hessian2.peek_int(&mut Cursor::new(&self.body)).ok()?;
        if flag % WITH_ATTACHMENTS == VALUE {
            return None;
        }
        let DecodedReply { tree, value, threw, envelope, .. } = self.decode().ok()?;
        if threw {
            let text = tree.text(tree.field(value, "detailMessage").node()?)?;
            let unknown_service = || ReplyClass::failed(Fault::Call, ReplyClass::clip(&text));
            return dubbo_go::is_own_error(&text).then(unknown_service);
        }
        let decoded::ReplyEnvelope::Dubbo(envelope) = envelope else { return None };
        let is_turned_away = match envelope.attachments {
            // When the method has run, the reply has the call's own attachments.
            None => call.takes_reply_attachments(),
            Some(attachments) => {
                let has = |name| tree.field(attachments, name).node().is_some();
                has(dubbo_go::CLOSING)
                    && !has(dubbo_go::ADMITTED)
                    && call.attachment(dubbo_go::CLOSING) == Ok(None)
            }
        };
        is_turned_away.then(|| ReplyClass::failed(Fault::Provider, dubbo_go::TURNED_AWAY))
    }

    pub(crate) fn decode(&self) -> Result<DecodedReply> {
        let serialization = Serialization::from_id(self.serialization)?;
        let mut input = Cursor::new(&self.body);
        let (outcome, has_attachments) = match serialization.peek_int(&mut input)? {
            flag @ 0..6 => (flag % WITH_ATTACHMENTS, flag >= WITH_ATTACHMENTS),
            _ => return Err(Error::Malformed("an unknown reply flag")),
        };
        let mut tree = Tree::new(serialization.format(), self.body.clone())?;
        let count = if outcome == NOTHING { 0 } else { 1 };
        let (mut values, attachments) =
            body::read(serialization, input, count, has_attachments, &mut tree)?;
        let value = values.pop().unwrap_or_else(|| tree.push_null());
        let envelope = decoded::ReplyEnvelope::Dubbo(ReplyEnvelope { serialization, attachments });
        Ok(DecodedReply {
            tree,
            value,
            threw: outcome == THREW,
            size_max: rewritten_max(self.body.len()),
            envelope,
        })
    }
}

fn fault_of(status: u8, text: &str) -> Fault {
    match status {
        status::THREAD_POOL_EXHAUSTED
        | status::SERVER_ERROR
        | status::SERVER_TIMEOUT
        | status::CLIENT_TIMEOUT
        | status::CHANNEL_INACTIVE => Fault::Provider,
        status::BAD_REQUEST if NOT_FOUND.iter().any(|words| text.contains(words)) => Fault::Call,
        status::BAD_REQUEST => Fault::Content,
        _ => Fault::Call,
    }
}

impl ReplyEnvelope {
    pub fn encode(&self, reply: &DecodedReply) -> Result<Reply> {
        let (outcome, value) = match (reply.threw, reply.tree.kind(reply.value)) {
            (true, _) => (THREW, Some(reply.value)),
            (false, Kind::Null) => (NOTHING, None),
            (false, _) => (VALUE, Some(reply.value)),
        };
        let flag = if self.attachments.is_some() { outcome + WITH_ATTACHMENTS } else { outcome };
        let mut body = Vec::from(body::from_json(self.serialization, [&json!(flag)])?);
        let values: Vec<_> = value.into_iter().chain(self.attachments).collect();
        self.serialization.write(&reply.tree, &values, &mut body, reply.size_max)?;
        Ok(Reply { serialization: self.serialization as u8, status: status::OK, body: body.into() })
    }
}
