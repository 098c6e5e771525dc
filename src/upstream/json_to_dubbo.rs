//! Sends a call in Triple's JSON form to a dubbo:// provider, and gives the reply in that form.
//!
//! The ledger and the mapping see only the JSON.

use std::sync::Arc;

use arc_swap::ArcSwap;
use backorder_codec::convert::{Conversion, Ending, Forms, Invoke, Rules};
use backorder_codec::triple::{self, Code};
use backorder_codec::{Fault, Reply, Request, Target};
use http::HeaderName;
use tokio::time::Instant;

use super::{Dispatch, Upstream};
use crate::call::memory::Share;
use crate::call::{Answer, Failure, FailureKind, Outcome, SendTicket, blocking};
use crate::mapping::exception_chain;
use crate::units::Names;

const GROUP_HEADER: &str = "tri-service-group";
const VERSION_HEADER: &str = "tri-service-version";

/// The conversion of one route with `protocol: dubbo`.
pub struct JsonToDubbo {
    pub methods: Names,
    /// As `Class.forName` takes them.
    pub types: Option<Vec<String>>,
    pub group: Option<String>,
    pub version: Option<String>,
    /// Each header that is passed on, and the name of its attachment.
    pub headers: Vec<(HeaderName, String)>,
    pub rules: Rules,
    pub learned: ArcSwap<Forms>,
}

impl JsonToDubbo {
    /// Refuses a new call that the route does not expose, or that is not JSON.
    pub fn check(&self, call: &triple::Request) -> Result<(), Failure> {
        let bad_call = |why: String| Err(Failure::new(FailureKind::BadCall, why));
        if !call.is_json() {
            let why = "this route calls B over dubbo://, and converts only JSON: send \
                       `content-type: application/json`, or call over dubbo://";
            return bad_call(why.into());
        }
        let target = target_of(call)?;
        // B would read what follows these as a version, or what comes before as a group.
        if target.service.contains([':', '/']) {
            return bad_call(format!("no route exposes the service {:.200}", target.service));
        }
        // The router lets the first letter differ, as a Triple provider does and this one does not.
        if !self.methods.matches(&target.method) || target.method.starts_with('$') {
            return bad_call(format!("no route exposes the method {:.200}", target.method));
        }
        for (header, asked, own) in [
            (GROUP_HEADER, call.group().unwrap_or_default(), &self.group),
            (VERSION_HEADER, &target.version, &self.version),
        ] {
            if !asked.is_empty() && own.is_none() && !self.lists(header) {
                return bad_call(format!("`{header}` is not among the route's `headers`"));
            }
        }
        self.attachments(call).map(drop)
    }

    fn lists(&self, header: &str) -> bool {
        self.headers.iter().any(|(listed, _)| listed == header)
    }

