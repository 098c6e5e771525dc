//! Imports run one way, in the order of the table in docs/architecture.md.

#![allow(clippy::unwrap_used, reason = "helpers of tests may panic, as tests do")]

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Each module of `src`, with the number of its line in the table.
fn layers() -> Vec<(String, usize)> {
    let page = fs::read_to_string(format!("{ROOT}/docs/architecture.md")).unwrap();
    let table = page.lines().skip_while(|line| !line.starts_with("| Module"));
    let cells = table.map_while(|row| row.strip_prefix('|')?.split('|').next()).enumerate();
    let names = cells.flat_map(|(line, cell)| {
        cell.split('`').skip(1).step_by(2).map(move |name| (name.to_owned(), line))
    });
    names.collect()
}

fn rust_files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| rust_files(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter((path.extension() == Some("rs".as_ref())).then(|| path.into())),
    }
}

#[test]
fn each_module_imports_only_from_the_lines_above_it() {
    let (layers, source) = (layers(), Path::new(ROOT).join("src"));
    let line_of = |module: &str| {
        let found = layers.iter().find(|(name, _)| name == module);
        found.unwrap_or_else(|| panic!("add `{module}` to the table in docs/architecture.md")).1
    };
    let import = Regex::new(r"\bcrate::(\w+|\{)").unwrap();
    for file in rust_files(&source) {
        let top = file.strip_prefix(&source).unwrap().iter().next().unwrap();
        let module = top.to_str().unwrap().trim_end_matches(".rs");
        for found in import.captures_iter(&fs::read_to_string(&file).unwrap()) {
            let (used, file) = (&found[1], file.display());
            assert_ne!(used, "{", "{file}: give each module a `use` of its own");
            assert!(used == module || line_of(used) < line_of(module), "{file} imports `{used}`");
        }
    }
}
