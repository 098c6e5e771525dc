//! Settings that may be written as a word, a list or a map.
//!
//! Serde's untagged enums would do, but they lose the line and the reason of an error.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Unexpected, Visitor};

/// A single value, with the type that YAML gave it.
pub enum Word<'a> {
    Null,
    Bool(bool),
    Number(&'a str),
    Text(&'a str),
}

pub trait Forms: Sized {
    /// Ends the sentence "expected …".
    const EXPECTED: &'static str;

    fn from_word(_word: Word) -> Result<Self, String> {
        Err(format!("expected {}", Self::EXPECTED))
    }

    fn from_list<'de, D: Deserializer<'de>>(_list: D) -> Result<Self, D::Error> {
        Err(de::Error::invalid_type(Unexpected::Other("a list"), &Self::EXPECTED))
    }

    fn from_map<'de, A: MapAccess<'de>>(_map: A) -> Result<Self, A::Error> {
        Err(de::Error::invalid_type(Unexpected::Other("a map"), &Self::EXPECTED))
    }
}

pub fn fields<'de, A: MapAccess<'de>, T: de::Deserialize<'de>>(map: A) -> Result<T, A::Error> {
    T::deserialize(MapAccessDeserializer::new(map))
}

pub fn deserialize<'de, D: Deserializer<'de>, T: Forms>(deserializer: D) -> Result<T, D::Error> {
    deserializer.deserialize_any(AnyForm(PhantomData))
}

/// Implements `Deserialize` through [`Forms`], and `JsonSchema` with the given schema.
macro_rules! setting_in_forms {
    ($name:ident, |$generator:pat_param| $schema:tt) => {
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $crate::units::forms::deserialize(deserializer)
            }
        }
        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }
            fn json_schema($generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}
pub(crate) use setting_in_forms;

struct AnyForm<T>(PhantomData<T>);

impl<'de, T: Forms> Visitor<'de> for AnyForm<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(T::EXPECTED)
    }
    fn visit_unit<E: de::Error>(self) -> Result<T, E> {
        T::from_word(Word::Null).map_err(E::custom)
    }
    fn visit_bool<E: de::Error>(self, value: bool) -> Result<T, E> {
        T::from_word(Word::Bool(value)).map_err(E::custom)
    }
    fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
        self.visit_i128(number.into())
    }
    fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
        self.visit_i128(number.into())
    }
    fn visit_i128<E: de::Error>(self, number: i128) -> Result<T, E> {
        T::from_word(Word::Number(&number.to_string())).map_err(E::custom)
    }
    fn visit_f64<E: de::Error>(self, number: f64) -> Result<T, E> {
        T::from_word(Word::Number(&number.to_string())).map_err(E::custom)
    }
    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        T::from_word(Word::Text(text)).map_err(E::custom)
    }
    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<T, A::Error> {
        T::from_list(SeqAccessDeserializer::new(list))
    }
    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
        T::from_map(map)
    }
}
