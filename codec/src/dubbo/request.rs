//! The body of a call: five strings, the arguments and the attachments.

use std::borrow::Cow;

use bytes::Bytes;
use serde_json::{Value, json};

use super::body;
use crate::cursor::Cursor;
use crate::error::{Error, Result};
use crate::limits::rewritten_max;
use crate::serialization::Serialization;
use crate::tree::{Kind, NodeId, Tree};
use crate::{DecodedReply, DecodedRequest, Target, decoded, generic, parameters};

/// What every consumer from Dubbo 2.6.3 on sends first.
pub(crate) const PROTOCOL_VERSION: &str = "2.0.2";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Request {
    pub serialization: u8,
    pub body: Bytes,
}

#[derive(Debug, Clone)]
pub(crate) struct RequestEnvelope {
    serialization: Serialization,
    /// The five strings, which share no table with what follows.
    head: Bytes,
    /// The arguments as sent: for a generic call, those of `$invoke`.
    sent: NodeId,
    generic: bool,
    body_len: usize,
}

/// The strings that a call starts with, and where its arguments start.
struct Head<'a> {
    serialization: Serialization,
    protocol_version: Cow<'a, str>,
    target: Target<'a>,
    rest: Cursor<'a>,
}

impl<'a> Head<'a> {
    fn descriptor(&mut self) -> Result<Cow<'a, str>> {
        self.serialization.peek_string(&mut self.rest)
    }
}

impl Request {
    /// Allocates nothing and reads no argument, except the name of the method inside `$invoke`.
    pub fn target(&self) -> Result<Target<'_>> {
        let mut head = self.head()?;
        if head.target.generic {
            head.descriptor()?;
            head.target.method = head.serialization.peek_string(&mut head.rest)?;
        }
        Ok(head.target)
    }

    pub(crate) fn parameter_types(&self) -> Result<Option<Vec<String>>> {
        let mut head = self.head()?;
        if !head.target.generic {
            return parameters::of_descriptor(&head.descriptor()?).map(Some);
        }
        let DecodedRequest { tree, args, .. } = self.decode_as_sent()?.0;
        Ok(parameters::of_invoke(&tree, args))
    }

    /// The text of one attachment. They come last, so this reads the whole call.
    pub fn attachment(&self, name: &str) -> Result<Option<String>> {
        let DecodedRequest { tree, attachments, .. } = self.decode_as_sent()?.0;
        Ok(tree
            .field(attachments, name)
            .node()
            .and_then(|value| tree.text(value))
            .map(String::from))
    }

    /// The call with some attachments set, or removed by a `None`. `changes` is told its group.
    pub fn with_attachments<'a, C>(&self, changes: impl FnOnce(Option<&str>) -> C) -> Result<Self>
    where
        C: IntoIterator<Item = (&'a str, Option<&'a str>)>,
    {
        let mut call = self.decode_as_sent()?.0;
        let mut is_changed = false;
        let tree = &mut call.tree;
        let attachments = call.attachments;
        let group = tree.field(attachments, "group").node().and_then(|group| tree.text(group));
        for (name, value) in changes(group.map(String::from).as_deref()) {
            is_changed = true;
            match value.map(|value| tree.push_text(value)).transpose()? {
                Some(value) => tree.set_field(attachments, name, value)?,
                None => _ = tree.remove_field(attachments, name)?,
            }
        }
        match &call.envelope {
            decoded::RequestEnvelope::Dubbo(envelope) if is_changed => envelope.encode(&call),
            _ => Ok(self.clone()),
        }
    }

    /// A Hessian2 call, made without Java. `{"$class": "com.acme.Order", ..}` is an object of that class.
    pub fn from_json(
        service: &str,
        method: &str,
        descriptor: &str,
        args: &[Value],
        attachments: &Value,
    ) -> Result<Self> {
        if argument_count(descriptor)? != args.len() {
            return Err(Error::Expected("as many arguments as the descriptor has"));
        }
        let mut all = json!({"path": service, "interface": service, "version": "0.0.0"});
        for (name, value) in attachments.as_object().into_iter().flatten() {
            all[name] = value.clone();
        }
        let head = [
            json!(PROTOCOL_VERSION),
            json!(service),
            all["version"].clone(),
            json!(method),
            json!(descriptor),
        ];
        let body = body::from_json(Serialization::Hessian2, head.iter().chain(args).chain([&all]))?;
        Ok(Self { serialization: super::HESSIAN2, body })
    }

    fn head(&self) -> Result<Head<'_>> {
        let serialization = Serialization::from_id(self.serialization)?;
        let mut rest = Cursor::new(&self.body);
        let mut string = || read_text(serialization, &mut rest);
        let protocol_version = string()?;
        let service = string()?;
        let version = string()?;
        let method = string()?;
        let generic = generic::is_invoke(&method);
        let target = Target { service, version, method, generic };
        Ok(Head { serialization, protocol_version, target, rest })
    }

    /// Whether a provider may put attachments in its reply.
    pub(super) fn takes_reply_attachments(&self) -> bool {
        self.head().is_ok_and(|head| head.protocol_version == PROTOCOL_VERSION)
    }

    pub(crate) fn decode(&self) -> Result<DecodedRequest> {
        let (mut decoded, is_generic) = self.decode_as_sent()?;
        if is_generic {
            decoded.args =
                generic::real_arguments(&mut decoded.tree, decoded.args, decoded.attachments)?;
        }
        Ok(decoded)
    }

    fn decode_as_sent(&self) -> Result<(DecodedRequest, bool)> {
        let mut head = self.head()?;
        let count = argument_count(&head.descriptor()?)?;
        let Head { serialization, target: Target { service, generic, .. }, rest, .. } = head;
        let head = self.body.slice(..rest.position());
        let mut tree = Tree::new(serialization.format(), self.body.clone())?;
        let (values, attachments) = body::read(serialization, rest, count, true, &mut tree)?;
        let attachments = match attachments.filter(|&last| tree.kind(last) != Kind::Null) {
            Some(map) if tree.kind(map) == Kind::Map => map,
            Some(_) => return Err(Error::Malformed("the attachments are not a map")),
            // A resend has attachments, and then dubbo-go looks for the service only in them.
            None => tree.push_json(&json!({"interface": service}), &[])?,
        };
        let args = tree.push_list(&values)?;
        let envelope =
            RequestEnvelope { serialization, head, sent: args, generic, body_len: self.body.len() };
        let envelope = decoded::RequestEnvelope::Dubbo(envelope);
        Ok((
            DecodedRequest {
                tree,
                args,
                attachments,
                size_max: rewritten_max(self.body.len()),
                envelope,
            },
            generic,
        ))
    }
}

