//! Values in the settings, read as people write them.

pub(crate) mod forms;
mod names;

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use serde::de::{self, Deserializer, Visitor};

pub use self::names::Names;

/// Milliseconds since the Unix epoch, or between two such times.
pub type Millis = u64;

/// The text of a file that someone has saved, without the byte order mark that editors add.
pub fn utf8_text(bytes: &[u8]) -> Result<&str, &'static str> {
    // UTF-16 with no byte order mark is valid UTF-8, but full of zeros.
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or("it is not UTF-8 text: save it as UTF-8")?;
    Ok(text.trim_start_matches('\u{feff}'))
}

/// Reads a YAML scalar of any type through `T`'s `FromStr`, so `3` and `"3"` agree.
pub fn from_scalar<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err: fmt::Display>,
{
    struct Scalar<T>(std::marker::PhantomData<T>);
    impl<T: FromStr<Err: fmt::Display>> Visitor<'_> for Scalar<T> {
        type Value = T;
        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a single value")
        }
        fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
            text.trim().parse().map_err(E::custom)
        }
        fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
            self.visit_str(&number.to_string())
        }
        fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
            self.visit_str(&number.to_string())
        }
        fn visit_f64<E: de::Error>(self, number: f64) -> Result<T, E> {
            self.visit_str(&number.to_string())
        }
    }
    deserializer.deserialize_any(Scalar(std::marker::PhantomData))
}

/// Makes a type with a `FromStr` a setting.
macro_rules! scalar_setting {
    ($name:ident, $types:expr, $example:expr) => {
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $crate::units::from_scalar(deserializer)
            }
        }
        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }
            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": $types, "examples": [$example]})
            }
        }
    };
}
pub(crate) use scalar_setting;

/// Declares an enum of fixed words, which people may write in any letter case.
///
/// Compact formats store a word by its place, so new words go last.
macro_rules! word {
    ($(#[$meta:meta])* pub enum $name:ident { $($variant:ident = $text:literal),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, schemars::JsonSchema)]
        pub enum $name { $(#[serde(rename = $text)] $variant),+ }

        impl $name {
            pub const ALL: &'static [Self] = &[$(Self::$variant),+];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $text),+ }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;
            fn from_str(text: &str) -> Result<Self, String> {
                let found = Self::ALL.iter().find(|word| word.as_str().eq_ignore_ascii_case(text));
                found.copied().ok_or_else(|| {
                    format!("`{text}` is not known here: write one of {}", [$($text),+].join(", "))
                })
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                if from.is_human_readable() {
                    return $crate::units::from_scalar(from);
                }
                let place = <u32 as serde::Deserialize>::deserialize(from)?;
                let found = Self::ALL.get(place as usize);
                found.copied().ok_or_else(|| serde::de::Error::custom("unknown word"))
            }
        }
    };
}
pub(crate) use word;

/// A length of time, such as `500ms`, `1 s` or `7d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Period(pub Millis);
scalar_setting!(Period, "string", "30s");

impl Period {
    pub fn duration(self) -> Duration {
        Duration::from_millis(self.0)
    }
}

impl FromStr for Period {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let days_are_24_hours = jiff::SpanRelativeTo::days_are_24_hours();
        let span = text.to_lowercase().parse::<jiff::Span>();
        span.and_then(|span| span.to_duration(days_are_24_hours))
            .ok()
            .and_then(|duration| Millis::try_from(duration.as_millis()).ok())
            .map(Self)
            .ok_or_else(|| {
                format!("`{text}` is not a length of time: write it like 500ms, 30s, 5m or 7d")
            })
    }
}

/// A number of bytes, such as `256MiB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub u64);
scalar_setting!(Size, ["string", "integer"], "1GiB");

impl FromStr for Size {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let size = text.parse::<bytesize::ByteSize>();
        size.map(|size| Self(size.0))
            .map_err(|_| format!("`{text}` is not a size: write it like 512KiB, 8MiB or 1GiB"))
    }
}

/// A whole number of 1 or more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Count(pub u32);
scalar_setting!(Count, ["integer", "string"], 3);

impl FromStr for Count {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let count = text.parse::<NonZeroU32>();
        count
            .map(|count| Self(count.get()))
            .map_err(|_| format!("`{text}` is not a count: write a whole number of 1 or more"))
    }
}

