//! Strings in the encodings that they travel in. A Java string may hold half a surrogate pair, which
//! a Rust string cannot, so they are converted only when someone looks.

use std::borrow::Cow;
use std::fmt::Write;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encoding {
    Ascii,
    /// Checked when it was read.
    Utf8,
    /// Hessian2's: each UTF-16 unit by itself, in one to three bytes.
    Cesu8,
    Latin1,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    pub fn of(text: &str) -> Self {
        if text.is_ascii() { Self::Ascii } else { Self::Utf8 }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Str<'a> {
    pub encoding: Encoding,
    pub bytes: &'a [u8],
}

impl<'a> From<&'a str> for Str<'a> {
    fn from(text: &'a str) -> Self {
        Self { encoding: Encoding::of(text), bytes: text.as_bytes() }
    }
}

impl<'a> Str<'a> {
    /// The string, if its bytes happen to be UTF-8.
    #[inline]
    pub fn borrowed(self) -> Option<&'a str> {
        match self.encoding {
            Encoding::Ascii | Encoding::Utf8 | Encoding::Cesu8 => str::from_utf8(self.bytes).ok(),
            Encoding::Latin1 | Encoding::Utf16Le | Encoding::Utf16Be => None,
        }
    }

    /// The UTF-16 units, as Java has them.
    pub fn units(self) -> impl Iterator<Item = u16> {
        let mut bytes = self.bytes.iter().copied();
        let mut low_half = None;
        std::iter::from_fn(move || {
            if low_half.is_some() {
                return low_half.take();
            }
            let first = bytes.next()?;
            let (high_bits, more) = match (self.encoding, first) {
                (Encoding::Utf16Le, _) => return Some(u16::from_le_bytes([first, bytes.next()?])),
                (Encoding::Utf16Be, _) => return Some(u16::from_be_bytes([first, bytes.next()?])),
                (Encoding::Latin1, _) | (_, ..0x80) => return Some(first.into()),
                (_, ..0xe0) => (first & 0x1f, 1),
                (_, ..0xf0) => (first & 0x0f, 2),
                _ => (first & 0x07, 3),
            };
            let point = bytes
                .by_ref()
                .take(more)
                .fold(u32::from(high_bits), |point, b| point << 6 | u32::from(b & 0x3f));
            let Some(beyond) = point.checked_sub(0x1_0000) else { return Some(point as u16) };
            low_half = Some(0xdc00 | (beyond & 0x3ff) as u16);
            Some(0xd800 | (beyond >> 10) as u16)
        })
    }

    /// The characters, with each half of a broken pair as an error.
    pub fn chars(self) -> impl Iterator<Item = Result<char, u16>> {
        char::decode_utf16(self.units())
            .map(|decoded| decoded.map_err(|half| half.unpaired_surrogate()))
    }

    /// The string, unless it holds half a pair.
    pub fn exact(self) -> Option<Cow<'a, str>> {
        match self.borrowed() {
            Some(text) => Some(text.into()),
            None => self.chars().collect::<Result<String, _>>().ok().map(Cow::Owned),
        }
    }

    /// The string as [`Self::write_text`] writes it.
    pub fn text(self) -> Cow<'a, str> {
        self.borrowed().map(Cow::Borrowed).unwrap_or_else(|| {
            let mut text = String::new();
            self.write_text(&mut text);
            text.into()
        })
    }

    /// Writes half a pair as U+FFFD and its number, so that strings which differ still do.
    pub fn write_text(self, out: &mut String) {
        if let Some(text) = self.borrowed() {
            return out.push_str(text);
        }
        for decoded in self.chars() {
            match decoded {
                Ok(character) => out.push(character),
                Err(half) => _ = write!(out, "\u{fffd}{half:04x}"),
            }
        }
    }

    /// Writes UTF-8, with half a pair as if it were a character.
    pub fn write_wtf8(self, out: &mut Vec<u8>) {
        if let Some(text) = self.borrowed() {
            return out.extend_from_slice(text.as_bytes());
        }
        for decoded in self.chars() {
            match decoded {
                Ok(character) => {
                    out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes())
                }
                Err(half) => Self::write_unit(half, out),
            }
        }
    }

    /// Writes one unit of CESU-8.
    pub fn write_unit(unit: u16, out: &mut Vec<u8>) {
        let tail = |shift: u32| 0x80 | (unit >> shift & 0x3f) as u8;
        match unit {
            ..0x80 => out.push(unit as u8),
            0x80..0x800 => out.extend([0xc0 | (unit >> 6) as u8, tail(0)]),
            _ => out.extend([0xe0 | (unit >> 12) as u8, tail(6), tail(0)]),
        }
    }
}
