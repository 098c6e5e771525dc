//! `backorder doctor`: tries all that a YAML file names, and leaves a running proxy alone.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use backorder_codec::dubbo;
use futures_util::FutureExt;
use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::client::Client;
use super::terminal::{counted, say_table};
use crate::alerting::Target;
use crate::broker::Publisher;
use crate::config::{Access, Config, RoutePlan, Settings, open_store};
use crate::discovery::{Catalog, Listing, Protocol};
use crate::net::{ClientTls, Socket};
use crate::notify::{Alert, What};
use crate::route::{Recipient, Source};
use crate::store::embedded::Embedded;
use crate::traffic::Hint;
use crate::units::{Address, Names};
use crate::upstream::{Dialer, UpstreamSettings};

const ANSWER_TIME_MAX: Duration = Duration::from_secs(5);
const PROVIDERS_TRIED_MAX: usize = 8;
/// The preface of a client, and its empty settings.
const HTTP2_GREETING: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";
const HTTP2_SETTINGS: u8 = 4;

type Finding = anyhow::Result<String>;

#[derive(clap::Args)]
pub struct Doctor {
    file: PathBuf,
    /// Send a test alert to every target, or to the one named
    #[arg(long, value_name = "TARGET", require_equals = true)]
    test_alert: Option<Option<String>>,
}

impl Doctor {
    pub async fn examine(self) -> anyhow::Result<()> {
        let Config { settings, routes, targets, security } = Config::load(&self.file)?;
        if let Some(Some(name)) = &self.test_alert {
            let is_known = targets.iter().any(|target| target.name == *name);
            ensure!(is_known, "`{name}` is not under `notify`");
        }
        ensure!(self.test_alert.is_none() || !targets.is_empty(), "`notify` names no target");
        let mut hints = Vec::new();
        let mut trials = vec![
            ("proxy".to_owned(), proxy(&self.file, &mut hints).boxed()),
            ("store".to_owned(), store(&settings).boxed()),
        ];
        for (name, upstream) in &settings.upstreams {
            let addresses = upstream.value.addresses.iter();
            let tls = security.upstreams.get(name);
            let sets_protocol = |route: &&RoutePlan| {
                route.upstream == *name && (route.conversion.is_some() || !route.takes_calls())
            };
            let choosing: Vec<_> = routes.iter().filter(sets_protocol).collect();
            for address in addresses {
                let trial = provider(address, tls, choosing.clone());
                trials.push((format!("upstream {name}"), trial.boxed()));
            }
            if upstream.value.addresses.is_empty() {
                let trial = discovered(&upstream.value, &settings, tls, choosing);
                trials.push((format!("upstream {name}"), trial.boxed()));
            }
        }
        for route in routes.iter().filter_map(|route| route.tracked.as_ref()) {
            if let Some(source) = &route.source {
                trials.push((format!("queue of {}", route.name), queue(source).boxed()));
            }
            if let Some(Recipient::Queue(publisher)) = route.callback.as_deref() {
                trials
                    .push((format!("callback of {}", route.name), outcomes(&**publisher).boxed()));
            }
        }
        for target in &targets {
            let named = |name: &Option<String>| name.as_ref().is_none_or(|it| *it == target.name);
            let send = self.test_alert.as_ref().is_some_and(named);
            trials.push((format!("notify {}", target.name), channel(target, send).boxed()));
        }
        let (names, trials): (Vec<_>, Vec<_>) = trials.into_iter().unzip();
        let findings = join_all(trials).await;
        let failures = findings.iter().filter(|finding| finding.is_err()).count();
        let rows = names.into_iter().zip(findings).map(|(name, finding)| match finding {
            Ok(text) => ["ok".into(), name, text],
            Err(error) => ["FAILED".into(), name, format!("{error:#}")],
        });
        // A hint is a guess, so it fails no check.
        let warning = |it: &Hint| ["WARNING".into(), format!("route {}", it.route), it.to_string()];
        let said = say_table(["RESULT", "PART", "FINDING"], rows.chain(hints.iter().map(warning)));
        ensure!(failures == 0, "{} failed", counted(failures, "check"));
        Ok(said?)
    }
}

/// Adds the hints of a running proxy to `hints`.
async fn proxy(file: &Path, hints: &mut Vec<Hint>) -> Finding {
    let access = Access::load(file)?;
    let address = access.address();
    if Dialer::new(0, None).connect(&address, &[]).await.is_err() {
        return Ok(format!("not running at {address}"));
    }
    let token = access.token().with_context(|| format!("something listens on {address}"))?;
    let routes = Client::new(access.url().parse()?, token, &access.client_tls())?.routes().await?;
    hints.extend(routes.iter().filter_map(|route| route.hint.clone()));
    let damage: Vec<_> = routes.iter().filter_map(|route| route.damage()).collect();
    ensure!(damage.is_empty(), "running at {address}, but {}", damage.join("; "));
    Ok(format!("running at {address}, with {}", counted(routes.len(), "tracked route")))
}