/// So many items in so much time, such as `1000/s` or `30/5m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    pub items: u32,
    pub per: Period,
}
scalar_setting!(Rate, "string", "1000/s");

impl Rate {
    /// How long `items` wait for this rate, when the first goes at once.
    pub fn time_for(self, items: usize) -> std::time::Duration {
        let waits = (items as u64).saturating_sub(1);
        Period(self.per.0.saturating_mul(waits) / u64::from(self.items.max(1))).duration()
    }
}

impl FromStr for Rate {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = text.split_once('/').and_then(|(items, per)| {
            let Count(items) = items.trim().parse().ok()?;
            let per = per.trim();
            let per: Period = per.parse().or_else(|_| format!("1{per}").parse()).ok()?;
            (per.0 > 0).then_some(Self { items, per })
        });
        parsed.ok_or_else(|| format!("`{text}` is not a rate: write it like 1000/s or 30/m"))
    }
}

/// A host's name or address, and a port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address(Arc<str>);
scalar_setting!(Address, "string", "127.0.0.1:20880");

impl Address {
    pub fn loopback(port: u16) -> Self {
        Self(format!("127.0.0.1:{port}").into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn shared_text(&self) -> Arc<str> {
        self.0.clone()
    }

    /// An IPv6 address comes without its brackets.
    pub fn host(&self) -> &str {
        self.0.rsplit_once(':').map_or("", |(host, _)| host).trim_matches(['[', ']'])
    }

    pub fn port(&self) -> u16 {
        self.0.rsplit_once(':').and_then(|(_, port)| port.parse().ok()).unwrap_or_default()
    }
}

impl From<std::net::SocketAddr> for Address {
    fn from(address: std::net::SocketAddr) -> Self {
        Self(address.to_string().into())
    }
}

impl FromStr for Address {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse::<http::uri::Authority>() {
            Ok(parts) if parts.port().is_some() && !parts.host().is_empty() => {
                Ok(Self(text.into()))
            }
            _ => Err(format!("`{text}` is not an address: write HOST:PORT, like 127.0.0.1:20880")),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Text that must never reach a log, a page or an error message.
#[derive(Clone, PartialEq, Eq, schemars::JsonSchema)]
pub struct Secret(String);

// Read as text, so that a secret that looks like a number keeps its digits.
impl<'de> serde::Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        String::deserialize(from)?.trim().parse().map_err(de::Error::custom)
    }
}

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl FromStr for Secret {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "" => Err("this value is empty: fill it in, or remove its key"),
            _ => Ok(Self(text.to_owned())),
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("***")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_read_as_people_write_them() {
        for text in ["1s", "1 s", "1000ms", "1S", "1 second"] {
            assert_eq!(text.parse(), Ok(Period(1000)), "{text}");
        }
        assert_eq!("7d".parse(), Ok(Period(7 * 86_400_000)));
        for text in ["30", "-1s", "soon", "1 month"] {
            assert!(text.parse::<Period>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_secret_keeps_its_digits() {
        for text in ["012345", "1e5", "1.50", "0x1F"] {
            assert_eq!(serde_saphyr::from_str::<Secret>(text).unwrap().expose(), text);
        }
    }

    #[test]
    fn rates_name_their_period() {
        assert_eq!("1000/s".parse(), Ok(Rate { items: 1000, per: Period(1000) }));
        assert_eq!("30 / 5m".parse(), Ok(Rate { items: 30, per: Period(300_000) }));
        for text in ["1000", "0/s", "5/0s"] {
            assert!(text.parse::<Rate>().is_err(), "{text}");
        }
    }
}
