//! The Maven projects of the tests, which have the peers in Java.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

const DUBBO: &str = "3.3.6";

/// Returns the classpath.
pub async fn build(project: &str) -> Result<String> {
    let mut maven = tokio::process::Command::new("mvn");
    maven.args(["--batch-mode", "--quiet", "compile", &format!("-Ddubbo.version={DUBBO}")]);
    let ended = maven.current_dir(project).kill_on_drop(true).output().await;
    let ended = ended.context("cannot run Maven")?;
    ensure!(ended.status.success(), "Maven said: {}", String::from_utf8_lossy(&ended.stdout));
    let output = Path::new(project).join("target").join(DUBBO).canonicalize()?;
    let jars = fs::read_to_string(output.join("classpath"))?;
    Ok(format!("{}:{jars}", output.join("classes").display()))
}
