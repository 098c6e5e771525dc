//! The providers of one service at one moment, where discovery names them.

use std::sync::Arc;

use super::call_rewrite::CallRewrite;
use super::monitor::HealthMonitor;
use super::pool::{Chosen, Constraints, Link, Provider};
use crate::call::Failure;
use crate::discovery::{Entry, RegistrySettings, Tag, busyness};
use crate::units::Millis;

pub(super) struct ProviderSet<L> {
    members: Vec<Member<L>>,
    /// None where that cannot be known, as from DNS.
    pub has_tags: Option<bool>,
    default_tag: Option<Tag>,
}

pub(super) struct Member<L> {
    pub entry: Entry,
    pub provider: Arc<Provider<L>>,
    /// The provider's own, or with many services that of this service there.
    pub health: Arc<HealthMonitor>,
    pub rewrite: Option<Arc<CallRewrite>>,
}

impl<L: Link> ProviderSet<L> {
    /// There must be a member.
    pub fn new(members: Vec<Member<L>>, registry: Option<&RegistrySettings>) -> Self {
        let default_tag = registry.and_then(|registry| registry.tag.clone());
        Self {
            has_tags: registry.map(|_| members.iter().any(|member| member.entry.tag.is_some())),
            default_tag: default_tag.map(|name| Tag { name, forced: false }),
            members,
        }
    }

    pub fn fit_for<'a>(&'a self, tag: Option<&'a Tag>) -> impl Iterator<Item = &'a Member<L>> {
        let asked = tag.or(self.default_tag.as_ref());
        let tag = Tag::among(asked, self.members.iter().map(|member| &member.entry));
        self.members.iter().filter(move |member| member.entry.tag.as_deref() == tag)
    }

    /// A provider of weight 0 counts only if it would get the calls, which is when no other is
    /// ready.
    pub fn has_healthy_provider(&self, tag: Option<&Tag>) -> bool {
        let now = now_ms();
        let in_service = |member: &Member<L>| member.entry.weight_at(now) > 0;
        let any_is_ready = self.fit_for(tag).any(|it| in_service(it) && it.provider.is_ready());
        let is_healthy = |it: &Member<L>| it.provider.is_healthy() && it.health.is_healthy();
        self.fit_for(tag).any(|it| is_healthy(it) && (in_service(it) || !any_is_ready))
    }

    pub fn why_none_fits(tag: Option<&Tag>) -> Failure {
        match tag {
            Some(Tag { forced: true, .. }) => {
                Failure::not_sent("no provider has the `dubbo.tag` that the call forces")
            }
            _ => {
                Failure::not_sent("every provider has a `dubbo.tag`, and the call has none of them")
            }
        }
    }

    pub fn choose(&self, constraints: &Constraints) -> Option<Chosen<L>> {
        let now = now_ms();
        let ranked = self.fit_for(constraints.tag.as_ref()).filter_map(|member| {
            let link = member.provider.open_link_or_redial().filter(|link| link.is_ready())?;
            let weight = member.entry.weight_at(now);
            let busyness = busyness(weight, link.calls_in_flight(), fastrand::f64());
            // Weight 0 is how a provider is taken out of service, so it outranks a failure.
            Some(((weight == 0, constraints.rank(&member.health)), busyness, link, member))
        });
        let (_, _, link, member) = ranked.min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)))?;
        Some(Chosen {
            link,
            service_health: Some(member.health.clone()),
            rewrite: member.rewrite.clone(),
        })
    }
}

fn now_ms() -> Millis {
    jiff::Timestamp::now().as_millisecond() as Millis
}
