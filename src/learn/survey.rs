//! The traffic seen so far: each method with its counts and its samples.

use std::collections::{BTreeMap, BTreeSet};

use backorder_codec::{ProtoSchema, Reply, ReplyClass, Request};

use super::drafting::{Draft, draft_unanswered, draft_with};
use super::effect::{Effect, EffectSigns};
use super::evidence::{Evidence, RecentHashes};
use super::outline::Outline;
use super::sample_set::{ReplyShape, SampleSet};
use super::value::DecodedSample;
use super::{Masker, Sample};
use crate::units::Names;

/// Of the methods that are named like reads, and as many of the others.
const METHODS_MAX: usize = 2000;
const TYPES_BYTES_MAX: usize = 4096;
const NAME_BYTES_MAX: usize = 256;
const WAYS_MAX: usize = 8;
const SAMPLE_BYTES_MAX: usize = 128 << 20;
/// Each method has this much room for samples, however much the others take.
const OWN_SAMPLE_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MethodName {
    pub service: String,
    pub method: String,
    /// The erased types of its parameters, where the call names them.
    pub types: Option<Vec<String>>,
}

impl MethodName {
    pub fn is_overload_of(&self, other: &Self) -> bool {
        self.service == other.service && self.method == other.method && self.types != other.types
    }
}

impl std::fmt::Display for MethodName {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}.{}", self.service, self.method)
    }
}

pub struct Method {
    pub calls: u64,
    /// Each protocol with its serialization.
    pub ways: BTreeSet<(&'static str, String)>,
    /// Why the last call that gave no sample gave none.
    pub problem: Option<String>,
    pub proto: Option<ProtoSchema>,
    name: String,
    /// Some call asked for no reply.
    is_one_way: bool,
    /// Some call could be read, so it is no stream.
    is_readable: bool,
    signs: EffectSigns,
    sample_set: SampleSet,
    evidence: Evidence,
}

impl Method {
    fn new(name: &MethodName, recent: &RecentHashes) -> Self {
        Self {
            calls: 0,
            ways: BTreeSet::new(),
            problem: None,
            proto: None,
            name: name.method.clone(),
            is_one_way: false,
            is_readable: false,
            signs: EffectSigns::new(&name.service, &name.method),
            sample_set: SampleSet::default(),
            evidence: Evidence::new(&name.service, &name.method, recent),
        }
    }

    pub fn effect(&self) -> Effect {
        match self.signs.effect() {
            // Nobody asks a question and wants no answer.
            _ if self.is_one_way => Effect::Write,
            effect => effect,
        }
    }

    /// Why the method may be a read or a write, if it may.
    pub fn doubt(&self) -> Option<&'static str> {
        matches!(self.effect(), Effect::MaybeRead | Effect::MaybeWrite).then(|| self.signs.doubt())
    }

    pub fn draft(&self) -> Result<Draft, String> {
        let samples = self.samples();
        if !samples.is_empty() {
            return draft_with(&self.name, &samples, &self.evidence, self.proto.as_ref());
        }
        // On HTTP, a call with no whole reply may be a stream.
        if self.is_readable && self.ways.iter().all(|way| way.0 == "dubbo") {
            return Ok(draft_unanswered(self.is_one_way));
        }
        Err(self.problem.clone().unwrap_or_else(|| "its calls are too large for a sample".into()))
    }

    pub fn samples(&self) -> Vec<Sample> {
        self.sample_set.samples()
    }
}

/// An event that is reported to whoever waits for enough traffic.
pub enum SurveyEvent {
    Method(MethodName),
    /// The first reply of the method that may be a partial failure.
    Uneven(MethodName),
}

pub struct Survey {
    pub methods: BTreeMap<MethodName, Method>,
    /// The calls whose method could not be read or listed, and why for the last of them.
    pub unlisted: (u64, String),
    masker: Masker,
    recent: RecentHashes,
    bytes: usize,
    /// How many of the methods are named like reads.
    reads: usize,
}

impl Survey {
    pub fn new(masker: Masker) -> Self {
        Self {
            methods: BTreeMap::new(),
            unlisted: (0, String::new()),
            masker,
            recent: RecentHashes::default(),
            bytes: 0,
            reads: 0,
        }
    }

    /// Adds a call that asked for no reply.
    pub fn add_one_way(&mut self, call: Request) -> Vec<SurveyEvent> {
        let name = name_of(&call);
        let events = self.add(call, None, |_| Err("a one-way call is not in protobuf".into()));
        if let Some(method) = name.ok().and_then(|name| self.methods.get_mut(&name)) {
            method.is_one_way = true;
        }
        events
    }

