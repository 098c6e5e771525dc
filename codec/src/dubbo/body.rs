//! The bodies of calls and replies.

use bytes::Bytes;
use serde_json::Value;

use super::{HESSIAN2, status};
use crate::cursor::Cursor;
use crate::error::{Error, Result};
use crate::hessian::{Reader, Writer, int, peek_string};
use crate::limits::{INFLATED_MAX, rewritten_max};
use crate::tree::Format;
use crate::{DecodedReply, DecodedRequest, Kind, NodeId, ReplyClass, Target, Tree};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Request {
    pub serialization: u8,
    pub body: Bytes,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reply {
    pub serialization: u8,
    pub status: u8,
    pub body: Bytes,
}

fn input(serialization: u8, body: &[u8]) -> Result<Cursor<'_>> {
    if serialization == HESSIAN2 {
        Ok(Cursor::new(body))
    } else {
        Err(Error::Serialization(serialization))
    }
}

fn write(tree: &Tree, values: impl IntoIterator<Item = NodeId>, size_max: usize) -> Result<Bytes> {
    let mut out = Vec::new();
    let mut writer = Writer::new(tree, &mut out, size_max);
    values.into_iter().try_for_each(|value| writer.write(value))?;
    Ok(out.into())
}

fn write_json(values: &[Value]) -> Result<Bytes> {
    let mut tree = Tree::new(Format::Hessian2, Bytes::new())?;
    let values: Vec<_> =
        values.iter().map(|value| tree.push_json(value, 0)).collect::<Result<_>>()?;
    write(&tree, values, INFLATED_MAX)
}

fn count_parameters(descriptor: &str) -> usize {
    let primitives =
        |part: &str| part.bytes().take_while(|it| *it != b'L').filter(|it| *it != b'[').count();
    descriptor.split(';').map(|part| primitives(part) + usize::from(part.contains('L'))).sum()
}

impl Request {
    pub fn from_json(
        service: &str,
        method: &str,
        descriptor: &str,
        args: &[Value],
        attachments: &Value,
    ) -> Result<Self> {
        let head = ["2.0.2", service, "0.0.0", method, descriptor].map(Value::from);
        Ok(Self {
            serialization: HESSIAN2,
            body: write_json(&[&head, args, std::slice::from_ref(attachments)].concat())?,
        })
    }

    /// For a generic call, the method is the real one.
    pub fn target(&self) -> Result<Target<'_>> {
        self.head().map(|(target, _)| target)
    }

    fn head(&self) -> Result<(Target<'_>, bool)> {
        let mut input = input(self.serialization, &self.body)?;
        let mut next = || peek_string(&mut input);
        let (_, service, version, mut method) = (next()?, next()?, next()?, next()?);
        let generic = matches!(&*method, "$invoke" | "$invokeAsync");
        if generic {
            (_, method) = (next()?, next()?);
        }
        Ok((Target { service, version, method }, generic))
    }

    pub(crate) fn decode(&self) -> Result<DecodedRequest> {
        let mut tree = Tree::new(Format::Hessian2, self.body.clone())?;
        tree.generic = self.head()?.1;
        let mut reader = Reader::new(input(self.serialization, &self.body)?, &mut tree);
        let head = [reader.read()?, reader.read()?, reader.read()?, reader.read()?, reader.read()?];
        let count = count_parameters(&reader.tree.as_str(head[4]).unwrap_or_default());
        let sent: Vec<_> = (0..count).map(|_| reader.read()).collect::<Result<_>>()?;
        let attachments = reader.read()?;
        if !reader.input.is_empty() || tree.kind(attachments) != Kind::Map {
            return Err(Error::Malformed("the call does not end with its attachments"));
        }
        let list = tree.push_list(&sent)?;
        let args = sent.get(2).copied().filter(|_| tree.generic).unwrap_or(list);
        Ok(DecodedRequest {
            tree,
            args,
            attachments,
            head: (head, list),
            size_max: rewritten_max(self.body.len()),
        })
    }

    pub(crate) fn encode(call: &DecodedRequest) -> Result<Self> {
        let args = call.tree.elements(call.head.1).iter().copied();
        let values = call.head.0.into_iter().chain(args).chain([call.attachments]);
        Ok(Self { serialization: HESSIAN2, body: write(&call.tree, values, call.size_max)? })
    }
}

impl Reply {
    /// An error's serialization need not be the call's.
    pub fn error(_request_serialization: u8, status: u8, text: &str) -> Self {
        Self {
            serialization: HESSIAN2,
            status,
            body: write_json(&[text.into()]).unwrap_or_default(),
        }
    }

    pub fn from_json(value: &Value) -> Result<Self> {
        Ok(Self {
            serialization: HESSIAN2,
            status: status::OK,
            body: write_json(&[1.into(), value.clone()])?,
        })
    }

    pub fn thrown_from_json(value: &Value) -> Result<Self> {
        Ok(Self {
            serialization: HESSIAN2,
            status: status::OK,
            body: write_json(&[0.into(), value.clone()])?,
        })
    }

    pub fn class(&self) -> ReplyClass {
        let input = input(self.serialization, &self.body);
        if self.status != status::OK {
            let text = input.and_then(|mut input| peek_string(&mut input)).unwrap_or_default();
            return ReplyClass::Failed(format!("status {}: {text}", self.status));
        }
        match input.and_then(|mut input| int(&mut input)) {
            Ok(0 | 3) => ReplyClass::Threw,
            _ => ReplyClass::Returned,
        }
    }

    pub(crate) fn decode(&self, to: &Request) -> Result<DecodedReply> {
        if let ReplyClass::Failed(text) = self.class() {
            return Err(Error::Failed(text.into()));
        }
        let mut tree = Tree::new(Format::Hessian2, self.body.clone())?;
        tree.generic = to.head()?.1;
        let mut reader = Reader::new(input(self.serialization, &self.body)?, &mut tree);
        let flag = int(&mut reader.input)?;
        let value = match flag {
            0 | 1 | 3 | 4 => reader.read()?,
            2 | 5 => tree.push_null(),
            _ => return Err(Error::Malformed("the reply has no known flag")),
        };
        Ok(DecodedReply { tree, value, threw: flag % 3 == 0 })
    }
}
