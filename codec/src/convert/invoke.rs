//! Builds a call to `$invoke(method, types, arguments)` in Hessian2.

use serde_json::Value;

use crate::dubbo::{HESSIAN2, PROTOCOL_VERSION, Request};
use crate::error::Error;
use crate::hessian::{self, Stream};
use crate::limits::BYTES_MAX;
use crate::tree::{Format, Tree};

const DESCRIPTOR: &str = "Ljava/lang/String;[Ljava/lang/String;[Ljava/lang/Object;";
const NO_VERSION: &str = "0.0.0";
/// About what the names and the attachments take.
const ENVELOPE_BYTES: usize = 512;

/// All of a generic call but its arguments.
#[derive(Debug, Clone, Copy, Default)]
pub struct Invoke<'a> {
    pub service: &'a str,
    pub version: Option<&'a str>,
    pub group: Option<&'a str>,
    pub method: &'a str,
    /// As `Class.forName` takes them. With none, B finds the method by its name.
    pub types: Option<&'a [String]>,
    pub timeout_ms: u64,
    /// None of them may be among [`OWN_ATTACHMENTS`](Self::OWN_ATTACHMENTS).
    pub attachments: &'a [(&'a str, &'a str)],
}

impl Invoke<'_> {
    /// The attachments that say what is called, and how.
    pub const OWN_ATTACHMENTS: [&'static str; 6] =
        ["path", "interface", "version", "group", "generic", "timeout"];

    /// The call with the proxy's own values, which B takes as maps, lists and scalars.
    pub fn with_values(&self, args: Vec<Value>) -> Result<Request, Error> {
        let mut tree = Tree::new(Format::Hessian2, Default::default())?;
        let args = tree.push_json(&Value::Array(args), &[])?;
        self.build(0, |stream| hessian::write(&tree, &[args], &mut stream.out, BYTES_MAX))
    }

    /// `write_args` writes the list of arguments, which takes about `args_len` bytes.
    pub(super) fn build<E>(
        &self,
        args_len: usize,
        write_args: impl FnOnce(&mut Stream) -> Result<(), E>,
    ) -> Result<Request, E> {
        let mut stream = Stream::with_capacity(ENVELOPE_BYTES + args_len);
        let version = self.version.unwrap_or(NO_VERSION);
        for text in [PROTOCOL_VERSION, self.service, version, "$invoke", DESCRIPTOR, self.method] {
            stream.text(text);
        }
        match self.types {
            Some(types) => {
                stream.start_list(types.len());
                types.iter().for_each(|name| stream.text(name.as_str()));
            }
            None => stream.null(),
        }
        write_args(&mut stream)?;

        let mut digits = itoa::Buffer::new();
        // Java reads the timeout as an int.
        let timeout = digits.format(self.timeout_ms.min(i32::MAX as u64));
        let own = [
            ("path", self.service),
            ("interface", self.service),
            ("version", version),
            ("generic", "true"),
            ("timeout", timeout),
        ];
        let group = self.group.map(|group| ("group", group));
        stream.start_map();
        for (name, value) in self.attachments.iter().copied().chain(own).chain(group) {
            stream.text(name);
            stream.text(value);
        }
        stream.end_map();
        Ok(Request { serialization: HESSIAN2, body: stream.out.into() })
    }
}
