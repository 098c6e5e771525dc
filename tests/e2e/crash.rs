//! SIGKILL under load.

use std::time::Duration;

use crate::support::Proxy;
use crate::support::mock::{EAGER, Fate, Load, MockB, Reaction, route};

#[tokio::test(flavor = "multi_thread")]
async fn twenty_kills_under_load_lose_nothing() {
    let (b, mut random) = (MockB::start(), fastrand::Rng::with_seed(20));
    let (mut fates, mut delays) = (random.fork(), random.fork());
    b.each(
        move |_, seen| if seen < 4 && fates.u8(..5) == 0 { Fate::Unmentioned } else { Fate::Done },
    );
    b.react(move |_| Reaction::Late(Duration::from_millis(delays.u64(..10))));
    let upstreams = format!("upstreams: {{b: {{addresses: ['{}'], timeout: 2s}}}}", b.address);
    // A history this small is trimmed all the time.
    let store = "store: {history: {max_size: 64KiB}}";
    let mut proxy =
        Proxy::start(&format!("{store}\n{upstreams}\nroutes:\n{}", route(EAGER, ""))).await;
    let load = Load::start(&[proxy.address]);
    for _ in 0..20 {
        load.progress(10).await;
        tokio::time::sleep(Duration::from_millis(random.u64(..1200))).await;
        proxy.restart().await;
    }
    load.progress(10).await;
    let delivered = load.expect_nothing_lost(&proxy, &b).await;
    assert!(proxy.log().contains("leases ran out"), "no kill met a call in flight");
    println!("{delivered} items delivered");
}
