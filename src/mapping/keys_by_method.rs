//! The `key_for` setting: methods of one route that have their key in different places.

use serde::de::MapAccess;

use super::path::Path;
use super::settings::Paths;
use crate::units::Names;
use crate::units::forms::{Forms, setting_in_forms};

/// Methods, each with the parts of its key. With no parts, the key is the hash of the content.
#[derive(Clone, Debug, Default)]
pub struct KeysByMethod(pub Vec<(Names, Paths)>);

impl KeysByMethod {
    /// The first entry that matches wins.
    pub(super) fn of(&self, method: &str) -> Option<&[Path]> {
        let entry = self.0.iter().find(|(names, _)| names.matches_but_for_first_letter(method));
        entry.map(|(_, parts)| &parts[..])
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().flat_map(|(_, parts)| parts.iter())
    }
}

impl Forms for KeysByMethod {
    const EXPECTED: &'static str = "a map of method to key, like `{cancel: args.0}`";

    fn from_map<'de, A: MapAccess<'de>>(mut map: A) -> Result<Self, A::Error> {
        let mut entries = Vec::new();
        while let Some((method, parts)) = map.next_entry::<String, Paths>()? {
            entries.push((Names::from_iter([method]), parts));
        }
        Ok(Self(entries))
    }
}
setting_in_forms!(KeysByMethod, |generator| {
    "type": "object",
    "additionalProperties": generator.subschema_for::<Paths>(),
});