async fn store(settings: &Settings) -> Finding {
    if let Some(redis) = &settings.store.value.redis {
        open_store(settings).await?.health()?;
        return Ok(format!("{redis} confirms writes"));
    }
    let folder = std::path::absolute(settings.store.value.folder())?;
    let name = folder.display();
    let nearest = folder.ancestors().find(|it| it.exists());
    let nearest = nearest.context("its folder cannot be reached")?;
    ensure!(nearest.is_dir(), "{} is not a folder", nearest.display());
    let is_ours = nearest.metadata()?.uid() == rustix::process::geteuid().as_raw();
    // Opening makes files, which would be of no use to a proxy that runs as someone else.
    match Embedded::is_in_use(&folder) {
        Some(true) => Ok(format!("{name} is in use by a proxy, and was not opened")),
        Some(false) if is_ours => {
            open_store(settings).await?.health()?;
            Ok(format!("{name} opens"))
        }
        _ => {
            rustix::fs::access(nearest, rustix::fs::Access::WRITE_OK)
                .with_context(|| format!("cannot write in {}", nearest.display()))?;
            Ok(format!("{name} can be written, and was not opened"))
        }
    }
}

/// Registers nothing. `choosing` are the upstream's routes that say what B is called in.
async fn discovered(
    upstream: &UpstreamSettings,
    settings: &Settings,
    tls: Option<&ClientTls>,
    mut choosing: Vec<&RoutePlan>,
) -> Finding {
    let listen = tokio::net::lookup_host(settings.listen.as_str()).await?.next();
    let dialer = Dialer::new(settings.message_bytes_max(), tls.cloned());
    let finder = listen.and_then(|listen| upstream.finder(listen, dialer));
    let catalog = finder.context("`listen` has no address")?.look_up_once().await?;
    let register = upstream.registry.as_ref().and_then(|registry| registry.register.as_ref());
    let protocol = register.map(|register| register.protocol);
    let found = describe(&catalog, protocol)?;
    choosing.iter().try_for_each(|route| check_protocol(&catalog, route))?;
    // Only a registry says which of the providers speak dubbo://.
    choosing.retain(|_| catalog.registry.is_none());
    let entries = catalog.provided().flat_map(|(_, listing)| &listing.entries);
    let addresses: BTreeMap<_, _> = entries.map(|it| (it.address.as_str(), &it.address)).collect();
    let tried = addresses.into_values().take(PROVIDERS_TRIED_MAX);
    let findings = join_all(tried.map(|address| provider(address, tls, choosing.clone()))).await;
    let findings: anyhow::Result<Vec<_>> = findings.into_iter().collect();
    Ok(format!("{found}: {}", findings.context(found.clone())?.join("; ")))
}

/// What a route calls B in, and how its settings say so.
fn protocol_of(route: &RoutePlan) -> (Protocol, &'static str) {
    match route.conversion {
        Some(_) => (Protocol::Dubbo, "has `protocol: dubbo`"),
        None => (Protocol::Triple, "calls B over Triple, as it has no `protocol: dubbo`"),
    }
}

fn check_protocol(catalog: &Catalog, route: &RoutePlan) -> anyhow::Result<()> {
    let (protocol, choice) = protocol_of(route);
    let services = &route.pattern.service;
    let is_served = catalog.provided().any(|(service, listing)| {
        (catalog.only().is_some() || services.matches(service))
            && listing.speaking(protocol).next().is_some()
    });
    let name = &route.name;
    ensure!(is_served, "route {name} {choice}, but {services} has no such provider");
    Ok(())
}

