//! The files of `learn`: a draft, and the samples beside it.

use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::report::Drafts;
use crate::cli::terminal::counted;
use crate::learn::{Sample, settings_file};
use crate::mapping;

pub const DRAFT: &str = "backorder.yaml";
/// For a draft beside a file of settings that has the usual name.
const OTHER_DRAFT: &str = "draft.yaml";
pub const SAMPLES: &str = "samples";
const EXTENSION: &str = "sample";
const SAMPLE_BYTES_MAX: u64 = 256 << 20;

pub struct OutputFolder {
    draft: PathBuf,
    samples: PathBuf,
}

impl OutputFolder {
    /// Refuses now what would otherwise fail after an hour of learning. Nothing is ever overwritten.
    pub fn check(folder: &Path, settings: Option<&Path>) -> anyhow::Result<Self> {
        let short = folder.strip_prefix(".").unwrap_or(folder);
        let settings = settings.and_then(|file| file.canonicalize().ok());
        let is_taken = settings.is_some() && settings == folder.join(DRAFT).canonicalize().ok();
        let draft = short.join(if is_taken { OTHER_DRAFT } else { DRAFT });
        let samples = short.join(SAMPLES);
        for taken in [&draft, &samples] {
            let name = taken.display();
            ensure!(!taken.exists(), "{name} is already there: remove it, or give another --out");
        }
        fs::create_dir_all(folder)
            .and_then(|()| tempfile::tempfile_in(folder))
            .with_context(|| format!("cannot write in {}", folder.display()))?;
        Ok(Self { draft, samples })
    }

    /// `head` is all the settings but the routes. Returns what to tell the user.
    pub fn write(
        &self,
        head: &str,
        masks: &[mapping::Path],
        drafts: &Drafts,
    ) -> anyhow::Result<Vec<String>> {
        if drafts.routes.is_empty() {
            return Ok(vec![
                "Nothing was written, since no method that writes was drafted.".into(),
            ]);
        }
        let Self { draft, samples } = self;
        create(draft, settings_file(head, masks, &drafts.routes).as_bytes())?;
        (DirBuilder::new().mode(0o700).create(samples))
            .with_context(|| format!("cannot make {}", samples.display()))?;
        for route in &drafts.routes {
            for (nth, sample) in (1..).zip(drafts.samples_of(route)) {
                let name = format!("{}-{nth:02}.{EXTENSION}", route.name);
                create(&samples.join(name), &sample.to_bytes())?;
            }
        }
        let routes = counted(drafts.routes.len(), "route");
        let methods =
            counted(drafts.routes.iter().map(|it| it.methods.len()).sum::<usize>(), "method");
        let draft = draft.display();
        let samples = samples.display();
        Ok(vec![
            String::new(),
            format!("Wrote {routes} for {methods} to {draft}, and {samples}/."),
            format!(
                "Next: check each GUESS above with `backorder explain {draft}`, and set `mode`."
            ),
        ])
    }
}

fn create(file: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    let created = File::options().write(true).create_new(true).mode(0o600).open(file);
    let written = created.and_then(|mut created| created.write_all(bytes));
    written.with_context(|| format!("cannot write {}", file.display()))
}

/// The samples in a folder, by name, or the one file that is given.
pub fn sample_files(path: &Path) -> anyhow::Result<Vec<PathBuf>> {
    if path.is_file() {
        return Ok(vec![path.into()]);
    }
    let none = || {
        let remedy = "run `backorder learn`, or give --samples or --batch";
        format!("there are no samples in {}: {remedy}", path.display())
    };
    ensure!(path.exists(), none());
    let files = fs::read_dir(path).with_context(|| format!("cannot read {}", path.display()))?;
    let files = files.map(|entry| Ok(entry?.path()));
    let mut files = files.collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|it| it.eq_ignore_ascii_case(EXTENSION)));
    ensure!(!files.is_empty(), none());
    files.sort();
    Ok(files)
}

pub fn read_sample(file: &Path) -> anyhow::Result<Sample> {
    let read = || {
        ensure!(fs::metadata(file)?.len() <= SAMPLE_BYTES_MAX, "it is too large for a sample");
        Ok(Sample::from_bytes(&fs::read(file)?)?)
    };
    read().with_context(|| format!("cannot read {}", file.display()))
}
