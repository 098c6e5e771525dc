//! A route's `proto` file.

use std::fs;
use std::path::Path;

use backorder_codec::{ProtoFile, ProtoSchema};

use crate::units::Names;

pub fn load(file: &Path, service: &str, method: &str) -> Result<ProtoSchema, String> {
    read(file)?.method(service, method).map_err(|error| error.to_string())
}

/// The schema for a route's calls. Each method that is spelt out must be in one of its services.
pub(super) fn load_for(
    file: &Path,
    services: &Names,
    methods: &Names,
) -> Result<ProtoSchema, String> {
    if let Some((service, method)) = services.only().zip(methods.only()) {
        return load(file, service, method);
    }
    let file = read(file)?;
    for method in methods.literals().filter(|_| !services.has_pattern()) {
        let found = services.literals().map(|service| file.method(service, method));
        found.reduce(Result::or).transpose().map_err(|error| error.to_string())?;
    }
    file.all_methods().map_err(|error| error.to_string())
}

/// A name that ends in `.proto` is source, and any other a descriptor set.
fn read(file: &Path) -> Result<ProtoFile, String> {
    let unreadable = |error| format!("cannot read {}: {error}", file.display());
    let file = std::path::absolute(file).map_err(unreadable)?;
    let bytes = fs::read(&file).map_err(unreadable)?;
    if !file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("proto")) {
        return ProtoFile::from_descriptor_set(&bytes).map_err(|error| error.to_string());
    }
    if bytes.contains(&0) {
        return Err(format!("{} is not UTF-8 text: save it as UTF-8", file.display()));
    }
    let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
    // Imports start at the root of the tree of .proto files, which is this folder or one above it.
    let read = move |import: &str| {
        let mut folders = file.ancestors().skip(1);
        let bytes = folders.find_map(|folder| fs::read(folder.join(import)).ok())?;
        // Comments in another encoding, such as GBK, do no harm.
        Some(String::from_utf8_lossy(&bytes).replace("\r\n", "\n").replace('\r', "\n"))
    };
    ProtoFile::from_source(&name, read).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn imports_are_found_from_the_root_of_the_tree() {
        let root = tempfile::tempdir().unwrap();
        let file = root.path().join("acme/orders.proto");
        assert!(load(&file, "acme.Orders", "push").unwrap_err().contains("cannot read"));

        fs::create_dir(root.path().join("acme")).unwrap();
        let source = "\u{feff}syntax = 'proto3';\r\npackage acme;\r\nimport 'acme/batch.proto';\r\n\
            service Orders { rpc push(Batch) returns (Batch); }\r\n";
        fs::write(&file, source).unwrap();
        assert!(load(&file, "acme.Orders", "push").unwrap_err().contains("acme/batch.proto"));

        let batch = b"// \xb6\xa9\xb5\xa5\rsyntax = 'proto3'; package acme; message Batch {}";
        fs::write(root.path().join("acme/batch.proto"), batch).unwrap();
        load(&file, "acme.Orders", "push").unwrap();
        assert!(load(&file, "acme.Orders", "pull").unwrap_err().contains("push"));

        fs::write(&file, b"\xff\xfes\0y\0").unwrap();
        assert!(load(&file, "acme.Orders", "push").unwrap_err().contains("save it as UTF-8"));
    }
}
