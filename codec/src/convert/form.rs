//! The Java values that a JSON string, number or list of numbers can be sent as.

use std::borrow::Cow;

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use super::BadCall;
use super::jackson::{self, Parts};
use crate::hessian::Stream;
use crate::tree::{Encoding, Str};

macro_rules! handle {
    ($class:literal) => {
        concat!("com.alibaba.com.caucho.hessian.io.java8.", $class, "Handle")
    };
}

pub(super) const STRING: &str = "java.lang.String";
pub(super) const BOOLEAN: &str = "java.lang.Boolean";
pub(super) const LIST: &str = "java.util.ArrayList";
const BYTES: &str = "[B";
const DATE: &str = "java.util.Date";
const TIMESTAMP: &str = "java.sql.Timestamp";
const SQL_DATE: &str = "java.sql.Date";
const BIG_DECIMAL: &str = "java.math.BigDecimal";
const UUID: &str = "java.util.UUID";
/// Hessian2 reads a time with a larger offset as null.
const OFFSET_SECONDS_MAX: i32 = 18 * 3600;

/// The class that a [`Scalar`] is sent as.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Text,
    Boolean,
    Date,
    Timestamp,
    SqlDate,
    Instant,
    OffsetDateTime,
    ZonedDateTime,
    Uuid,
    Bytes,
    LocalDate,
    LocalTime,
    LocalDateTime,
}

/// The type of a collection's elements, or of a parameter that the route's `types` give.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Declared {
    /// B parses a text into it, as it does for a field.
    Parsed,
    /// B keeps any value as it is.
    Kept,
    /// No other form is right.
    Exact(Form),
}

