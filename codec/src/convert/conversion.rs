//! One call, from its JSON to the reply that its caller gets.

use std::collections::BTreeSet;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::arguments::{Arguments, ArrayBody, Rules, Sent};
use super::complaint::{self, Complaint, first_line};
use super::form::{Form, Forms, Java, MapValues, Place};
use super::{BadCall, Invoke, returned};
use crate::hessian::Stream;
use crate::limits::rewritten_max;
use crate::tree::{Kind, NodeId, Tree};
use crate::triple::{self, Code};
use crate::{DecodedReply, Fault, ReplyClass, dubbo};

/// How often B may refuse one call. The first time, a date takes up to six refusals and a `Map` two.
const REFUSALS_MAX: usize = 128;

/// What Dubbo says of a service or a method that it lacks.
const NOT_FOUND: [&str; 5] = [
    "No such method",
    "NoSuchMethodException",
    "Not found exported service",
    "Service not found",
    "not found, invocation rejected",
];
/// All that Dubbo 3.2 and later say of a service that they lack. They say it of arguments that
/// they cannot decode too, but a converted call has none such.
const UNREAD: &str = "Fail to decode request due to: RpcInvocation";

/// Send the [`request`](Self::request), give B's reply to [`on_reply`](Self::on_reply), and do both
/// again for as long as that says [`Ending::TryAgain`].
pub struct Conversion<'a> {
    invoke: Invoke<'a>,
    rules: &'a Rules,
    tree: Tree,
    values: Vec<NodeId>,
    body_len: usize,
    known: &'a Forms,
    learned: Forms,
    /// The changes that this call has made, the latest last.
    tried: Vec<(Place, Form)>,
    /// Values that B has been seen to get past.
    passed: Vec<NodeId>,
    /// While several values fit B's complaint: the one that the request stops after.
    suspect: Option<(Complaint, Change)>,
    /// The `Map` whose values the request asks about.
    asked_map: Option<Place>,
    refusals: usize,
}

pub enum Ending {
    /// B's method has not run, and the next request differs.
    TryAgain,
    Returned(triple::Reply),
    /// See [`triple::Reply::thrown`].
    Threw(Box<DecodedReply>),
    Failed(triple::Reply),
}

/// Another form for a value.
#[derive(Clone, Copy)]
struct Change {
    node: NodeId,
    place: Place,
    form: Form,
}

impl<'a> Conversion<'a> {
    /// Reads the body of `call`: the list of the arguments, or the only one.
    pub fn new(
        call: &triple::Request,
        invoke: Invoke<'a>,
        rules: &'a Rules,
        known: &'a Forms,
    ) -> Result<Self, BadCall> {
        let (tree, body, body_len) = call.read_json()?;
        let elements = tree.elements(body);
        let holds_arguments = match rules.array {
            _ if tree.kind(body) != Kind::List => body_len == 0,
            ArrayBody::Arguments => true,
            ArrayBody::OneList => matches!(*elements, [only] if tree.kind(only) == Kind::List),
            ArrayBody::ByShape => triple::is_argument_array(&tree, body),
        };
        Ok(Self {
            invoke,
            rules,
            values: if holds_arguments { elements.to_vec() } else { vec![body] },
            tree,
            body_len,
            known,
            learned: Forms::default(),
            tried: Vec::new(),
            passed: Vec::new(),
            suspect: None,
            asked_map: None,
            refusals: 0,
        })
    }

    /// About how many bytes it holds, with its request.
    pub fn size(&self) -> usize {
        self.tree.size() + self.body_len
    }

    /// What B's refusals have shown, if anything. It is sure only once B's method has run.
    pub fn learned(&self) -> Option<&Forms> {
        Some(&self.learned).filter(|learned| !learned.0.is_empty() && self.asked_map.is_none())
    }

    pub fn request(&self) -> Result<dubbo::Request, BadCall> {
        let write = |stream: &mut Stream| self.arguments().write(stream, drop);
        let request = self.invoke.build(self.body_len, write)?;
        let size_max = rewritten_max(self.body_len);
        if request.body.len() > size_max { Err(BadCall::TooLarge(size_max)) } else { Ok(request) }
    }

