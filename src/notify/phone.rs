//! Phone numbers, as people and YAML write them.

use std::str::FromStr;

use crate::units::scalar_setting;

/// A phone number, such as `+86 138-0013-8000`.
// Digits only: YAML reads an unquoted +15005550006 as a number, which loses the sign.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Phone(pub String);
scalar_setting!(Phone, ["string", "integer"], "+15005550006");

impl FromStr for Phone {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text.strip_prefix('+').unwrap_or(text).replace([' ', '-', '(', ')'], "");
        let is_number = digits.bytes().all(|byte| byte.is_ascii_digit());
        if is_number && (7..=15).contains(&digits.len()) && !digits.starts_with('0') {
            Ok(Self(digits))
        } else {
            Err(format!("`{text}` is not a phone number: write it like +8613800138000"))
        }
    }
}
