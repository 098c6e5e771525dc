//! The call that holds a queue's messages, in Triple's JSON form.

use backorder_codec::{Request, triple};
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue};
use serde_json::value::RawValue;

use crate::mapping::{Path, Root, Step};
use crate::units::Millis;

/// Where the calls go.
pub struct Callee<'a> {
    pub service: &'a str,
    pub method: &'a str,
    pub group: Option<&'a str>,
    pub version: Option<&'a str>,
    pub timeout: Millis,
    /// A protobuf method takes its message bare, and not in a list of arguments.
    pub is_protobuf: bool,
}

pub struct MessageCall {
    path: String,
    headers: HeaderMap,
    /// The JSON on either side of the messages.
    before: String,
    after: String,
}

impl MessageCall {
    /// With no `items`, a call holds one message, as its only argument.
    pub fn new(callee: &Callee, items: Option<&Path>) -> Result<Self, String> {
        let path = format!("/{}/{}", callee.service, callee.method);
        if path.parse::<http::uri::PathAndQuery>().is_err() {
            return Err("`service` and `method` cannot be the path of a call".into());
        }
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert("tri-service-timeout", callee.timeout.into());
        let group = callee.group.filter(|group| !group.is_empty());
        let version = callee.version.filter(|version| !["", "0.0.0"].contains(version));
        for (name, value) in [("tri-service-group", group), ("tri-service-version", version)] {
            let Some(value) = value else { continue };
            let value = value.parse().map_err(|_| "`group` and `version` must be plain text")?;
            headers.insert(name, value);
        }
        let mut before = String::from(if callee.is_protobuf { "" } else { "[" });
        let mut after = String::from(if callee.is_protobuf { "" } else { "]" });
        if let Some(items) = items {
            for field in fields_around(items)? {
                before += &format!("{{{}:", serde_json::Value::from(field));
                after.insert(0, '}');
            }
            before.push('[');
            after.insert(0, ']');
        }
        Ok(Self { path, headers, before, after })
    }

    /// The bytes of a call's body that are not its messages or the commas between them.
    pub fn overhead(&self) -> usize {
        self.before.len() + self.after.len()
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    /// Each of `messages` must be one JSON value.
    pub fn of<'a>(&self, messages: impl Iterator<Item = &'a [u8]> + Clone) -> Request {
        let len: usize = messages.clone().map(|message| message.len() + 1).sum();
        let mut body = Vec::with_capacity(self.overhead() + len);
        body.extend_from_slice(self.before.as_bytes());
        for (nth, message) in messages.enumerate() {
            if nth > 0 {
                body.push(b',');
            }
            body.extend_from_slice(message);
        }
        body.extend_from_slice(self.after.as_bytes());
        let headers = self.headers.clone();
        triple::Request { path: self.path.clone(), headers, body: body.into() }.into()
    }

    /// Undoes [`of`](Self::of). None for a call of another form.
    pub fn messages_in(&self, call: &Request) -> Option<Vec<Bytes>> {
        let Request::Http(call) = call else { return None };
        let inner = call.body.strip_prefix(self.before.as_bytes())?;
        let inner = inner.strip_suffix(self.after.as_bytes())?;
        let list = Bytes::from([b"[", inner, b"]"].concat());
        let messages: Vec<&RawValue> = serde_json::from_slice(&list).ok()?;
        Some(messages.iter().map(|message| list.slice_ref(message.get().as_bytes())).collect())
    }
}

/// The fields of the first argument that lead to the list of items.
fn fields_around(items: &Path) -> Result<Vec<&str>, &'static str> {
    const FORM: &str = "with `from`, `request.items` is a list in the only argument: \
                        write `args.0.*`, or like `args.0.users.*`";
    let [Step::Name { index: Some(0), .. }, fields @ .., Step::Each] = &items.steps[..] else {
        return Err(FORM);
    };
    let names = fields.iter().map(|step| match step {
        Step::Name { name, index: None } => Some(name.as_str()),
        _ => None,
    });
    names.collect::<Option<_>>().filter(|_| items.root == Root::Args).ok_or(FORM)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn form(items: Option<&str>, is_protobuf: bool) -> Result<MessageCall, String> {
        let callee = Callee {
            service: "S",
            method: "m",
            group: None,
            version: None,
            timeout: 1,
            is_protobuf,
        };
        MessageCall::new(&callee, items.map(|items| items.parse().unwrap()).as_ref())
    }

    #[test]
    fn messages_go_where_the_items_are_and_come_back_as_they_were() {
        let two = [r#"{"id": 1.50}"#, r#""],[""#];
        for (items, is_protobuf, messages, body) in [
            (None, false, &two[..1], r#"[{"id": 1.50}]"#),
            (None, true, &two[..1], r#"{"id": 1.50}"#),
            (Some("args.0.*"), false, &two, r#"[[{"id": 1.50},"],["]]"#),
            (Some("args.0.a.b.*"), false, &two, r#"[{"a":{"b":[{"id": 1.50},"],["]}}]"#),
            (Some("args.0.a.*"), true, &two, r#"{"a":[{"id": 1.50},"],["]}"#),
        ] {
            let form = form(items, is_protobuf).unwrap();
            let call = form.of(messages.iter().map(|message| message.as_bytes()));
            assert!(matches!(&call, Request::Http(call) if call.body == body), "{call:?}");
            assert_eq!(form.messages_in(&call).unwrap(), messages);
        }
    }

    #[test]
    fn items_that_no_message_could_fill_are_refused() {
        for items in ["args.1.*", "args.0.*.lines.*", "args.0.2.*", "args.0.json().*"] {
            assert!(form(Some(items), false).is_err(), "{items}");
        }
    }
}