    fn arguments(&self) -> Arguments<'_> {
        let Invoke { service, version, group, method, types, .. } = self.invoke;
        let names = [service, version.unwrap_or_default(), group.unwrap_or_default(), method];
        Arguments {
            tree: &self.tree,
            values: &self.values,
            types: types.unwrap_or_default(),
            rules: self.rules,
            root: names.iter().fold(0, |place, name| xxh3_64_with_seed(name.as_bytes(), place)),
            forms: [&self.learned, self.known],
            stop_after: self.suspect.as_ref().map(|(_, change)| change.node),
        }
    }

    /// `reply` answers `request`.
    pub fn on_reply(&mut self, request: &dubbo::Request, reply: &dubbo::Reply) -> Ending {
        let fault = match reply.class_for(request) {
            ReplyClass::Failed(error) => error,
            ReplyClass::Returned | ReplyClass::Threw => return self.on_outcome(reply),
        };
        let whole_text = reply.error_text();
        let text = whole_text.as_deref().unwrap_or(&fault.text);
        if complaint::is_about_arguments(text) {
            return self.on_refusal(first_line(text));
        }
        let message = ReplyClass::clip(first_line(text));
        if message.starts_with(UNREAD) {
            let Invoke { service, version, .. } = self.invoke;
            let version = version.map_or("no version".into(), |it| format!("version {it:.200}"));
            let why =
                format!("B has no {service:.200} with {version}, or takes no Hessian2 for it");
            return Ending::Failed(triple::Reply::json_failure(Code::NotFound, &why));
        }
        let code = match fault.fault {
            _ if NOT_FOUND.iter().any(|words| message.contains(words)) => Code::NotFound,
            Fault::Provider if reply.status == dubbo::status::SERVER_TIMEOUT => {
                Code::DeadlineExceeded
            }
            Fault::Provider => Code::Unavailable,
            Fault::Content => Code::InvalidArgument,
            Fault::Call => Code::Internal,
        };
        let is_overloaded = message.contains("Not unique method");
        let remedy = if is_overloaded { " Set the route's `types`." } else { "" };
        Ending::Failed(triple::Reply::json_failure(code, &format!("{message}{remedy}")))
    }

    fn on_outcome(&mut self, reply: &dubbo::Reply) -> Ending {
        let ending = reply.decode().and_then(|decoded| match decoded.threw {
            false => returned::to_json(&decoded).map(triple::Reply::json).map(Ending::Returned),
            true => Ok(match complaint::failed_cast(&decoded) {
                Some(message) => self.on_refusal(&message),
                None => Ending::Threw(Box::new(decoded)),
            }),
        });
        ending.unwrap_or_else(|error| {
            let why = format!("Backorder: B has run the call, but its reply is no JSON: {error}");
            Ending::Failed(triple::Reply::json_failure(Code::Internal, &why))
        })
    }

    fn on_refusal(&mut self, message: &str) -> Ending {
        self.refusals += 1;
        if self.refusals < REFUSALS_MAX && self.adapt(Complaint::parse(message)) {
            return Ending::TryAgain;
        }
        let why = match complaint::is_about_count(message) {
            true => {
                "B's method takes another number of arguments: the body is the list of them".into()
            }
            false => format!("B cannot convert an argument: {}", ReplyClass::clip(message)),
        };
        Ending::Failed(triple::Reply::json_failure(Code::InvalidArgument, &why))
    }

    /// Decides on the next request. False if none can do better.
    ///
    /// B's complaint names a text or a property, which several values may share. B converts them in
    /// order, so a request that stops after the first shows whether that is the one.
    fn adapt(&mut self, complaint: Option<Complaint>) -> bool {
        if let Some(place) = self.asked_map.take() {
            let is_kept = complaint == Some(Complaint::IsMap(place));
            let values = if is_kept { MapValues::Kept } else { MapValues::Parsed };
            self.learned.0.insert(place, Form::Map(values));
            return true;
        }
        let complaint = match (self.suspect.take(), complaint) {
            (Some((earlier, change)), Some(again)) if again == earlier => return self.make(change),
            (Some((earlier, change)), _) => {
                self.passed.push(change.node);
                earlier
            }
            (None, Some(Complaint::IsMap(place))) => {
                self.asked_map = Some(place);
                return self.learned.0.insert(place, Form::Map(MapValues::Unknown)).is_none();
            }
            (None, Some(complaint)) => complaint,
            (None, None) => {
                // B may have got past a doubted text, and failed on its probe. Then it is no date.
                let Some(place) = self.first_doubted() else { return false };
                self.learned.0.insert(place, Form::Text);
                return true;
            }
        };
        let changes = self.changes_for(&complaint);
        match changes[..] {
            [] => false,
            [only] => self.make(only),
            // The arguments are cast after any probe. A wrong guess fails too, and is undone first.
            [first, ..] if matches!(complaint, Complaint::Argument { .. }) => {
                let latest = self.tried.last().map(|(place, _)| *place);
                let undoing = changes.iter().find(|change| Some(change.place) == latest);
                self.make(undoing.copied().unwrap_or(first))
            }
            [first, ..] => {
                self.suspect = Some((complaint, first));
                true
            }
        }
    }

    fn make(&mut self, Change { place, form, .. }: Change) -> bool {
        self.tried.push((place, form));
        self.learned.0.insert(place, form);
        true
    }

    fn first_doubted(&self) -> Option<Place> {
        let mut first = None;
        let look = |Sent { place, java, .. }: Sent| {
            if matches!(java, Java::Doubted(_)) {
                first.get_or_insert(place);
            }
        };
        _ = self.arguments().write(&mut Stream::default(), look);
        first
    }

    /// The next form of each place that the complaint may be about, in the order sent.
    fn changes_for(&self, complaint: &Complaint) -> Vec<Change> {
        let mut changes = Vec::new();
        let mut seen = BTreeSet::new();
        let look = |value: Sent| {
            let Sent { node, place, .. } = value;
            if complaint.may_be_about(&value) && seen.insert(place) && !self.passed.contains(&node)
            {
                let is_new = |form: &Form| !self.tried.contains(&(place, *form));
                let form = complaint.forms_for(&value).find(is_new);
                changes.extend(form.map(|form| Change { node, place, form }));
            }
        };
        // The same values have been written before.
        _ = self.arguments().write(&mut Stream::default(), look);
        changes
    }
}
