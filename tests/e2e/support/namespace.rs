//! A network of one test's own, for programs that will not stay on loopback, or mounts of its own.

use std::process::Command;

use super::Dubbo;

/// The machine's address in there. It is reserved for documentation, and leads nowhere else.
pub const HOST: &str = "192.0.2.10";
/// Holds the test's name in the process that runs it.
pub const INSIDE: &str = "BACKORDER_TEST_NAMESPACE";

/// Runs the calling test again in new namespaces, where alone `test` is awaited. Every port is free
/// there, and every process ends with the test. It takes no privilege.
pub async fn isolated(test: impl Future<Output = ()>) {
    if std::env::var_os(INSIDE).is_some() {
        return test.await;
    }
    // Maven needs the real network.
    Dubbo::V3_3.class_path();
    let network = format!(
        "ip link set lo up && ip link add own type veth peer name far && \
         ip address add {HOST}/24 dev own && ip link set own up && ip link set far up && exec \"$@\""
    );
    run_again(&["--net", "sh", "-c", &network, "sh"]);
}

/// As [`isolated`], on the usual network. What the test mounts, nobody else sees.
pub async fn with_own_mounts(test: impl Future<Output = ()>) {
    if std::env::var_os(INSIDE).is_some() {
        return test.await;
    }
    // libfaketime leaves files in /dev/shm when a process is killed.
    run_again(&["sh", "-c", "mount -t tmpfs tmpfs /dev/shm && exec \"$@\"", "sh"]);
}

fn run_again(more_args: &[&str]) {
    let name = std::thread::current().name().unwrap().to_owned();
    let output = Command::new("unshare")
        .args(["--map-root-user", "--pid", "--kill-child", "--mount-proc"])
        .args(more_args)
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", &name, "--include-ignored", "--nocapture"])
        .env(INSIDE, &name)
        .output()
        .expect("`unshare`, from util-linux, is needed");
    let [out, error] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(out.contains("running 1 test"), "no user namespace; see docs/testing.md: {error}");
    print!("{out}{error}");
    assert!(output.status.success(), "the test failed in its namespace");
}
