//! What is inside a body: compression, gRPC framing, and the three ways to carry values.

use std::io::Read;

use bytes::Bytes;
use http::HeaderMap;

use super::headers;
use crate::cursor::{Cursor, check_size, put_sized};
use crate::error::{Error, Result};
use crate::limits::INFLATED_MAX;
use crate::parameters::{self, PARAMETERS_MAX};
use crate::protobuf::{self, Shape, wire};
use crate::serialization::Serialization;
use crate::tree::{Format, NodeId, Tree};

#[derive(Debug, Clone)]
pub(super) enum Mode {
    /// With the fields before and after the values, which are written back as they came.
    Wrapper {
        serialization: Serialization,
        name: Vec<u8>,
        types: Vec<u8>,
    },
    Protobuf(Shape),
    Json,
}

pub(super) struct Payload {
    pub tree: Tree,
    /// The arguments of a wrapper, or else one value.
    pub values: Vec<NodeId>,
    pub mode: Mode,
    pub len: usize,
}

/// Triple's message for plain Java interfaces. Requests and replies have the same fields.
pub(super) struct Wrapper<'a> {
    pub serialization: Serialization,
    name: &'a [u8],
    pub values: Vec<Cursor<'a>>,
    types: Vec<u8>,
}

impl<'a> Wrapper<'a> {
    /// No header tells a wrapper from other protobuf, so it is known by its exact shape.
    pub fn parse(message: &'a [u8]) -> Option<Self> {
        let mut input = Cursor::new(message);
        let mut name = None;
        let mut values = Vec::new();
        let mut types = Vec::new();
        while !input.is_empty() {
            match (input.byte().ok()?, wire::delimited(&mut input).ok()?) {
                (0x0a, value) if name.is_none() => name = Some(value.rest()),
                (0x12, value) if values.len() < PARAMETERS_MAX => values.push(value),
                (0x1a, name) => wire::put_bytes(3, name.rest(), &mut types),
                _ => return None,
            }
        }
        let name = name?;
        let serialization = match name {
            b"hessian4" | b"hessian2" => Serialization::Hessian2,
            b"fastjson2" => Serialization::Fastjson2,
            _ => return None,
        };
        Some(Self { serialization, name, values, types })
    }

    /// None unless each value has its type.
    pub fn parameter_types(&self) -> Option<Vec<String>> {
        let mut input = Cursor::new(&self.types);
        let mut types = Vec::new();
        while input.byte().is_ok() && types.len() <= self.values.len() {
            let name = str::from_utf8(wire::delimited(&mut input).ok()?.rest()).ok()?;
            types.push(parameters::of_class_name(name));
        }
        (types.len() == self.values.len()).then_some(types)
    }
}

pub(super) fn is_wrapper(headers: &HeaderMap, body: &Bytes) -> Result<bool> {
    Ok(Wrapper::parse(&message(headers, body)?).is_some())
}

/// Whether a gRPC body is one whole message.
pub(super) fn is_one_message(body: &[u8]) -> bool {
    let mut input = Cursor::new(body);
    matches!(input.byte(), Ok(0 | 1)) && input.sized().is_ok() && input.is_empty()
}

/// The one message of a body, inflated.
pub(super) fn message(headers: &HeaderMap, body: &Bytes) -> Result<Bytes> {
    if !headers::is_grpc(headers) {
        return inflate(
            headers::text(headers, "content-encoding").unwrap_or("identity"),
            body.clone(),
        );
    }
    let mut input = Cursor::new(body);
    let flag = input.byte()?;
    let message = body.slice_ref(input.sized()?.rest());
    match flag {
        _ if !input.is_empty() => Err(Error::Unsupported("a stream of more than one message")),
        0 => Ok(message),
        1 => inflate(headers::text(headers, "grpc-encoding").unwrap_or_default(), message),
        _ => Err(Error::Malformed("an unknown gRPC message flag")),
    }
}

fn inflate(encoding: &str, bytes: Bytes) -> Result<Bytes> {
    const DAMAGED: Error = Error::Malformed("the compressed data is damaged");
    let mut inflated = Vec::new();
    match encoding.to_ascii_lowercase().as_str() {
        _ if bytes.is_empty() => {}
        "identity" => return Ok(bytes),
        "gzip" => {
            let mut limited =
                flate2::bufread::MultiGzDecoder::new(&bytes[..]).take(INFLATED_MAX as u64 + 1);
            limited.read_to_end(&mut inflated).or(Err(DAMAGED))?;
        }
        "snappy" if snap::raw::decompress_len(&bytes).or(Err(DAMAGED))? > INFLATED_MAX => {
            return Err(Error::TooLarge(INFLATED_MAX));
        }
        "snappy" => inflated = snap::raw::Decoder::new().decompress_vec(&bytes).or(Err(DAMAGED))?,
        _ => return Err(Error::Unsupported("a compression other than gzip or snappy")),
    }
    check_size(&inflated, INFLATED_MAX).map(|()| inflated.into())
}

impl Payload {
    pub fn read(headers: &HeaderMap, body: &Bytes, shape: Option<&Shape>) -> Result<Self> {
        let message = message(headers, body)?;
        let input = Cursor::new(&message);
        let len = message.len();
        if !headers::is_grpc(headers) {
            let mut tree = Tree::new(Format::Json, message.clone())?;
            tree.shape = shape.cloned();
            let value =
                if len == 0 { tree.push_null() } else { crate::json::read(input, 0, &mut tree)? };
            return Ok(Self { tree, values: vec![value], mode: Mode::Json, len });
        }
        if let Some(Wrapper { serialization, name, values: streams, types }) =
            Wrapper::parse(&message)
        {
            let mut tree = Tree::new(serialization.format(), message.clone())?;
            let mut values = Vec::new();
            for stream in streams {
                values.extend(if stream.is_empty() {
                    vec![tree.push_null()]
                } else {
                    serialization.read(stream, 1, &mut tree)?
                });
            }
            return Ok(Self {
                tree,
                values,
                mode: Mode::Wrapper { serialization, name: name.into(), types },
                len,
            });
        }
        let shape = shape.ok_or(Error::Unsupported(
            "gRPC that is neither hessian2 nor fastjson2; for protobuf, give the route a `proto`",
        ))?;
        let mut tree = Tree::new(Format::Protobuf, message.clone())?;
        let values = vec![protobuf::read(input, shape, &mut tree)?];
        Ok(Self { tree, values, mode: Mode::Protobuf(shape.clone()), len })
    }
}

impl Mode {
    /// A whole body, uncompressed: Dubbo 3.3 cannot read a compressed call to a plain interface.
    pub fn write(&self, tree: &Tree, values: &[NodeId], size_max: usize) -> Result<Bytes> {
        let mut out = Vec::with_capacity(1024);
        match (self, values) {
            (Self::Json, &[value]) => crate::json::write(tree, value, &mut out, size_max)?,
            (Self::Protobuf(shape), &[value]) => {
                out.push(0);
                put_sized(&mut out, |out| protobuf::write(tree, value, shape, out, size_max))?;
            }
            (Self::Wrapper { serialization, name, types }, _) => {
                out.push(0);
                put_sized(&mut out, |out| {
                    wire::put_bytes(1, name, out);
                    for &value in values {
                        wire::put_delimited(2, out, |out| {
                            serialization.write(tree, &[value], out, size_max)
                        })?;
                    }
                    out.extend_from_slice(types);
                    Ok(())
                })?;
            }
            _ => return Err(Error::Expected("one value")),
        }
        check_size(&out, size_max).map(|()| out.into())
    }
}
