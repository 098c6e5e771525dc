//! Asks an application's instances which services their revisions hold.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use backorder_codec::{Reply, Request, dubbo, triple};
use futures_util::future::BoxFuture;
use http::HeaderValue;
use prost::Message;
use serde_json::json;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};

use super::entry::{Export, Skipped};
use super::instance::{Instance, Service};
use super::registry::ByName;
use super::{Protocol, RegistrySettings};
use crate::call::Answer;
use crate::units::Address;

const SERVICE: &str = "org.apache.dubbo.metadata.MetadataService";
const METHOD: &str = "getMetadataInfo";
const VERSION: &str = "1.0.0";
const ANSWER_TIME_MAX: Duration = Duration::from_secs(5);
/// How long a look-up waits for new revisions. A later look-up takes the slower answers.
const WAIT_MAX: Duration = Duration::from_secs(4);
const RETRY_WAIT_MAX: Duration = Duration::from_secs(30);
/// How many instances are asked about one revision in one go.
const TRIES_MAX: usize = 3;
const ASKED_AT_ONCE: usize = 16;
const VALUES_MAX: usize = 1 << 20;
const TEXT_BYTES_MAX: usize = 16 << 20;

/// Makes one call to one provider.
pub type CallProvider = Box<dyn Fn(Address, Request) -> BoxFuture<'static, Answer> + Send + Sync>;

/// An application, and a revision of it.
type Revision = (String, String);

/// A revision is a hash of its services, so each is asked for once.
pub(super) struct Revisions {
    wanted: Arc<RegistrySettings>,
    call_provider: Arc<CallProvider>,
    states: HashMap<Revision, State>,
    questions: JoinSet<(Revision, Result<Vec<Service>, Skipped>)>,
    turns: Arc<Semaphore>,
}

enum State {
    Asked,
    Known(Vec<Service>),
    /// `retry_at` is None while it is asked again.
    Failed {
        why: Skipped,
        since: Instant,
        retry_at: Option<Instant>,
    },
}

impl Revisions {
    pub fn new(wanted: Arc<RegistrySettings>, call_provider: CallProvider) -> Self {
        Self {
            wanted,
            call_provider: Arc::new(call_provider),
            states: HashMap::new(),
            questions: JoinSet::new(),
            turns: Arc::new(Semaphore::new(ASKED_AT_ONCE)),
        }
    }

    /// Asks for the revisions of `instances` that are not known, and forgets the others unless
    /// their application is one to `keep`.
    pub async fn ask(&mut self, instances: &ByName<Instance>, keep: impl Fn(&str) -> bool) {
        let mut holders = HashMap::<Revision, Vec<&Instance>>::new();
        for (application, instances) in instances {
            for instance in instances.iter().flatten() {
                if let Ok(revision) = instance.revision() {
                    holders
                        .entry((application.clone(), revision.into()))
                        .or_default()
                        .push(instance);
                }
            }
        }
        self.states.retain(|revision, _| holders.contains_key(revision) || keep(&revision.0));
        let now = Instant::now();
        let mut new = Vec::new();
        for (revision, mut instances) in holders {
            instances.retain(|instance| instance.out_of_service.is_none());
            if instances.is_empty() {
                continue;
            }
            match self.states.get_mut(&revision) {
                None => {
                    self.states.insert(revision.clone(), State::Asked);
                    new.push(revision.clone());
                }
                Some(State::Failed { retry_at, .. }) if retry_at.is_some_and(|at| at <= now) => {
                    *retry_at = None;
                }
                Some(_) => continue,
            }
            self.start_asking(revision, &instances);
        }
        loop {
            new.retain(|revision| matches!(self.states.get(revision), Some(State::Asked)));
            let answer = match new.is_empty() {
                true => self.questions.try_join_next(),
                false => {
                    timeout_at(now + WAIT_MAX, self.questions.join_next()).await.ok().flatten()
                }
            };
            let Some(Ok((revision, answer))) = answer else { return };
            if let Some(state) = self.states.get_mut(&revision) {
                state.take(answer);
            }
        }
    }

    pub fn is_incomplete(&self) -> bool {
        self.states.values().any(|state| !matches!(state, State::Known(_)))
    }

