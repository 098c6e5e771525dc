//! What B says when it cannot build a generic call's arguments. Its method has not run.

use super::arguments::{Holder, MAP_LABEL, Sent};
use super::form::{Form, Java, Place, STRING};
use crate::DecodedReply;

/// The errors after which another form of a value may pass.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Complaint {
    IsMap(Place),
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

/// The message of an exception that the generated code threw as it cast the arguments for the
/// method. Dubbo sends it as if the method had thrown it.
pub(super) fn failed_cast(reply: &DecodedReply) -> Option<String> {
    let text = |name| reply.tree.text(reply.tree.field(reply.value, name).node()?);
    let class = text("exceptionClass")?;
    let trace = text("detailMessage")?;
    let (thrower, _) = trace.split_once("\n\tat ")?.1.split_once('(')?;
    let thrower = thrower.strip_suffix(".invokeMethod")?.trim_end_matches(char::is_numeric);
    let is_generated = thrower.ends_with("DubboWrap") || thrower.ends_with(".bytecode.Wrapper");
    match &*class {
        "java.lang.ClassCastException" if is_generated => Some(first_line(&trace).into()),
        "java.lang.NullPointerException" if is_generated => {
            Some("null was given for a primitive parameter".into())
        }
        _ => None,
    }
}

/// An error's message, without the stack trace that follows it.
pub(super) fn first_line(error: &str) -> &str {
    let line = error.lines().next().unwrap_or_default();
    line.trim_start_matches("org.apache.dubbo.rpc.RpcException: ")
}

fn between<'a>(text: &'a str, before: &str, after: &str) -> Option<(&'a str, &'a str)> {
    text.split_once(before)?.1.split_once(after)
}

fn first_word(text: &str) -> String {
    text.trim_start_matches("class ").split(' ').next().unwrap_or_default().into()
}

impl Complaint {
    pub fn parse(message: &str) -> Option<Self> {
        if let Some((place, _)) = between(message, MAP_LABEL, "\"") {
            return Place::from_str_radix(place, 16).ok().map(Self::IsMap);
        }
        if let Some((text, _)) = between(message, "Failed to parse date ", " by format ") {
            return Some(Self::DateText(text.into()));
        }
        if let Some((_, rest)) = between(message, "Failed to set pojo ", " property ") {
            let (name, rest) = rest.split_once(" value class ")?;
            // Any other cause is the setter's own.
            let sent = rest.strip_suffix(", cause: argument type mismatch")?;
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
            Self::IsMap(_) => (&[], None),
            Self::DateText(_) => (&Form::DATES, None),
            Self::Property { wanted, .. } => (&Form::OTHERS, wanted.as_deref()),
            Self::Argument { wanted, .. } => (&Form::OTHERS, Some(wanted.as_str())),
        };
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
