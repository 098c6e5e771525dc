//! Dubbo 3's application level: an instance names a revision, and the revision lists its services.

use serde::Deserialize;
use serde_json::Value;

use super::entry::{Export, OutOfService, Parameters, Skipped, address_of};
use super::{Protocol, RegistrySettings};
use crate::units::Address;

/// An instance in either registry.
#[derive(Clone)]
pub(super) struct Instance {
    pub host: String,
    pub port: String,
    pub metadata: Parameters,
    pub out_of_service: Option<OutOfService>,
}

/// One export of a wanted interface, as a revision lists it.
pub(super) struct Service {
    name: String,
    protocol: String,
    /// Dubbo 3.0 leaves it to the instance.
    port: Option<String>,
    parameters: Parameters,
}

impl Instance {
    /// From the data of a ZooKeeper node.
    pub fn from_curator(data: &[u8]) -> Result<Self, Skipped> {
        #[derive(Deserialize)]
        struct Node {
            address: String,
            port: u16,
            payload: Value,
        }
        // The parser's message could quote a token.
        let node: Node = serde_json::from_slice(data).or(Err("an entry is not an instance"))?;
        let metadata = texts(&node.payload["metadata"]);
        Ok(Self { host: node.address, port: node.port.to_string(), metadata, out_of_service: None })
    }

    pub fn address(&self) -> Result<Address, Skipped> {
        address_of(&self.host, &self.port)
    }

    /// Its own address, and that of each protocol that it serves.
    pub fn addresses(&self) -> impl Iterator<Item = Address> {
        let endpoints = self.json("dubbo.endpoints");
        let ports = endpoints.as_array().into_iter().flatten().filter_map(|it| text(&it["port"]));
        let ports: Vec<_> = ports.chain([self.port.clone()]).collect();
        ports.into_iter().filter_map(|port| address_of(&self.host, &port).ok())
    }

    /// At interface level, Nacos keeps the parts of the provider's URL in the metadata.
    pub fn into_export(self) -> Export {
        let protocol = self.metadata.get("protocol").cloned().unwrap_or_default();
        let Self { host, port, metadata: parameters, out_of_service } = self;
        Export { protocol, host, port, parameters, out_of_service }
    }

    pub fn revision(&self) -> Result<&str, Skipped> {
        let address = self.address()?;
        let revision = self.metadata.get("dubbo.metadata.revision");
        let revision = revision.filter(|it| *it != "0" && it.is_ascii() && it.len() <= 256);
        revision.map(String::as_str).ok_or_else(|| format!("{address} exports no service"))
    }

    /// Where to ask what the revision holds.
    pub fn metadata_service(&self) -> Result<(Protocol, Address), Skipped> {
        if self.metadata.get("dubbo.metadata.storage-type").is_some_and(|it| it == "remote") {
            return Err("`metadata-type: remote` is not read; find B by interface".into());
        }
        let url = self.json("dubbo.metadata-service.url-params");
        let protocol = url["protocol"].as_str().unwrap_or("dubbo").parse();
        let protocol = protocol.or(Err("its metadata service speaks neither dubbo nor tri"))?;
        let port = text(&url["port"]).unwrap_or_else(|| self.port.clone());
        Ok((protocol, address_of(&self.host, &port)?))
    }

    /// Each with the name of its service.
    pub fn exports(&self, application: &str, services: &[Service]) -> Vec<(String, Export)> {
        let endpoints = self.json("dubbo.endpoints");
        let export = |service: &Service| {
            let mut endpoints = endpoints.as_array().into_iter().flatten();
            let endpoint = endpoints.find(|it| it["protocol"] == service.protocol);
            let port = service.port.clone().or_else(|| text(&endpoint?["port"]));
            let mut parameters = self.metadata.clone();
            parameters.extend(service.parameters.clone());
            parameters.insert("application".into(), application.into());
            let protocol = service.protocol.clone();
            let host = self.host.clone();
            let port = port.unwrap_or_else(|| self.port.clone());
            let out_of_service = self.out_of_service;
            (service.name.clone(), Export { protocol, host, port, parameters, out_of_service })
        };
        services.iter().map(export).collect()
    }

    fn json(&self, name: &str) -> Value {
        self.metadata.get(name).and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default()
    }
}

impl Service {
    /// The exports of the wanted interfaces in a `MetadataInfo`. None if it is not one.
    pub fn all_in(info: &Value, wanted: &RegistrySettings) -> Option<Vec<Self>> {
        let services = info["services"].as_object()?.values();
        let read = |service: &Value| {
            let name = text(&service["name"]).filter(|name| wanted.covers(name))?;
            let mut parameters = texts(&service["params"]);
            for name in ["group", "version"] {
                parameters.insert(name.into(), text(&service[name]).unwrap_or_default());
            }
            let port = service["port"].as_u64().filter(|port| *port > 0).map(|it| it.to_string());
            let protocol = text(&service["protocol"]).unwrap_or_default();
            Some(Self { name, protocol, port, parameters })
        };
        Some(services.filter_map(read).collect())
    }
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

fn texts(map: &Value) -> Parameters {
    let pairs = map.as_object().into_iter().flatten();
    pairs.filter_map(|(name, value)| Some((name.clone(), text(value)?))).collect()
}
