//! What B says when it cannot build a generic call's arguments. Its method has not run.

use super::arguments::{Holder, Sent};
use super::form::{Form, Java, STRING, Scalar};
use super::place::Place;
use super::probe;
use crate::DecodedReply;

/// Words that [`Complaint::parse`] goes by.
const WORDS: [&str; 7] = [
    probe::ASKS,
    probe::NO_CONSTRUCTOR,
    probe::EMPTY_KEY_FRAME,
    "Failed to ",
    " by format ",
    "Can not set ",
    " be cast ",
];

/// The errors after which another form of a value may pass.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Complaint {
    /// B has read the probe that starts a list or a `Map`.
    IsCollection(Place),
    /// B has read a probe that follows a value.
    Stopped,
    /// This text was given for a `Date`, or for one of its subclasses.
    DateText(String),
    /// A value of the class `sent` does not fit. A setter does not say what would.
    Property {
        name: String,
        sent: String,
        wanted: Option<String>,
    },
    Argument {
        sent: String,
        wanted: String,
    },
}

/// Whether the text of a framework error comes from building the arguments.
pub(super) fn is_about_arguments(error: &str) -> bool {
    error.contains("PojoUtils.realize") || is_about_count(first_line(error))
}

pub(super) fn is_about_count(message: &str) -> bool {
    message.contains("args.length != types.length")
}

/// Whether an error that quotes this text of the caller's could pass for another complaint.
pub(super) fn could_mislead(text: &str) -> bool {
    WORDS.iter().any(|words| text.contains(words))
}

/// How Dubbo's generated code fails as it casts the arguments for a method.
pub(super) enum FailedCast {
    /// With the exception's message.
    Class(String),
    Null,
}

/// Dubbo sends a failed cast as if the method had thrown it. One that a service behind B threw has
/// the same top frame, and B's method has then run.
pub(super) fn failed_cast(reply: &DecodedReply) -> Option<FailedCast> {
    let text = |name| reply.tree.text(reply.tree.field(reply.value, name).node()?);
    let class = text("exceptionClass")?;
    let trace = text("detailMessage")?;
    let mut frames = trace.split("\n\tat ").skip(1);
    // A call within B's process leaves a second generated frame, below B's method.
    if !is_generated(frames.next()?) || frames.any(is_generated) {
        return None;
    }
    match &*class {
        "java.lang.ClassCastException" => Some(FailedCast::Class(first_line(&trace).into())),
        "java.lang.NullPointerException" => Some(FailedCast::Null),
        _ => None,
    }
}

fn is_generated(frame: &str) -> bool {
    frame.split_once(".invokeMethod(").is_some_and(|(class, _)| {
        let class = class.trim_end_matches(char::is_numeric);
        class.ends_with("DubboWrap") || class.ends_with(".bytecode.Wrapper")
    })
}

/// An error's message, without the stack trace that follows it.
pub(super) fn first_line(error: &str) -> &str {
    let line = error.lines().next().unwrap_or_default();
    line.trim_start_matches("org.apache.dubbo.rpc.RpcException: ")
}

fn between<'a>(text: &'a str, before: &str, after: &str) -> Option<(&'a str, &'a str)> {
    text.split_once(before)?.1.split_once(after)
}

/// Up to Java 17, reflection changes its words once a setter has been called 15 times.
fn is_mismatch(cause: &str) -> bool {
    cause == "argument type mismatch" || cause.starts_with("java.lang.ClassCastException")
}

fn first_word(text: &str) -> String {
    text.trim_start_matches("class ").split(' ').next().unwrap_or_default().into()
}

impl Complaint {
    /// `error` may have its stack trace.
    pub fn parse(error: &str) -> Option<Self> {
        let message = first_line(error);
        if let Some(place) = probe::collection_in(message) {
            return Some(Self::IsCollection(place));
        }
        if probe::is_stop(error) {
            return Some(Self::Stopped);
        }
        if let Some((text, _)) = between(message, "Failed to parse date ", " by format ") {
            return Some(Self::DateText(text.into()));
        }
        if let Some((_, rest)) = between(message, "Failed to set pojo ", " property ") {
            let (name, rest) = rest.split_once(" value class ")?;
            // Any other cause is the setter's own.
            let (sent, _) = rest.split_once(", cause: ").filter(|(_, cause)| is_mismatch(cause))?;
            return Some(Self::Property { name: name.into(), sent: sent.into(), wanted: None });
        }
        if let Some((wanted, rest)) = between(message, "Can not set ", " field ") {
            let (field, sent) = rest.split_once(" to ")?;
            let name = field.rsplit('.').next()?.into();
            let wanted = wanted.rsplit(' ').next().map(String::from);
            return Some(Self::Property { name, sent: sent.into(), wanted });
        }
        let (sent, wanted) = between(message, "ClassCastException: ", " cannot be cast to ")?;
        Some(Self::Argument { sent: first_word(sent), wanted: first_word(wanted) })
    }

    pub fn is_cast(&self) -> bool {
        matches!(self, Self::Argument { .. })
    }

    pub fn is_from_setter(&self) -> bool {
        matches!(self, Self::Property { wanted: None, .. })
    }

    /// Whether B wants back the class that `earlier` refused. So that cast was not B's.
    pub fn reverses(&self, earlier: &Self) -> bool {
        let Self::Argument { sent, wanted } = self else { return false };
        *earlier == Self::Argument { sent: wanted.clone(), wanted: sent.clone() }
    }

    /// Whether B would say this of the value.
    pub fn may_be_about(&self, value: &Sent) -> bool {
        match (self, value.holder, &value.java) {
            (Self::DateText(refused), _, Java::Text(text)) => text.text() == **refused,
            (Self::DateText(refused), _, Java::Doubted(text)) => text == refused,
            (Self::Property { name, sent, .. }, Holder::Object(key), java) => {
                java.class() == sent && key.text() == **name
            }
            (Self::Argument { sent, .. }, Holder::Arguments, java) => java.class() == sent,
            _ => false,
        }
    }

    /// The forms that B may take in place of the one that was sent, the likeliest first.
    pub fn forms_for(&self, value: &Sent) -> impl Iterator<Item = Form> {
        let (forms, wanted): (&[Form], _) = match self {
            Self::IsCollection(_) | Self::Stopped => (&[], None),
            Self::DateText(_) => (&Form::DATES, None),
            Self::Property { wanted, .. } => (&Form::OTHERS, wanted.as_deref()),
            Self::Argument { wanted, .. } => (&Form::OTHERS, Some(wanted.as_str())),
        };
        let forms = if matches!(value.scalar, Scalar::Parts(_)) { &Form::LOCALS } else { forms };
        let was_date = matches!(value.java, Java::Date(..));
        let other_dates = Form::DATES.iter().filter(move |_| was_date);
        let is_date_text = matches!(self, Self::DateText(_));
        other_dates.chain(forms).copied().filter(move |&form| {
            value.scalar.in_form(form).is_some_and(|java| {
                let is_new_text = is_date_text && java.class() == STRING;
                let is_other = java.class() != value.java.class() || is_new_text;
                is_other && wanted.is_none_or(|wanted| wanted == java.class())
            })
        })
    }
}
