//! The names of the constants of enums in keys, which fastjson2 sends as ordinals.

use serde::de::MapAccess;

use super::path::Path;
use crate::units::forms::{Forms, setting_in_forms};

/// Paths, each with the constants of its enum in the order in which Java declares them.
#[derive(Clone, Debug, Default)]
pub struct Enums(pub Vec<(Path, Vec<String>)>);

impl Enums {
    /// For each of `parts` its constants, which are none if it is no enum.
    pub(super) fn of(&self, parts: &[Path]) -> Vec<&[String]> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let constants = |part| self.0.iter().find(|(path, _)| path == part).map(|it| &it.1[..]);
        parts.iter().map(|part| constants(part).unwrap_or_default()).collect()
    }
}

impl Forms for Enums {
    const EXPECTED: &'static str = "a map of path to constants, like `{item.kind: [GIFT, SALE]}`";

    fn from_map<'de, A: MapAccess<'de>>(mut map: A) -> Result<Self, A::Error> {
        let entries = std::iter::from_fn(|| map.next_entry().transpose());
        entries.collect::<Result<_, _>>().map(Self)
    }
}
setting_in_forms!(Enums, |_| {
    "type": "object",
    "additionalProperties": {"type": "array", "items": {"type": "string"}},
});