impl RequestEnvelope {
    /// Gives the parts of the envelope's hash to `add`, and returns the arguments of `$invoke`.
    pub fn describe(&self, mut add: impl FnMut(&[u8])) -> Option<NodeId> {
        add(&[self.serialization as u8]);
        add(&self.head);
        self.generic.then_some(self.sent)
    }

    /// A reply to this call. It has no attachments, which every release of Dubbo accepts.
    pub fn reply(&self, tree: Tree, value: NodeId, size_max: usize) -> Result<super::Reply> {
        let plain = super::ReplyEnvelope { serialization: self.serialization, attachments: None };
        let envelope = decoded::ReplyEnvelope::Dubbo(plain.clone());
        plain.encode(&DecodedReply { tree, value, threw: false, size_max, envelope })
    }

    pub fn encode(&self, request: &DecodedRequest) -> Result<Request> {
        let args = request.tree.elements(if self.generic { self.sent } else { request.args });
        let mut body = Vec::with_capacity(self.body_len + 32);
        body.extend_from_slice(&self.head);
        let values = [args, &[request.attachments]].concat();
        self.serialization.write(&request.tree, &values, &mut body, request.size_max)?;
        Ok(Request { serialization: self.serialization as u8, body: body.into() })
    }
}

/// Java takes a whole number for a string too, as from a client that sends version 1.
fn read_text<'a>(serialization: Serialization, input: &mut Cursor<'a>) -> Result<Cow<'a, str>> {
    let start = input.clone();
    serialization.peek_string(input).or_else(|error| {
        *input = start;
        serialization.peek_int(input).map(|number| number.to_string().into()).or(Err(error))
    })
}

fn argument_count(descriptor: &str) -> Result<usize> {
    parameters::split(descriptor, drop)
}
