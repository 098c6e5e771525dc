//! The canonical text of a scalar.

use std::borrow::Cow;
use std::fmt::Write;

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::{BigInt, Sign};

use super::{Container, Encoding, Format, Layout, Node, NodeId, Str, Time, TimeForm, Tree, Width};
use crate::limits::NUMBER_LEN_MAX;

const HESSIAN_PACKAGE: &str = "com.alibaba.com.caucho.hessian.io.";

impl Tree {
    /// The text that a scalar is compared by. `None` for null, a list, a map or an ordinary object.
    ///
    /// `Integer` 7, `Long` 7, `Double` 7.0 and `"7"` are all `7`. An enum is its name, except that JSONB
    /// sends an enum field as its ordinal. A `BigDecimal` keeps its scale and a JSON number is as it
    /// was written. A `Date` is milliseconds since 1970, local dates and times are ISO 8601, a UUID
    /// has its usual form and other binary data is hexadecimal.
    ///
    /// Strings are borrowed where they can be. In a loop over numbers use [`Self::write_text`].
    pub fn text(&self, id: NodeId) -> Option<Cow<'_, str>> {
        if let Some(text) = self.string(self.unwrapped(id)).and_then(Str::borrowed) {
            return Some(text.into());
        }
        let mut text = String::new();
        self.write_text(id, &mut text).then_some(text.into())
    }

    /// Appends the [`text`](Self::text) of a node to `out`. False, with nothing written, if it has none.
    pub fn write_text(&self, id: NodeId, out: &mut String) -> bool {
        let id = self.unwrapped(id);
        match *self.node(id) {
            Node::Null | Node::Absent(_) | Node::Dangling(_) => return false,
            Node::Container(container) => {
                return self.write_composite(id, container, out).is_some();
            }
            Node::Text(encoding, span) => Str { encoding, bytes: self.bytes(span) }.write_text(out),
            Node::Symbol(span) | Node::Numeral(span) => out.push_str(self.name(span)),
            Node::Bool(value) => out.push_str(if value { "true" } else { "false" }),
            Node::Int(Width::Char, unit) => {
                Str { encoding: Encoding::Utf16Be, bytes: &(unit as u16).to_be_bytes() }
                    .write_text(out);
            }
            Node::Int(Width::UnsignedLong, bits) => {
                out.push_str(itoa::Buffer::new().format(bits as u64))
            }
            Node::Int(_, value) | Node::Date(value) => {
                out.push_str(itoa::Buffer::new().format(value))
            }
            Node::Float(value) => _ = write!(out, "{value}"),
            Node::Double(value) => _ = write!(out, "{value}"),
            Node::Decimal(scale, unscaled) => write_decimal(unscaled.into(), scale, out),
            Node::BigDecimal(scale, span) => {
                write_decimal(BigInt::from_signed_bytes_be(self.bytes(span)), scale, out)
            }
            Node::BigInteger(span) => {
                write_decimal(BigInt::from_signed_bytes_be(self.bytes(span)), 0, out)
            }
            Node::Binary(span) => match self.bytes(span).try_into() {
                // JSONB writes a UUID and 16 bytes alike.
                Ok(uuid) if self.format == Format::Jsonb => {
                    write_uuid(u128::from_be_bytes(uuid), out)
                }
                _ => out.push_str(&hex::encode(self.bytes(span))),
            },
            Node::Instant(nanos, seconds) => _ = write!(out, "{seconds}.{nanos:09}"),
            Node::Time(time) => write_time(time, out),
            Node::Enum(class, number) => {
                match self.fields_of(class).iter().find(|name| name.number == number) {
                    Some(constant) => out.push_str(self.name(constant.span)),
                    None => out.push_str(itoa::Buffer::new().format(number)),
                }
            }
        }
        true
    }

    /// A string exactly as it is, for taking it apart and putting it together again. `None` for
    /// anything else, and for a string with half a surrogate pair.
    pub fn as_str(&self, id: NodeId) -> Option<Cow<'_, str>> {
        self.string(id)?.exact()
    }

    /// An integer, or a string that holds one.
    pub fn as_i64(&self, id: NodeId) -> Option<i64> {
        match *self.node(id) {
            Node::Int(Width::Int | Width::Long, value) => Some(value),
            _ => self.text(id)?.parse().ok(),
        }
    }

    /// A string, if its bytes in the message are its [`text`](Self::text).
    #[inline]
    pub fn plain_str(&self, id: NodeId) -> Option<&str> {
        self.string(id)?.borrowed()
    }

    #[inline]
    pub(crate) fn string(&self, id: NodeId) -> Option<Str<'_>> {
        match *self.node(id) {
            Node::Text(encoding, span) => Some(Str { encoding, bytes: self.bytes(span) }),
            Node::Symbol(span) => Some(Str { encoding: Encoding::Utf8, bytes: self.bytes(span) }),
            _ => None,
        }
    }

    /// The scalar that an enum, a `BigDecimal` or the like is wrapped around, or else the node itself.
    #[inline]
    pub(super) fn unwrapped(&self, id: NodeId) -> NodeId {
        let Some(container) = self.container(id) else { return id };
        let &[inner] = self.slots(container) else { return id };
        let wraps = match (container.layout, self.fields_of(container.class)) {
            (Layout::Boxed, _) => true,
            (Layout::Instance, [only]) => match self.bytes(only.span) {
                b"name" => self.string(inner).is_some(),
                b"value" => {
                    self.container(inner).is_none()
                        && self.class_name(id).is_some_and(|name| {
                            name.starts_with("java.") || name.starts_with(HESSIAN_PACKAGE)
                        })
                }
                _ => false,
            },
            _ => false,
        };
        if wraps { inner } else { id }
    }

    /// Scalars that travel as several values.
    fn write_composite(&self, id: NodeId, container: Container, out: &mut String) -> Option<()> {
        if let (Layout::Zoned, &[time, zone]) = (container.layout, self.slots(container)) {
            let zone = self.as_str(zone)?;
            let Node::Time(time) = *self.node(time) else { return None };
            write_time(time, out);
            return write!(out, "[{zone}]").ok();
        }
        let class = self.class(container.class).filter(|_| container.layout == Layout::Instance)?;
        let name = self.name(class.name);
        let time = |form, date, (clock, nanos)| Time { form, date, clock, nanos };
        match name.strip_prefix(HESSIAN_PACKAGE).unwrap_or(name) {
            "java.math.BigInteger" => write_decimal(self.big_integer(id)?, 0, out),
            "java.util.UUID" => {
                let half = |name| self.int_field(id, name).map(|bits| u128::from(bits as u64));
                write_uuid(half("mostSigBits")? << 64 | half("leastSigBits")?, out);
            }
            "java8.InstantHandle" => {
                write!(
                    out,
                    "{}.{:09}",
                    self.int_field(id, "seconds")?,
                    self.int_field(id, "nanos")?
                )
                .ok()?;
            }
            "java8.LocalDateHandle" => {
                write_time(time(TimeForm::Date, self.date(id)?, ([0; 3], 0)), out)
            }
            "java8.LocalTimeHandle" => {
                write_time(time(TimeForm::Clock, [0; 4], self.clock(id)?), out)
            }
            "java8.LocalDateTimeHandle" => {
                let date = self.field(id, "date").node()?;
                let clock = self.field(id, "time").node()?;
                write_time(time(TimeForm::Both, self.date(date)?, self.clock(clock)?), out);
            }
            _ => return None,
        }
        Some(())
    }

    fn int(&self, id: NodeId) -> Option<i64> {
        if let Node::Int(_, value) = *self.node(id) { Some(value) } else { None }
    }

    fn int_field(&self, id: NodeId, name: &str) -> Option<i64> {
        self.int(self.field(id, name).node()?)
    }

    fn date(&self, id: NodeId) -> Option<[u8; 4]> {
        let [high, low] = i16::try_from(self.int_field(id, "year")?).ok()?.to_be_bytes();
        Some([high, low, self.int_field(id, "month")? as u8, self.int_field(id, "day")? as u8])
    }

    fn clock(&self, id: NodeId) -> Option<([u8; 3], u32)> {
        let part = |name| self.int_field(id, name);
        Some((
            [part("hour")? as u8, part("minute")? as u8, part("second")? as u8],
            part("nano")? as u32,
        ))
    }

    fn big_integer(&self, id: NodeId) -> Option<BigInt> {
        let words = self.elements(self.field(id, "mag").node()?);
        if words.len() * 4 > NUMBER_LEN_MAX {
            return None;
        }
        let words = words
            .iter()
            .rev()
            .map(|&word| self.int(word).map(|word| word as u32))
            .collect::<Option<_>>()?;
        Some(BigInt::new(
            if self.int_field(id, "signum")? < 0 { Sign::Minus } else { Sign::Plus },
            words,
        ))
    }
}

