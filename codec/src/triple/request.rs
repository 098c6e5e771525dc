use bytes::Bytes;
use http::HeaderMap;

use super::headers;
use super::payload::{self, Mode, Payload, Wrapper};
use crate::error::{Error, Result};
use crate::limits::rewritten_max;
use crate::protobuf::{self, wire};
use crate::tree::{Kind, NodeId, Tree};
use crate::{DecodedRequest, ProtoSchema, Target, decoded, generic, parameters};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Request {
    /// With its query, if it has one.
    pub path: String,
    pub headers: HeaderMap,
    /// gRPC-framed or JSON, by `content-type`.
    pub body: Bytes,
}

#[derive(Debug, Clone)]
pub(crate) struct RequestEnvelope {
    path: String,
    transport: HeaderMap,
    mode: Mode,
    body: Body,
}

/// What the body holds.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Body {
    /// Each argument by itself.
    Arguments,
    /// One JSON array of the arguments.
    Array,
    /// The arguments of `$invoke`, in this list.
    Generic(NodeId),
}

impl Request {
    /// Looks at the body only for the name of the method inside `$invoke`.
    pub fn target(&self) -> Result<Target<'_>> {
        const INVALID: Error = Error::Malformed("$invoke does not start with the name of a method");
        let mut target = Target::of_http(&self.path, &self.headers)?;
        if target.generic {
            let message = payload::message(&self.headers, &self.body)?;
            let Wrapper { serialization, mut values, .. } =
                Wrapper::parse(&message).ok_or(INVALID)?;
            target.method =
                serialization.peek_string(values.first_mut().ok_or(INVALID)?)?.into_owned().into();
        }
        Ok(target)
    }

    pub(crate) fn parameter_types(&self) -> Result<Option<Vec<String>>> {
        if !headers::is_grpc(&self.headers) {
            return Ok(None);
        }
        if self.is_generic() {
            let Payload { mut tree, values, .. } = Payload::read(&self.headers, &self.body, None)?;
            let sent = tree.push_list(&values)?;
            return Ok(parameters::of_invoke(&tree, sent));
        }
        let message = payload::message(&self.headers, &self.body)?;
        Ok(Wrapper::parse(&message).and_then(|wrapper| wrapper.parameter_types()))
    }

    /// Whether the body is framed as gRPC's, and is not plain JSON.
    pub fn is_grpc(&self) -> bool {
        headers::is_grpc(&self.headers)
    }

    pub fn group(&self) -> Option<&str> {
        headers::service_header(&self.headers, headers::GROUP)
    }

    pub fn is_json(&self) -> bool {
        !self.is_grpc() && headers::media_type(&self.headers).is_some_and(headers::is_json)
    }

    /// The value in the body, which is null if that is empty, and the body's length once inflated.
    pub(crate) fn read_json(&self) -> Result<(Tree, NodeId, usize)> {
        match Payload::read(&self.headers, &self.body, None)? {
            Payload { tree, values, mode: Mode::Json, len } if !values.is_empty() => {
                Ok((tree, values[0], len))
            }
            _ => Err(Error::Expected("JSON")),
        }
    }

    pub(crate) fn serialization(&self) -> &'static str {
        match payload::message(&self.headers, &self.body) {
            _ if !headers::is_grpc(&self.headers) => "json",
            Ok(message) => Wrapper::parse(&message)
                .map_or(crate::Request::PROTOBUF, |wrapper| wrapper.serialization.name()),
            Err(_) => "stream",
        }
    }

    pub(crate) fn is_generic(&self) -> bool {
        Target::of_http(&self.path, &self.headers).is_ok_and(|target| target.generic)
    }

    pub(crate) fn decode(&self, proto: Option<&ProtoSchema>) -> Result<DecodedRequest> {
        let shape = proto.and_then(|proto| proto.method_at(&self.path)).map(|it| &it.request);
        let Payload { mut tree, values, mode, len } =
            Payload::read(&self.headers, &self.body, shape)?;
        let (transport, attachments) = headers::split(&self.headers, &mut tree)?;
        let sent = tree.push_list(&values)?;
        let (args, body) = match (&mode, values.as_slice()) {
            (Mode::Json, &[array]) if is_argument_array(&tree, array) => (array, Body::Array),
            _ if self.is_generic() => {
                (generic::real_arguments(&mut tree, sent, attachments)?, Body::Generic(sent))
            }
            _ => (sent, Body::Arguments),
        };
        let envelope = decoded::RequestEnvelope::Http(RequestEnvelope {
            path: self.path.clone(),
            transport,
            mode,
            body,
        });
        Ok(DecodedRequest { tree, args, attachments, size_max: rewritten_max(len), envelope })
    }
}

