//! One call, from its JSON to the reply that its caller gets.

use super::adaptation::Adaptation;
use super::arguments::{Arguments, ArrayBody, Holder, Rules, Sent};
use super::complaint::{self, Complaint, FailedCast, first_line};
use super::form::{BOOLEAN, LIST};
use super::place::{Forms, after};
use super::{BadCall, Invoke, returned};
use crate::hessian::Stream;
use crate::limits::rewritten_max;
use crate::tree::{Kind, NodeId, Tree};
use crate::triple::{self, Code};
use crate::{DecodedReply, Fault, ReplyClass, dubbo};

/// How often B may refuse one call. The first time, a date takes up to six refusals, and a
/// collection two.
const REFUSALS_MAX: usize = 128;

/// What Dubbo says of a service or a method that it lacks.
const NOT_FOUND: [&str; 4] = [
    "No such method",
    "NoSuchMethodException",
    "Service not found",
    "not found, invocation rejected",
];
/// Dubbo goes on to list every service that B has, which is not for the caller to see.
const NOT_EXPORTED: &str = "Not found exported service";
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
    adaptation: Adaptation,
    /// The latest failed cast that was taken for B's own, and its reply.
    cast: Option<(Complaint, Box<DecodedReply>)>,
    has_run: bool,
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
            adaptation: Adaptation::default(),
            cast: None,
            has_run: false,
            refusals: 0,
        })
    }

    /// About how many bytes it holds, with its request.
    pub fn size(&self) -> usize {
        self.tree.size() + self.body_len
    }

    /// What B's refusals have shown for sure since this was last called, if anything.
    pub fn take_learned(&mut self) -> Option<Forms> {
        let learned = self.adaptation.take_learned(self.has_run);
        // B's errors quote the caller, who must not teach the route what all callers then get.
        let mut texts = self.tree.nodes_from(0).filter_map(|id| self.tree.string(id));
        let mut is_in_doubt = || texts.any(|text| complaint::could_mislead(&text.text()));
        Some(learned).filter(|it| !it.0.is_empty() && (self.has_run || !is_in_doubt()))
    }

    pub fn request(&self) -> Result<dubbo::Request, BadCall> {
        let write = |stream: &mut Stream| self.arguments(&self.adaptation).write(stream, drop);
        let request = self.invoke.build(self.body_len, write)?;
        let size_max = rewritten_max(self.body_len);
        if request.body.len() > size_max { Err(BadCall::TooLarge(size_max)) } else { Ok(request) }
    }

    fn arguments<'s>(&'s self, adaptation: &'s Adaptation) -> Arguments<'s> {
        let Invoke { service, version, group, method, types, .. } = self.invoke;
        let names = [service, version.unwrap_or_default(), group.unwrap_or_default(), method];
        Arguments {
            tree: &self.tree,
            values: &self.values,
            types: types.unwrap_or_default(),
            rules: self.rules,
            root: names.iter().fold(0, |place, name| after(place, name.as_bytes())),
            forms: [adaptation.forms(), self.known],
            question: adaptation.question(),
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
            return self.on_refusal(text);
        }
        let message = ReplyClass::clip(first_line(text));
        if message.starts_with(UNREAD) {
            return self.no_service(", or takes no Hessian2 for it");
        }
        if message.contains(NOT_EXPORTED) {
            return self.no_service("");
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

    fn no_service(&self, other_cause: &str) -> Ending {
        let Invoke { service, version, group, .. } = self.invoke;
        let version = version.map_or("no version".into(), |it| format!("version {it:.200}"));
        let group = group.map(|it| format!(" in the group {it:.200}")).unwrap_or_default();
        let why = format!("B has no {service:.200} with {version}{group}{other_cause}");
        Ending::Failed(triple::Reply::json_failure(Code::NotFound, &why))
    }

    fn on_outcome(&mut self, reply: &dubbo::Reply) -> Ending {
        let ending = reply.decode().and_then(|decoded| match decoded.threw {
            false => {
                self.has_run = true;
                returned::to_json(&decoded).map(triple::Reply::json).map(Ending::Returned)
            }
            true => Ok(self.on_exception(Box::new(decoded))),
        });
        ending.unwrap_or_else(|error| {
            let why = format!("Backorder: B has run the call, but its reply is no JSON: {error}");
            Ending::Failed(triple::Reply::json_failure(Code::Internal, &why))
        })
    }

    /// A failed cast is B's refusal only if this call's arguments can have caused it.
    fn on_exception(&mut self, thrown: Box<DecodedReply>) -> Ending {
        let has_null = self.values.iter().any(|&value| self.tree.kind(value) == Kind::Null);
        match complaint::failed_cast(&thrown) {
            Some(FailedCast::Null) if has_null => {
                return self.on_refusal("null was given for a primitive parameter");
            }
            Some(FailedCast::Class(message)) => {
                if let Some(cast) = Complaint::parse(&message).filter(|it| self.may_cause(it)) {
                    if let Some((_, earlier)) = self.cast.take_if(|(it, _)| cast.reverses(it)) {
                        return Ending::Threw(earlier);
                    }
                    if self.adaptation.question().is_none() {
                        self.cast = Some((cast, thrown));
                    }
                    return self.on_refusal(&message);
                }
            }
            _ => {}
        }
        self.has_run = true;
        Ending::Threw(thrown)
    }

    /// Whether an argument may have had the class that a cast failed on.
    fn may_cause(&self, cast: &Complaint) -> bool {
        let Complaint::Argument { sent, .. } = cast else { return false };
        let has = |kind| self.values.iter().any(|&value| self.tree.kind(value) == kind);
        let mut is_sent = match &**sent {
            BOOLEAN => has(Kind::Bool) || self.adaptation.question().is_some(),
            LIST | "java.util.HashSet" => has(Kind::List),
            "java.util.LinkedHashMap" => has(Kind::Map),
            // An object may have picked a class that the parameter cannot hold.
            _ => self.rules.classes.contains(sent),
        };
        self.arguments(&self.adaptation).visit(|Sent { holder, java, .. }| {
            is_sent |= matches!(holder, Holder::Arguments) && java.class() == sent;
        });
        is_sent
    }

    /// `error` may have its stack trace.
    fn on_refusal(&mut self, error: &str) -> Ending {
        self.refusals += 1;
        let mut adaptation = self.adaptation.clone();
        let can_adapt = adaptation.adapt(error, &self.arguments(&self.adaptation));
        self.adaptation = adaptation;
        let message = first_line(error);
        let why = if can_adapt && self.refusals < REFUSALS_MAX {
            return Ending::TryAgain;
        } else if can_adapt {
            "Backorder is still finding B's types: the next call goes on from here".into()
        } else if complaint::is_about_count(message) {
            "B's method takes another number of arguments: the body is the list of them".into()
        } else {
            format!("B cannot convert an argument: {}", ReplyClass::clip(message))
        };
        Ending::Failed(triple::Reply::json_failure(Code::InvalidArgument, &why))
    }
}