impl Declared {
    pub fn of_class(name: &str) -> Self {
        match name {
            "java.lang.Object" | "java.io.Serializable" => Self::Kept,
            "boolean" | BOOLEAN => Self::Exact(Form::Boolean),
            _ => {
                let mut forms = Form::DATES.into_iter().chain(Form::OTHERS).chain(Form::LOCALS);
                forms.find(|form| form.class() == name).map_or(Self::Parsed, Self::Exact)
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Scalar<'a> {
    Text(Str<'a>),
    /// As it was written.
    Number(&'a str),
    /// A list, which is one value if B wants one of [`Form::LOCALS`].
    Parts(Parts<'a>),
}

pub(super) enum Java<'a> {
    Text(Str<'a>),
    /// The only text that Dubbo reads as a date, in B's time zone.
    DateText(String),
    /// A stand-in that Dubbo refuses as a date. A probe must follow it, so that no method gets it.
    Doubted(String),
    Bool(bool),
    Int(i32),
    Long(i64),
    Decimal(&'a str),
    /// A class, and milliseconds since 1970.
    Date(&'static str, i64),
    Instant(jiff::Timestamp),
    OffsetDateTime(DateTime, Offset),
    ZonedDateTime(DateTime, Offset),
    Uuid(Str<'a>),
    Bytes(Vec<u8>),
    LocalDate(Date),
    LocalTime(Time),
    LocalDateTime(DateTime),
    /// A list that stays one. It is written element by element, and not from here.
    List,
}

impl Form {
    /// The classes that Dubbo tries to read a text as a date for.
    pub const DATES: [Self; 3] = [Self::Date, Self::Timestamp, Self::SqlDate];
    pub const OTHERS: [Self; 6] = [
        Self::Text,
        Self::Instant,
        Self::OffsetDateTime,
        Self::ZonedDateTime,
        Self::Uuid,
        Self::Bytes,
    ];
    /// The classes that a list of numbers may stand for. Dubbo parses a text into them itself.
    pub const LOCALS: [Self; 3] = [Self::LocalDate, Self::LocalTime, Self::LocalDateTime];

    pub fn class(self) -> &'static str {
        match self {
            Self::Text => STRING,
            Self::Boolean => BOOLEAN,
            Self::Date => DATE,
            Self::Timestamp => TIMESTAMP,
            Self::SqlDate => SQL_DATE,
            Self::Instant => "java.time.Instant",
            Self::OffsetDateTime => "java.time.OffsetDateTime",
            Self::ZonedDateTime => "java.time.ZonedDateTime",
            Self::Uuid => UUID,
            Self::Bytes => BYTES,
            Self::LocalDate => "java.time.LocalDate",
            Self::LocalTime => "java.time.LocalTime",
            Self::LocalDateTime => "java.time.LocalDateTime",
        }
    }
}

impl<'a> Scalar<'a> {
    /// The form that a value has until B asks for another.
    ///
    /// Dubbo cuts a number down to the declared type in silence, but parses a text exactly or
    /// refuses it. So a number goes as text unless every type holds it. Where `is_untyped`, B would
    /// keep the text, so a number stays one.
    pub fn plain(self, is_untyped: bool) -> Java<'a> {
        let Self::Number(digits) = self else { return self.as_text() };
        if is_untyped {
            return match digits.parse::<i64>() {
                Ok(whole) => i32::try_from(whole).map_or(Java::Long(whole), Java::Int),
                Err(_) => Java::Decimal(digits),
            };
        }
        // As text, 1 would be false. As an `Integer`, Dubbo 2.7 would make a decimal of 1.0.
        if digits.parse::<i8>().is_ok() { Java::Decimal(digits) } else { self.as_text() }
    }

    fn as_text(self) -> Java<'a> {
        Java::Text(self.written())
    }

    fn written(self) -> Str<'a> {
        match self {
            Self::Text(text) => text,
            Self::Number(digits) => digits.into(),
            Self::Parts(_) => "".into(),
        }
    }

    /// The error for a value that has no such form.
    pub fn unfit(self, form: Form) -> BadCall {
        let value = match self {
            Self::Parts(parts) => parts.shown(),
            _ => self.written().text().into(),
        };
        BadCall::Unfit { class: form.class(), value }
    }

    /// Whether it may have to go as another class: a number, or a text like a date or a UUID.
    pub fn has_other_forms(self) -> bool {
        let Self::Text(text) = self else { return true };
        let is_dash = |index: usize| match text.encoding {
            Encoding::Ascii => text.bytes.get(index) == Some(&b'-'),
            _ => text.units().nth(index) == Some(b'-'.into()),
        };
        is_dash(4) && is_dash(7) || is_dash(8) && is_dash(13)
    }

    /// The stand-in for a text that Dubbo would misread as a date: it takes 29-02-2024 for a day in
    /// the year 34, rolls February 30 over, and ignores whatever follows the seconds.
    pub fn doubted(self) -> Option<Java<'a>> {
        let Self::Text(text) = self else { return None };
        if !text.bytes.contains(&b':') || !passes_for_date(text) {
            return None;
        }
        let text = text.text();
        let time = DateTime::strptime("%Y-%m-%d %H:%M:%S", &*text);
        let is_exact = time.ok().and_then(date_text).is_some_and(|exact| exact == text);
        (!is_exact).then(|| Java::Doubted(text.replace(' ', "T")))
    }

    /// None if that form cannot hold the value exactly.
    pub fn in_form(self, form: Form) -> Option<Java<'a>> {
        if let Self::Parts(parts) = self {
            return match form {
                Form::LocalDate => parts.date().map(Java::LocalDate),
                Form::LocalTime => parts.time().map(Java::LocalTime),
                Form::LocalDateTime => parts.date_time().map(Java::LocalDateTime),
                _ => None,
            };
        }
        match form {
            Form::Text => Some(self.as_text()),
            Form::Boolean => match &*self.written().text().to_ascii_lowercase() {
                "true" | "1" => Some(Java::Bool(true)),
                "false" | "0" => Some(Java::Bool(false)),
                _ => None,
            },
            Form::Date => self.as_date(DATE),
            Form::Timestamp => self.as_date(TIMESTAMP),
            Form::SqlDate => self.as_date(SQL_DATE),
            Form::Instant => {
                let (time, offset) = self.as_time()?;
                offset?.to_timestamp(time).ok().map(Java::Instant)
            }
            Form::OffsetDateTime | Form::ZonedDateTime => {
                let (time, offset) = self.as_time()?;
                let is_zoned = form == Form::ZonedDateTime;
                let java = if is_zoned { Java::ZonedDateTime } else { Java::OffsetDateTime };
                Some(java(time, offset?))
            }
            Form::Uuid => is_uuid(&self.as_str()?).then(|| Java::Uuid(self.written())),
            Form::Bytes => jackson::bytes(&self.as_str()?).map(Java::Bytes),
            Form::LocalDate | Form::LocalTime | Form::LocalDateTime => {
                matches!(self, Self::Text(_)).then(|| self.as_text())
            }
        }
    }

    fn as_str(self) -> Option<Cow<'a, str>> {
        let Self::Text(text) = self else { return None };
        text.exact()
    }

    fn as_date(self, class: &'static str) -> Option<Java<'a>> {
        if let Self::Number(millis) = self {
            return Some(Java::Date(class, millis.parse().ok()?));
        }
        match self.as_time()? {
            (time, Some(offset)) if time.subsec_nanosecond() % 1_000_000 == 0 => {
                Some(Java::Date(class, offset.to_timestamp(time).ok()?.as_millisecond()))
            }
            (time, None) => date_text(time).map(Java::DateText),
            _ => None,
        }
    }

    /// ISO 8601, in which a date alone is its midnight, or seconds since 1970.
    fn as_time(self) -> Option<(DateTime, Option<Offset>)> {
        if let Self::Number(seconds) = self {
            return Some((Offset::UTC.to_datetime(jackson::instant(seconds)?), Some(Offset::UTC)));
        }
        let text = self.as_str()?;
        // The parser reads a leap second as the one before it, and eight digits as a date.
        let is_exact = !text.contains(":60") && text.as_bytes().get(4) == Some(&b'-');
        let pieces = Pieces::parse(&*text).ok().filter(|_| is_exact)?;
        let offset = pieces.to_numeric_offset();
        // Hessian2 reads a time in a zone that B does not know as null.
        if pieces.time_zone_annotation().is_some()
            || offset.is_some_and(|offset| offset.seconds().abs() > OFFSET_SECONDS_MAX)
        {
            return None;
        }
        Some((pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight())), offset))
    }
}

/// Whether Dubbo may read the text as `n-n-n n:n:n`. Java lets each number have blanks before it, a
/// sign, an exponent, and the digits of any script.
fn passes_for_date(text: Str) -> bool {
    let mut signs = "-- ::";
    for letter in text.chars().map_while(Result::ok) {
        match signs.strip_prefix(letter) {
            Some("") => return true,
            Some(rest) => signs = rest,
            None if letter.is_numeric() || " \t-E".contains(letter) => {}
            None => return false,
        }
    }
    false
}

fn date_text(time: DateTime) -> Option<String> {
    let is_held = time.subsec_nanosecond() == 0 && time.year() > 0;
    is_held.then(|| format!("{} {}", time.date(), time.time()))
}

fn is_uuid(text: &str) -> bool {
    let is_hex = |part: &str| part.bytes().all(|byte| byte.is_ascii_hexdigit());
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && text.split('-').all(is_hex)
}

impl Java<'_> {
    /// As B's errors name it.
    pub fn class(&self) -> &'static str {
        match self {
            Self::Text(_) | Self::DateText(_) | Self::Doubted(_) => STRING,
            Self::Bool(_) => BOOLEAN,
            Self::Int(_) => "java.lang.Integer",
            Self::Long(_) => "java.lang.Long",
            Self::Decimal(_) => BIG_DECIMAL,
            Self::Date(class, _) => class,
            Self::Instant(_) => Form::Instant.class(),
            Self::OffsetDateTime(..) => Form::OffsetDateTime.class(),
            Self::ZonedDateTime(..) => Form::ZonedDateTime.class(),
            Self::Uuid(_) => UUID,
            Self::Bytes(_) => BYTES,
            Self::LocalDate(_) => Form::LocalDate.class(),
            Self::LocalTime(_) => Form::LocalTime.class(),
            Self::LocalDateTime(_) => Form::LocalDateTime.class(),
            Self::List => LIST,
        }
    }

    pub fn write(&self, stream: &mut Stream) {
        match *self {
            Self::Text(text) => stream.text(text),
            Self::DateText(ref text) | Self::Doubted(ref text) => stream.text(text.as_str()),
            Self::Bool(value) => stream.bool(value),
            Self::Int(value) => stream.int(value),
            Self::Long(value) => stream.long(value),
            Self::Decimal(digits) => {
                stream.start_object(BIG_DECIMAL, &["value"]);
                stream.text(digits);
            }
            Self::Uuid(text) => {
                stream.start_object(UUID, &["value"]);
                stream.text(text);
            }
            Self::Date(class, millis) => {
                if class != DATE {
                    stream.start_object(class, &["value"]);
                }
                stream.date(millis);
            }
            Self::Instant(instant) => {
                // Java counts the nanoseconds forwards, also before 1970.
                let nanos = instant.as_nanosecond();
                stream.start_object(handle!("Instant"), &["seconds", "nanos"]);
                stream.long(nanos.div_euclid(1_000_000_000) as i64);
                stream.int(nanos.rem_euclid(1_000_000_000) as i32);
            }
            Self::OffsetDateTime(time, offset) => {
                stream.start_object(handle!("OffsetDateTime"), &["dateTime", "offset"]);
                write_time_and_offset(time, offset, stream);
            }
            Self::ZonedDateTime(time, offset) => {
                stream.start_object(handle!("ZonedDateTime"), &["dateTime", "offset", "zoneId"]);
                write_time_and_offset(time, offset, stream);
                stream.text(offset.to_string().as_str());
            }
            Self::Bytes(ref bytes) => stream.bytes(bytes),
            Self::LocalDate(date) => write_date(date, stream),
            Self::LocalTime(time) => write_time(time, stream),
            Self::LocalDateTime(time) => write_date_time(time, stream),
            Self::List => {}
        }
    }
}

fn write_time_and_offset(time: DateTime, offset: Offset, stream: &mut Stream) {
    write_date_time(time, stream);
    stream.start_object(handle!("ZoneOffset"), &["seconds"]);
    stream.int(offset.seconds());
}

fn write_date_time(time: DateTime, stream: &mut Stream) {
    stream.start_object(handle!("LocalDateTime"), &["date", "time"]);
    write_date(time.date(), stream);
    write_time(time.time(), stream);
}

fn write_date(date: Date, stream: &mut Stream) {
    stream.start_object(handle!("LocalDate"), &["year", "month", "day"]);
    stream.int(date.year());
    stream.int(date.month());
    stream.int(date.day());
}

fn write_time(time: Time, stream: &mut Stream) {
    stream.start_object(handle!("LocalTime"), &["hour", "minute", "second", "nano"]);
    stream.int(time.hour());
    stream.int(time.minute());
    stream.int(time.second());
    stream.int(time.subsec_nanosecond());
}
