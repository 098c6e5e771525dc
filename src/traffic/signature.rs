//! All that a route is chosen by, read from one call of a method.

use backorder_codec::{Request, Target};

use crate::call::blocking;
use crate::discovery::plain_version;

const NAME_BYTES_MAX: usize = 200;
/// Of all parameter types together, each with the size of its `String`.
const TYPES_BYTES_MAX: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Protocol {
    Dubbo,
    /// Triple and gRPC.
    Triple,
    /// JSON, and whatever else is not framed as gRPC.
    Http,
}

impl Protocol {
    pub fn of(call: &Request) -> Self {
        match call {
            Request::Dubbo(_) => Self::Dubbo,
            Request::Http(call) if call.is_grpc() => Self::Triple,
            Request::Http(_) => Self::Http,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Dubbo => "dubbo",
            Self::Triple => "triple",
            Self::Http => "http",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Signature {
    pub protocol: Protocol,
    pub service: String,
    pub method: String,
    /// Empty if there is none, as is `group`.
    pub version: String,
    pub group: String,
    /// None if the call does not name them, or its body passed unread.
    pub types: Option<Vec<String>>,
}

impl Signature {
    pub fn of(call: &Request, target: &Target) -> Self {
        let (group, types) = blocking::run_if_large(call.size(), || {
            (group_of(call), call.parameter_types().ok().flatten())
        });
        Self {
            protocol: Protocol::of(call),
            service: clip(&target.service),
            method: clip(&target.method),
            version: clip(plain_version(&target.version)),
            group: clip(&group),
            types: types.filter(|types| size_of_all(types) <= TYPES_BYTES_MAX),
        }
    }

    pub fn target(&self) -> Target<'_> {
        Target {
            service: self.service.as_str().into(),
            version: self.version.as_str().into(),
            method: self.method.as_str().into(),
            generic: false,
        }
    }
}

fn group_of(call: &Request) -> String {
    // Reading the group of a dubbo:// call decodes it whole, and most have none.
    if let Request::Dubbo(call) = call
        && memchr::memmem::find(&call.body, b"group").is_none()
    {
        return String::new();
    }
    call.group().unwrap_or_default()
}

fn size_of_all(types: &[String]) -> usize {
    size_of_val(types) + types.iter().map(String::len).sum::<usize>()
}

/// Bounds a name from A.
pub fn clip(name: &str) -> String {
    if name.len() <= NAME_BYTES_MAX {
        return name.to_owned();
    }
    format!("{}…", &name[..name.floor_char_boundary(NAME_BYTES_MAX)])
}