    /// `reply` is None if there was none, or either message was not seen whole. `find_proto` is asked
    /// once for each method that is called in protobuf.
    pub fn add(
        &mut self,
        call: Request,
        reply: Option<Reply>,
        find_proto: impl FnOnce(&MethodName) -> Result<ProtoSchema, String>,
    ) -> Vec<SurveyEvent> {
        let name = match name_of(&call).and_then(|name| self.admit(name)) {
            Ok(name) => name,
            Err(why) => {
                self.unlisted = (self.unlisted.0 + 1, why);
                return Vec::new();
            }
        };
        let method =
            self.methods.entry(name.clone()).or_insert_with(|| Method::new(&name, &self.recent));
        let way = (call.protocol(), call.serialization());
        let had_uneven = method.sample_set.has_uneven();
        let is_protobuf = way.1 == Request::PROTOBUF;
        method.calls += 1;
        if method.ways.len() < WAYS_MAX && method.ways.insert(way) && is_protobuf {
            match find_proto(&name) {
                Ok(proto) => method.proto = Some(proto),
                Err(why) => method.problem = Some(why),
            }
        }
        let before = method.sample_set.bytes();
        if !method.signs.is_settled_as_read() && (!is_protobuf || method.proto.is_some()) {
            let room = SAMPLE_BYTES_MAX.saturating_sub(self.bytes);
            let room = room.max(OWN_SAMPLE_BYTES.saturating_sub(before));
            let problem = method.consider(call, reply, &self.masker, &mut self.recent, room).err();
            method.problem = problem.or(method.problem.take());
        }
        self.bytes = self.bytes + method.sample_set.bytes() - before;
        let is_uneven = method.sample_set.has_uneven() && !had_uneven;
        let mut events = Vec::new();
        if method.calls == 1 {
            events.push(SurveyEvent::Method(name.clone()));
        }
        if is_uneven {
            events.push(SurveyEvent::Uneven(name));
        }
        events
    }

    /// Reads have a limit of their own, so that they leave room for the writes.
    fn admit(&mut self, name: MethodName) -> Result<MethodName, String> {
        if self.methods.contains_key(&name) {
            return Ok(name);
        }
        let is_read = !EffectSigns::new(&name.service, &name.method).effect().is_tracked();
        let (count, kind) = match is_read {
            true => (self.reads, "reading"),
            false => (self.methods.len() - self.reads, "writing"),
        };
        if count >= METHODS_MAX {
            return Err(format!("there are over {METHODS_MAX} {kind} methods"));
        }
        if is_read {
            self.reads += 1;
        }
        Ok(name)
    }
}

fn name_of(call: &Request) -> Result<MethodName, String> {
    let target = call.target().map_err(|error| error.to_string())?;
    // A type that no route can name counts as unknown.
    let can_be_named = |name: &String| {
        let element = name.trim_end_matches("[]");
        !element.is_empty() && Names::check_letters("types", element, "._$").is_ok()
    };
    let types = call.parameter_types().ok().flatten().filter(|all| all.iter().all(can_be_named));
    if target.service.len().max(target.method.len()) > NAME_BYTES_MAX {
        return Err(format!("a name is over {NAME_BYTES_MAX} bytes"));
    }
    if types.iter().flatten().map(|it| it.len() + 1).sum::<usize>() > TYPES_BYTES_MAX {
        return Err(format!("the parameter types are over {TYPES_BYTES_MAX} bytes"));
    }
    Ok(MethodName { service: target.service.into(), method: target.method.into(), types })
}

impl Method {
    fn consider(
        &mut self,
        call: Request,
        reply: Option<Reply>,
        masker: &Masker,
        recent: &mut RecentHashes,
        room: usize,
    ) -> Result<(), String> {
        let reply = match reply {
            None => Err("no whole reply: one-way, a stream, or B did not answer"),
            Some(reply) if matches!(reply.class_for(&call), ReplyClass::Failed(_)) => {
                Err("B's framework refused the call")
            }
            Some(reply) => Ok(reply),
        };
        let proto = self.proto.as_ref();
        let decoded = match (DecodedSample::of_call(&call, reply.as_ref().ok(), proto), &reply) {
            (Ok(decoded), _) => [decoded],
            (Err(_), Err(why)) => return Err((*why).into()),
            (Err(error), Ok(_)) => return Err(error.to_string()),
        };
        self.is_readable = true;
        let failed = reply.is_err() || decoded[0].threw;
        if !failed {
            self.signs.add(&decoded[0]);
        }
        // More calls only make a read surer, so it needs no samples.
        if self.signs.is_settled_as_read() {
            self.sample_set = SampleSet::default();
            return Ok(());
        }
        let outline = Outline::of(&decoded);
        // Unanswered calls count too, since they are the ones that A repeats.
        self.evidence.add(&outline, failed, recent);
        let sample = Sample { call, reply: reply? };
        let shape = ReplyShape::of(&outline);
        let offered =
            self.sample_set.offer(shape, sample.size(), room, || masker.mask(&sample, proto));
        offered.map_err(|error| error.to_string())
    }
}
