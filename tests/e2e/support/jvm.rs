//! Builds tests/java, and talks to its programs in JSON lines.

use std::collections::HashMap;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::oneshot;

const PROJECT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/java");
/// These JVMs live for seconds, so a quick start is worth more than quick code.
pub const QUICK_START: &str = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dubbo {
    V3_3,
    V3_2,
    V2_7,
}

impl Dubbo {
    fn version(self) -> &'static str {
        match self {
            Self::V3_3 => "3.3.6",
            Self::V3_2 => "3.2.19",
            Self::V2_7 => "2.7.23",
        }
    }

    /// The first use builds every release, so that no test meets Maven while it waits for something.
    pub fn class_path(self) -> &'static str {
        static BUILT: LazyLock<[String; 3]> =
            LazyLock::new(|| [Dubbo::V3_3, Dubbo::V3_2, Dubbo::V2_7].map(Dubbo::build));
        &BUILT[self as usize]
    }

    /// Runs Maven unless this release was built from the present sources.
    fn build(self) -> String {
        let (project, version) = (Path::new(PROJECT), self.version());
        let output = project.join("target").join(version);
        fs::create_dir_all(project.join("target")).unwrap();
        let lock = File::create(project.join("target/lock")).unwrap();
        lock.lock().unwrap();

        let mut sources = DefaultHasher::new();
        hash_files(&project.join("pom.xml"), &mut sources);
        hash_files(&project.join("src"), &mut sources);
        let (stamp, sources) = (output.join("built-from"), sources.finish().to_string());
        if fs::read_to_string(&stamp).ok().as_ref() != Some(&sources) {
            _ = fs::remove_dir_all(&output);
            let maven = Command::new("mvn")
                .args(["--batch-mode", "--quiet", "compile", &format!("-Ddubbo.version={version}")])
                .env("MAVEN_OPTS", [QUICK_START, &env_or_empty("MAVEN_OPTS")].join(" "))
                .current_dir(project)
                .output()
                .expect("Maven and JDK 17 are needed; scripts/test installs them");
            assert!(maven.status.success(), "{}", String::from_utf8_lossy(&maven.stdout));
            fs::write(stamp, sources).unwrap();
        }
        let jars = fs::read_to_string(output.join("classpath")).unwrap();
        format!("{}:{jars}", output.join("classes").display())
    }
}

fn env_or_empty(name: &str) -> String {
    std::env::var(name).unwrap_or_default()
}

fn hash_files(path: &Path, hasher: &mut DefaultHasher) {
    path.hash(hasher);
    if path.is_file() {
        return fs::read(path).unwrap().hash(hasher);
    }
    let mut entries: Vec<_> = path.read_dir().unwrap().map(|it| it.unwrap().path()).collect();
    entries.sort();
    entries.iter().for_each(|entry| hash_files(entry, hasher));
}

/// None once the JVM has ended.
type Waiting = Option<HashMap<u64, oneshot::Sender<Value>>>;

/// Belongs to no Tokio runtime, so that tests can share it. Ends when its stdin closes.
pub struct Jvm {
    pub pid: u32,
    stdin: Mutex<ChildStdin>,
    waiting: Arc<Mutex<Waiting>>,
    log: PathBuf,
}

impl Jvm {
    pub fn start(dubbo: Dubbo, program: &str) -> Self {
        Self::start_with(dubbo, program, &[])
    }

    /// `flags` are for the JVM.
    pub fn start_with(dubbo: Dubbo, program: &str, flags: &[String]) -> Self {
        static STARTED: AtomicU64 = AtomicU64::new(0);
        let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join("java");
        fs::create_dir_all(&home).unwrap();
        let number = STARTED.fetch_add(1, Relaxed);
        let test = env_or_empty(super::namespace::INSIDE).replace(':', "-");
        let log = home.join(format!("{test}{program}-{}-{number}.log", dubbo.version()));
        let opens = |package| format!("--add-opens=java.base/java.{package}=ALL-UNNAMED");
        let mut process = Command::new("java")
            .args(QUICK_START.split(' '))
            .args(["lang", "math", "util"].map(opens))
            .arg(format!("-Duser.home={}", home.display()))
            .args(flags)
            .args(["-Xmx1g", "-cp", dubbo.class_path(), &format!("fixture.{program}")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(&log).unwrap())
            .spawn()
            .expect("JDK 17 is needed; scripts/test installs it");
        let (pid, stdin) = (process.id(), Mutex::new(process.stdin.take().unwrap()));
        let waiting = Arc::new(Mutex::new(Some(HashMap::<_, oneshot::Sender<_>>::new())));
        let askers = waiting.clone();
        std::thread::spawn(move || {
            for line in BufReader::new(process.stdout.take().unwrap()).lines() {
                let answer: Value = serde_json::from_str(&line.unwrap()).unwrap();
                let id = answer["id"].as_u64().unwrap();
                if let Some(asker) = askers.lock().as_mut().and_then(|all| all.remove(&id)) {
                    _ = asker.send(answer);
                }
            }
            process.wait().unwrap();
            *askers.lock() = None;
        });
        Self { pid, stdin, waiting, log }
    }

    pub fn has_ended(&self) -> bool {
        self.waiting.lock().is_none()
    }

    /// Sends a command without waiting for its answer.
    pub fn tell(&self, op: &str, mut command: Value) -> oneshot::Receiver<Value> {
        static SENT: AtomicU64 = AtomicU64::new(0);
        let id = SENT.fetch_add(1, Relaxed);
        let (asker, answer) = oneshot::channel();
        if let Some(waiting) = self.waiting.lock().as_mut() {
            waiting.insert(id, asker);
        }
        (command["id"], command["op"]) = (id.into(), op.into());
        _ = self.stdin.lock().write_all(format!("{command}\n").as_bytes());
        answer
    }

    pub async fn ask(&self, op: &str, command: Value) -> Value {
        let log = self.log.display();
        // A load may run for as long as its test does.
        let patience = if op == "load" { super::PATIENCE * 10 } else { super::PATIENCE * 2 };
        let mut answer = (tokio::time::timeout(patience, self.tell(op, command)).await)
            .unwrap_or_else(|_| panic!("Java did not answer `{op}`; see {log}"))
            .unwrap_or_else(|_| panic!("the JVM ended during `{op}`; see {log}"));
        if let Some(trace) = answer["error"].as_str() {
            panic!("`{op}` failed in Java: {trace}");
        }
        answer["ok"].take()
    }
}
