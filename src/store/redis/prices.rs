//! What each thing adds to Redis's `used_memory`.

use super::packing::CHECKSUM_LEN;
use crate::store::Priced;

/// An entry of a hash table, with its share of the buckets while the table grows.
const TABLE_ENTRY: u64 = 32 + 24;
const OBJECT: u64 = 16;
/// In a Cluster each key is also on a list for its slot.
const SLOT_LINKS: u64 = 16;
/// On average, since the number of its levels is random.
const SKIP_LIST_NODE: u64 = 56;
/// The most that a key's name has besides the prefix and the route.
const NAME_LEN: usize = ":{}:j99:9999999999".len();

/// `names_len` is the length of the prefix and the route together.
pub fn price(names_len: usize, what: Priced) -> u64 {
    let member = |len| TABLE_ENTRY + SKIP_LIST_NODE + string(len);
    let field = |name_len, len| TABLE_ENTRY + string(name_len) + string(len);
    match what {
        Priced::Part(_, len) => {
            field(names_len + NAME_LEN, len + CHECKSUM_LEN) + OBJECT + SLOT_LINKS
        }
        Priced::Note { key_len, len } => field(key_len, len) + member(key_len),
        Priced::Entry => member(16),
        Priced::Watch => field(16, 8),
    }
}

/// A string has a header and an end mark. jemalloc rounds it up to a multiple of 16, and to one of four
/// sizes between two powers of 2.
fn string(len: usize) -> u64 {
    let header = match len {
        ..256 => 3,
        256..65_536 => 5,
        _ => 9,
    };
    let size = len as u64 + header + 1;
    size.next_multiple_of((size.next_power_of_two() / 8).max(16))
}
