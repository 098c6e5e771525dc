//! JSON text, with numbers kept as they were written and keys in their order.

mod read;
mod write;

pub(crate) use read::{is_number, read};
pub(crate) use write::{write, write_string};

use crate::cursor::Cursor;
use crate::error::{Error, Result};
use crate::limits::INFLATED_MAX;
use crate::tree::{NodeId, Tree};

impl Tree {
    /// Parses the JSON text in the string `id` into new nodes of this tree. The string is untouched: to
    /// put an edit back, [`write_json`](Self::write_json), [`push_text`](Self::push_text) and [`set`](Self::set).
    pub fn parse_json(&mut self, id: NodeId) -> Result<NodeId> {
        let text = self.as_str(id).ok_or(Error::Expected("a string"))?.into_owned();
        let offset = self.store(text.as_bytes())?.range().start;
        read(Cursor::new(text.as_bytes()), offset, self)
    }

    /// The JSON text of what [`parse_json`](Self::parse_json) gave, with no white space.
    pub fn write_json(&self, id: NodeId) -> Result<String> {
        let mut out = Vec::new();
        write(self, id, &mut out, INFLATED_MAX)?;
        String::from_utf8(out).or(Err(Error::Expected("Unicode text")))
    }
}
