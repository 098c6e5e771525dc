//! Promise 1: a call is durable before B sees it, and one that cannot be recorded is not forwarded.

use anyhow::ensure;

use super::{Finding, Past};
use crate::trace::{Event, Message, Write};

pub fn check(past: &Past, event: &Event) -> Finding {
    match event {
        Event::Sent(Message { call, .. }, _) => {
            ensure!(past.tries[call.tag].batch.is_some(), "B saw {call:?} before it was recorded");
        }
        Event::Wrote(Write {
            recorded: Some(Message { call, wire, .. }),
            state: Some(state),
            ..
        }) if state.replay_of.is_none() => {
            let tried = &past.tries[call.tag];
            ensure!(*wire == tried.message.wire, "the record of {call:?} is not what A sent");
            ensure!(tried.batch.is_none(), "{call:?} was recorded twice");
            let refused =
                tried.answer.is_some_and(|it| it.as_ref().is_err_and(|it| is_refusal(it)));
            ensure!(!refused, "{call:?} was recorded after A was told that it was not");
        }
        Event::Answered(tag, Err(why)) if is_refusal(why) => {
            ensure!(past.tries[*tag].batch.is_none(), "call {tag} is recorded, but A got: {why}");
        }
        Event::Answered(tag, answer) => {
            let relies = answer.as_ref().err().is_none_or(|why| why.contains("is recorded"));
            let recorded = past.answering_for(*tag).any(|tried| tried.batch.is_some());
            ensure!(recorded || !relies, "call {tag} is not recorded, but A got {answer:?}");
        }
        _ => {}
    }
    Ok(())
}

fn is_refusal(why: &str) -> bool {
    why.contains("neither recorded nor forwarded")
}
