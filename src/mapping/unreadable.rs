//! Why a mapping does not fit a call or a reply.

use std::fmt::Display;

use backorder_codec::{Kind, NodeId, Tree};

const FIELDS_SHOWN_MAX: usize = 24;
const NAME_SHOWN_MAX: usize = 120;

/// Names the failing step and the fields that are there, never a value. Trying again does not help.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.problem)]
// The box keeps the results of the per-item functions cheap to move.
pub struct Unreadable(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    problem: String,
    fault: Fault,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fault {
    /// The settings do not fit the message.
    Mapping,
    /// The message cannot be decoded.
    Message,
    PastALimit,
}

impl Unreadable {
    #[cold]
    pub(super) fn new(problem: impl Display) -> Self {
        Self(Box::new(Details { problem: problem.to_string(), fault: Fault::Mapping }))
    }

    /// The message is too deep or too large, so no mapping could read it.
    pub fn is_past_a_limit(&self) -> bool {
        self.0.fault == Fault::PastALimit
    }

    pub(super) fn is_of_the_message(&self) -> bool {
        self.0.fault != Fault::Mapping
    }

    /// Names the setting that the path is from, where the path alone would point to another.
    pub fn in_setting(mut self, name: &str) -> Self {
        self.0.problem = format!("`{name}`: {}", self.0.problem);
        self
    }

    /// A problem with one path.
    #[cold]
    pub(super) fn at(path: impl Display, problem: impl Display) -> Self {
        Self::new(format_args!("`{path}`: {problem}"))
    }
}

impl From<backorder_codec::Error> for Unreadable {
    fn from(error: backorder_codec::Error) -> Self {
        use backorder_codec::Error::{TooDeep, TooLarge, TooManyValues};
        let fault = match error {
            TooDeep | TooManyValues | TooLarge(_) => Fault::PastALimit,
            _ => Fault::Message,
        };
        Self(Box::new(Details { problem: error.to_string(), fault }))
    }
}

/// The keys of a map may be ids or addresses, so only those that look like field names are shown.
pub fn looks_like_field(key: &str) -> bool {
    key.chars().all(|it| it.is_ascii_alphabetic() || it == '_')
}

/// What a node is and which fields it has, such as "an object of class a.Result with the fields code, data".
pub fn describe(tree: &Tree, node: NodeId) -> String {
    let kind = tree.kind(node);
    let what = match tree.class_name(node).filter(|class| class.len() <= NAME_SHOWN_MAX) {
        Some(class) if kind != Kind::List => format!("{kind} of class {class}"),
        _ if kind == Kind::List => format!("a list of {}", tree.len(node)),
        _ => kind.to_string(),
    };
    let names = tree.field_names(node).take(FIELDS_SHOWN_MAX);
    let mut names: Vec<_> = names
        .filter(|name| name.len() <= NAME_SHOWN_MAX)
        .filter(|name| kind == Kind::Object || looks_like_field(name))
        .collect();
    if names.is_empty() {
        return what;
    }
    if names.len() < tree.len(node) {
        names.push("…".into());
    }
    format!("{what} with the fields {}", names.join(", "))
}
