//! Checked reading from, and size-limited writing to, bytes.

use crate::error::{Error, Result};
use crate::tree::Span;

/// A position in a message. Spans are counted from the start of the whole message.
#[derive(Clone)]
pub(crate) struct Cursor<'a> {
    rest: &'a [u8],
    end: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(message: &'a [u8]) -> Self {
        Self { rest: message, end: message.len() }
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    #[inline]
    pub fn position(&self) -> usize {
        self.end - self.rest.len()
    }

    #[inline]
    pub fn peek(&self) -> Result<u8> {
        let Some(&byte) = self.rest.first() else { return Err(Error::Truncated) };
        Ok(byte)
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        self.array().map(|[byte]| byte)
    }

    /// Steps over the next byte if it is `byte`.
    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        match self.rest {
            [first, rest @ ..] if *first == byte => {
                self.rest = rest;
                true
            }
            _ => false,
        }
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let Some((head, rest)) = self.rest.split_first_chunk() else {
            return Err(Error::Truncated);
        };
        self.rest = rest;
        Ok(*head)
    }

    #[inline]
    pub fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        let Some((head, rest)) = self.rest.split_at_checked(len) else {
            return Err(Error::Truncated);
        };
        self.rest = rest;
        Ok(head)
    }

    #[inline]
    pub fn span(&mut self, len: usize) -> Result<Span> {
        let start = self.position();
        self.take(len).map(|_| Span::new(start, len))
    }

    /// The next `len` bytes as a cursor of their own.
    #[inline]
    pub fn split(&mut self, len: usize) -> Result<Cursor<'a>> {
        let rest = self.take(len)?;
        Ok(Cursor { rest, end: self.position() })
    }

    /// The bytes that a big-endian 32-bit length announces.
    pub fn sized(&mut self) -> Result<Cursor<'a>> {
        let len = u32::from_be_bytes(self.array()?);
        self.split(len as usize)
    }

    /// A compact integer: `high` is what its tag holds, and one or two more bytes follow.
    #[inline]
    pub fn compact<const N: usize>(&mut self, tag: u8, zero: u8) -> Result<i64> {
        let high = i64::from(tag) - i64::from(zero);
        Ok(self.array::<N>()?.iter().fold(high, |value, &byte| value << 8 | i64::from(byte)))
    }

    #[inline]
    pub fn i16(&mut self) -> Result<i64> {
        self.array().map(|bytes| i16::from_be_bytes(bytes).into())
    }

    #[inline]
    pub fn i32(&mut self) -> Result<i64> {
        self.array().map(|bytes| i32::from_be_bytes(bytes).into())
    }

    #[inline]
    pub fn i64(&mut self) -> Result<i64> {
        self.array().map(i64::from_be_bytes)
    }
}

/// The tags that stand for zero in the one-, two- and three-byte forms of an integer, and the range
/// of the one-byte form. Hessian2 and JSONB differ only in these.
pub(crate) struct CompactForms {
    pub zeros: [u8; 3],
    pub shortest: std::ops::RangeInclusive<i64>,
}

impl CompactForms {
    /// Writes `value` if it has a compact form.
    #[inline]
    pub fn write(&self, value: i64, out: &mut Vec<u8>) -> bool {
        let tag = |form: usize| self.zeros[form].wrapping_add((value >> (8 * form)) as u8);
        match value {
            _ if self.shortest.contains(&value) => out.push(tag(0)),
            -2048..=2047 => out.extend([tag(1), value as u8]),
            -262_144..=262_143 => out.extend([tag(2), (value >> 8) as u8, value as u8]),
            _ => return false,
        }
        true
    }
}

#[inline]
pub(crate) fn put_tagged(out: &mut Vec<u8>, tag: u8, bytes: &[u8]) {
    out.push(tag);
    out.extend_from_slice(bytes);
}

/// Writes what `write` writes, after its length as 32 big-endian bits.
pub(crate) fn put_sized(
    out: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    let start = out.len();
    out.extend([0; 4]);
    write(out)?;
    let len = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&len.to_be_bytes());
    Ok(())
}

#[inline]
pub(crate) fn check_size(out: &[u8], size_max: usize) -> Result<()> {
    if out.len() <= size_max { Ok(()) } else { Err(Error::TooLarge(size_max)) }
}
