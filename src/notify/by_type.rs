//! Reads a map whose `type` picks an enum's variant.
//!
//! serde's own `tag` buffers the whole map, which loses each error's line and turns an unquoted
//! `0123` into 123. Here only the keys that come before `type` are buffered.

use std::fmt;

use serde::de::value::{MapAccessDeserializer, StringDeserializer};
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, Visitor};
use serde_json::Value;

use super::ChannelSettings;

impl<'de> Deserialize<'de> for ChannelSettings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(FindType)
    }
}

struct FindType;

impl<'de> Visitor<'de> for FindType {
    type Value = ChannelSettings;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a channel, such as {type: webhook, url: ...}")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut rest: A) -> Result<ChannelSettings, A::Error> {
        let mut earlier = Vec::new();
        while let Some(key) = rest.next_key::<String>()? {
            if key == "type" {
                let name = rest.next_value::<String>()?.to_lowercase();
                let variant = Variant { name: Some(name), fields: Fields { earlier, rest } };
                // The derived function, which expects `{name: fields}`.
                return ChannelSettings::deserialize(MapAccessDeserializer::new(variant));
            }
            earlier.push((key, rest.next_value()?));
        }
        Err(de::Error::missing_field("type"))
    }
}

/// A map of one entry, from the variant's name to its fields.
struct Variant<A> {
    name: Option<String>,
    fields: Fields<A>,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Variant<A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        self.name.take().map(|name| seed.deserialize(StringDeserializer::new(name))).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        seed.deserialize(MapAccessDeserializer::new(&mut self.fields))
    }
}

struct Fields<A> {
    earlier: Vec<(String, Value)>,
    rest: A,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Fields<A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        match self.earlier.last() {
            Some((key, _)) => seed.deserialize(StringDeserializer::new(key.clone())).map(Some),
            None => self.rest.next_key_seed(seed),
        }
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        match self.earlier.pop() {
            Some((key, value)) => seed
                .deserialize(value)
                .map_err(|error| de::Error::custom(format!("in `{key}`: {error}"))),
            None => self.rest.next_value_seed(seed),
        }
    }
}