    fn attachments<'a>(
        &'a self,
        call: &'a triple::Request,
    ) -> Result<Vec<(&'a str, &'a str)>, Failure> {
        let mut attachments = Vec::new();
        for (header, name) in &self.headers {
            let mut values = call.headers.get_all(header).iter();
            let Some(value) = values.next() else { continue };
            match str::from_utf8(value.as_bytes()) {
                Ok(value) if values.next().is_none() => attachments.push((name.as_str(), value)),
                _ => {
                    let why = format!("the header `{header}` must come once, and in UTF-8");
                    return Err(Failure::new(FailureKind::BadCall, why));
                }
            }
        }
        Ok(attachments)
    }

    /// Sends a call that is not tracked.
    pub async fn relay(
        &self,
        upstream: &Upstream,
        dispatch: &mut Dispatch,
        call: &Request,
        ticket: SendTicket,
        deadline: Instant,
    ) -> Answer {
        let sending = Sending { upstream, dispatch, ticket, deadline, is_relayed: true };
        let answer = self.exchange(call, sending).await;
        if let Some(provider) = &dispatch.provider {
            provider.on_signal((&Outcome::of(call, &answer)).into());
        }
        answer
    }

    /// As [`Upstream::send_with`]. A call that is not JSON goes as it is.
    pub async fn send_with(
        &self,
        upstream: &Upstream,
        dispatch: &mut Dispatch,
        call: &Request,
        ticket: SendTicket,
        deadline: Instant,
    ) -> Answer {
        self.exchange(call, Sending { upstream, dispatch, ticket, deadline, is_relayed: false })
            .await
    }

    async fn exchange(&self, call: &Request, mut sending: Sending<'_>) -> Answer {
        let call = match call {
            Request::Http(call) if call.is_json() => call,
            _ => return sending.send(call).await,
        };
        let target = target_of(call)?;
        let attachments = self.attachments(call)?;
        let invoke = self.invoke(call, &target, &attachments, &sending);
        let known = self.learned.load_full();
        let read = || Conversion::new(call, invoke, &self.rules, &known);
        let mut conversion = match blocking::run_if_large(call.body.len(), read) {
            Ok(conversion) => conversion,
            Err(why) => return Ok(refusal(why)),
        };
        let size = conversion.size();
        // A tracked call has its share already.
        let _share = sending.is_relayed.then(|| Share::of_call(size)).transpose()?;
        loop {
            let request = match blocking::run_if_large(size, || conversion.request()) {
                Ok(request) => request,
                Err(why) => return Ok(refusal(why)),
            };
            let converted = Request::Dubbo(request.clone());
            let answer = sending.send(&converted).await;
            sending.dispatch.converted = Some(converted);
            let Reply::Dubbo(reply) = answer? else {
                return Err(Failure::new(FailureKind::Lost, "the reply is in another protocol"));
            };
            let read = || (conversion.on_reply(&request, &reply), conversion.take_learned());
            let (ending, learned) = blocking::run_if_large(size + reply.body.len(), read);
            // Kept at once, so that the next call goes on from here if this one runs out of time.
            if let Some(learned) = learned {
                self.learned.rcu(|known| Arc::new(known.with(&learned)));
            }
            match ending {
                Ending::TryAgain => sending.report_refusal(),
                Ending::Failed(reply) | Ending::Returned(reply) => return Ok(reply.into()),
                Ending::Threw(thrown) => {
                    return Ok(triple::Reply::thrown(&exception_chain(*thrown)).into());
                }
            }
        }
    }

    /// The group and the version are the route's, or else the caller's, or else the registry's.
    fn invoke<'a>(
        &'a self,
        call: &'a triple::Request,
        target: &'a Target,
        attachments: &'a [(&'a str, &'a str)],
        sending: &Sending<'a>,
    ) -> Invoke<'a> {
        let registry = sending.upstream.registry();
        let first = |names: [Option<&'a str>; 3]| names.into_iter().flatten().find(is_name);
        let asked_group = call.group().filter(|_| self.lists(GROUP_HEADER));
        let asked_version = Some(&*target.version).filter(|_| self.lists(VERSION_HEADER));
        let found_group = registry.map(|registry| registry.group.as_str());
        let found_version = registry.and_then(|registry| registry.version.as_deref());
        let time_left = sending.deadline.saturating_duration_since(Instant::now());
        Invoke {
            service: &target.service,
            group: first([self.group.as_deref(), asked_group, found_group]),
            version: first([self.version.as_deref(), asked_version, found_version]),
            method: &target.method,
            types: self.types.as_deref(),
            timeout_ms: time_left.as_millis() as u64,
            attachments,
        }
    }
}

/// Where the requests of one call go.
struct Sending<'a> {
    upstream: &'a Upstream,
    dispatch: &'a mut Dispatch,
    /// Only the first request has a place in the order of A's calls.
    ticket: SendTicket,
    deadline: Instant,
    is_relayed: bool,
}

impl Sending<'_> {
    async fn send(&mut self, request: &Request) -> Answer {
        let ticket = std::mem::take(&mut self.ticket);
        self.upstream.send_with(self.dispatch, request, ticket, self.deadline).await
    }

    /// A provider that is on trial takes no further call until it is heard of.
    fn report_refusal(&mut self) {
        if let Some(provider) = self.dispatch.provider.take() {
            provider.on_signal(Fault::Content.into());
        }
    }
}

fn is_name(name: &&str) -> bool {
    !matches!(*name, "" | "*")
}

fn target_of(call: &triple::Request) -> Result<Target<'_>, Failure> {
    Target::of_http(&call.path, &call.headers)
        .map_err(|error| Failure::new(FailureKind::BadCall, error.to_string()))
}

/// It has the form of B's own refusal, so that a tracked call is halved until the item is found.
fn refusal(why: impl std::fmt::Display) -> Reply {
    triple::Reply::json_failure(Code::InvalidArgument, &format!("Backorder: {why}")).into()
}
