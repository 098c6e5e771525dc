//! A text that ends in a UUID, or in 32 hex digits, keeps that end in 16 bytes.

pub const PACKED_LEN: usize = 16;
const DIGITS_LEN: usize = 32;
const UUID_LEN: usize = 36;
/// Where the two digits of each byte stand in a UUID.
const UUID_PLACES: [usize; PACKED_LEN] =
    [0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34];

/// The form of a tail is a set of these bits. A text with no such tail has the form 0.
const PACKED: u8 = 1;
const DASHED: u8 = 2;
const UPPER_CASE: u8 = 4;
pub const FORM_BITS: u32 = 3;

/// In [`DIGIT_VALUES`], above the value.
const LOWER_LETTER: u8 = 0x10;
const UPPER_LETTER: u8 = 0x20;
const NO_DIGIT: u8 = LOWER_LETTER | UPPER_LETTER;

const DIGIT_VALUES: [u8; 256] = {
    let mut values = [NO_DIGIT; 256];
    let mut value = 0;
    while value < 16 {
        if value < 10 {
            values[(b'0' + value) as usize] = value;
        } else {
            values[(b'a' + value - 10) as usize] = value | LOWER_LETTER;
            values[(b'A' + value - 10) as usize] = value | UPPER_LETTER;
        }
        value += 1;
    }
    values
};

/// The text before the tail, the tail's form, and its bytes.
#[inline]
pub fn split(text: &[u8]) -> Option<(&[u8], u8, [u8; PACKED_LEN])> {
    if let Some((head, uuid)) = text.split_last_chunk::<UUID_LEN>()
        && [8, 13, 18, 23].iter().all(|at| uuid[*at] == b'-')
    {
        let (case, packed) = pack(|nth| [uuid[UUID_PLACES[nth]], uuid[UUID_PLACES[nth] + 1]])?;
        return Some((head, PACKED | DASHED | case, packed));
    }
    let (head, digits) = text.split_last_chunk::<DIGITS_LEN>()?;
    let (case, packed) = pack(|nth| [digits[2 * nth], digits[2 * nth + 1]])?;
    Some((head, PACKED | case, packed))
}

/// None unless all are hex digits of one letter case.
#[inline]
fn pack(digits_of: impl Fn(usize) -> [u8; 2]) -> Option<(u8, [u8; PACKED_LEN])> {
    let mut seen = 0;
    let mut packed = [0; PACKED_LEN];
    for (nth, byte) in packed.iter_mut().enumerate() {
        let [high, low] = digits_of(nth).map(|digit| DIGIT_VALUES[usize::from(digit)]);
        seen |= high | low;
        *byte = high << 4 | low & 0xf;
    }
    match seen & NO_DIGIT {
        NO_DIGIT => None,
        UPPER_LETTER => Some((UPPER_CASE, packed)),
        _ => Some((0, packed)),
    }
}

#[inline]
pub fn append(out: &mut Vec<u8>, form: u8, packed: &[u8; PACKED_LEN]) {
    let past_nine = if form & UPPER_CASE == 0 { b'a' } else { b'A' } - 10;
    let digit = |value: u8| value + if value < 10 { b'0' } else { past_nine };
    let mut digits = [0; DIGITS_LEN];
    for (pair, byte) in digits.as_chunks_mut().0.iter_mut().zip(packed) {
        *pair = [digit(byte >> 4), digit(byte & 0xf)];
    }
    if form & DASHED == 0 {
        return out.extend_from_slice(&digits);
    }
    let mut uuid = [b'-'; UUID_LEN];
    for (pair, place) in digits.as_chunks::<2>().0.iter().zip(UUID_PLACES) {
        uuid[place..place + 2].copy_from_slice(pair);
    }
    out.extend_from_slice(&uuid);
}
