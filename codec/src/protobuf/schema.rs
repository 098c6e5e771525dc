use prost_reflect::DescriptorPool;
use protox::file::{ChainFileResolver, File, FileResolver, GoogleFileResolver};

use super::Shape;
use crate::error::{Error, Result};

/// The request and reply messages of one method. Cheap to clone.
#[derive(Debug, Clone)]
pub struct ProtoSchema {
    pub(crate) request: Shape,
    pub(crate) reply: Shape,
}

impl ProtoSchema {
    /// Compiles the .proto file called `name`. `read` gives the text of that file and of each that it
    /// imports, or `None` if there is no such file. Google's well-known types are built in.
    ///
    /// `service` is matched with its package, or failing that by its last part alone, since Dubbo may
    /// put the Java package in its place.
    pub fn from_source(
        name: &str,
        read: impl Fn(&str) -> Option<String> + 'static,
        service: &str,
        method: &str,
    ) -> Result<Self> {
        let mut files = ChainFileResolver::new();
        files.add(Sources(read));
        files.add(GoogleFileResolver::new());
        let mut compiler = protox::Compiler::with_file_resolver(files);
        // The debug form is the one with the file and line.
        compiler.open_file(name).map_err(|error| schema_error(format!("{error:?}")))?;
        Self::find(&compiler.descriptor_pool(), service, method)
    }

    /// From what `protoc --include_imports --descriptor_set_out` writes.
    pub fn from_descriptor_set(bytes: &[u8], service: &str, method: &str) -> Result<Self> {
        let pool = DescriptorPool::decode(bytes)
            .map_err(|error| schema_error(format!("not a whole descriptor set: {error}")))?;
        Self::find(&pool, service, method)
    }

    fn find(pool: &DescriptorPool, service: &str, method: &str) -> Result<Self> {
        let last_part = service.rsplit(['.', '/']).next().unwrap_or(service);
        let alike: Vec<_> =
            pool.services().filter(|candidate| candidate.name() == last_part).collect();
        let found = match (pool.get_service_by_name(service), alike.as_slice()) {
            (Some(exact), _) => exact,
            (None, [only]) => only.clone(),
            _ => {
                let known = list(pool.services().map(|known| known.full_name().to_owned()));
                return Err(schema_error(format!(
                    "the schema has no service `{service}`; it has: {known}"
                )));
            }
        };
        let exact = found.methods().find(|candidate| candidate.name() == method);
        let Some(found_method) = exact.or_else(|| {
            found.methods().find(|candidate| candidate.name().eq_ignore_ascii_case(method))
        }) else {
            let known = list(found.methods().map(|known| known.name().to_owned()));
            return Err(schema_error(format!(
                "`{service}` has no method `{method}`; it has: {known}"
            )));
        };
        if found_method.is_client_streaming() || found_method.is_server_streaming() {
            return Err(schema_error(format!(
                "`{method}` is a stream; only unary methods can be tracked"
            )));
        }
        Ok(Self {
            request: Shape::of(found_method.input()),
            reply: Shape::of(found_method.output()),
        })
    }
}

fn list(names: impl Iterator<Item = String>) -> String {
    let names: Vec<_> = names.collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}

fn schema_error(text: String) -> Error {
    Error::Schema(text.into())
}

struct Sources<F>(F);

impl<F: Fn(&str) -> Option<String>> FileResolver for Sources<F> {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let text = self.0(name).ok_or_else(|| protox::Error::file_not_found(name))?;
        File::from_source(name, text.trim_start_matches('\u{feff}'))
    }
}
