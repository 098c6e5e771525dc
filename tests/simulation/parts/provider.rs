//! System B, and one process's connection to it.

use std::sync::Arc;

use async_trait::async_trait;
use backorder::call::{Answer, Failure, FailureKind};
use backorder::upstream::Carrier;
use backorder_codec::dubbo::{self, HESSIAN2, status};
use backorder_codec::{Reply, Request};
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use super::process::Process;
use crate::faults::{Fault, Plant};
use crate::orders::{Call, Key, Order, Word, result};
use crate::trace::{Event, Heard, Message, Wire};
use crate::world::{World, next, wait};

const POISON: Key = 1;

pub struct Provider(pub Arc<Process>);

#[async_trait]
impl Carrier for Provider {
    async fn carry(&self, request: &Request, deadline: Instant) -> Answer {
        let (process, world, call) = (&self.0, &*self.0.world, Call::decode(request));
        process.step(1.0).await;
        if world.strikes(Fault::Outage) {
            let until = (world.now() + world.draw(..3000)).min(world.scenario.faults_until);
            let mut facts = world.facts();
            facts.b_away_until = facts.b_away_until.max(until);
        }
        if Instant::now() >= deadline || world.now() < world.facts().b_away_until {
            world.note(Event::Hindered(call.tag));
            return Err(Failure::not_sent("no connection"));
        }

        let (id, wire) = (next(&mut world.facts().sends), Wire(request.to_stored()));
        let message = Message { process: process.id, call: call.clone(), wire };
        world.note(Event::Sent(message, world.time_of(deadline)));
        let (reply, words) = serve(world, id, &call.orders);
        let late = world.strikes(Fault::LateReply);
        let took = world.draw(1..=if late { 2 * world.scenario.timeout } else { 40 });
        let failure = if world.strikes(Fault::LostCall) {
            wait(took.min(40)).await;
            Some(Failure::new(FailureKind::Lost, "the connection was reset"))
        } else if world.strikes(Fault::LostReply) || world.now() + took > world.time_of(deadline) {
            sleep_until(deadline).await;
            Some(Failure::new(FailureKind::TimedOut, "no reply in time"))
        } else {
            wait(took).await;
            None
        };
        process.step(1.0).await;
        if let Some(failure) = failure {
            world.note(Event::Heard(id, None));
            return Err(failure);
        }
        let (is_nonsense, reply) = (words.is_none(), Reply::Dubbo(reply));
        world.note(Event::Heard(id, Some(Heard { wire: Wire(reply.to_stored()), words })));
        if is_nonsense && world.plant == Some(Plant::TakesNonsenseForSuccess) {
            let all_done = result(id, &call.orders, &vec![Word::Done; call.orders.len()]);
            return Ok(dubbo::Reply::from_json(&all_done).unwrap().into());
        }
        Ok(reply)
    }
}

/// The reply, and what it says of each order if it is a result that can be read.
fn serve(world: &World, id: usize, orders: &[Order]) -> (dubbo::Reply, Option<Vec<Word>>) {
    if world.strikes(Fault::FrameworkError) {
        let busy = dubbo::Reply::error(HESSIAN2, status::SERVER_THREADPOOL_EXHAUSTED, "busy");
        return (busy, None);
    }
    let is_poisoned = orders.iter().any(|order| order.key == Some(POISON));
    if world.strikes(Fault::Exception) || (is_poisoned && world.strikes(Fault::Poison)) {
        let thrown = json!({"$class": "java.lang.RuntimeException", "detailMessage": id});
        return (dubbo::Reply::thrown_from_json(&thrown).unwrap(), None);
    }
    if world.strikes(Fault::UnreadableReply) {
        return (nonsense(world, id, orders), None);
    }
    let mut words: Vec<Word> = Vec::new();
    for order in orders {
        // A reply that gives one key two verdicts could not be read.
        let mut twins = orders.iter().zip(&words).filter(|(it, _)| it.key == order.key);
        let said = twins.find_map(|(_, word)| (*word != Word::Nothing).then_some(*word));
        let faults = [
            (Fault::BusyItem, Word::Busy),
            (Fault::FailedItem, Word::Failed),
            (Fault::RejectedItem, Word::Rejected),
        ];
        let fresh = || faults.iter().find(|it| world.strikes(it.0)).map_or(Word::Done, |it| it.1);
        let is_forgotten = world.strikes(Fault::ForgottenItem);
        words.push(if is_forgotten { Word::Nothing } else { said.unwrap_or_else(fresh) });
    }
    (dubbo::Reply::from_json(&result(id, orders, &words)).unwrap(), Some(words))
}

/// Each of these is close to a reply that calls every order done.
fn nonsense(world: &World, id: usize, orders: &[Order]) -> dubbo::Reply {
    let mut value = result(id, orders, &vec![Word::Done; orders.len()]);
    match world.draw(..4) {
        0 => value["done"].as_array_mut().unwrap().push(json!(Key::MAX)),
        1 => value["failed"] = value["done"].clone(),
        2 => _ = value.as_object_mut().unwrap().remove("failed"),
        _ => {
            let whole = dubbo::Reply::from_json(&value).unwrap();
            return dubbo::Reply { body: whole.body.slice(..whole.body.len() - 1), ..whole };
        }
    }
    dubbo::Reply::from_json(&value).unwrap()
}
