//! The messages that the methods of a .proto file take and return.

use std::sync::Arc;

use prost_reflect::{DescriptorPool, MethodDescriptor};
use protox::file::{ChainFileResolver, File, FileResolver, GoogleFileResolver};

use super::Shape;
use crate::error::{Error, Result};
use crate::{Request, Target};

/// A .proto file with all that it imports.
pub struct ProtoFile(DescriptorPool);

/// The request and reply messages of one method, or of several. Cheap to clone.
#[derive(Debug, Clone)]
pub struct ProtoSchema(Methods);

#[derive(Debug, Clone)]
enum Methods {
    /// It serves for any call, whatever that calls the method.
    One(Method),
    Several(Arc<[Method]>),
}

#[derive(Debug, Clone)]
pub(crate) struct Method {
    descriptor: MethodDescriptor,
    pub request: Shape,
    pub reply: Shape,
}

impl ProtoFile {
    /// Compiles the .proto file called `name`. `read` gives the text of that file and of each that it
    /// imports, or `None` if there is no such file. Google's well-known types are built in.
    pub fn from_source(
        name: &str,
        read: impl Fn(&str) -> Option<String> + 'static,
    ) -> Result<Self> {
        let mut files = ChainFileResolver::new();
        files.add(Sources(read));
        files.add(GoogleFileResolver::new());
        let mut compiler = protox::Compiler::with_file_resolver(files);
        // The debug form is the one with the file and line.
        compiler.open_file(name).map_err(|error| schema_error(format!("{error:?}")))?;
        Ok(Self(compiler.descriptor_pool()))
    }

    /// From what `protoc --include_imports --descriptor_set_out` writes.
    pub fn from_descriptor_set(bytes: &[u8]) -> Result<Self> {
        let pool = DescriptorPool::decode(bytes);
        pool.map(Self).map_err(|error| schema_error(format!("not a whole descriptor set: {error}")))
    }

    /// `service` is matched with its package, or failing that by its last part alone, since Dubbo may
    /// put the Java package in its place.
    pub fn method(&self, service: &str, method: &str) -> Result<ProtoSchema> {
        let Self(pool) = self;
        let alike: Vec<_> = pool.services().filter(|it| it.name() == last_part(service)).collect();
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
        if is_stream(&found_method) {
            return Err(schema_error(format!(
                "`{method}` is a stream; only unary methods can be tracked"
            )));
        }
        Ok(ProtoSchema(Methods::One(Method::of(found_method))))
    }

    /// Every method. A call finds its own as in [`method`](Self::method).
    pub fn all_methods(&self) -> Result<ProtoSchema> {
        let all = self.0.services().flat_map(|service| service.methods().collect::<Vec<_>>());
        let methods: Arc<[_]> = all.map(Method::of).collect();
        if methods.is_empty() {
            return Err(schema_error("the schema has no service with a method".into()));
        }
        Ok(ProtoSchema(Methods::Several(methods)))
    }
}

impl Method {
    fn of(descriptor: MethodDescriptor) -> Self {
        let request = Shape::of(descriptor.input());
        let reply = Shape::of(descriptor.output());
        Self { descriptor, request, reply }
    }
}

impl ProtoSchema {
    /// The method of an HTTP call to `path`.
    pub(crate) fn method_at(&self, path: &str) -> Option<&Method> {
        let no_headers = http::HeaderMap::new();
        let Target { service, method, .. } = Target::of_http(path, &no_headers).ok()?;
        self.method(&service, &method)
    }

    pub fn is_stream(&self, service: &str, method: &str) -> bool {
        self.method(service, method).is_some_and(|method| is_stream(&method.descriptor))
    }

    fn method(&self, service: &str, method: &str) -> Option<&Method> {
        let methods = match &self.0 {
            Methods::One(method) => return Some(method),
            Methods::Several(methods) => methods,
        };
        let alike = methods.iter().filter(|Method { descriptor, .. }| {
            descriptor.name().eq_ignore_ascii_case(method)
                && descriptor.parent_service().name() == last_part(service)
        });
        alike.max_by_key(|Method { descriptor, .. }| {
            (descriptor.parent_service().full_name() == service, descriptor.name() == method)
        })
    }

    pub(crate) fn reply_to(&self, call: &Request) -> Option<&Shape> {
        let Request::Http(call) = call else { return None };
        Some(&self.method_at(&call.path)?.reply)
    }
}

fn is_stream(method: &MethodDescriptor) -> bool {
    method.is_client_streaming() || method.is_server_streaming()
}

fn last_part(service: &str) -> &str {
    service.rsplit(['.', '/']).next().unwrap_or(service)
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
