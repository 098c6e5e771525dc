//! Writes new values straight to a stream, with no tree and no references.

use super::names::{define, write_object_tag};
use super::scalar::{write_date, write_int, write_long};
use super::string::{BINARY, write_string};
use super::{END, NULL};
use crate::limits::LONG_LIST_LEN;
use crate::tree::Str;

#[derive(Default)]
pub(crate) struct Stream {
    pub out: Vec<u8>,
    classes: Vec<&'static str>,
    has_ordered_map: bool,
}

impl Stream {
    pub fn with_capacity(bytes: usize) -> Self {
        Self { out: Vec::with_capacity(bytes), ..Self::default() }
    }

    pub fn null(&mut self) {
        self.out.push(NULL);
    }

    pub fn bool(&mut self, value: bool) {
        self.out.push(if value { b'T' } else { b'F' });
    }

    pub fn int(&mut self, value: impl Into<i32>) {
        write_int(value.into().into(), &mut self.out);
    }

    pub fn long(&mut self, value: i64) {
        write_long(value, &mut self.out);
    }

    pub fn date(&mut self, millis: i64) {
        write_date(millis, &mut self.out);
    }

    pub fn text<'a>(&mut self, text: impl Into<Str<'a>>) {
        write_string(text.into(), &mut self.out);
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        BINARY.write(bytes, &mut self.out);
    }

    /// The elements follow.
    pub fn start_list(&mut self, len: usize) {
        if len < LONG_LIST_LEN {
            self.out.push(0x78 + len as u8);
        } else {
            self.out.push(b'X');
            write_int(len as i64, &mut self.out);
        }
    }

    /// Keys and values follow in turn, and then [`end_map`](Self::end_map).
    pub fn start_map(&mut self) {
        self.out.push(b'H');
    }

    /// As [`start_map`](Self::start_map), for a map that Java walks in the order written.
    pub fn start_ordered_map(&mut self) {
        self.out.push(b'M');
        if self.has_ordered_map {
            // The number of the stream's only type name.
            self.int(0);
        } else {
            self.text("java.util.LinkedHashMap");
            self.has_ordered_map = true;
        }
    }

    pub fn end_map(&mut self) {
        self.out.push(END);
    }

    /// A value for each of `fields` follows. A class always has the same fields.
    pub fn start_object(&mut self, class: &'static str, fields: &[&str]) {
        let known = self.classes.iter().position(|known| *known == class);
        if known.is_none() {
            define(class, fields.iter().copied(), &mut self.out);
            self.classes.push(class);
        }
        write_object_tag(known.unwrap_or(self.classes.len() - 1), &mut self.out);
    }
}
