//! Reads the forms that Jackson writes by default for bytes and for the classes of `java.time`.

use base64::prelude::{BASE64_STANDARD, Engine};
use bigdecimal::{BigDecimal, ToPrimitive};
use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};

use crate::tree::{Encoding, Node, NodeId, Str, Tree};

const NANOS_PER_SECOND: i64 = 1_000_000_000;
/// From the year to the nanosecond.
const PARTS_MAX: usize = 7;

/// A list that may hold the parts of a date or a time.
#[derive(Clone, Copy)]
pub(super) struct Parts<'a> {
    pub tree: &'a Tree,
    pub list: NodeId,
}

impl Parts<'_> {
    /// `[2024, 2, 29]`
    pub fn date(self) -> Option<Date> {
        let ([year, month, day, ..], 3) = self.numbers()? else { return None };
        date([year, month, day])
    }

    /// `[12, 30]`, and perhaps the second and the nanosecond.
    pub fn time(self) -> Option<Time> {
        let ([hour, minute, second, nano, ..], 2..=4) = self.numbers()? else { return None };
        time([hour, minute, second, nano])
    }

    /// A date's parts, and then a time's.
    pub fn date_time(self) -> Option<DateTime> {
        let ([year, month, day, rest @ ..], 5..) = self.numbers()? else { return None };
        Some(date([year, month, day])?.to_datetime(time(rest)?))
    }

    /// True of an impossible time too, which must be refused where B wants a time.
    pub fn may_be_time(self) -> bool {
        let first = self.tree.elements(self.list).first();
        first.is_some_and(|&first| matches!(self.tree.node(first), Node::Numeral(_)))
    }

    /// For an error. It has one element more than any time, at most.
    pub fn shown(self) -> String {
        let elements = self.tree.elements(self.list).iter().take(PARTS_MAX + 1);
        let texts: Vec<_> = elements.map(|&id| self.tree.text(id).unwrap_or("…".into())).collect();
        format!("[{}]", texts.join(", "))
    }

    /// The numbers with zeros after them, and their count.
    fn numbers(self) -> Option<([i32; PARTS_MAX], usize)> {
        let elements = self.tree.elements(self.list);
        let mut numbers = [0; PARTS_MAX];
        for (index, &element) in elements.iter().enumerate() {
            let Node::Numeral(span) = *self.tree.node(element) else { return None };
            *numbers.get_mut(index)? = self.tree.name(span).parse().ok()?;
        }
        Some((numbers, elements.len()))
    }
}

fn date([year, month, day]: [i32; 3]) -> Option<Date> {
    Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()
}

fn time([hour, minute, second, nano]: [i32; 4]) -> Option<Time> {
    Time::new(hour.try_into().ok()?, minute.try_into().ok()?, second.try_into().ok()?, nano).ok()
}

/// Seconds since 1970, with a fraction. A number with none may as well count milliseconds.
pub(super) fn instant(digits: &str) -> Option<Timestamp> {
    let seconds: BigDecimal = digits.parse().ok()?;
    let nanos = &seconds * BigDecimal::from(NANOS_PER_SECOND);
    // Jackson's releases differ on whether -1.25 is before or after -1.
    let is_ambiguous = digits.starts_with('-') && !seconds.is_integer();
    if seconds.fractional_digit_count() <= 0 || is_ambiguous || !nanos.is_integer() {
        return None;
    }
    let nanos = nanos.to_i128()?;
    let range = Timestamp::MIN.as_nanosecond()..=Timestamp::MAX.as_nanosecond();
    range.contains(&nanos).then(|| Timestamp::from_nanosecond(nanos).ok())?
}

/// Base64 with its padding.
pub(super) fn bytes(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text).ok()
}

/// Cheaper than [`bytes`], and true of every text that it reads.
pub(super) fn may_be_bytes(text: Str) -> bool {
    let is_letter = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte);
    text.bytes.len().is_multiple_of(4)
        && match text.encoding {
            Encoding::Ascii => text.bytes.iter().copied().all(is_letter),
            _ => text.units().all(|unit| u8::try_from(unit).is_ok_and(is_letter)),
        }
}