/// As `BigDecimal.toString`, which is what Hessian2 sends.
fn write_decimal(unscaled: BigInt, scale: i32, out: &mut String) {
    let number = BigDecimal::new(unscaled, scale.into());
    let exponent = number.digits() as i64 - 1 - i64::from(scale);
    if scale >= 0 && exponent >= -6 {
        _ = number.write_plain_string(out);
    } else {
        let (unscaled, _) = number.as_bigint_and_scale();
        _ = BigDecimal::new(unscaled.into_owned(), number.digits() as i64 - 1)
            .write_plain_string(out);
        _ = write!(out, "E{exponent:+}");
    }
}

pub(crate) fn write_uuid(bits: u128, out: &mut String) {
    let part = |shift: u32| (bits >> shift) as u16;
    let node = bits as u64 & 0xffff_ffff_ffff;
    _ = write!(
        out,
        "{:08x}-{:04x}-{:04x}-{:04x}-{node:012x}",
        bits >> 96,
        part(80),
        part(64),
        part(48)
    );
}

fn write_time(time: Time, out: &mut String) {
    let Time { form, date: [high, low, month, day], clock: [hour, minute, second], nanos } = time;
    if form != TimeForm::Clock {
        _ = write!(out, "{:04}-{month:02}-{day:02}", i16::from_be_bytes([high, low]));
    }
    if form == TimeForm::Both {
        out.push('T');
    }
    if form != TimeForm::Date {
        _ = write!(out, "{hour:02}:{minute:02}:{second:02}");
    }
    if nanos != 0 {
        _ = write!(out, ".{nanos:09}");
    }
}