/// Items are all of one kind and are not lists, so an array that is otherwise holds the arguments.
/// A cut changes neither, so a resend is read the same way.
pub(crate) fn is_argument_array(tree: &Tree, array: NodeId) -> bool {
    let mut kinds = tree
        .elements(array)
        .iter()
        .map(|&element| tree.kind(element))
        .filter(|&kind| kind != Kind::Null);
    kinds.next().is_some_and(|first| first == Kind::List || kinds.any(|kind| kind != first))
}

impl<'a> Target<'a> {
    /// The target of an HTTP request, before its body has come. If `generic` is set, `method` is still
    /// `$invoke`: the real one is in the body, where [`Request::target`] finds it.
    pub fn of_http(path: &'a str, headers: &'a HeaderMap) -> Result<Self> {
        let path = path.split_once('?').map_or(path, |(path, _query)| path);
        let parts = path.trim_matches('/').rsplit_once('/');
        let (service, method) = parts.ok_or(Error::Malformed("the path is not /service/method"))?;
        // The JSON form also answers to `push.json` and, for overloads, to `push~signature`.
        let method = method.split(['.', '~']).next().unwrap_or(method);
        let version = headers::service_header(headers, headers::VERSION);
        let generic = generic::is_invoke(method);
        Ok(Self {
            service: service.into(),
            version: version.unwrap_or_default().into(),
            method: method.into(),
            generic,
        })
    }
}

impl RequestEnvelope {
    pub fn timeout_ms(&self) -> Option<u64> {
        headers::timeout_ms(&self.transport)
    }

    pub fn set_timeout(&mut self, ms: u64) {
        headers::set_timeout(&mut self.transport, ms);
    }

    /// The JSON array that was taken for the only argument, which from now on is all of them.
    pub fn read_as_positional(&mut self, tree: &Tree, args: NodeId) -> Option<NodeId> {
        // Dubbo reads an array as an empty protobuf message, so items in one would never arrive.
        let is_open =
            matches!(self.mode, Mode::Json) && self.body == Body::Arguments && tree.shape.is_none();
        let array = tree
            .elements(args)
            .first()
            .filter(|&&only| is_open && tree.kind(only) == Kind::List)?;
        self.body = Body::Array;
        Some(*array)
    }

    /// Gives the parts of the envelope's hash to `add`, and returns the arguments of `$invoke`.
    pub fn describe(&self, mut add: impl FnMut(&[u8])) -> Option<NodeId> {
        add(self.path.as_bytes());
        if let Mode::Wrapper { name, types, .. } = &self.mode {
            add(name);
            add(types);
        }
        for (name, value) in headers::about_reply(&self.transport) {
            add(name.as_bytes());
            add(value);
        }
        if let Body::Generic(sent) = self.body { Some(sent) } else { None }
    }

    pub fn reply(
        &self,
        tree: &mut Tree,
        mut value: NodeId,
        proto: Option<&ProtoSchema>,
        size_max: usize,
    ) -> Result<super::Reply> {
        let mut mode = self.mode.clone();
        match &mut mode {
            // Java goes by the method's signature, and does not read the type name.
            Mode::Wrapper { types, .. } => {
                let class = match tree.kind(value) {
                    Kind::Null => "void",
                    _ => tree.class_name(value).unwrap_or("java.lang.Object"),
                };
                types.clear();
                wire::put_bytes(3, class.as_bytes(), types);
            }
            Mode::Protobuf(shape) => {
                let method = proto.and_then(|proto| proto.method_at(&self.path));
                *shape = method.ok_or(Error::Expected("the schema of the call"))?.reply.clone();
                value = protobuf::fit(tree, value, shape)?;
            }
            Mode::Json => {}
        }
        Ok(super::Reply::ok(&self.transport, mode.write(tree, &[value], size_max)?))
    }

    pub fn encode(&self, request: &DecodedRequest) -> Result<Request> {
        let values = match self.body {
            Body::Arguments => request.tree.elements(request.args),
            Body::Array => &[request.args],
            Body::Generic(sent) => request.tree.elements(sent),
        };
        Ok(Request {
            path: self.path.clone(),
            headers: headers::join(&self.transport, &request.tree, request.attachments)?,
            body: self.mode.write(&request.tree, values, request.size_max)?,
        })
    }
}
