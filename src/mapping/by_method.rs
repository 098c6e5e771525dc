//! Settings that differ between the methods of one route: `key_for`, `accept_for`, and `for` in a reply.

use std::borrow::Cow;

use backorder_codec::Request;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{DeserializeOwned, MapAccess};
use serde::{Deserialize, Deserializer};

use crate::units::Names;
use crate::units::forms::{self, Forms};

#[derive(Clone, Debug)]
pub struct ByMethod<T>(pub Vec<(Names, T)>);

impl<T> ByMethod<T> {
    /// The first entry that matches wins.
    pub(super) fn of(&self, method: &str) -> Option<&T> {
        let entry = self.0.iter().find(|(names, _)| names.matches_but_for_first_letter(method));
        entry.map(|(_, value)| value)
    }

    /// Does not read the call where there are no entries.
    pub fn of_call(&self, call: &Request) -> Option<&T> {
        self.0.first()?;
        self.of(&call.target().ok()?.method)
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.iter().map(|(_, value)| value)
    }
}

impl<T> Default for ByMethod<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: DeserializeOwned> Forms for ByMethod<T> {
    const EXPECTED: &'static str = "a map with an entry for each method, like `{cancel: …}`";

    fn from_map<'de, A: MapAccess<'de>>(mut map: A) -> Result<Self, A::Error> {
        let mut entries = Vec::new();
        while let Some((method, value)) = map.next_entry::<String, T>()? {
            entries.push((Names::from_iter([method]), value));
        }
        Ok(Self(entries))
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for ByMethod<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        forms::deserialize(deserializer)
    }
}

impl<T: JsonSchema> JsonSchema for ByMethod<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("{}ByMethod", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object", "additionalProperties": generator.subschema_for::<T>()})
    }
}
