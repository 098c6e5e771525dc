//! The demo's system A.

use backorder_codec::{Request, dubbo};
use serde_json::json;
use tokio::time::Instant;

use crate::units::Address;
use crate::upstream::{Upstream, UpstreamSettings};

pub struct Consumer(Upstream);

impl Consumer {
    pub fn new(proxy_port: u16) -> Self {
        Self(Upstream::new("proxy", &UpstreamSettings::at(Address::loopback(proxy_port)), 1 << 20))
    }

    pub async fn push(&self, ids: impl Iterator<Item = String>) -> anyhow::Result<()> {
        let order =
            |id| json!({"$class": "com.acme.Order", "id": id, "amount": fastrand::u32(100..9999)});
        let args = [ids.map(order).collect()];
        let service = "com.acme.OrderService";
        let attachments = json!({"path": service});
        let call =
            dubbo::Request::from_json(service, "push", "Ljava/util/List;", &args, &attachments)?;
        self.0.send(&Request::Dubbo(call), Instant::now() + self.0.timeout.duration()).await?;
        Ok(())
    }
}
