//! Kinds of value that several channels' settings share.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use reqwest::Url;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Deserialize, Deserializer, IntoDeserializer, SeqAccess, Visitor};

use crate::units::scalar_setting;

/// An `http` or `https` URL. It is never shown, since it often holds a token.
#[derive(Clone, PartialEq, Eq)]
pub struct SecretUrl(Url);
scalar_setting!(SecretUrl, "string", "https://example.com/alerts");

impl SecretUrl {
    pub(crate) fn expose(&self) -> &Url {
        &self.0
    }
}

impl FromStr for SecretUrl {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Self).ok_or("this is not a web address: write it like https://example.com/alerts")
    }
}

impl fmt::Debug for SecretUrl {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("***")
    }
}

/// An id or a phone number: up to 64 letters, digits and `_ - + . @`.
// Read as a string, so that an id of digits keeps its leading zeros.
#[derive(Clone, Debug, PartialEq, Eq, serde::Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("type" = ["string", "integer"]))]
pub struct Id(pub(super) String);

impl TryFrom<String> for Id {
    type Error = &'static str;
    fn try_from(text: String) -> Result<Self, Self::Error> {
        let text = text.trim().trim_start_matches('@');
        let fits = |c: char| c.is_ascii_alphanumeric() || "_-+.@".contains(c);
        if (1..=64).contains(&text.len()) && text.chars().all(fits) {
            Ok(Self(text.to_owned()))
        } else {
            Err("this is not an id: write up to 64 letters, digits and _ - + . @, with no spaces")
        }
    }
}

/// One value, or a list of 1 to 50.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct List<T>(pub(super) Vec<T>);

const LIST_MAX: usize = 50;

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::deserialize_noting_number(deserializer).map(|(list, _)| list)
    }
}

impl<'de, T: Deserialize<'de>> List<T> {
    /// Also tells whether it was one bare number, whose spelling is lost.
    pub(super) fn deserialize_noting_number<D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<(Self, bool), D::Error> {
        deserializer.deserialize_any(OneOrMore(PhantomData))
    }
}

struct OneOrMore<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for OneOrMore<T> {
    type Value = (List<T>, bool);

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value or a list of values")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        T::deserialize(text.into_deserializer()).map(|one| (List(vec![one]), false))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Self::Value, E> {
        self.visit_str(&number.to_string()).map(|(one, _)| (one, true))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Self::Value, E> {
        self.visit_str(&number.to_string()).map(|(one, _)| (one, true))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, values: A) -> Result<Self::Value, A::Error> {
        let values = Vec::deserialize(de::value::SeqAccessDeserializer::new(values))?;
        match values.len() {
            1..=LIST_MAX => Ok((List(values), false)),
            n => Err(de::Error::custom(format!("this list has {n} values: write 1 to {LIST_MAX}"))),
        }
    }
}

impl<T: JsonSchema> JsonSchema for List<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("OneOrMore{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let one = generator.subschema_for::<T>();
        json_schema!({
            "anyOf": [one, {"type": "array", "items": one, "minItems": 1, "maxItems": LIST_MAX}]
        })
    }
}
