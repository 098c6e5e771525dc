//! A call or a reply as it came, whatever the protocol.

use std::borrow::Cow;

use crate::error::Result;
use crate::serialization::Serialization;
use crate::{DecodedReply, DecodedRequest, ProtoSchema, dubbo, triple};

/// A call. Cheap to clone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Request {
    Dubbo(dubbo::Request),
    Http(triple::Request),
}

/// A reply. Cheap to clone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reply {
    Dubbo(dubbo::Reply),
    Http(triple::Reply),
}

/// What a call is addressed to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Target<'a> {
    pub service: Cow<'a, str>,
    /// As sent: a service with no version has `0.0.0` or nothing.
    pub version: Cow<'a, str>,
    /// For `$invoke`, the real method.
    pub method: Cow<'a, str>,
    /// The call came through `$invoke`.
    pub generic: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ReplyClass {
    /// The method returned a value, null or nothing.
    Returned,
    /// The method threw.
    Threw,
    /// The method may or may not have run.
    Failed(FrameworkError),
}

/// An error that is not the method's own.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FrameworkError {
    pub fault: Fault,
    pub text: String,
}

/// What a [`FrameworkError`] is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// The provider is overloaded, too slow or closing. Any call would have fared the same.
    Provider,
    /// What the call holds cannot be decoded, or is too large. A part of it may pass.
    Content,
    /// Anything else about this call, such as a service that the provider does not have.
    Call,
}

impl ReplyClass {
    const TEXT_LEN_MAX: usize = 1024;

    pub(crate) fn failed(fault: Fault, text: impl Into<String>) -> Self {
        Self::Failed(FrameworkError { fault, text: text.into() })
    }

    pub(crate) fn failed_with(fault: Fault, status: std::fmt::Arguments, text: &str) -> Self {
        match Self::clip(text) {
            "" => Self::failed(fault, status.to_string()),
            text => Self::failed(fault, format!("{status}: {text}")),
        }
    }

    pub(crate) fn not_for_this_call(difference: &str) -> Self {
        let status = format_args!("the reply does not have the form of its call");
        Self::failed_with(Fault::Call, status, difference)
    }

    /// The text is often a whole stack trace, of which the start is enough.
    pub(crate) fn clip(text: &str) -> &str {
        text[..text.floor_char_boundary(Self::TEXT_LEN_MAX)].trim()
    }
}

impl Request {
    /// The [`serialization`](Self::serialization) that cannot be decoded without its schema.
    pub const PROTOBUF: &str = "protobuf";

    /// The name of the protocol, for display.
    pub fn protocol(&self) -> &'static str {
        match self {
            Self::Dubbo(_) => "dubbo",
            Self::Http(_) => "triple",
        }
    }

    /// The name of the serialization, for display.
    pub fn serialization(&self) -> String {
        match self {
            Self::Dubbo(dubbo::Request { serialization: id, .. }) => Serialization::from_id(*id)
                .map_or_else(|_| format!("serialization {id}"), |known| known.name().into()),
            Self::Http(request) => request.serialization().into(),
        }
    }

    /// Reads no argument, except the name of the method inside `$invoke`.
    pub fn target(&self) -> Result<Target<'_>> {
        match self {
            Self::Dubbo(request) => request.target(),
            Self::Http(request) => request.target(),
        }
    }

    /// The erased types of the method's parameters, such as `java.util.List` or `long[]`. None where
    /// the call does not name them: in JSON, in protobuf, and in some generic calls.
    pub fn parameter_types(&self) -> Result<Option<Vec<String>>> {
        match self {
            Self::Dubbo(request) => request.parameter_types(),
            Self::Http(request) => request.parameter_types(),
        }
    }

    /// The service group, or nothing. On dubbo:// this reads the whole call, since the group comes last.
    pub fn group(&self) -> Result<String> {
        match self {
            Self::Dubbo(request) => request.attachment("group").map(Option::unwrap_or_default),
            Self::Http(request) => Ok(request.group().unwrap_or_default().to_owned()),
        }
    }

    /// `proto` is needed for calls in protobuf mode, and ignored for the others.
    pub fn decode(&self, proto: Option<&ProtoSchema>) -> Result<DecodedRequest> {
        match self {
            Self::Dubbo(request) => request.decode(),
            Self::Http(request) => request.decode(proto),
        }
    }
}

impl Reply {
    /// What the reply says by itself. Judge a call by [`class_for`](Self::class_for).
    pub fn class(&self) -> ReplyClass {
        match self {
            Self::Dubbo(reply) => reply.class(),
            Self::Http(reply) => reply.class(),
        }
    }

    /// As [`class`](Self::class), but `Failed` too if the reply cannot be the method's answer to `call`.
    pub fn class_for(&self, call: &Request) -> ReplyClass {
        match (self, call) {
            (Self::Dubbo(reply), Request::Dubbo(call)) => reply.class_for(call),
            (Self::Http(reply), Request::Http(call)) => reply.class_for(call),
            _ => ReplyClass::not_for_this_call("it is in another protocol"),
        }
    }

    /// Fails with [`Error::Failed`](crate::Error::Failed) where [`class_for`](Self::class_for) is `Failed`.
    pub fn decode(&self, to: &Request, proto: Option<&ProtoSchema>) -> Result<DecodedReply> {
        self.decode_as(self.class_for(to), to, proto)
    }

    /// As [`Self::decode`], for a caller that already has what [`class_for`](Self::class_for)
    /// gives.
    pub fn decode_as(
        &self,
        class: ReplyClass,
        to: &Request,
        proto: Option<&ProtoSchema>,
    ) -> Result<DecodedReply> {
        let threw = match class {
            ReplyClass::Failed(error) => return Err(crate::Error::Failed(error.text.into())),
            class => class == ReplyClass::Threw,
        };
        let mut decoded = match self {
            Self::Dubbo(reply) => reply.decode(),
            Self::Http(reply) => reply.decode(proto.and_then(|proto| proto.reply_to(to)), threw),
        }?;
        decoded.tree.generic = match to {
            Request::Dubbo(request) => request.target().is_ok_and(|target| target.generic),
            Request::Http(request) => request.is_generic(),
        };
        Ok(decoded)
    }
}

impl From<dubbo::Request> for Request {
    fn from(request: dubbo::Request) -> Self {
        Self::Dubbo(request)
    }
}

impl From<triple::Request> for Request {
    fn from(request: triple::Request) -> Self {
        Self::Http(request)
    }
}

impl From<dubbo::Reply> for Reply {
    fn from(reply: dubbo::Reply) -> Self {
        Self::Dubbo(reply)
    }
}

impl From<triple::Reply> for Reply {
    fn from(reply: triple::Reply) -> Self {
        Self::Http(reply)
    }
}
