//! Tells the methods that write from those that only read.

use super::method_words::{MethodWords, Suggests};
use super::names::Name;
use super::value::{DecodedSample, Value};
use crate::mapping::is_per_call_id;

/// The services of Dubbo and gRPC themselves.
const FRAMEWORK: [&str; 3] = ["org.apache.dubbo.", "com.alibaba.dubbo.", "grpc."];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    Write,
    MaybeWrite,
    MaybeRead,
    Read,
}

impl Effect {
    pub fn is_tracked(self) -> bool {
        matches!(self, Self::Write | Self::MaybeWrite)
    }
}

/// How much a reply holds. Each is more like the answer to a query than the one before it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Content {
    #[default]
    Unseen,
    Null,
    /// A Boolean, or a code with no data beside it.
    Status,
    /// A bare number, which is as often a count of changed rows.
    Number,
    Data,
    List,
}

/// What the name and the calls of one method have shown.
pub struct EffectSigns {
    name: Suggests,
    /// Its name says that a number is its data.
    counts: bool,
    is_of_framework: bool,
    /// The most that any reply held.
    content: Content,
    has_arguments: bool,
    /// An argument is a list or an object, and not named like a query.
    carries_data: bool,
}

impl EffectSigns {
    pub fn new(service: &str, method: &str) -> Self {
        let words = MethodWords::of(method);
        Self {
            name: words.suggests(),
            counts: words.counts(),
            is_of_framework: method == "$echo"
                || FRAMEWORK.iter().any(|it| service.starts_with(it)),
            content: Content::Unseen,
            has_arguments: false,
            carries_data: false,
        }
    }

    /// `sample` has a reply that B returned.
    pub fn add(&mut self, sample: &DecodedSample) {
        self.content = self.content.max(content_of(&sample.reply));
        if let Value::List(args) = &sample.args {
            self.has_arguments |= !args.is_empty();
            self.carries_data |= args.iter().any(carries_data);
        }
    }

    pub fn effect(&self) -> Effect {
        use Content::{Data, List, Null, Number, Status, Unseen};
        match (self.name, self.content) {
            _ if self.is_of_framework => Effect::Read,
            (Suggests::Write, _) | (Suggests::Nothing, Null) => Effect::Write,
            (Suggests::Read, Null) => Effect::MaybeRead,
            (Suggests::Read, _) | (Suggests::Lookup, Data | List) => Effect::Read,
            (Suggests::Lookup, Number) if self.counts => Effect::Read,
            (Suggests::Noun, Data | List) => Effect::MaybeRead,
            (Suggests::Lookup | Suggests::Noun | Suggests::Question, Unseen) => Effect::MaybeRead,
            (Suggests::Question, Status | Number | Data | List) => Effect::MaybeRead,
            (Suggests::Nothing, Number | Data) if !self.has_arguments => Effect::MaybeRead,
            (Suggests::Nothing, List) if !self.carries_data => Effect::MaybeRead,
            _ => Effect::MaybeWrite,
        }
    }

    /// No further call can make the method a write.
    pub fn is_settled_as_read(&self) -> bool {
        let is_answered = self.content > Content::Null && self.name != Suggests::Nothing;
        self.is_of_framework || is_answered && !self.effect().is_tracked()
    }

    /// Why the effect is in doubt.
    pub fn doubt(&self) -> &'static str {
        match (self.name, self.content) {
            (_, Content::Unseen) => "no reply was seen",
            (Suggests::Nothing | Suggests::Noun, _) => "its name does not say whether it writes",
            (_, Content::Null) => "it is named like a read, but returned nothing",
            (Suggests::Question, _) => "it is named like a check, which may write too",
            _ => "it is named like a read, but returned only a status or a number",
        }
    }
}

fn carries_data(argument: &Value) -> bool {
    let class = Name::of_text(argument.class().unwrap_or_default());
    let is_query = |word: &String| ["query", "filter", "criteria", "condition"].contains(&&**word);
    matches!(argument, Value::List(_) | Value::Fields { .. }) && !class.words().iter().any(is_query)
}

fn content_of(value: &Value) -> Content {
    match value {
        Value::Null => Content::Null,
        Value::Scalar(scalar) if scalar.is_flag() => Content::Status,
        Value::Scalar(scalar) if scalar.is_bare => Content::Number,
        Value::Scalar(_) => Content::Data,
        Value::List(_) => Content::List,
        Value::Fields { entries, .. } if entries.is_empty() => Content::Data,
        Value::Fields { entries, .. } => {
            let fields = entries.iter().map(|(name, value)| {
                let is_of_the_call = is_per_call_id(name);
                let name = Name::of_text(name);
                let is_of_envelope = is_of_the_call
                    || name.is_status() && !name.is_payload()
                    || name.is_reason()
                    || name.is_failure()
                    || name.is_time();
                if is_of_envelope && value.scalar().is_some() {
                    return Content::Status;
                }
                match content_of(value) {
                    Content::Number if !name.is_result() => Content::Data,
                    content => content,
                }
            });
            fields.fold(Content::Status, Content::max)
        }
    }
}
