//! Protobuf's wire format.

use crate::cursor::Cursor;
use crate::error::{Error, Result};

pub const VARINT: u64 = 0;
pub const FIXED_64: u64 = 1;
pub const DELIMITED: u64 = 2;
pub const FIXED_32: u64 = 5;

#[inline]
pub fn varint(input: &mut Cursor) -> Result<u64> {
    let mut value = 0;
    for group in 0..10 {
        let byte = input.byte()?;
        value |= u64::from(byte & 0x7f) << (7 * group);
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(Error::Malformed("a varint of more than ten bytes"))
}

#[inline]
pub fn delimited<'a>(input: &mut Cursor<'a>) -> Result<Cursor<'a>> {
    let len = varint(input)?;
    input.split(len.try_into().unwrap_or(usize::MAX))
}

/// The bits of a number of any wire type.
#[inline]
pub fn number(wire_type: u64, input: &mut Cursor) -> Result<u64> {
    match wire_type {
        VARINT => varint(input),
        FIXED_64 => input.array().map(u64::from_le_bytes),
        FIXED_32 => input.array().map(|bytes| u32::from_le_bytes(bytes).into()),
        _ => Err(Error::Unsupported("a protobuf group, or an unknown wire type")),
    }
}

#[inline]
pub fn put_varint(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

pub fn put_bytes(number: u64, bytes: &[u8], out: &mut Vec<u8>) {
    put_varint(number << 3 | DELIMITED, out);
    put_varint(bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}

/// Writes what `write` writes, as field `number`.
pub fn put_delimited(
    number: u64,
    out: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    put_varint(number << 3 | DELIMITED, out);
    let start = out.len();
    write(out)?;
    let len = out.len() - start;
    put_varint(len as u64, out);
    out[start..].rotate_left(len);
    Ok(())
}
