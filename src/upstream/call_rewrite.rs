//! What is changed in a call on its way to a provider from a registry. The ledger never sees it.

use backorder_codec::{Target, dubbo};
use http::{HeaderValue, Request};

use crate::call::{Failure, FailureKind};
use crate::discovery::{Entry, RegistrySettings};
use crate::units::Secret;

pub(super) const GROUP_HEADERS: [&str; 3] = ["tri-service-group", "rest-service-group", "group"];

pub struct CallRewrite {
    service: String,
    /// The group under which the proxy is registered.
    own_group: Option<String>,
    /// B's group, which takes its place.
    group: String,
    token: Option<Secret>,
}

impl CallRewrite {
    /// None if calls go as they came.
    pub fn new(registry: &RegistrySettings, service: &str, entry: &Entry) -> Option<Self> {
        let own_group = registry.register.as_ref().map(|register| register.group.clone());
        (own_group.is_some() || entry.token.is_some()).then(|| Self {
            service: service.into(),
            own_group,
            group: registry.group.clone(),
            token: entry.token.clone(),
        })
    }

    pub fn on_dubbo(&self, call: &dubbo::Request) -> Result<dubbo::Request, Failure> {
        if !call.target().is_ok_and(|target| target.service == self.service) {
            return Ok(call.clone());
        }
        let rewritten = call.with_attachments(|group| {
            let is_own = group.is_some() && group == self.own_group.as_deref();
            let group = is_own.then(|| ("group", Some(&*self.group).filter(|it| !it.is_empty())));
            let token = self.token.as_ref().map(|token| ("token", Some(token.expose())));
            group.into_iter().chain(token)
        });
        rewritten.map_err(|error| {
            let why = format!("B's group or token cannot be put in the call: {error}");
            Failure::new(FailureKind::BadCall, why)
        })
    }

    pub fn on_http(&self, head: &mut Request<()>) -> Result<(), Failure> {
        let target = Target::of_http(head.uri().path(), head.headers());
        if !target.is_ok_and(|target| target.service == self.service) {
            return Ok(());
        }
        let header = |text: &str| {
            HeaderValue::from_str(text)
                .map_err(|_| Failure::not_sent("B's group or token cannot be an HTTP header"))
        };
        let headers = head.headers_mut();
        for name in GROUP_HEADERS {
            if headers.get(name).zip(self.own_group.as_ref()).is_some_and(|(it, own)| it == own) {
                match self.group.is_empty() {
                    true => headers.remove(name),
                    false => headers.insert(name, header(&self.group)?),
                };
            }
        }
        if let Some(token) = &self.token {
            let mut token = header(token.expose())?;
            token.set_sensitive(true);
            headers.insert("token", token);
        }
        Ok(())
    }
}
