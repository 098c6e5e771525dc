//! Builds tests/java and tests/spring, and starts their programs.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Deref;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use super::peer::{self, Peer};

const PROJECT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/java");
const SPRING_PROJECT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/spring");
/// These JVMs live for seconds, so a quick start is worth more than quick code.
pub const QUICK_START: &str = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dubbo {
    V3_3,
    V3_2,
    V3_1,
    V2_7,
}

impl Dubbo {
    pub const ALL: [Self; 4] = [Self::V3_3, Self::V3_2, Self::V3_1, Self::V2_7];

    fn version(self) -> &'static str {
        match self {
            Self::V3_3 => "3.3.6",
            Self::V3_2 => "3.2.19",
            Self::V3_1 => "3.1.11",
            Self::V2_7 => "2.7.23",
        }
    }

    /// The release of Dubbo's generator, for the builds that have Triple stubs.
    fn generator(self) -> Option<&'static str> {
        match self {
            Self::V3_3 => Some("3.3.1"),
            Self::V3_1 => Some("3.1.11"),
            Self::V3_2 | Self::V2_7 => None,
        }
    }

    /// The first use builds every release, so that no test meets Maven while it waits for something.
    pub fn class_path(self) -> &'static str {
        static BUILT: LazyLock<[String; Dubbo::ALL.len()]> =
            LazyLock::new(|| Dubbo::ALL.map(Dubbo::build));
        &BUILT[self as usize]
    }

    fn build(self) -> String {
        let generator = self.generator().map(|version| format!("-Dgenerator.version={version}"));
        build(Path::new(PROJECT), self, generator, &[])
    }
}

/// The first use builds tests/spring.
pub fn spring_class_path() -> &'static str {
    static BUILT: LazyLock<String> = LazyLock::new(|| {
        let borrowed = "../java/src/main/java";
        build(Path::new(SPRING_PROJECT), Dubbo::V3_3, None, &[borrowed])
    });
    &BUILT
}

/// Runs Maven unless this release was built from the present sources. Returns the class path.
fn build(project: &Path, dubbo: Dubbo, flag: Option<String>, more_sources: &[&str]) -> String {
    let version = dubbo.version();
    let output = project.join("target").join(version);
    fs::create_dir_all(project.join("target")).unwrap();
    let lock = File::create(project.join("target/lock")).unwrap();
    lock.lock().unwrap();

    let mut sources = DefaultHasher::new();
    flag.hash(&mut sources);
    for source in ["pom.xml", "src"].iter().chain(more_sources) {
        hash_files(&project.join(source), &mut sources);
    }
    let stamp = output.join("built-from");
    let sources = sources.finish().to_string();
    if fs::read_to_string(&stamp).ok().as_ref() != Some(&sources) {
        _ = fs::remove_dir_all(&output);
        let maven = Command::new("mvn")
            .args(["--batch-mode", "--quiet", "compile", &format!("-Ddubbo.version={version}")])
            .args(flag)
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

/// A program of the package `fixture`, or of the Spring Boot shop.
pub struct Jvm(pub(super) Peer);

impl Jvm {
    pub fn start(dubbo: Dubbo, program: &str) -> Self {
        Self::start_with(dubbo, program, &[])
    }

    /// `flags` are for the JVM.
    pub fn start_with(dubbo: Dubbo, program: &str, flags: &[String]) -> Self {
        let home = peer::folder("java");
        let opens = |package| format!("--add-opens=java.base/java.{package}=ALL-UNNAMED");
        let mut java = Command::new("java");
        java.args(QUICK_START.split(' '))
            .args(["lang", "math", "util"].map(opens))
            .arg(format!("-Duser.home={}", home.display()))
            .args(flags)
            .args(["-Xmx1g", "-cp", dubbo.class_path(), &format!("fixture.{program}")]);
        Self(Peer::spawn(&mut java, &home, &format!("{program}-{}", dubbo.version())))
    }

    /// `class` is below `com.acme.shop`, and `args` are Spring's. Dubbo keeps its caches in `home`.
    pub fn start_spring(class: &str, home: &Path, args: &[String]) -> Self {
        let mut java = Command::new("java");
        java.args(QUICK_START.split(' '))
            .arg(format!("-Duser.home={}", home.display()))
            .args(["-Xmx1g", "-cp", spring_class_path(), &format!("com.acme.shop.{class}")])
            .args(args);
        Self(Peer::spawn(&mut java, &peer::folder("java"), class))
    }
}

impl Deref for Jvm {
    type Target = Peer;

    fn deref(&self) -> &Peer {
        &self.0
    }
}