/// The services found. Fails if there is none, or if a name or a pattern of the list has none.
fn describe(catalog: &Catalog, protocol: Option<Protocol>) -> Finding {
    let is_served = |listing: &Listing| match protocol {
        Some(protocol) => listing.speaking(protocol).next().is_some(),
        None => !listing.entries.is_empty(),
    };
    if let Some(listing) = catalog.only() {
        ensure!(is_served(listing), listing.why_none(protocol));
        return Ok(format!("{} of {}", counted(listing.entries.len(), "provider"), listing.sought));
    }
    let registry = catalog.registry.as_deref().context("nothing was looked for")?;
    let served: Vec<_> = catalog.provided().filter(|(_, listing)| is_served(listing)).collect();
    let mut services = Vec::new();
    for (service, listing) in &served {
        let mut versions = BTreeMap::<_, usize>::new();
        listing.entries.iter().for_each(|it| *versions.entry(&it.version).or_default() += 1);
        for (version, providers) in versions {
            let name = format!("{service} {version}");
            services.push(format!("{} ({})", name.trim_end(), counted(providers, "provider")));
        }
    }
    let mut missing = Vec::new();
    for written in registry.service.iter() {
        let names = Names::from_iter([written]);
        if served.iter().any(|(service, _)| names.matches(service)) {
            continue;
        }
        let mut listed = catalog.services.iter().filter(|(service, _)| names.matches(service));
        let skipped = listed.find(|(_, it)| !it.skipped.is_empty() || !it.entries.is_empty());
        missing.push(skipped.map(|(_, listing)| listing.why_none(protocol)).unwrap_or_else(|| {
            let sought = registry.sought(written, registry.fixed_version());
            let skipped = catalog.skipped.clone();
            Listing { sought, skipped, ..Listing::default() }.why_none(protocol)
        }));
    }
    let found = match served.len() {
        0 => format!("no service in {registry}"),
        count => format!("{} in {registry}: {}", counted(count, "service"), services.join(", ")),
    };
    ensure!(missing.is_empty(), "{}. Found {found}", missing.join(". "));
    Ok(found)
}

/// Calls no method: a heartbeat, and the opening of HTTP/2.
async fn provider(
    address: &Address,
    tls: Option<&ClientTls>,
    choosing: Vec<&RoutePlan>,
) -> Finding {
    let dialer = Dialer::new(0, tls.cloned());
    let heartbeat = dubbo::heartbeat(1);
    let heartbeat = [&heartbeat.header.to_bytes()[..], &heartbeat.body].concat();
    let socket = dialer.connect(address, &[]).await?;
    let answer = first_answer(socket, &heartbeat).await;
    let speaks_dubbo = answer.is_some_and(|answer| answer[..2] == heartbeat[..2]);
    let needing = |protocol| choosing.iter().find(|route| protocol_of(route).0 == protocol);
    let speaks_triple = (!speaks_dubbo || needing(Protocol::Triple).is_some()) && {
        let answer = first_answer(dialer.connect(address, &["h2"]).await?, HTTP2_GREETING).await;
        matches!(answer, Some([.., HTTP2_SETTINGS]))
    };
    let (spoken, unserved) = match (speaks_dubbo, speaks_triple) {
        (true, true) => ("dubbo:// and HTTP/2", None),
        (true, false) => ("dubbo://", needing(Protocol::Triple)),
        (false, true) => ("HTTP/2", needing(Protocol::Dubbo)),
        _ => bail!("{address} answers neither dubbo:// nor HTTP/2: check the port and `tls`"),
    };
    if let Some(route) = unserved {
        bail!("{address} answers only {spoken}, but route {} {}", route.name, protocol_of(route).1);
    }
    Ok(format!("{address} answers {spoken}{}", if speaks_triple { ", as Triple does" } else { "" }))
}

/// The first bytes of the answer, if there is one.
async fn first_answer(mut socket: Socket, greeting: &[u8]) -> Option<[u8; 4]> {
    let mut answer = [0; 4];
    let exchange = async {
        socket.writer.write_all(greeting).await?;
        socket.writer.flush().await?;
        socket.reader.read_exact(&mut answer).await
    };
    let answered = matches!(tokio::time::timeout(ANSWER_TIME_MAX, exchange).await, Ok(Ok(_)));
    answered.then_some(answer)
}

/// Takes no message.
async fn queue(source: &Source) -> Finding {
    let queue = &source.queue;
    let connection = queue.connect().await.with_context(|| queue.to_string())?;
    let depth = connection.depth().await;
    connection.close().await;
    let depth = depth.with_context(|| queue.to_string())?;
    let messages = counted(depth.ready, "message");
    Ok(format!("{queue} has {messages} ready and {}", counted(depth.consumers, "consumer")))
}

async fn outcomes(publisher: &dyn Publisher) -> Finding {
    publisher.reach().await.with_context(|| publisher.to_string())?;
    Ok(format!("{publisher} exists"))
}

async fn channel(target: &Target, send: bool) -> Finding {
    if !send {
        target.channel.reach().await?;
        return Ok("its server answers; --test-alert tries the rest".into());
    }
    let subject = target.name.clone();
    let console = target.console.clone();
    let sent =
        target.channel.send(&Alert { subject, what: What::Test, console, follow_up: false }).await;
    sent.map(|()| "took a test alert".into()).map_err(|error| anyhow!(error))
}
