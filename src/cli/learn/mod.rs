//! `backorder learn`, and `backorder explain`, which reads its samples.

mod explain;
mod folder;
mod report;
mod source;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use explain::Explain;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use self::source::Source;
use super::terminal::{remark, say};
use crate::config;
use crate::learn::{Masker, MethodName, Survey, SurveyEvent};
use crate::mapping::{Path, Root};
use crate::proxy::TappedCall;
use crate::server::{TappedRelay, stop_signal};
use crate::units::{Address, Period};

/// How long the calls under way are waited for at the end.
const STOP_TIME_MAX: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Learn {
    /// A YAML file with one upstream, such as a whole application in a registry
    #[arg(required_unless_present = "to", conflicts_with_all = ["to", "listen"])]
    file: Option<PathBuf>,
    /// In place of FILE: the one provider
    #[arg(long, value_name = "HOST:PORT")]
    to: Option<Address>,
    /// With --to: where A calls
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:20880")]
    listen: Address,
    /// Where backorder.yaml and samples/ are written
    #[arg(long, value_name = "FOLDER", default_value = ".")]
    out: PathBuf,
    /// Stop after this long, such as 10m [default: at Ctrl-C]
    #[arg(long = "for", value_name = "TIME")]
    time: Option<Period>,
    /// For protobuf calls: a .proto file or a descriptor set. May be repeated
    #[arg(long, value_name = "FILE")]
    proto: Vec<PathBuf>,
    /// Mask this too, such as args.0.*.phone. May be repeated
    #[arg(long, value_name = "PATH", value_parser = parse_mask)]
    mask: Vec<Path>,
}

fn parse_mask(text: &str) -> Result<Path, String> {
    let mask: Path = text.parse()?;
    if matches!(mask.root, Root::Item | Root::Row) {
        return Err("no mapping says yet what that is: start at `args` or `reply`".into());
    }
    mask.check_as_mask().map(|()| mask)
}

impl Learn {
    pub async fn run(self) -> anyhow::Result<()> {
        for file in &self.proto {
            anyhow::ensure!(file.is_file(), "--proto {}: there is no such file", file.display());
        }
        let stop = stop_signal()?;
        let folder = folder::OutputFolder::check(&self.out, self.file.as_deref())?;
        let (source, config) = match (&self.file, &self.to) {
            (Some(file), _) => Source::file(file, &self.out)?,
            (None, Some(to)) => Source::provider(&self.listen, to)?,
            (None, None) => anyhow::bail!("give a FILE or --to"),
        };
        // The log tells whether the proxy has registered, and why not.
        if self.file.is_some() {
            config.settings.log.install();
        }
        let upstream = self.to.as_ref().map(Address::to_string);
        let upstream = upstream.or_else(|| config.settings.upstreams.keys().next().cloned());
        let (mut relay, mut tapped_calls) = TappedRelay::start(config).await?;
        let survey = Arc::new(Mutex::new(Survey::new(Masker::new(self.mask.clone()))));
        let shared = survey.clone();
        let protos = self.proto.clone();
        // Decoding has a thread of its own, so that it holds up no call.
        std::thread::spawn(move || {
            while let Some(copy) = tapped_calls.blocking_recv() {
                record_call(&shared, &copy, &protos);
            }
        });
        say(format!(
            "listening on {}, relaying to {}",
            relay.address,
            upstream.unwrap_or_default()
        ))?;
        remark("Point the consumer here. Ctrl-C ends the relay and writes the draft.");
        tokio::select! {
            () = stop => {}
            () = sleep(self.time.map_or(Duration::MAX, Period::duration)) => {}
        }
        relay.leave_registry().await;
        let deadline = Instant::now() + STOP_TIME_MAX;
        while !relay.tap.is_idle() && Instant::now() < deadline {
            sleep(Duration::from_millis(10)).await;
        }

        let survey = survey.lock();
        let drafts =
            report::Drafts::of(&survey, |name| Some(find_proto(&self.proto, name).ok()?.0));
        let listen = relay.address.to_string().parse().unwrap_or(self.listen);
        // The files are written before anything is printed, so that a closed pipe cannot lose the
        // work.
        let written = folder.write(&source.head(&listen), &self.mask, &drafts);
        drafts.say(relay.tap.missed())?;
        Ok(written?.iter().chain(&source.notes()).try_for_each(say)?)
    }
}

fn record_call(survey: &Mutex<Survey>, copy: &TappedCall, protos: &[PathBuf]) {
    let schema = |name: &MethodName| find_proto(protos, name).map(|found| found.1);
    let events = match copy.is_one_way {
        true => survey.lock().add_one_way(copy.call.clone()),
        false => survey.lock().add(copy.call.clone(), copy.reply.clone(), schema),
    };
    for event in events {
        remark(match event {
            SurveyEvent::Method(name) => format!("saw {name}"),
            SurveyEvent::Uneven(name) => format!("saw what may be a partial failure of {name}"),
        });
    }
}

/// The first file that has the method, with its absolute path.
fn find_proto(
    files: &[PathBuf],
    name: &MethodName,
) -> Result<(String, backorder_codec::ProtoSchema), String> {
    let mut why = "protobuf needs its schema: give --proto".to_owned();
    for file in files.iter().filter_map(|file| std::path::absolute(file).ok()) {
        match config::load_proto(&file, &name.service, &name.method) {
            Ok(schema) => return Ok((file.display().to_string(), schema)),
            Err(error) => why = error,
        }
    }
    Err(why)
}
