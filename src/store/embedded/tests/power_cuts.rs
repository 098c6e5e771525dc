//! Cuts the power at every change to a file. What was not synced by then is dropped, torn or reordered.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::Mutex;

use super::model::{Contents, Model};
use super::{small, unpack_format_1};
use crate::ledger::Index;
use crate::store::embedded::{Embedded, FileChange, Options};
use crate::store::{Entry, Part, Store};

const SECTOR_LEN: usize = 512;
const CUTS_MIN: usize = 1000;

type Files = BTreeMap<String, Vec<u8>>;

#[derive(Clone)]
enum Event {
    Name(NameChange),
    Data(String, DataChange),
    Synced(String),
    FolderSynced,
    /// So many writes have been confirmed to their callers.
    Confirmed(usize),
}

#[derive(Clone)]
enum NameChange {
    Opened(String),
    Renamed(String, String),
    Removed(String),
}

#[derive(Clone)]
enum DataChange {
    Written(usize, Vec<u8>),
    Resized(usize),
}

impl DataChange {
    /// `is_kept` decides for each sector. A sector that is lost may still have made the file longer.
    fn apply(&self, file: &mut Vec<u8>, mut is_kept: impl FnMut() -> bool) {
        match self {
            Self::Resized(len) if is_kept() => file.resize(*len, 0),
            Self::Resized(_) => {}
            Self::Written(offset, bytes) => {
                for (at, sector) in (*offset..).step_by(SECTOR_LEN).zip(bytes.chunks(SECTOR_LEN)) {
                    if is_kept() {
                        file.resize(file.len().max(at + sector.len()), 0);
                        file[at..at + sector.len()].copy_from_slice(sector);
                    }
                }
            }
        }
    }
}

#[derive(Default)]
struct Inode {
    synced: Vec<u8>,
    unsynced: Vec<DataChange>,
}

/// A folder as its disk has it.
#[derive(Default)]
struct Disk {
    inodes: Vec<Inode>,
    names: BTreeMap<String, usize>,
    synced_names: BTreeMap<String, usize>,
    /// Each takes a name from a file, gives it one, or both at once.
    unsynced_names: Vec<(usize, Option<String>)>,
    confirmed: usize,
}

impl Disk {
    fn holding(files: Files) -> Self {
        let mut disk = Self::default();
        for (name, synced) in files {
            disk.names.insert(name, disk.inodes.len());
            disk.inodes.push(Inode { synced, unsynced: Vec::new() });
        }
        disk.synced_names = disk.names.clone();
        disk
    }

    fn apply(&mut self, event: Event) {
        match event {
            Event::Name(change) => self.change_name(change),
            Event::Data(name, change) => self.inodes[self.names[&name]].unsynced.push(change),
            Event::Synced(name) => {
                let Inode { synced, unsynced } = &mut self.inodes[self.names[&name]];
                unsynced.drain(..).for_each(|change| change.apply(synced, || true));
            }
            Event::FolderSynced => {
                self.synced_names = self.names.clone();
                self.unsynced_names.clear();
            }
            Event::Confirmed(writes) => self.confirmed = writes,
        }
    }

    fn change_name(&mut self, change: NameChange) {
        let (inode, name) = match change {
            NameChange::Opened(name) if self.names.contains_key(&name) => return,
            NameChange::Opened(name) => {
                self.inodes.push(Inode::default());
                (self.inodes.len() - 1, Some(name))
            }
            NameChange::Renamed(from, to) => (self.names.remove(&from).unwrap(), Some(to)),
            NameChange::Removed(name) => (self.names.remove(&name).unwrap(), None),
        };
        self.names.extend(name.clone().map(|name| (name, inode)));
        self.unsynced_names.push((inode, name));
    }

    fn after_power_cut(&self, rng: &mut Rng) -> Files {
        let mut names = self.synced_names.clone();
        for (inode, name) in self.unsynced_names.iter().filter(|_| rng.bool()) {
            names.retain(|_, other| other != inode);
            names.extend(name.clone().map(|name| (name, *inode)));
        }
        let left_of = |(name, inode): (String, usize)| {
            let Inode { synced, unsynced } = &self.inodes[inode];
            let mut file = synced.clone();
            let mut changes: Vec<_> = unsynced.iter().collect();
            if rng.bool() {
                rng.shuffle(&mut changes);
            }
            let odds = rng.choice([0.0, 0.5, 0.95, 1.0]).unwrap();
            changes.into_iter().for_each(|change| change.apply(&mut file, || rng.f64() < odds));
            (name, file)
        };
        names.into_iter().map(left_of).collect()
    }
}

#[derive(Clone, Default)]
struct Recording(Arc<Mutex<Vec<Event>>>);

