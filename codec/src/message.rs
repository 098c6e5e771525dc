//! A call or a reply as it came, whatever the protocol, and as a tree.

use std::borrow::Cow;

use bytes::Bytes;

use crate::error::{Error, Result};
use crate::{NodeId, Tree, dubbo, triple};

const TRIPLE: Error = Error::Unsupported("Triple");

#[derive(Debug, Clone)]
pub enum ProtoSchema {}

#[derive(Debug, Clone)]
pub enum Request {
    Dubbo(dubbo::Request),
    Http(triple::Request),
}

#[derive(Debug, Clone)]
pub enum Reply {
    Dubbo(dubbo::Reply),
    Http(triple::Reply),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ReplyClass {
    Returned,
    Threw,
    Failed(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Target<'a> {
    pub service: Cow<'a, str>,
    pub version: Cow<'a, str>,
    pub method: Cow<'a, str>,
}

#[derive(Debug, Clone)]
pub struct DecodedRequest {
    pub tree: Tree,
    pub args: NodeId,
    pub attachments: NodeId,
    /// The strings before the arguments, and the list of the arguments as sent.
    pub(crate) head: ([NodeId; 5], NodeId),
    pub(crate) size_max: usize,
}

#[derive(Debug, Clone)]
pub struct DecodedReply {
    pub tree: Tree,
    pub value: NodeId,
    pub threw: bool,
}

impl Request {
    fn dubbo(&self) -> Result<&dubbo::Request> {
        match self {
            Self::Dubbo(request) => Ok(request),
            Self::Http(_) => Err(TRIPLE),
        }
    }

    pub fn size(&self) -> usize {
        self.dubbo().map_or(0, |request| request.body.len())
    }

    pub fn target(&self) -> Result<Target<'_>> {
        self.dubbo()?.target()
    }

    /// Empty if there is none. On dubbo:// this walks every argument.
    pub fn group(&self) -> Result<String> {
        let DecodedRequest { tree, attachments, .. } = self.decode(None)?;
        let group = tree.field(attachments, "group").node().and_then(|it| tree.as_str(it));
        Ok(group.unwrap_or_default().into_owned())
    }

    pub fn decode(&self, _: Option<&ProtoSchema>) -> Result<DecodedRequest> {
        self.dubbo()?.decode()
    }

    pub fn to_stored(&self) -> Bytes {
        self.dubbo()
            .map(|it| [&[0, it.serialization][..], &it.body].concat())
            .unwrap_or_default()
            .into()
    }

    pub fn from_stored(stored: Bytes) -> Result<Self> {
        let [0, serialization, ..] = stored[..] else { return Err(TRIPLE) };
        Ok(Self::Dubbo(dubbo::Request { serialization, body: stored.slice(2..) }))
    }
}

impl Reply {
    fn dubbo(&self) -> Result<&dubbo::Reply> {
        match self {
            Self::Dubbo(reply) => Ok(reply),
            Self::Http(_) => Err(TRIPLE),
        }
    }

    pub fn class(&self) -> ReplyClass {
        self.dubbo().map_or_else(|error| ReplyClass::Failed(error.to_string()), dubbo::Reply::class)
    }

    pub fn decode(&self, to: &Request, _: Option<&ProtoSchema>) -> Result<DecodedReply> {
        self.dubbo()?.decode(to.dubbo()?)
    }

    pub fn to_stored(&self) -> Bytes {
        let stored =
            self.dubbo().map(|it| [&[0, it.serialization, it.status][..], &it.body].concat());
        stored.unwrap_or_default().into()
    }

    pub fn from_stored(stored: Bytes) -> Result<Self> {
        let [0, serialization, status, ..] = stored[..] else { return Err(TRIPLE) };
        Ok(Self::Dubbo(dubbo::Reply { serialization, status, body: stored.slice(3..) }))
    }
}

impl DecodedRequest {
    pub fn set_timeout(&mut self, ms: u64) {
        for stale in ["_TO", "_to", "timeout-countdown"] {
            _ = self.tree.remove_field(self.attachments, stale);
        }
        let timeout = self.tree.push_text(&ms.to_string());
        _ = timeout.and_then(|timeout| self.tree.set_field(self.attachments, "timeout", timeout));
    }

    pub fn encode(&self) -> Result<Request> {
        dubbo::Request::encode(self).map(Request::Dubbo)
    }
}
