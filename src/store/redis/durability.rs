//! What a primary says of itself, and what must then confirm a write to it.

use std::collections::HashMap;

use redis::{Cmd, Pipeline, Value, cmd};

/// How long a write waits for its confirmation.
const WAIT_MS: u64 = 1000;
const PROBE_MS: u64 = 500;
/// A replica reports once a second. One that is later than this, or further behind, is not live.
const LAG_SECONDS_MAX: u64 = 2;
const LAG_BYTES_MAX: u64 = 64 << 20;

/// The answer to `INFO`.
pub struct Info(pub String);

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Replicas {
    pub live: usize,
    /// Still receiving their first copy.
    pub syncing: usize,
}

impl Info {
    fn get(&self, name: &str) -> &str {
        let mut lines = self.0.lines();
        lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).unwrap_or_default()
    }

    pub fn is_primary(&self) -> bool {
        self.get("role") == "master"
    }

    pub fn has_aof(&self) -> bool {
        self.get("aof_enabled") == "1"
    }

    /// Why no ledger can be kept here, whatever the durability.
    pub fn unfitness(&self, cluster: bool) -> Option<String> {
        let version = self.get("redis_version");
        let numbers: Vec<u32> = version.split('.').filter_map(|part| part.parse().ok()).collect();
        let policy = self.get("maxmemory_policy");
        if [self.get("redis_mode"), self.get("server_mode")].contains(&"sentinel") {
            Some("is a Sentinel: list it under `sentinel`".into())
        } else if self.get("cluster_enabled") == "1" && !cluster {
            Some("is a node of a Cluster: list it under `cluster`".into())
        } else if numbers < vec![6, 2] {
            Some(format!("is version {version}: upgrade it to 6.2 or later"))
        } else if policy.starts_with("allkeys") {
            Some(format!(
                "may evict the ledger: change `maxmemory-policy` from {policy} to noeviction"
            ))
        } else {
            None
        }
    }

    pub fn replicas(&self) -> Replicas {
        let written: u64 = self.get("master_repl_offset").parse().unwrap_or(0);
        let mut replicas = Replicas::default();
        for line in self.0.lines().filter(|line| line.starts_with("slave")) {
            let fields: HashMap<_, _> = line.split(',').filter_map(|f| f.split_once('=')).collect();
            let Some(&state) = fields.get("state") else { continue };
            let number = |name| fields.get(name).and_then(|n| n.parse().ok()).unwrap_or(0);
            if state != "online" || written.saturating_sub(number("offset")) > LAG_BYTES_MAX {
                replicas.syncing += 1;
            } else if number("lag") <= LAG_SECONDS_MAX {
                replicas.live += 1;
            }
        }
        replicas
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Confirmation {
    /// Redis syncs before it answers, or durability is relaxed.
    Reply,
    /// `WAITAOF`, where the settings cannot be read.
    Disk,
    /// `WAIT`, for so many.
    Replicas(usize),
}

impl Confirmation {
    pub fn command(self) -> Option<Cmd> {
        match self {
            Self::Reply => None,
            Self::Disk => Some(wait_for_disk(WAIT_MS)),
            Self::Replicas(count) => Some(cmd("WAIT").arg(count).arg(WAIT_MS).take()),
        }
    }

    /// Both commands answer with a count when their time runs out, too.
    pub fn check(self, reply: &Value) -> Result<(), String> {
        match (self, reply) {
            (Self::Reply, _) => Ok(()),
            (Self::Disk, Value::Array(counts)) if counts.first() == Some(&Value::Int(1)) => Ok(()),
            (Self::Disk, _) => Err("did not sync a write in time: set `appendfsync always`".into()),
            (Self::Replicas(count), Value::Int(got)) if *got >= count as i64 => Ok(()),
            (Self::Replicas(_), _) => Err("has a replica that did not confirm a write".into()),
        }
    }
}

fn wait_for_disk(timeout_ms: u64) -> Cmd {
    cmd("WAITAOF").arg(1).arg(0).arg(timeout_ms).take()
}

/// Finds out, without `CONFIG`, whether Redis syncs each write.
pub fn sync_probe(write: Cmd) -> Pipeline {
    let mut probe = redis::pipe();
    probe.cmd("INFO").arg("stats").add_command(write).ignore();
    probe.add_command(wait_for_disk(PROBE_MS)).cmd("INFO").arg("stats");
    probe
}

/// The word of `WAITAOF` is not enough. Under `appendfsync everysec` some versions, Redis 7.4 and
/// Valkey 9.1 among them, give it with no sync (redis/redis#13793). But only `always` lets it
/// answer in the very next turn of the event loop.
pub fn is_next_turn(before: Info, after: Info) -> bool {
    let turn = |stats: Info| stats.get("eventloop_cycles").parse::<u64>().ok();
    turn(before).is_some_and(|first| turn(after) == first.checked_add(1))
}

/// The setting to change before the disk can confirm writes, if any.
pub fn disk_remedy(config: &HashMap<String, String>) -> Option<&'static str> {
    let is = |name, value| config.get(name).is_some_and(|found| found == value);
    if !is("appendfsync", "always") {
        Some("set `appendfsync always`")
    } else if is("no-appendfsync-on-rewrite", "yes") {
        Some("keep `appendfsync always` and set `no-appendfsync-on-rewrite no`")
    } else {
        None
    }
}

/// How many replicas of the primary that answered `CLUSTER NODES` are not known by a majority to
/// have failed. A primary that is cut off can only suspect them, so it goes on counting them.
pub fn unfailed_replicas(nodes: &str) -> usize {
    let nodes: Vec<Vec<&str>> = nodes.lines().map(|line| line.split(' ').collect()).collect();
    let has = |node: &[&str], flag| node.get(2).is_some_and(|f| f.split(',').any(|f| f == flag));
    let me = nodes.iter().find(|node| has(node, "myself")).and_then(|node| node.first());
    nodes.iter().filter(|node| node.get(3) == me && !has(node, "fail")).count()
}
