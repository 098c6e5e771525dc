//! Whole numbers in as few bytes as they need, seven bits to a byte.

#[inline]
pub fn put(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline]
pub fn take(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = *bytes.split_off_first()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

/// Writes how far `number` is from `base`, which is short if they are near, on either side.
#[inline]
pub fn put_near(out: &mut Vec<u8>, base: u64, number: u64) {
    let distance = number.wrapping_sub(base).cast_signed();
    put(out, ((distance << 1) ^ (distance >> 63)).cast_unsigned());
}

#[inline]
pub fn take_near(bytes: &mut &[u8], base: u64) -> Option<u64> {
    let folded = take(bytes)?;
    Some(base.wrapping_add((folded >> 1) ^ (folded & 1).wrapping_neg()))
}
