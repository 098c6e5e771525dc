//! A whole settings file around the drafts.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::drafting::Unit;
use super::layout::Node;
use super::{DraftRoute, yaml};
use crate::mapping::Path;
use crate::units::Address;

const HEADER: &str = "# Drafted by `backorder learn`. `mode: never` only watches: change it where B tolerates a repeat.";
const RESEND: &str = "resend: {mode: never}";
/// A file that would be longer in block style is written in flow style.
const BLOCK_LINES_MAX: usize = 39;

/// The settings of a proxy before one provider.
pub fn settings_for_provider(listen: &Address, provider: &Address) -> String {
    let [listen, provider] = [listen, provider].map(|it| yaml::quoted(it.as_str()));
    format!("listen: {listen}\nupstreams:\n  provider: {{addresses: [{provider}]}}\n")
}

/// `head` is all the settings but the routes.
pub fn settings_file(head: &str, masks: &[Path], routes: &[DraftRoute]) -> String {
    let laid_out = |style: fn(&Node, &str) -> Vec<String>| {
        let mut text = format!("{HEADER}\n{head}routes:\n");
        for route in routes {
            let advice = match route.first().draft.unit {
                Unit::Element { is_named_in_replies: true, .. } => "  # or subset",
                _ => "  # or whole",
            };
            for line in style(&settings_of(route, masks), "  - ") {
                text.extend([line.as_str(), if line.contains(RESEND) { advice } else { "" }, "\n"]);
            }
        }
        text
    };
    let block = laid_out(Node::block);
    if block.lines().count() <= BLOCK_LINES_MAX { block } else { laid_out(Node::flow) }
}

fn settings_of(route: &DraftRoute, masks: &[Path]) -> Node {
    let first = route.first();
    let list =
        |key: &str, values: Vec<String>| Node::Text(format!("{key}: [{}]", values.join(", ")));
    let mut entries = vec![
        Node::Text(format!("name: {}", yaml::text(&route.name))),
        Node::one_or_list("service", route.services().into_iter().map(yaml::text)),
        Node::one_or_list("method", route.method_names().into_iter().map(yaml::text)),
    ];
    entries.extend(
        route.types.map(|all| list("types", all.iter().map(|it| yaml::text(it)).collect())),
    );
    entries.extend(first.proto.iter().map(|it| Node::Text(format!("proto: {}", yaml::quoted(it)))));
    entries.push(Node::Text(RESEND.into()));
    let mut settings = first.draft.settings.clone();
    if let Some(keys) = call_keys(route) {
        match settings.first_mut() {
            Some(Node::Map { key: Some(key), entries }) if key == "request" => {
                entries.insert(0, keys)
            }
            _ => settings.insert(0, Node::Map { key: Some("request".into()), entries: vec![keys] }),
        }
    }
    let reply = settings.iter_mut().find(|node| node.is_map_at("reply"));
    if let Some(Node::Map { entries, .. }) = reply {
        entries.extend(other_replies(route));
    }
    entries.extend(settings);
    let masks: Vec<_> = masks.iter().chain(&first.draft.masks).map(yaml::path).collect();
    if !masks.is_empty() {
        entries.push(list("mask", masks));
    }
    Node::Map { key: None, entries }
}

/// `for`, with each method whose `reply` is not that of the first.
fn other_replies(route: &DraftRoute) -> Option<Node> {
    let usual = route.first().draft.reply_and_rest().0;
    let methods = route.methods.iter().unique_by(|it| &it.name.method);
    let own = methods.filter_map(|method| match &method.draft.reply_and_rest().0[..] {
        reply @ [Node::Map { entries, .. }] if reply != usual => {
            Some(Node::Map { key: Some(yaml::text(&method.name.method)), entries: entries.clone() })
        }
        _ => None,
    });
    let entries: Vec<_> = own.collect();
    (!entries.is_empty()).then(|| Node::Map { key: Some("for".into()), entries })
}

/// `key` if all the methods have the same, and otherwise `key_for` for those that have one.
fn call_keys(route: &DraftRoute) -> Option<Node> {
    let keys = route.methods.iter().map(|it| {
        (yaml::text(&it.name.method), it.draft.call_key().map(|key| yaml::path(&key.path)))
    });
    let keys: BTreeMap<_, _> = keys.collect();
    if let Ok(key) = keys.values().all_equal_value() {
        return Some(Node::Text(format!("key: {}", key.as_ref()?)));
    }
    let entries = keys
        .into_iter()
        .filter_map(|(method, key)| Some(Node::Text(format!("{method}: {}", key?))));
    Some(Node::Map { key: Some("key_for".into()), entries: entries.collect() })
}
