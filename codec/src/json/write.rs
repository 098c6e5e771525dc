use std::io::Write;

use super::read::plain_len;
use crate::cursor::check_size;
use crate::error::{Error, Result};
use crate::limits::deeper;
use crate::tree::{Encoding, Layout, Node, NodeId, Str, Tree};

const FOREIGN: Error = Error::Expected("a value that JSON can hold");

pub(crate) fn write(tree: &Tree, id: NodeId, out: &mut Vec<u8>, size_max: usize) -> Result<()> {
    Writer { tree, out, size_max }.value(id, 0)
}

struct Writer<'a> {
    tree: &'a Tree,
    out: &'a mut Vec<u8>,
    size_max: usize,
}

impl Writer<'_> {
    fn value(&mut self, id: NodeId, depth: usize) -> Result<()> {
        match *self.tree.node(id) {
            Node::Null => self.out.extend(b"null"),
            Node::Bool(value) => self.out.extend_from_slice(if value { b"true" } else { b"false" }),
            Node::Int(_, value) => {
                self.out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes())
            }
            Node::Numeral(span) => self.out.extend_from_slice(self.tree.bytes(span)),
            Node::Text(encoding, span) => {
                write_string(Str { encoding, bytes: self.tree.bytes(span) }, self.out)
            }
            Node::Container(container) => {
                let [start, end] = match container.layout {
                    Layout::List => *b"[]",
                    Layout::Map => *b"{}",
                    _ => return Err(FOREIGN),
                };
                self.out.push(start);
                for (index, &child) in self.tree.slots(container).iter().enumerate() {
                    if index > 0 {
                        self.out.push(if container.layout == Layout::Map && index % 2 == 1 {
                            b':'
                        } else {
                            b','
                        });
                    }
                    self.value(child, deeper(depth)?)?;
                }
                self.out.push(end);
            }
            _ => return Err(FOREIGN),
        }
        check_size(self.out, self.size_max)
    }
}

pub(crate) fn write_string(text: Str, out: &mut Vec<u8>) {
    out.push(b'"');
    if text.encoding == Encoding::Ascii && plain_len(text.bytes) == text.bytes.len() {
        out.extend_from_slice(text.bytes);
    } else {
        for decoded in text.chars() {
            match decoded {
                Ok(quoted @ ('"' | '\\')) => out.extend([b'\\', quoted as u8]),
                Ok('\n') => out.extend(b"\\n"),
                Ok(control @ ..' ') => _ = write!(out, "\\u{:04x}", u32::from(control)),
                Ok(character) => {
                    out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes())
                }
                Err(half) => _ = write!(out, "\\u{half:04x}"),
            }
        }
    }
    out.push(b'"');
}
