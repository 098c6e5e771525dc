//! Writes what a generic call returned as JSON. B has made a map of each bean, from its getters.

use std::io::Write;

use bytes::Bytes;
use jiff::Timestamp;
use jiff::civil::DateTime;

use crate::DecodedReply;
use crate::cursor::check_size;
use crate::error::{Error, Result};
use crate::json::{is_number, write_string};
use crate::limits::{INFLATED_MAX, deeper};
use crate::tree::{Kind, Node, NodeId, Str, Tree};

const ENDLESS: Error = Error::Unsupported("a value that contains itself, or is over 256 deep");
const KEY: Error = Error::Unsupported("a map whose keys are objects");

pub(super) fn to_json(reply: &DecodedReply) -> Result<Bytes> {
    let mut writer = Writer { tree: &reply.tree, out: Vec::with_capacity(256) };
    writer.value(reply.value, 0)?;
    Ok(writer.out.into())
}

struct Writer<'a> {
    tree: &'a Tree,
    out: Vec<u8>,
}

impl Writer<'_> {
    fn value(&mut self, id: NodeId, depth: usize) -> Result<()> {
        let tree = self.tree;
        match *tree.node(id) {
            Node::Null => self.out.extend(b"null"),
            Node::Bool(value) => _ = write!(self.out, "{value}"),
            Node::Int(_, value) => self.out.extend(itoa::Buffer::new().format(value).bytes()),
            Node::Double(value) if value.is_finite() => _ = write!(self.out, "{value:?}"),
            Node::Double(value) => self.text(&value.to_string().replace("inf", "Infinity")),
            Node::Text(encoding, span) => {
                write_string(Str { encoding, bytes: tree.bytes(span) }, &mut self.out);
            }
            Node::Date(millis) => match Timestamp::from_millisecond(millis) {
                Ok(time) => self.text(&time.to_string()),
                Err(_) => _ = write!(self.out, "{millis}"),
            },
            Node::Binary(span) => {
                let bytes: Vec<_> = tree.bytes(span).iter().map(|&byte| byte as i8).collect();
                _ = serde_json::to_writer(&mut self.out, &bytes);
            }
            Node::Container(_) => self.container(id, deeper(depth).or(Err(ENDLESS))?)?,
            _ => return Err(Error::Expected("a value that Hessian2 can hold")),
        }
        // A shared value is written at each use.
        check_size(&self.out, INFLATED_MAX)
    }

    fn text(&mut self, text: &str) {
        write_string(text.into(), &mut self.out);
    }

    fn container(&mut self, id: NodeId, depth: usize) -> Result<()> {
        match self.tree.kind(id) {
            Kind::List => self.list(id, depth),
            Kind::Map => self.map(id, depth),
            _ => self.object(id, depth),
        }
    }

    fn list(&mut self, id: NodeId, depth: usize) -> Result<()> {
        self.out.push(b'[');
        for (index, &element) in self.tree.elements(id).iter().enumerate() {
            self.out.extend((index > 0).then_some(b','));
            self.value(element, depth)?;
        }
        self.out.push(b']');
        Ok(())
    }

    fn map(&mut self, id: NodeId, depth: usize) -> Result<()> {
        let tree = self.tree;
        let named = tree.field(id, "class").node();
        let class = named.and_then(|name| tree.plain_str(name)).filter(|it| is_class_name(it));
        if let Some(text) = class.and_then(|class| text_of_bean(tree, id, class)) {
            self.text(&text);
            return Ok(());
        }
        let dropped = named.filter(|_| class.is_some());
        self.out.push(b'{');
        let entries = tree.entries(id).filter(|(_, value)| Some(*value) != dropped);
        for (index, (key, value)) in entries.enumerate() {
            self.out.extend((index > 0).then_some(b','));
            self.key(key, depth)?;
            self.out.push(b':');
            self.value(value, depth)?;
        }
        self.out.push(b'}');
        Ok(())
    }

    /// A key is its value's JSON, in quotes if that has none.
    fn key(&mut self, key: NodeId, depth: usize) -> Result<()> {
        let start = self.out.len();
        self.value(key, depth)?;
        match self.out.get(start) {
            Some(b'"') => {}
            Some(b'{' | b'[') => return Err(KEY),
            _ => {
                self.out.insert(start, b'"');
                self.out.push(b'"');
            }
        }
        Ok(())
    }

    /// Only the subclasses of `Number` and of `Date` stay objects.
    fn object(&mut self, id: NodeId, depth: usize) -> Result<()> {
        let tree = self.tree;
        let value = tree.field(id, "value").node();
        if let Some(date) = value.filter(|&value| tree.kind(value) == Kind::Date) {
            return self.value(date, depth);
        }
        match tree.text(id) {
            Some(text) if is_number(text.as_bytes()) => self.out.extend(text.bytes()),
            Some(text) => self.text(&text),
            None => return Err(Error::Unsupported("an object that B did not turn into a map")),
        }
        Ok(())
    }
}

/// A `Map` of B's own may have a `class` entry too, such as `economy`.
fn is_class_name(text: &str) -> bool {
    let is_in_name = |letter: char| letter.is_alphanumeric() || "._$".contains(letter);
    let starts_class = |letter: char| letter.is_uppercase() || letter == '$';
    text.rsplit_once('.').is_some_and(|(_, name)| name.starts_with(starts_class))
        && text.chars().all(is_in_name)
}

/// The usual text of a JDK value that B has taken for a bean.
fn text_of_bean(tree: &Tree, id: NodeId, class: &str) -> Option<String> {
    let number = |name| tree.as_i64(tree.field(id, name).node()?);
    let small = |name| i8::try_from(number(name)?).ok();
    let nanos = || i32::try_from(number("nano")?).ok();
    let id_of = |name| tree.text(tree.field(tree.field(id, name).node()?, "id").node()?);
    match class.strip_prefix("java.")? {
        "time.Instant" => Some(Timestamp::new(number("epochSecond")?, nanos()?).ok()?.to_string()),
        "time.LocalDateTime" | "time.OffsetDateTime" | "time.ZonedDateTime" => {
            let time = DateTime::new(
                number("year")?.try_into().ok()?,
                small("monthValue")?,
                small("dayOfMonth")?,
                small("hour")?,
                small("minute")?,
                small("second")?,
                nanos()?,
            );
            Some(format!("{}{}", time.ok()?, id_of("offset").unwrap_or_default()))
        }
        "util.UUID" => {
            let half = |name| number(name).map(|bits| u128::from(bits as u64));
            let bits = half("mostSignificantBits")? << 64 | half("leastSignificantBits")?;
            let mut text = String::new();
            crate::tree::write_uuid(bits, &mut text);
            Some(text)
        }
        _ => None,
    }
}
