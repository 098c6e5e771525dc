//! The OpenAPI 3.1 document.

use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::endpoints::{self, Endpoint};
use super::error::ErrorBody;
use crate::operations::{Filter, Format};

pub fn document() -> Value {
    let settings = SchemaSettings::draft2020_12();
    let settings = settings.with(|it| it.definitions_path = "/components/schemas".into());
    let mut schemas = settings.into_generator();
    let mut paths = json!({});
    for endpoint in endpoints::all() {
        let method = endpoint.method.as_str().to_lowercase();
        paths[endpoint.path][method] = operation(&endpoint, &mut schemas);
    }
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Backorder", "version": env!("CARGO_PKG_VERSION")},
        "servers": [{"url": "/api/v1"}],
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": schemas.take_definitions(true),
        },
    })
}

fn operation(endpoint: &Endpoint, schemas: &mut SchemaGenerator) -> Value {
    let in_path = endpoint.path.split('/').filter_map(|it| it.strip_prefix('{')?.strip_suffix('}'));
    let in_path = in_path.map(|name| {
        let schema = json!({"type": if name == "route" { "string" } else { "integer" }});
        json!({"name": name, "in": "path", "required": true, "schema": schema})
    });
    let in_query = endpoint.query.iter().flat_map(|name| query_parameters(name, schemas));
    let in_query =
        in_query.map(|(name, schema)| json!({"name": name, "in": "query", "schema": schema}));
    let parameters: Vec<_> = in_path.chain(in_query).collect();

    let reply = json!({"schema": endpoint.reply.map(|schema| schema(schemas))});
    let reply = match endpoint.query.contains(&"format") {
        true => json!({"application/jsonl": reply, "text/csv": {}}),
        false if endpoint.reply.is_none() => json!({"application/octet-stream": {}}),
        false => json!({"application/json": reply}),
    };
    let refusal = json!({"application/json": {"schema": schemas.subschema_for::<ErrorBody>()}});
    let mut operation = json!({
        "summary": endpoint.summary,
        "parameters": parameters,
        "responses": {
            "200": {"description": endpoint.summary, "content": reply},
            "default": {"description": "A refusal. 409 and 503 are worth another try", "content": refusal},
        },
    });
    if let Some(body) = endpoint.body {
        let content = json!({"application/json": {"schema": body(schemas)}});
        operation["requestBody"] = json!({"required": true, "content": content});
    }
    operation
}

fn query_parameters(name: &str, schemas: &mut SchemaGenerator) -> Vec<(String, Value)> {
    let schema = match name {
        "filter" => {
            let filter = <Filter as schemars::JsonSchema>::json_schema(schemas);
            let parts = filter.get("properties").and_then(Value::as_object).cloned();
            return parts.into_iter().flatten().filter(|(name, _)| name != "keys").collect();
        }
        "format" => schemas.subschema_for::<Format>().into(),
        "note" => json!({"type": "string", "description": "Why, for the audit record."}),
        "limit" => json!({"type": "integer", "minimum": 1, "default": 100}),
        _ => json!({"type": "string", "description": "The `next` of the page before."}),
    };
    vec![(name.to_owned(), schema)]
}