    /// The wanted services of an instance that was given to [`ask`](Self::ask). Never empty.
    pub fn exports_of(
        &self,
        application: &str,
        instance: &Instance,
    ) -> Result<Vec<(String, Export)>, Skipped> {
        let address = instance.address()?;
        let state = self.states.get(&(application.into(), instance.revision()?.into()));
        if let Some(why) = instance.out_of_service
            && !matches!(state, Some(State::Known(_)))
        {
            return Err(format!("{address} is {why}"));
        }
        match state {
            Some(State::Known(services)) if services.is_empty() => {
                Err(format!("{address} does not export it"))
            }
            Some(State::Known(services)) => Ok(instance.exports(application, services)),
            Some(State::Failed { why, .. }) => Err(why.clone()),
            Some(State::Asked) | None => Err(format!("{address} has yet to list its services")),
        }
    }

    fn start_asking(&mut self, revision: Revision, holders: &[&Instance]) {
        let asked = fastrand::choose_multiple(holders.iter().copied(), TRIES_MAX);
        let asked: Vec<_> = asked.into_iter().cloned().collect();
        let call_provider = self.call_provider.clone();
        let wanted = self.wanted.clone();
        let turns = self.turns.clone();
        self.questions.spawn(async move {
            let _turn = turns.acquire().await;
            let answer = ask_any(&call_provider, &revision, &asked, &wanted).await;
            (revision, answer)
        });
    }
}

impl State {
    fn take(&mut self, answer: Result<Vec<Service>, Skipped>) {
        let now = Instant::now();
        let since = match self {
            Self::Failed { since, .. } => *since,
            Self::Asked | Self::Known(_) => now,
        };
        // The wait grows with the time for which the revision has been failing.
        let retry_at = Some(now + ((now - since) / 4).min(RETRY_WAIT_MAX));
        *self = answer.map_or_else(|why| Self::Failed { why, since, retry_at }, Self::Known);
    }
}

async fn ask_any(
    call_provider: &CallProvider,
    (application, revision): &Revision,
    instances: &[Instance],
    wanted: &RegistrySettings,
) -> Result<Vec<Service>, Skipped> {
    let mut failure = Skipped::new();
    for instance in instances {
        let answer = async {
            let (protocol, address) = instance.metadata_service()?;
            let question =
                question(protocol, application, revision).map_err(|it| it.to_string())?;
            let reply =
                tokio::time::timeout(ANSWER_TIME_MAX, call_provider(address, question.clone()))
                    .await;
            let reply = reply.or(Err("it did not answer"))?.map_err(|it| it.to_string())?;
            services_in(&reply, &question, wanted)
        };
        match answer.await {
            Ok(services) => return Ok(services),
            Err(why) => {
                failure = format!("the services of {} are unknown: {why}", instance.address()?)
            }
        }
    }
    Err(failure)
}

/// Triple's envelope for arguments that are not protobuf.
#[derive(Message)]
struct Wrapper {
    #[prost(string, tag = "1")]
    serialization: String,
    #[prost(bytes = "vec", tag = "2")]
    argument: Vec<u8>,
    #[prost(string, tag = "3")]
    argument_type: String,
}

/// `revision` is short and ASCII.
fn question(protocol: Protocol, application: &str, revision: &str) -> anyhow::Result<Request> {
    if protocol == Protocol::Dubbo {
        let attachments = json!({"group": application, "version": VERSION});
        let types = "Ljava/lang/String;";
        let args = [json!(revision)];
        return Ok(dubbo::Request::from_json(SERVICE, METHOD, types, &args, &attachments)?.into());
    }
    let hessian_string = [b"S", &(revision.len() as u16).to_be_bytes()[..], revision.as_bytes()];
    let message = Wrapper {
        serialization: "hessian4".into(),
        argument: hessian_string.concat(),
        argument_type: "java.lang.String".into(),
    };
    let message = message.encode_to_vec();
    let body = [&[0], &(message.len() as u32).to_be_bytes()[..], &message].concat().into();
    let mut headers = http::HeaderMap::new();
    for (name, value) in [
        ("content-type", "application/grpc+proto"),
        ("te", "trailers"),
        ("tri-service-version", VERSION),
        ("tri-service-group", application),
    ] {
        headers.insert(name, HeaderValue::from_str(value)?);
    }
    Ok(triple::Request { path: format!("/{SERVICE}/{METHOD}"), headers, body }.into())
}

fn services_in(
    reply: &Reply,
    question: &Request,
    wanted: &RegistrySettings,
) -> Result<Vec<Service>, String> {
    let reply =
        reply.decode(question, None).map_err(|error| format!("{:.200?}", error.to_string()))?;
    let info = reply.tree.to_json_within(reply.value, VALUES_MAX, TEXT_BYTES_MAX);
    Service::all_in(&info, wanted).ok_or_else(|| "its metadata service does not list them".into())
}
