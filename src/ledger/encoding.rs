//! How batches and journal entries are stored: postcard, so the order of fields is the format.

use super::{
    Batch, BatchNumber, Footprint, Item, ItemHashes, JournalEntry, Origin, Phase, Rules, format1,
};
use crate::item::ITEMS_MAX;

/// The first byte of a state. One of format 1 begins with the length of its key marks, which is even.
const FORMAT_2: u8 = 3;

#[derive(Debug, thiserror::Error)]
#[error("a stored record cannot be read or written: {0}")]
pub struct Damaged(#[from] postcard::Error);

/// Equal neighbours among a batch's items, and how many they are.
pub(super) type Run = (usize, Item);

/// What can be said of a stored batch without making each of its items.
pub struct Outline {
    /// The batch, with one item for each run.
    sample: Batch,
    run_lens: Vec<usize>,
}

impl Outline {
    pub fn decode(bytes: &[u8]) -> Result<Self, Damaged> {
        let (mut sample, runs) = decode_runs(bytes)?;
        let (run_lens, items) = runs.into_iter().unzip();
        sample.items = items;
        Ok(Self { sample, run_lens })
    }

    pub fn origin(&self) -> &Origin {
        &self.sample.origin
    }

    pub fn provider(&self) -> Option<&str> {
        self.sample.provider()
    }

    /// Each run of equal neighbours, in order: how many they are, and one of them.
    pub fn runs(&self) -> impl Iterator<Item = (usize, &Item)> + Clone {
        self.run_lens.iter().copied().zip(&self.sample.items)
    }

    pub fn item_count(&self) -> usize {
        self.run_lens.iter().sum()
    }

    pub fn first_unseen(&self, number: BatchNumber) -> Option<BatchNumber> {
        self.sample.first_unseen(number)
    }

    pub fn lacks_watches(&self, rules: &Rules) -> bool {
        self.sample.lacks_watches(rules)
    }

    pub fn phase(&self) -> Phase {
        self.sample.phase
    }

    /// What the batch adds to its route's `HistoryBytes` or `BacklogBytes`.
    pub fn charge(&self) -> u64 {
        self.sample.charge.total
    }

    pub fn journal_len(&self) -> u32 {
        self.sample.journal_len
    }

    pub fn any_item(&self, wanted: impl Fn(&Item) -> bool) -> bool {
        self.sample.items.iter().any(wanted)
    }

    /// The index entries of a closed batch, which has neither lanes nor watches.
    pub fn entries_when_closed(&self) -> Footprint {
        Footprint {
            entries: self.sample.footprint(&ItemHashes::default()).entries,
            ..Footprint::default()
        }
    }
}

impl Batch {
    /// Appends the batch to `prefix`.
    pub fn encode(&self, prefix: Vec<u8>) -> Result<Vec<u8>, Damaged> {
        Ok(postcard::to_extend(&self.charge.total, self.encode_all_but_the_total(prefix)?)?)
    }

    pub(super) fn encode_all_but_the_total(&self, mut prefix: Vec<u8>) -> Result<Vec<u8>, Damaged> {
        let runs: Vec<_> = self.items.chunk_by(Item::eq).map(|run| (run.len(), &run[0])).collect();
        prefix.push(FORMAT_2);
        Ok(postcard::to_extend(&(self, runs), prefix)?)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Damaged> {
        let (mut batch, runs) = decode_runs(bytes)?;
        for (len, item) in runs {
            batch.items.extend(std::iter::repeat_n(item, len));
        }
        Ok(batch)
    }
}

fn decode_runs(bytes: &[u8]) -> Result<(Batch, Vec<Run>), Damaged> {
    let (batch, runs): (Batch, Vec<Run>) = match bytes {
        [FORMAT_2, rest @ ..] => {
            let (mut batch, runs, total): (Batch, _, _) = postcard::from_bytes(rest)?;
            batch.charge.total = total;
            (batch, runs)
        }
        _ => format1::decode(bytes)?,
    };
    if runs.iter().fold(0, |items, (len, _)| len.saturating_add(items)) > ITEMS_MAX {
        return Err(postcard::Error::DeserializeBadEncoding.into());
    }
    Ok((batch, runs))
}

/// The key marks of a state, which both formats have first.
pub(super) fn key_marks(bytes: &[u8]) -> Option<&[u8]> {
    let fields = bytes.strip_prefix(&[FORMAT_2]).unwrap_or(bytes);
    postcard::take_from_bytes(fields).ok().map(|(marks, _)| marks)
}

impl JournalEntry {
    pub fn encode(&self) -> Result<Vec<u8>, Damaged> {
        Ok(postcard::to_stdvec(self)?)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Damaged> {
        Ok(postcard::from_bytes(bytes)?)
    }
}
