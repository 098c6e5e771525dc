//! The exception that B's method threw, seen through what it was wrapped in.
//!
//! Dubbo replaces an exception that the consumer may have no class for by a `RuntimeException`,
//! whose message is the original's stack trace.

use std::borrow::Cow;

use backorder_codec::{DecodedReply, Kind, NodeId, Tree};
use itertools::Itertools;

use super::path::{Path, Root, Step};
use super::stack_trace::PrintedException;
use super::transient::{Failure, RUNTIME_EXCEPTION};
use super::unreadable::Unreadable;

pub const FIELDS_LOST: &str =
    "Dubbo has wrapped the exception, and its fields are lost: have the method declare it";
/// The field in which a generic call's exception names the one that it stands for.
const GENERIC_CLASS: &str = "exceptionClass";
const MESSAGE: &str = "message";
/// A generic call's exception, a class with a field of its own or a bare text, and `Throwable`.
pub const MESSAGE_FIELDS: [&str; 3] = ["exceptionMessage", MESSAGE, "detailMessage"];
/// A `Throwable` with no cause is its own, so a chain need not end.
const CHAIN_LEN_MAX: usize = 16;

pub struct Thrown {
    node: NodeId,
    /// The class that was wrapped, as a text.
    wrapped_class: Option<NodeId>,
    message: Option<NodeId>,
    is_generic: bool,
}

impl Thrown {
    /// Adds to `tree` the texts that are not there as values of their own.
    pub fn read(tree: &mut Tree, node: NodeId) -> Result<Self, Unreadable> {
        let own = message_of(tree, node);
        let text = own.and_then(|own| tree.text(own)).unwrap_or_default();
        let is_generic = tree.field(node, GENERIC_CLASS).node().is_some();
        let inner = wrapped_in(tree.class_name(node), &text).last();
        let Some(inner) = inner.map(|it| [it.class, it.message].map(str::to_owned)) else {
            return Ok(Self { node, wrapped_class: None, message: own, is_generic });
        };
        let [class, message] = inner.map(|text| tree.push_text(&text));
        Ok(Self { node, wrapped_class: Some(class?), message: Some(message?), is_generic })
    }

    /// Whether only the class and the message of B's exception have come.
    pub fn is_wrapped(&self) -> bool {
        self.wrapped_class.is_some() || self.is_generic
    }

    pub fn message(&self) -> Option<NodeId> {
        self.message
    }

    /// For `$class` and `message` of the exception itself: the value, which may be null.
    pub fn step(&self, holder: NodeId, step: &Step) -> Option<Option<NodeId>> {
        match step {
            _ if holder != self.node => None,
            Step::Class => self.wrapped_class.map(Some),
            Step::Name { name, .. } if name == MESSAGE => Some(self.message),
            _ => None,
        }
    }

    /// Its class and its message, for people.
    pub fn describe(&self, tree: &Tree) -> String {
        let text = |node: Option<NodeId>| tree.text(node?).filter(|text| !text.is_empty());
        let class = text(self.wrapped_class).or(tree.class_name(self.node).map(Cow::from));
        match (class, text(self.message).or_else(|| tree.text(self.node))) {
            (Some(class), Some(message)) => format!("{class}: {message}"),
            (Some(only), None) | (None, Some(only)) => only.into_owned(),
            (None, None) => "an exception".into(),
        }
    }

    /// Whether the exception, what it wraps or any of their causes is a failure that passes by
    /// itself.
    pub fn is_transient(&self, tree: &Tree) -> bool {
        let cause = |node: &NodeId| {
            let cause = tree.field(*node, "cause").node()?;
            (cause != *node && tree.kind(cause) != Kind::Null).then_some(cause)
        };
        let mut chain = std::iter::successors(Some(self.node), cause).take(CHAIN_LEN_MAX);
        chain.any(|node| is_transient_link(tree, node))
    }
}

