//! What the person on call does, through the commands and the API.

mod access;
mod actions;
mod api;
mod doctor;
mod looking;
mod rejudge;
mod replay;
mod traffic;

use crate::support::Proxy;
use crate::support::mock::{EAGER, Fate, MockA, MockB, route};

/// A proxy before a B that fails every order whose amount is 0, and never answers for one of 9.
async fn start(more: &str) -> (MockA, Proxy, MockB) {
    start_with(&route(EAGER, more)).await
}

async fn start_with(routes: &str) -> (MockA, Proxy, MockB) {
    let b = MockB::start();
    b.each(|order, _| match order.amount {
        0 => Fate::Failed("no amount"),
        9 => Fate::Unmentioned,
        _ => Fate::Done,
    });
    let proxy = Proxy::before(b.address, routes).await;
    (MockA::new(proxy.address), proxy, b)
}

/// What B got from the `first` call on, as in `"A=1 B=2, C=1"`.
fn calls_from(b: &MockB, first: usize) -> String {
    let calls = b.calls().into_iter().skip(first).map(|call| {
        call.iter().map(|it| format!("{}={}", it.id, it.amount)).collect::<Vec<_>>().join(" ")
    });
    calls.collect::<Vec<_>>().join(", ")
}
