//! Makes gathered messages into calls, so that one which the mapping cannot take costs only itself.

use std::collections::VecDeque;

use backorder_codec::Request;

use super::gathering::{Piece, runs_without_repeats};
use crate::delivery::{Delivery, Queued};
use crate::route::{KeptMessage, MessageCall};

/// A call and the pieces in it.
pub struct Planned<'a> {
    pub pieces: Vec<Piece>,
    pub call: Queued<'a>,
}

/// Gives the calls one at a time, since a parsed call is far larger than its messages.
pub struct Planning<'a> {
    delivery: &'a Delivery,
    form: &'a MessageCall,
    groups: VecDeque<Vec<Piece>>,
}

impl<'a> Planning<'a> {
    pub fn new(delivery: &'a Delivery, form: &'a MessageCall, pieces: Vec<Piece>) -> Self {
        let groups = Some(pieces).into_iter().filter(|pieces| !pieces.is_empty()).collect();
        Self { delivery, form, groups }
    }

    fn call_of(&self, pieces: &[Piece]) -> Request {
        self.form.of(pieces.iter().map(|piece| &piece.body[..]))
    }

    /// JSON that the codec refuses, such as one nested too deeply, could not be shown as a call.
    fn kept_if_undecodable(&self, Planned { pieces, call }: Planned<'a>) -> Planned<'a> {
        let call = match (&pieces[..], call.why_undecodable()) {
            ([piece], Some(why)) => {
                let body = piece.body.clone();
                let kept = KeptMessage { content_type: None, content_encoding: None, body };
                Queued::unreadable(self.delivery, kept.to_call(self.form.path()), why.into())
            }
            _ => call,
        };
        Planned { pieces, call }
    }

    /// The groups that must go in place of one, or that group again if it may go as it is.
    fn split(&self, mut pieces: Vec<Piece>, call: &Queued) -> Vec<Vec<Piece>> {
        if pieces.len() == 1 {
            return vec![pieces];
        }
        if !call.is_readable() {
            let second_half = pieces.split_off(pieces.len() / 2);
            return vec![pieces, second_half];
        }
        let hashes = call.hashes();
        if hashes.iter().any(|hash| hash.is_keyless()) {
            // A message with no key is unreadable once it is alone.
            let mut keyed = Vec::new();
            let mut groups = Vec::new();
            for (piece, hash) in pieces.into_iter().zip(hashes) {
                if hash.is_keyless() { groups.push(vec![piece]) } else { keyed.push(piece) }
            }
            groups.extend((!keyed.is_empty()).then_some(keyed));
            return groups;
        }
        // A reply could not tell two items of one key apart. Under `order_by` the ledger sends
        // them one after the other.
        if !call.may_repeat_a_key() || self.delivery.route.rules().ordered {
            return vec![pieces];
        }
        let mut pieces = pieces.into_iter();
        let runs = runs_without_repeats(&call.keys()).into_iter();
        runs.map(|len| pieces.by_ref().take(len).collect()).collect()
    }
}

impl<'a> Iterator for Planning<'a> {
    type Item = Planned<'a>;

    /// The calls that can be read come in the order of their messages.
    fn next(&mut self) -> Option<Planned<'a>> {
        loop {
            let pieces = self.groups.pop_front()?;
            let call = Queued::read(self.delivery, self.call_of(&pieces));
            match <[_; 1]>::try_from(self.split(pieces, &call)) {
                Ok([pieces]) => return Some(self.kept_if_undecodable(Planned { pieces, call })),
                Err(groups) => groups.into_iter().rev().for_each(|it| self.groups.push_front(it)),
            }
        }
    }
}