/// The class and the message of what a generic call threw, and then those of each cause. They are
/// unwrapped, and have no stack trace.
pub fn exception_chain(reply: DecodedReply) -> Vec<(String, String)> {
    let DecodedReply { tree, value, .. } = &reply;
    let text = |name| tree.text(tree.field(*value, name).node()?);
    let generic_class = text(GENERIC_CLASS);
    let class = generic_class.as_deref().or(tree.class_name(*value));
    let trace = text("detailMessage").unwrap_or_default();
    // Where the exception had no message, that of its stand-in is only the stack trace.
    let message = match generic_class {
        Some(_) => text(MESSAGE_FIELDS[0]),
        None => message_of(tree, *value).and_then(|message| tree.text(message)),
    };
    let message = message.unwrap_or_default();
    let own = PrintedException { class: class.unwrap_or(RUNTIME_EXCEPTION), message: &message };
    let first = wrapped_in(class, &message).last().unwrap_or(own);
    let without_frames = |PrintedException { class, message }| {
        let end = ["\tat ", "\t... "].iter().filter_map(|frame| message.find(frame)).min();
        let before = end.map_or(message, |end| message[..end].trim_end());
        (class.to_owned(), before.to_owned())
    };
    let chain = std::iter::once(first).chain(PrintedException::causes_in(&trace));
    // A wrapper prints the trace twice.
    chain.map(without_frames).unique().take(CHAIN_LEN_MAX).collect()
}

impl Path {
    /// What follows `thrown.message`, if it starts so.
    pub(super) fn after_message(&self) -> Option<&[Step]> {
        let (first, rest) = self.steps.split_first().filter(|_| self.root == Root::Thrown)?;
        matches!(first, Step::Name { name, .. } if name == MESSAGE).then_some(rest)
    }
}

fn message_of(tree: &Tree, node: NodeId) -> Option<NodeId> {
    let mut fields = MESSAGE_FIELDS.iter().filter_map(|name| tree.field(node, name).node());
    fields.find(|field| tree.kind(*field) != Kind::Null)
}

/// The exceptions that a message stands for, the outermost first. Only that of a wrapper stands for
/// any: a business exception may quote what it likes.
fn wrapped_in<'a>(
    class: Option<&str>,
    message: &'a str,
) -> impl Iterator<Item = PrintedException<'a>> {
    let is_wrapper =
        |class: &str| class == RUNTIME_EXCEPTION || class.ends_with(".GenericException");
    let first = PrintedException::parse(message).filter(|_| class.is_none_or(is_wrapper));
    let next = move |outer: &PrintedException<'a>| {
        PrintedException::parse(outer.message).filter(|_| is_wrapper(outer.class))
    };
    std::iter::successors(first, next).take(CHAIN_LEN_MAX)
}

fn is_transient_link(tree: &Tree, node: NodeId) -> bool {
    let text = |name| tree.text(tree.field(node, name).node()?);
    let class = tree.class_name(node);
    let message = message_of(tree, node).and_then(|it| tree.text(it)).unwrap_or_default();
    let sql_state = text("SQLState");
    let own = Failure {
        class,
        message: &message,
        code: tree.field(node, "code").node().and_then(|code| tree.as_i64(code)),
        sql_state: sql_state.as_deref(),
    };
    // A generic call's exception has the stack trace beside the message.
    let trace = text("detailMessage").unwrap_or_else(|| message.clone());
    let is_generic = text(MESSAGE_FIELDS[0]).is_some();
    let has_trace = is_generic || wrapped_in(class, &trace).next().is_some();
    let causes = PrintedException::causes_in(if has_trace { &trace } else { "" });
    let is_transient = |PrintedException { class, message }| {
        Failure { class: Some(class), message, ..Failure::default() }.is_transient()
    };
    let nested = wrapped_in(class, &message).flat_map(|wrapped| wrapped.nested_in());
    own.is_transient() || wrapped_in(class, &message).chain(nested).chain(causes).any(is_transient)
}