impl Recording {
    fn options(&self) -> Options {
        let events = self.0.clone();
        let observe = move |name: &str, change: FileChange| {
            let name = name.to_owned();
            events.lock().push(match change {
                FileChange::Opened => Event::Name(NameChange::Opened(name)),
                FileChange::Renamed { to } => Event::Name(NameChange::Renamed(name, to.into())),
                FileChange::Removed => Event::Name(NameChange::Removed(name)),
                FileChange::Written { offset, bytes } => {
                    Event::Data(name, DataChange::Written(offset as usize, bytes.to_vec()))
                }
                FileChange::Resized(len) => Event::Data(name, DataChange::Resized(len as usize)),
                FileChange::Synced => Event::Synced(name),
                FileChange::FolderSynced => Event::FolderSynced,
            });
        };
        Options { observer: Some(Arc::new(observe)), ..small() }
    }
}

fn folder_with(files: &Files) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    folder
}

fn files_in(folder: &Path) -> Files {
    let files = fs::read_dir(folder).unwrap().map(Result::unwrap);
    files.map(|it| (it.file_name().into_string().unwrap(), fs::read(it.path()).unwrap())).collect()
}

/// Each round starts from what one of the last round's cuts left, so starts are cut too.
#[tokio::test]
async fn no_power_cut_loses_a_confirmed_write() {
    let cuts_min = std::env::var("POWER_CUTS").map_or(CUTS_MIN, |cuts| cuts.parse().unwrap());
    let mut rng = Rng::with_seed(1);
    let mut files = Files::new();
    let mut models = vec![Model::default()];
    let mut cuts = 0;
    let mut seen = [false; 3];
    while cuts < cuts_min {
        let recording = Recording::default();
        let folder = folder_with(&files);
        let mut disk = Disk::holding(files.clone());
        disk.confirmed = models.len() - 1;
        let store = Embedded::open_with(folder.path(), recording.options()).unwrap();
        let mut model = models[disk.confirmed].clone();
        for _ in 0..40 {
            models.extend(model.write_group(&store, &mut rng).await);
            recording.0.lock().push(Event::Confirmed(models.len() - 1));
        }
        drop(store);
        let events = std::mem::take(&mut *recording.0.lock());
        let goes_on_from = rng.usize(events.len() * 3 / 4..events.len());
        let mut writes_kept = 0;
        for (nth, event) in events.into_iter().enumerate() {
            seen[0] |=
                matches!(&event, Event::Name(NameChange::Renamed(it, _)) if it.ends_with("log"));
            seen[1] |=
                matches!(&event, Event::Name(NameChange::Removed(it)) if it.ends_with("states"));
            seen[2] |= matches!(&event, Event::Synced(it) if it.ends_with("archive"));
            disk.apply(event);
            let left = disk.after_power_cut(&mut rng);
            let folder = folder_with(&left);
            let store = Embedded::open_with(folder.path(), small());
            let found =
                Contents::of(&store.unwrap_or_else(|why| panic!("cut {cuts}: {why}"))).await;
            assert!(found.writes() >= disk.confirmed, "cut {cuts} lost a confirmed write");
            assert!(found == models[found.writes()].contents, "cut {cuts} changed the contents");
            if nth == goes_on_from {
                files = left;
                writes_kept = found.writes();
            }
            cuts += 1;
        }
        models.truncate(writes_kept + 1);
    }
    assert_eq!(seen, [true; 3], "a segment was reused, states were freed, the archive was written");
}

/// All that the store has, by route.
async fn everything(store: &dyn Store) -> String {
    let mut all = String::new();
    for route in store.routes().await.unwrap() {
        let counters = store.counters(&route).await.unwrap();
        all += &format!("{route} {counters:?} {:?}", store.notes(&route, "", "~", 1000).await);
        let batches: Vec<_> = (1..=counters.last_batch()).collect();
        for part in [Part::State, Part::Hashes, Part::Call, Part::Journal(0), Part::Journal(1)] {
            all += &format!("{:?}", store.read(&route, part, &batches).await.unwrap());
        }
        for &index in Index::ALL {
            all += &format!("{:?}", store.scan(&route, index, Entry::default(), 1000).await);
        }
    }
    all
}

#[tokio::test]
async fn an_upgrade_from_format_1_can_be_cut_at_any_write() {
    let fixture = unpack_format_1();
    let path = fixture.path();
    let mut disk = Disk::holding(files_in(path));
    let recording = Recording::default();
    let whole = everything(&Embedded::open_with(path, recording.options()).unwrap()).await;
    assert!(whole.contains("Some(b"));
    let mut rng = Rng::with_seed(2);
    let events = std::mem::take(&mut *recording.0.lock());
    for (nth, event) in events.into_iter().enumerate() {
        disk.apply(event);
        let folder = folder_with(&disk.after_power_cut(&mut rng));
        let store = Embedded::open_with(folder.path(), small()).unwrap();
        assert!(everything(&store).await == whole, "cut {nth}");
    }
}
