//! Makes a message of a map, by the schema.

use super::layout::{Field, Form, Shape, Type, Value};
use crate::error::{Error, Result};
use crate::limits::deeper;
use crate::tree::{ClassId, Encoding, Kind, Layout, Node, NodeId, Span, Tree, Width};

/// A copy of `node` for [`write`](super::write), in which each scalar has the type of its field.
pub(crate) fn fit(tree: &mut Tree, node: NodeId, shape: &Shape) -> Result<NodeId> {
    Fitter { tree, types: &shape.0 }.message(node, 0, 0)
}

struct Fitter<'a> {
    tree: &'a mut Tree,
    types: &'a [Type],
}

impl Fitter<'_> {
    fn message(&mut self, node: NodeId, kind: usize, depth: usize) -> Result<NodeId> {
        let Type { name: message, fields } = &self.types[kind];
        if !matches!(self.tree.kind(node), Kind::Null | Kind::Map | Kind::Object) {
            return Err(Error::Schema(format!("`{message}` is a message: write a map").into()));
        }
        let mut values = vec![NodeId::NONE; fields.len() + 1];
        for child in self.tree.children(node).collect::<Vec<_>>() {
            let name = self.tree.field_name(child.slot).unwrap_or_default();
            let plain = |name: &str| name.replace('_', "").to_ascii_lowercase();
            let exact = fields.iter().position(|field| field.name == name);
            let alike = || fields.iter().position(|field| plain(&field.name) == plain(&name));
            let Some(index) = exact.or_else(alike) else {
                let known: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
                let problem =
                    format!("`{message}` has no field `{name}`; it has: {}", known.join(", "));
                return Err(Error::Schema(problem.into()));
            };
            let field = &fields[index];
            values[index] =
                self.field(child.node, field, deeper(depth)?).map_err(|error| match error {
                    Error::Expected(what) => {
                        Error::Schema(format!("`{message}.{}` takes {what}", field.name).into())
                    }
                    other => other,
                })?;
        }
        self.tree.push_container(Layout::Instance, ClassId::NONE, &values)
    }

    fn field(&mut self, node: NodeId, field: &Field, depth: usize) -> Result<NodeId> {
        match (field.form, field.value, self.tree.kind(node)) {
            (_, _, Kind::Null) => Ok(NodeId::NONE),
            (Form::Plain | Form::Optional, value, _) => self.single(node, value, depth),
            (Form::Map, Value::Message(entry), Kind::Map) => {
                let mut parts = Vec::new();
                for (key, value) in self.tree.entries(node).collect::<Vec<_>>() {
                    for (field, part) in self.types[entry].fields.iter().zip([key, value]) {
                        parts.push(self.single(part, field.value, depth)?);
                    }
                }
                self.tree.push_container(Layout::Map, ClassId::NONE, &parts)
            }
            (Form::Map, ..) => Err(Error::Expected("a map")),
            (_, value, Kind::List) => {
                let mut elements = self.tree.elements(node).to_vec();
                for element in &mut elements {
                    *element = self.single(*element, value, depth)?;
                }
                self.tree.push_list(&elements)
            }
            _ => Err(Error::Expected("a list")),
        }
    }

    fn single(&mut self, node: NodeId, value: Value, depth: usize) -> Result<NodeId> {
        let mut text = self.tree.text(node).map(String::from);
        let like = match value {
            Value::Message(kind) => return self.message(node, kind, depth),
            Value::Bool => Node::Bool(false),
            Value::Int(_, width) | Value::Zigzag(width) => Node::Int(width, 0),
            Value::Float => Node::Float(0.0),
            Value::Double => Node::Double(0.0),
            Value::Text => Node::Text(Encoding::Ascii, Span::EMPTY),
            Value::Bytes => Node::Binary(Span::EMPTY),
            Value::Enum(kind) => {
                let mut constants = self.types[kind].fields.iter();
                let constant = constants.find(|constant| Some(&constant.name) == text.as_ref());
                let number = constant.map(|it| it.number).or_else(|| text.as_ref()?.parse().ok());
                text = Some(number.ok_or(Error::Expected("a constant of its enum"))?.to_string());
                Node::Int(Width::Int, 0)
            }
        };
        let like = self.tree.push(like);
        self.tree.scalar_like(like, &text.ok_or(Error::Expected("a single value"))?)
    }
}
