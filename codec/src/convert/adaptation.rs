//! Finds the value that B has refused, and the form to try next.

use std::collections::BTreeSet;

use super::arguments::{Arguments, Question, Sent};
use super::complaint::Complaint;
use super::form::{Form, Java};
use super::place::{Forms, Place, Wanted};
use super::probe;
use crate::tree::NodeId;

/// What one call has found out so far.
#[derive(Clone, Default)]
pub(super) struct Adaptation {
    /// The next request has these.
    forms: Forms,
    /// Those that hold even if the call never passes, and have not been taken yet.
    sure: Forms,
    /// The latest change. It is sure once B has refused a value in another place.
    unconfirmed: Option<Change>,
    tried: Vec<(Place, Form)>,
    /// Values that B has been seen to get past.
    passed: Vec<Question>,
    asking: Option<Asking>,
}

#[derive(Clone)]
enum Asking {
    Elements(Place),
    /// Several values fit the complaint, and the request stops after this one.
    Suspect(Complaint, Change),
    /// Whether a setter takes a `byte[]`. Dubbo would also pour bytes into any collection.
    Bytes(Change),
}

/// Another form for a value.
#[derive(Clone, Copy)]
struct Change {
    /// The question that shows whether the complaint is about this value.
    check: Question,
    place: Place,
    form: Form,
    /// The complaint may be about a value that has no other form, and that is never checked.
    is_guess: bool,
}

fn check_of(complaint: &Complaint, node: NodeId) -> Question {
    if complaint.is_cast() { Question::CastUpTo(node) } else { Question::BuiltUpTo(node) }
}

impl Adaptation {
    pub fn forms(&self) -> &Forms {
        &self.forms
    }

    pub fn question(&self) -> Option<Question> {
        self.asking.as_ref().map(|asking| match asking {
            Asking::Elements(place) => Question::Elements(*place),
            Asking::Suspect(_, change) => change.check,
            Asking::Bytes(change) => Question::Elements(change.place),
        })
    }

    /// Every form is sure once B's method has run.
    pub fn take_learned(&mut self, has_run: bool) -> Forms {
        std::mem::take(if has_run { &mut self.forms } else { &mut self.sure })
    }

    /// Decides on the request that follows `refused`. False if none can do better.
    ///
    /// B's complaint names a text, a property or a class, which several values may share. B takes
    /// them in order, so a request that stops after the first shows whether that is the one.
    pub fn adapt(&mut self, error: &str, refused: &Arguments) -> bool {
        let (complaint, sent) = match (self.asking.take(), Complaint::parse(error)) {
            (Some(Asking::Elements(place)), _) => {
                return self.settle(place, Wanted::Collection(probe::elements_in(error)));
            }
            (Some(Asking::Suspect(earlier, change)), Some(again)) if again == earlier => {
                return self.choose(change, &earlier);
            }
            (Some(Asking::Bytes(change)), _) if probe::is_byte_array(error) => {
                return self.make(change);
            }
            // B then repeats its complaint, which tells the caller more than this error does.
            (Some(Asking::Bytes(change)), _) => {
                self.tried.push((change.place, change.form));
                return true;
            }
            (Some(Asking::Suspect(earlier, change)), _) => {
                self.passed.push(change.check);
                (earlier, &Arguments { question: None, ..*refused })
            }
            (None, Some(Complaint::IsCollection(place))) => {
                self.asking = Some(Asking::Elements(place));
                return !self.forms.0.contains_key(&place);
            }
            // B has got past a doubted text, so it wants no date there.
            (None, Some(Complaint::Stopped)) => {
                let text = Wanted::Scalar(Form::Text);
                return first_doubted(refused).is_some_and(|place| self.settle(place, text));
            }
            (None, Some(complaint)) => (complaint, refused),
            (None, None) => return false,
        };
        match self.changes_for(&complaint, sent)[..] {
            [] => false,
            [only] => self.choose(only, &complaint),
            [first, ..] => {
                self.asking = Some(Asking::Suspect(complaint, first));
                true
            }
        }
    }

    fn settle(&mut self, place: Place, wanted: Wanted) -> bool {
        self.forms.0.insert(place, wanted);
        self.sure.0.insert(place, wanted);
        true
    }

    fn choose(&mut self, change: Change, complaint: &Complaint) -> bool {
        if change.form == Form::Bytes && complaint.is_from_setter() {
            self.asking = Some(Asking::Bytes(change));
            return true;
        }
        self.make(change)
    }

    fn make(&mut self, change: Change) -> bool {
        let Change { place, form, is_guess, .. } = change;
        let earlier = std::mem::replace(&mut self.unconfirmed, (!is_guess).then_some(change));
        if let Some(earlier) = earlier.filter(|earlier| earlier.place != place && !is_guess) {
            self.sure.0.insert(earlier.place, Wanted::Scalar(earlier.form));
        }
        self.tried.push((place, form));
        self.forms.0.insert(place, Wanted::Scalar(form));
        true
    }

    /// The next form of each place that the complaint may be about, in the order sent.
    fn changes_for(&self, complaint: &Complaint, sent: &Arguments) -> Vec<Change> {
        let mut changes = Vec::new();
        let mut seen = BTreeSet::new();
        let mut is_guess = false;
        sent.visit(|value| {
            let Sent { node, place, .. } = value;
            let check = check_of(complaint, node);
            if complaint.may_be_about(&value) && seen.insert(place) && !self.passed.contains(&check)
            {
                let is_new = |form: &Form| !self.tried.contains(&(place, *form));
                match complaint.forms_for(&value).find(is_new) {
                    Some(form) => changes.push(Change { check, place, form, is_guess }),
                    None => is_guess = true,
                }
            }
        });
        // The last is changed with no check, so the complaint may also be about a value after it.
        if let Some(last) = changes.last_mut() {
            last.is_guess = is_guess;
        }
        changes
    }
}

fn first_doubted(sent: &Arguments) -> Option<Place> {
    let mut first = None;
    sent.visit(|Sent { place, java, .. }| {
        if matches!(java, Java::Doubted(_)) {
            first.get_or_insert(place);
        }
    });
    first
}
