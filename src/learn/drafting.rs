//! From the samples of one method to its `request`, `reply` and `on_throw`.

use backorder_codec::ProtoSchema;
use serde::Deserialize;

use super::call_key::{self, CallKey, KeyFinding};
use super::evidence::{Evidence, RecentHashes};
use super::join::Joined;
use super::layout::Node;
use super::method_words::MethodWords;
use super::outline::Outline;
use super::reply::ReplyDrafter;
use super::table::Table;
use super::things::Thing;
use super::value::DecodedSample;
use super::yaml::Lines;
use super::{Sample, batch, call_verdict, request};
use crate::item::Verdict;
use crate::mapping::{Mapping, Path, ReplySettings, RequestSettings, Root};

/// Samples are decoded until they hold this many values together.
const VALUES_MAX: usize = 500_000;

/// What one item of a method is.
#[derive(Clone, Debug, PartialEq)]
pub enum Unit {
    Call {
        key: Option<CallKey>,
    },
    /// `is_named_in_replies` if B is known to take a part of a batch.
    Element {
        has_key: bool,
        is_named_in_replies: bool,
    },
}

pub struct Draft {
    pub unit: Unit,
    /// What its keys name, or its `doubtful_key` would.
    pub(super) thing: Option<Thing>,
    /// The likeliest key of a call that has none, and may overwrite an earlier one.
    pub(super) doubtful_key: Option<Path>,
    /// Each path of the calls and replies, indented, with some of its values.
    pub tree: Vec<[String; 2]>,
    /// The YAML with the grounds for each guess, not indented. It makes a valid mapping.
    pub lines: Vec<String>,
    /// The same with no comments, and without the key of a call, in which the methods of one route
    /// may differ.
    pub(super) settings: Vec<Node>,
    /// In how many samples the draft gives items of one call different verdicts.
    pub partial_failures: usize,
    /// How many samples the draft cannot read.
    pub unreadable: usize,
    /// Why the draft gives no sample a SUCCESS, if it gives none.
    pub closes_nothing: Option<&'static str>,
    /// The fields that the samples have masked, and that a route shows unless its `mask` names them.
    pub masks: Vec<Path>,
}

#[derive(Deserialize)]
struct Drafted {
    request: Option<RequestSettings>,
    reply: ReplySettings,
    on_throw: Option<ReplySettings>,
}

/// Drafts from these calls alone, which are of one method.
pub fn draft(samples: &[Sample], proto: Option<&ProtoSchema>) -> Result<Draft, String> {
    let first = samples.first().ok_or("there is no sample")?;
    let target = first.call.target().map_err(|error| error.to_string())?;
    let mut recent = RecentHashes::default();
    let mut evidence = Evidence::new(&target.service, &target.method, &recent);
    for sample in samples {
        let decoded = [DecodedSample::of(sample, proto).map_err(|error| error.to_string())?];
        evidence.add(&Outline::of(&decoded), decoded[0].threw, &mut recent);
    }
    draft_with(&target.method, samples, &evidence, proto)
}

/// For a method of which no reply was seen.
pub(super) fn draft_unanswered(is_one_way: bool) -> Draft {
    let mut lines = Lines::default();
    let closes_nothing = call_verdict::write_unanswered(&mut lines, is_one_way);
    Draft { closes_nothing, ..Draft::new(Unit::Call { key: None }, &lines) }
}

/// `evidence` may come from many more calls than the samples.
pub(super) fn draft_with(
    method: &str,
    samples: &[Sample],
    evidence: &Evidence,
    proto: Option<&ProtoSchema>,
) -> Result<Draft, String> {
    let mut decoded_samples = Vec::new();
    let mut values = 0;
    for sample in samples {
        let decoded = DecodedSample::of(sample, proto).map_err(|error| error.to_string())?;
        values += decoded.size;
        decoded_samples.push(decoded);
        if values > VALUES_MAX {
            break;
        }
    }
    let outline = Outline::of(&decoded_samples);
    let [call, reply] = [&outline.call, &outline.reply].map(|it| Table::all(it, outline.samples));
    let collections = Joined::all(&call, &reply);
    let method = MethodWords::of(method);
    let mut lines = Lines::default();
    let mut draft = match collections.iter().find(|it| batch::is_batch(it, &outline, &method)) {
        Some(joined) => {
            let has_key =
                request::write_batch(&mut lines, &outline, &call, joined, &method, evidence);
            for root in [Root::Reply, Root::Thrown] {
                ReplyDrafter::new(root, &outline, &reply, joined).write(&mut lines);
            }
            let is_named_in_replies = !joined.joins.is_empty();
            let thing = (has_key && !method.is_additive()).then(|| {
                match joined.items.node.values().any(|it| it.class().is_some()) {
                    true => Thing::at(joined.items.node, None),
                    false => Thing::named(method.object(), &evidence.service),
                }
            });
            Draft { thing, ..Draft::new(Unit::Element { has_key, is_named_in_replies }, &lines) }
        }
        None => {
            let (key, doubtful_key, thing) = match call_key::find(&outline, &method, evidence) {
                KeyFinding::Key(key) => (Some(key.clone()), None, Some(key.thing)),
                KeyFinding::Doubtful(path, thing) => (None, Some(path), Some(thing)),
                KeyFinding::None => (None, None, None),
            };
            request::write_single(&mut lines, key.as_ref(), evidence);
            let closes_nothing = call_verdict::write(&mut lines, &outline, &collections, &method);
            Draft { closes_nothing, thing, doubtful_key, ..Draft::new(Unit::Call { key }, &lines) }
        }
    };
    draft.tree = outline.lines();
    draft.try_on(samples, proto, outline.omits_zeros)?;
    Ok(draft)
}

