//! Chooses the few samples of a method that teach the most.
//!
//! With no mapping a partial failure cannot be recognised, but it looks unlike the usual reply. So
//! each shape of reply gets its share of the samples, however rare it is.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::Sample;
use super::envelope::is_message;
use super::message::{Tone, wording};
use super::names::{Name, sounds_bad, sounds_good};
use super::outline::{Outline, OutlineNode};
use super::value::Value;

const SAMPLES_MAX: usize = 24;
const ALIKE_MAX: usize = 3;
const BYTES_MAX: usize = 16 << 20;

/// What a reply looks like, whatever its ids and its length.
#[derive(Clone, Copy)]
pub struct ReplyShape {
    signature: u64,
    /// Of its messages. Free text has no end of these, so they only choose among replies that look alike.
    wording: u64,
    /// The reply treats the items of one call differently.
    pub is_uneven: bool,
    /// A batch of one shows neither order nor what tells items apart.
    has_several: bool,
}

impl ReplyShape {
    /// `outline` is that of one call.
    pub fn of(outline: &Outline) -> Self {
        let lists = outline.call.iter().filter(|node| node.is_elements());
        let sizes: HashSet<_> = lists.map(|node| node.found.len()).filter(|&it| it > 0).collect();
        let has_several = sizes.iter().any(|&size| size > 1);
        let mut hasher = DefaultHasher::new();
        let mut is_uneven = false;
        for node in &outline.reply {
            let is_some = !node.found.is_empty() && !sizes.contains(&node.found.len());
            let is_some = is_some && node.wildcards() == 1;
            let kinds = kinds_at(node);
            is_uneven |= has_several && (is_some || kinds.len() > 1);
            (node.path.to_string(), is_some, kinds).hash(&mut hasher);
        }
        let messages = outline.reply.iter().filter(|it| it.wildcards() == 0 && is_message(it));
        let mut wordings = DefaultHasher::new();
        for text in messages.flat_map(OutlineNode::values).filter_map(Value::text) {
            wording(text).hash(&mut wordings);
        }
        Self { signature: hasher.finish(), wording: wordings.finish(), is_uneven, has_several }
    }
}

/// The values of a status, a flag, or a bare result that may be a code, and the tones of a message. Of
/// any other field, only whether it is there.
fn kinds_at<'a>(node: &OutlineNode<'a>) -> Vec<&'a str> {
    let name = Name::of(&node.path);
    let is_result = node.wildcards() == 0 && (name.is_empty() || name.is_payload());
    let is_message = is_message(node);
    let kind = |value: &'a Value| match value.text() {
        Some(text) if name.is_status() || matches!(text, "true" | "false") => text,
        Some("0") if name.is_failure() => "",
        Some(text) if is_result && (text == "1" || sounds_good(text) || sounds_bad(text)) => text,
        Some(text) if is_message && !text.is_empty() => match Tone::of(text) {
            Tone::Failure => "failure",
            Tone::Success => "success",
            Tone::Neutral | Tone::Hopeful => "present",
        },
        _ if value.is_present() => "present",
        _ => "",
    };
    let mut kinds: Vec<_> = node.values().map(kind).collect();
    kinds.sort_unstable();
    kinds.dedup();
    kinds
}

#[derive(Default)]
pub struct SampleSet {
    kept: Vec<(ReplyShape, Sample)>,
}

impl SampleSet {
    pub fn samples(&self) -> Vec<Sample> {
        self.kept.iter().map(|(_, sample)| sample.clone()).collect()
    }

    pub fn bytes(&self) -> usize {
        self.kept.iter().map(|(_, sample)| sample.size()).sum()
    }

    pub fn has_uneven(&self) -> bool {
        self.kept.iter().any(|(shape, _)| shape.is_uneven)
    }

    /// Makes the sample only if it is to be kept. The set grows by no more than `room` bytes.
    pub fn offer<E>(
        &mut self,
        shape: ReplyShape,
        size: usize,
        room: usize,
        make: impl FnOnce() -> Result<Sample, E>,
    ) -> Result<(), E> {
        let alike = |shape: &ReplyShape| {
            self.kept.iter().filter(|it| it.0.signature == shape.signature).count()
        };
        let worded_alike = |shape: &ReplyShape| {
            let look = |it: &ReplyShape| (it.signature, it.wording);
            self.kept.iter().filter(|it| look(&it.0) == look(shape)).count()
        };
        let worth = |shape: &ReplyShape, others: usize, twins: usize| {
            let rarity = ALIKE_MAX.saturating_sub(others);
            (others == 0, shape.is_uneven, twins == 0, shape.has_several, rarity)
        };
        let own = alike(&shape);
        let is_crowded = alike(&shape) >= ALIKE_MAX;
        let room = room.min(BYTES_MAX.saturating_sub(self.bytes()));
        if !is_crowded && self.kept.len() < SAMPLES_MAX && size <= room {
            self.kept.push((shape, make()?));
            return Ok(());
        }
        let rivals = self.kept.iter().enumerate().filter(|(_, (other, sample))| {
            (!is_crowded || other.signature == shape.signature) && size <= room + sample.size()
        });
        let worth_of_kept = |it: &ReplyShape| worth(it, alike(it) - 1, worded_alike(it) - 1);
        let least = rivals.map(|(nth, (other, _))| (worth_of_kept(other), nth)).min();
        let is_better = |(least, nth): &(_, usize)| {
            let rival = &self.kept[*nth].0;
            let is_twin = (rival.signature, rival.wording) == (shape.signature, shape.wording);
            let twins = worded_alike(&shape) - usize::from(is_twin);
            *least < worth(&shape, if is_crowded { own - 1 } else { own }, twins)
        };
        if let Some((_, nth)) = least.filter(is_better) {
            self.kept[nth] = (shape, make()?);
        }
        Ok(())
    }
}
