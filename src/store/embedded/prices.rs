//! What each thing takes of the disk, with its share of the space that waits to be reused.

use crate::store::{Part, Priced};

pub fn price(what: Priced) -> u64 {
    match what {
        Priced::Part(Part::Call | Part::Hashes | Part::Journal(_), len)
        | Priced::Note { len, .. } => len as u64 * 9 / 8 + 96,
        Priced::Part(Part::State | Part::Keys, len) => len as u64 * 5 / 2 + 160,
        Priced::Entry => 48,
        // 24 bytes, as many again for its end, and the pages that a merge has yet to give back.
        Priced::Watch => 80,
    }
}
