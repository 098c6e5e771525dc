//! Whether a collection in a call is a batch, or a part of one thing.
//!
//! A part that is resent alone can destroy the whole, as when B stores a user with half its tags. So
//! a collection is a batch only on evidence that its elements are independent.

use super::join::{Join, JoinBy, Joined};
use super::method_words::{MethodWords, is_among, is_plural, is_same_noun};
use super::names::Name;
use super::outline::{Outline, OutlineNode};
use super::table::{Column, Table};
use super::things::{Thing, is_part};
use super::value::Value;
use crate::mapping::Step;

/// `updateStock` may be about many things, though its noun is no plural.
const MASS_NOUNS: &str = "stock inventory status state price data quantity";
/// A list with such a name belongs to the object that holds it.
const LISTS_OF_PARTS: &str = "lines tags addresses roles";
/// Beside the id of one of these, a list such as `items` is its content.
const WHOLES: &str = "order cart invoice bill user";

pub fn is_batch(joined: &Joined, outline: &Outline, method: &MethodWords) -> bool {
    let items = joined.items;
    let is_argument = items.node.path.steps.len() == 2;
    let is_alone = outline.call.iter().filter(|it| it.path.steps.len() == 1).count() == 1;
    // Such as `reserve(orderNo, lines)`.
    let is_beside_its_owner = is_argument
        && !is_alone
        && !method.says_batch()
        && (are_parts(items, method)
            || method.noun().is_some_and(|it| is_among(it, LISTS_OF_PARTS)));
    // Such as `updateMenuIds(roleId, menuIds)`, whose list may be the role's new state.
    let may_replace = is_argument && !is_alone && method.stores() && !method.says_bulk();
    if method.is_indivisible()
        || is_beside_its_owner
        || writes_one_other_thing(items, method)
        || holders(items, outline).any(|it| is_a_thing(it, items, outline, method))
    {
        return false;
    }
    joined.joins.iter().any(|join| !is_echo(join, items))
        || is_argument && is_alone && are_independent(items, method)
        || method.says_batch()
            && !may_replace
            && !are_parts(items, method)
            && is_counted(items, outline)
}

/// Whether a number in some reply is that of the elements, as a count of rows is.
pub fn is_counted(items: &Table, outline: &Outline) -> bool {
    let may_count = |node: &&OutlineNode| {
        let name = Name::of(&node.path);
        node.wildcards() == 0 && (name.is_result() || name.is_success() || name.is_row_count())
    };
    let mut found = outline.reply.iter().filter(may_count).flat_map(|it| &it.found);
    found.any(|it| {
        let count = items.counts[it.sample];
        count > 1 && it.value.text().is_some_and(|text| text.parse() == Ok(count))
    })
}

fn are_parts(items: &Table, method: &MethodWords) -> bool {
    Thing::at(items.node, method.noun()).is_a_part() || method.noun().is_some_and(is_part)
}

/// Whether the rows only give back what was sent, as a method does that returns what it saved.
pub fn is_echo(join: &Join, items: &Table) -> bool {
    let name = Name::of(&join.rows.node.path);
    let is_sent = |column: &Column| items.fields().any(|it| it.name.is_same(&column.name));
    let tells_outcome = |column: &Column| {
        let name = &column.name;
        let is_named =
            name.is_status() || name.is_success() || name.is_failure() || name.is_reason();
        if column.is_whole() {
            column.is_scalar()
                && !matches!(&join.by, JoinBy::Key(key) if key.iter().any(|it| it.is_whole()))
        } else {
            is_named && !name.is_code_of_a_thing() && !is_sent(column)
        }
    };
    let mut counts = join.rows.counts.iter().zip(&items.counts);
    let is_full = counts.all(|(rows, items)| *rows == 0 || rows == items);
    let is_same_field = !name.is_empty() && name.is_same(&Name::of(&items.node.path));
    !name.is_success()
        && !name.is_failure()
        && (is_full || is_same_field)
        && !join.rows.fields().any(tells_outcome)
}

/// Such as `createOrder(userId, lines)`.
fn writes_one_other_thing(items: &Table, method: &MethodWords) -> bool {
    let Some(noun) = method.noun() else { return false };
    let list = Name::of(&items.node.path);
    let is_of_the_items = Thing::at(items.node, None).is(noun)
        || list.words().iter().any(|word| is_same_noun(word, noun));
    method.makes_or_stores()
        && !method.says_batch()
        && !is_plural(noun)
        && !is_among(noun, MASS_NOUNS)
        && !is_of_the_items
}

/// The objects on the way from the arguments to the items.
fn holders<'a>(
    items: &'a Table,
    outline: &'a Outline,
) -> impl Iterator<Item = &'a OutlineNode<'a>> {
    let is_holder =
        |node: &&OutlineNode| matches!(items.node.within(node), Some([Step::Name { .. }, ..]));
    outline.call.iter().filter(is_holder)
}

/// An order is a thing, and a request that wraps a list of orders is not.
fn is_a_thing(
    holder: &OutlineNode,
    items: &Table,
    outline: &Outline,
    method: &MethodWords,
) -> bool {
    let field = Name::of(&holder.path);
    let noun = field.words().last().map(String::as_str).or(method.noun());
    let thing = Thing::at(holder, noun);
    let list = Name::of(&items.node.path);
    let fields = outline.call.iter().filter(|it| matches!(it.within(holder), Some([_])));
    let ids: Vec<_> = fields.map(|it| Name::of(&it.path)).filter(Name::is_id).collect();
    let is_named_by_method =
        |id: &Name| method.noun().is_some_and(|noun| !is_plural(noun) && id.words()[0] == noun);
    let may_be_parts = list.words().last().is_some_and(|word| is_part(word));
    // In `grant(Coupon{couponId, userIds})` the users are no part of the coupon.
    let lists_receivers = method.is_additive() && !may_be_parts && list.is_id();
    let has_own_id = ids.iter().any(|id| thing.is_named_by(id)) && !lists_receivers;
    let holds_parts = list.words().iter().any(|word| is_among(word, LISTS_OF_PARTS))
        || may_be_parts && ids.iter().any(|id| is_among(&id.words()[0], WHOLES))
        || method.makes_or_stores() && ids.iter().any(is_named_by_method);
    !thing.stands_for_a_call() && (has_own_id || holds_parts && !method.says_batch())
}

/// For a list that is the whole argument, and that no reply speaks of.
fn are_independent(items: &Table, method: &MethodWords) -> bool {
    let thing = Thing::at(items.node, method.noun());
    let says_bulk = method.says_batch() && !method.may_replace();
    let has_own_ids = items.fields().any(|it| thing.is_named_by(&it.name) && it.keys.is_some());
    let are_parts = are_parts(items, method);
    if items.node.in_map {
        return !are_parts && items.node.values().all(|it| it.class().is_some());
    }
    if items.node.values().all(|it| matches!(it, Value::Scalar(_))) {
        return !are_parts && !method.stores() && (says_bulk || method.deletes());
    }
    let is_named_for_them = method.noun().is_none_or(|noun| thing.is(noun));
    if are_parts {
        return says_bulk && has_own_ids && !method.stores();
    }
    says_bulk || !method.may_replace() && (has_own_ids || is_named_for_them)
}
