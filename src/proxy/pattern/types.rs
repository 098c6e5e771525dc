//! The `types` of a route, which pick one overload of a method.

use backorder_codec::{Kind, Request};
use serde::{Deserialize, Deserializer};

use crate::units::Names;
use crate::units::forms::{Forms, Word, setting_in_forms};

/// Erased parameter types. One with no package stands for that class in any package.
#[derive(Clone, Debug, PartialEq)]
pub struct Types(Vec<String>);

/// What a call shows of its method's parameters.
pub enum Parameters {
    Named(Vec<String>),
    /// A generic call with no types has so many arguments.
    Counted(usize),
    /// A JSON array is the list of the arguments, or else the one argument.
    JsonArray(usize),
    Unknown,
}

impl Parameters {
    pub fn of(call: &Request) -> Self {
        if let Ok(Some(types)) = call.parameter_types() {
            return Self::Named(types);
        }
        let Ok(mut decoded) = call.decode(None) else { return Self::Unknown };
        let Request::Http(http) = call else {
            return Self::Counted(decoded.tree.len(decoded.args));
        };
        // A body that has not come yet says nothing.
        if http.body.is_empty() {
            return Self::Unknown;
        }
        decoded.expect_positional_args();
        let count = decoded.tree.len(decoded.args);
        let is_array = http.body.trim_ascii_start().starts_with(b"[");
        let first = decoded.tree.elements(decoded.args).first();
        let starts_with_list = first.is_some_and(|&it| decoded.tree.kind(it) == Kind::List);
        if is_array && !starts_with_list { Self::JsonArray(count) } else { Self::Counted(count) }
    }
}

impl Types {
    /// A call that may be of this overload is taken, so that none slips past its route unrecorded.
    pub fn may_be(&self, parameters: &Parameters) -> bool {
        match parameters {
            Parameters::Named(types) => {
                types.len() == self.0.len()
                    && self.0.iter().zip(types).all(|(own, it)| names(own, it))
            }
            Parameters::Counted(count) => *count == self.0.len(),
            Parameters::JsonArray(len) => *len == self.0.len() || self.is_one_list(),
            Parameters::Unknown => true,
        }
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.may_be(&Parameters::Named(other.0.clone()))
    }

    /// The types as B's class loader takes them, which needs their packages.
    pub fn class_names(&self) -> Result<Vec<String>, String> {
        let class_name = |written: &String| match written.find(char::is_uppercase) {
            Some(0) => Err(format!("B cannot find `{written}` in `types`: write its package too")),
            _ => {
                let is_class =
                    |(at, _): &(usize, &str)| written[at + 1..].starts_with(char::is_uppercase);
                let outer = written.match_indices('.').find(is_class);
                let (package, class) =
                    written.split_at(outer.map_or(written.len(), |(at, _)| at + 1));
                Ok(format!("{package}{}", class.replace('.', "$")))
            }
        };
        self.0.iter().map(class_name).collect()
    }

    pub fn is_one_list(&self) -> bool {
        const ENDS: [&str; 5] = ["[]", "List", "Set", "Collection", "Iterable"];
        matches!(&self.0[..], [only] if ENDS.iter().any(|end| only.ends_with(end)))
    }

    fn parse(written: impl IntoIterator<Item = String>) -> Result<Self, String> {
        let parse = |name: String| {
            if name.contains(['<', '>']) {
                return Err(
                    "a call has only erased types: write `java.util.List` for `List<User>`".into(),
                );
            }
            let name = name.replace("...", "[]");
            let element = name.trim_end_matches("[]");
            if element.is_empty() {
                return Err("a type is empty: write `[]` for a method with no parameters".into());
            }
            Names::check_letters("types", element, "._$").map(|()| name.clone())
        };
        written.into_iter().map(parse).collect::<Result<_, _>>().map(Self)
    }
}

/// Source writes a nested class with a dot, and the wire with a `$`.
fn names(written: &str, sent: &str) -> bool {
    let plain = |byte: u8| if byte == b'$' { b'.' } else { byte };
    let Some((package, name)) =
        sent.len().checked_sub(written.len()).and_then(|at| sent.split_at_checked(at))
    else {
        return false;
    };
    let is_class = written.starts_with(char::is_uppercase);
    name.bytes().map(plain).eq(written.bytes().map(plain))
        && (package.is_empty() || is_class && package.ends_with(['.', '$']))
}

impl std::fmt::Display for Types {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0.join(", "))
    }
}

impl Forms for Types {
    const EXPECTED: &'static str = "a list of parameter types, like `[com.acme.User, long]`";

    fn from_word(word: Word) -> Result<Self, String> {
        match word {
            Word::Text(name) => Self::parse([name.to_owned()]),
            _ => Err(format!("write {} here", Self::EXPECTED)),
        }
    }

    fn from_list<'de, D: Deserializer<'de>>(list: D) -> Result<Self, D::Error> {
        Self::parse(Vec::<String>::deserialize(list)?).map_err(serde::de::Error::custom)
    }
}
setting_in_forms!(Types, |generator| {"anyOf": [
    String::json_schema(generator),
    Vec::<String>::json_schema(generator),
]});
