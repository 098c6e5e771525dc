//! The questions that a request asks B, and how to read B's answers.
//!
//! A *probe* is a value that B always fails to convert, with an error that repeats its label. So a
//! call in which B reads a probe never runs.
//!
//! - A list or an object whose values depend on the answer starts with a probe that names its
//!   place. In an object its key is null: a bean skips that entry, and a `Map` fails on it.
//! - The next request asks for the type of that collection's elements.
//! - A probe right after a value tells whether B had failed by then.

use super::form::{Declared, Form};
use super::place::Place;
use crate::hessian::Stream;

/// Every label starts so.
pub(super) const ASKS: &str = "Backorder asks";
/// The collection's place follows, in hexadecimal.
const COLLECTION_LABEL: &str = "Backorder asks whether this is a collection, and will call again: ";
const STOP_LABEL: &str = "Backorder asks which value was refused, and will call again";
const ELEMENTS_LABEL: &str = "Backorder asks what this collection holds, and will call again";
/// Where a bean fails on an empty key.
pub(super) const EMPTY_KEY_FRAME: &str = "PojoUtils.getSetterMethod";
/// How B fails to fill an array or a primitive as a bean. The name of the class follows.
pub(super) const NO_CONSTRUCTOR: &str = "Illegal constructor: ";

/// What B's error holds when it fails to fill each class as a bean. In a collection, Dubbo lets a
/// value of any other class stand for these. The first that is found counts.
const SIGNS: [(&str, Declared); 13] = [
    ("Illegal constructor: [B", Declared::Exact(Form::Bytes)),
    // Any other array, whose name may hold one of the names below.
    ("Illegal constructor: [", Declared::Parsed),
    ("java.lang.String.hash", Declared::Exact(Form::Text)),
    ("java.sql.Timestamp.", Declared::Exact(Form::Timestamp)),
    ("java.sql.Date.setHours", Declared::Exact(Form::SqlDate)),
    ("java.time.Instant", Declared::Exact(Form::Instant)),
    ("java.time.OffsetDateTime", Declared::Exact(Form::OffsetDateTime)),
    ("java.time.ZonedDateTime", Declared::Exact(Form::ZonedDateTime)),
    ("java.time.LocalDateTime", Declared::Exact(Form::LocalDateTime)),
    ("java.time.LocalDate", Declared::Exact(Form::LocalDate)),
    ("java.time.LocalTime", Declared::Exact(Form::LocalTime)),
    ("java.util.UUID", Declared::Exact(Form::Uuid)),
    // An abstract class, such as `Number`.
    ("java.lang.InstantiationException", Declared::Kept),
];

/// A `Date` whose time is no number. Every release allows that class, whatever type is declared.
fn write(label: &str, stream: &mut Stream) {
    stream.start_map();
    for text in ["class", "java.util.Date", "time", label] {
        stream.text(text);
    }
    stream.end_map();
}

pub(super) fn write_stop(stream: &mut Stream) {
    write(STOP_LABEL, stream);
}

pub(super) fn is_stop(error: &str) -> bool {
    error.contains(STOP_LABEL) || error.contains(EMPTY_KEY_FRAME)
}

pub(super) fn write_collection(place: Place, stream: &mut Stream) {
    let mut label = [0; COLLECTION_LABEL.len() + 2 * size_of::<Place>()];
    let (words, digits) = label.split_at_mut(COLLECTION_LABEL.len());
    words.copy_from_slice(COLLECTION_LABEL.as_bytes());
    _ = hex::encode_to_slice(place.to_be_bytes(), digits);
    write(str::from_utf8(&label).unwrap_or_default(), stream);
}

pub(super) fn collection_in(message: &str) -> Option<Place> {
    let (place, _) = message.split_once(COLLECTION_LABEL)?.1.split_once('"')?;
    Place::from_str_radix(place, 16).ok()
}

/// The elements that ask for their own type. B fails on the first if that type is in [`SIGNS`], and
/// on the second if it parses texts.
const ELEMENTS: [fn(&mut Stream); 3] =
    [write_private_fields, |stream| stream.text(ELEMENTS_LABEL), write_stop];

pub(super) fn write_asking_list(stream: &mut Stream) {
    stream.start_list(ELEMENTS.len());
    ELEMENTS.iter().for_each(|write| write(stream));
}

pub(super) fn write_asking_map(stream: &mut Stream) {
    stream.start_ordered_map();
    // Dubbo converts none of these keys, so they suit any `Map`.
    for (key, write) in [None, Some(false), Some(true)].into_iter().zip(ELEMENTS) {
        match key {
            Some(key) => stream.bool(key),
            None => stream.null(),
        }
        write(stream);
    }
    stream.end_map();
}

/// A value that does not fit, for a field or a setter of each class in [`SIGNS`].
fn write_private_fields(stream: &mut Stream) {
    stream.start_ordered_map();
    for setter in ["nanos", "hours"] {
        stream.text(setter);
        stream.int(-1);
    }
    for field in ["hash", "seconds", "dateTime", "nano", "mostSigBits"] {
        stream.text(field);
        stream.bool(true);
    }
    stream.end_map();
}

/// Whether the asking list went to a `byte[]`.
pub(super) fn is_byte_array(error: &str) -> bool {
    let class = error.lines().next().and_then(|message| message.split_once(NO_CONSTRUCTOR));
    class.is_some_and(|(_, class)| class == "byte")
}

/// `error` is B's answer to the asking elements, with its stack trace.
pub(super) fn elements_in(error: &str) -> Declared {
    if error.contains(STOP_LABEL) {
        return Declared::Kept;
    }
    let found = SIGNS.iter().find(|(sign, _)| error.contains(sign));
    found.map_or(Declared::Parsed, |(_, declared)| *declared)
}
