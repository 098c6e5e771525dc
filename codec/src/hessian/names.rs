//! Writing class definitions and type names, which a stream sends once and then numbers.

use std::collections::HashMap;

use super::FOREIGN;
use super::scalar::write_int;
use super::string::write_string;
use crate::error::Result;
use crate::tree::{ClassId, Tree};

#[derive(Default)]
pub(super) struct Names {
    classes: Table,
    types: Table,
}

impl Names {
    /// The type of a list or map.
    pub fn write_type(&mut self, tree: &Tree, class: ClassId, out: &mut Vec<u8>) -> Result<()> {
        match self.types.number(tree, class)? {
            (_, true) => write_string(tree.name_of(class).into(), out),
            (number, false) => write_int(number as i64, out),
        }
        Ok(())
    }

    /// Writes all of an object but the values of its fields.
    #[inline]
    pub fn start_object(&mut self, tree: &Tree, class: ClassId, out: &mut Vec<u8>) -> Result<()> {
        let (number, is_new) = self.classes.number(tree, class)?;
        if is_new {
            define(tree.name_of(class), field_names(tree, class), out);
        }
        write_object_tag(number, out);
        Ok(())
    }

    /// As [`Self::start_object`], for an object of `class` that has other fields than its own.
    pub fn start_object_with<'a>(
        &mut self,
        class: &str,
        fields: impl Iterator<Item = &'a str> + Clone,
        out: &mut Vec<u8>,
    ) {
        define(class, fields, out);
        write_object_tag(self.classes.number_once(), out);
    }
}

pub(super) fn field_names(tree: &Tree, class: ClassId) -> impl Iterator<Item = &str> + Clone {
    tree.fields_of(class).iter().map(|field| tree.name(field.span))
}

pub(super) fn define<'a>(
    class: &str,
    fields: impl Iterator<Item = &'a str> + Clone,
    out: &mut Vec<u8>,
) {
    out.push(b'C');
    write_string(class.into(), out);
    write_int(fields.clone().count() as i64, out);
    fields.for_each(|field| write_string(field.into(), out));
}

#[inline]
pub(super) fn write_object_tag(number: usize, out: &mut Vec<u8>) {
    if number < 16 {
        out.push(0x60 + number as u8);
    } else {
        out.push(b'O');
        write_int(number as i64, out);
    }
}

/// Numbers classes by name and fields, since a tree may hold the same one twice.
#[derive(Default)]
struct Table {
    by_id: Vec<Option<usize>>,
    by_value: HashMap<(u128, u128), usize>,
    len: usize,
}

impl Table {
    /// The number of a class, and whether this is its first use.
    #[inline]
    fn number(&mut self, tree: &Tree, id: ClassId) -> Result<(usize, bool)> {
        if let Some(&Some(number)) = self.by_id.get(id.index()) {
            return Ok((number, false));
        }
        let class = tree.class(id).ok_or(FOREIGN)?;
        let next = self.len;
        let number = *self.by_value.entry((class.name_digest, class.fields_digest)).or_insert(next);
        self.by_id.resize(self.by_id.len().max(id.index() + 1), None);
        self.by_id[id.index()] = Some(number);
        self.len = self.len.max(number + 1);
        Ok((number, number == next))
    }

    /// A number for a definition that is used once.
    fn number_once(&mut self) -> usize {
        self.len += 1;
        self.len - 1
    }
}