impl Draft {
    fn new(unit: Unit, lines: &Lines) -> Self {
        let is_call_key =
            |line: &str| matches!(unit, Unit::Call { .. }) && line.starts_with("  key:");
        Self {
            settings: lines.settings(|line| !is_call_key(line)),
            unit,
            thing: None,
            doubtful_key: None,
            tree: Vec::new(),
            lines: lines.explained(),
            partial_failures: 0,
            unreadable: 0,
            closes_nothing: None,
            masks: Vec::new(),
        }
    }

    fn try_on(
        &mut self,
        samples: &[Sample],
        proto: Option<&ProtoSchema>,
        omits_zeros: bool,
    ) -> Result<(), String> {
        let mapping = self.mapping(proto)?;
        self.masks = mapping.shown_despite_name();
        let judge = |Sample { call, reply }: &Sample| mapping.read(call)?.judge(reply);
        // A first round shows the mapping which fields are boxed, whatever the order of the samples.
        if omits_zeros {
            samples.iter().for_each(|sample| _ = judge(sample));
        }
        let mut has_success = false;
        for sample in samples {
            let Ok(judged) = judge(sample) else {
                self.unreadable += 1;
                continue;
            };
            has_success |= judged.items.iter().any(|it| it.verdict == Verdict::Success);
            if judged.items.windows(2).any(|it| it[0].verdict != it[1].verdict) {
                self.partial_failures += 1;
            }
        }
        if !has_success {
            self.closes_nothing.get_or_insert(call_verdict::NO_SUCCESS);
        }
        Ok(())
    }

    pub fn mapping(&self, proto: Option<&ProtoSchema>) -> Result<Mapping, String> {
        let Drafted { request, reply, on_throw } =
            serde_saphyr::from_str(&self.lines.join("\n"))
                .map_err(|error| error.without_snippet().to_string())?;
        Mapping::new(&request.unwrap_or_default(), &reply, on_throw.as_ref(), proto.cloned())
            .map_err(|it| it.to_string())
    }

    /// Its `reply`, and all its other settings.
    pub(super) fn reply_and_rest(&self) -> (Vec<&Node>, Vec<&Node>) {
        self.settings.iter().partition(|node| node.is_map_at("reply"))
    }

    pub fn call_key(&self) -> Option<&CallKey> {
        if let Unit::Call { key } = &self.unit { key.as_ref() } else { None }
    }

    pub fn is_batch(&self) -> bool {
        matches!(self.unit, Unit::Element { .. })
    }

    /// What the samples did not bear out.
    pub fn warnings(&self) -> Vec<String> {
        let untested = "No partial failure was seen, so how B reports one is unknown and this \
                        draft may read it as a success. Learn for longer, or make an item fail.";
        let masked = "The items are known by a name that may be a secret's. If it is not, remove \
                      it from `mask`.";
        let mut warnings = Vec::new();
        if let Some(why) = self.closes_nothing {
            warnings.push(format!("{why}, so its calls may all be ERROR. Check `reply`."));
        }
        if self.is_batch() && self.partial_failures == 0 {
            warnings.push(untested.into());
        }
        if self.unreadable > 0 {
            warnings.push(format!(
                "This draft cannot read {} of the samples; `backorder explain` says why.",
                self.unreadable
            ));
        }
        if !self.masks.is_empty() {
            warnings.push(masked.into());
        }
        warnings
    }
}
