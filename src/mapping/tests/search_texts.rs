//! The keys and `find_by` values that are stored for a search.

use super::*;
use crate::item::{ItemHash, TextTable};

/// Each item's texts, with a `!` after those that hold a masked value.
fn texts(request: &str, masks: &[&str], args: Value) -> Vec<String> {
    let mapping = finder(request);
    let items = mapping.read(&call(args)).unwrap();
    let masks: Vec<Path> = masks.iter().map(|mask| mask.parse().unwrap()).collect();
    let mut table = TextTable::default();
    let batch = table.add(&items.search_texts(&masks)).unwrap();
    let of_item = |position| {
        let hash = items.hashes().get(position).filter(|hash: &&ItemHash| !hash.is_keyless());
        assert_eq!(table.key_hash(batch, position), hash.map(ItemHash::key_hash));
        let texts = table.of(batch, position).map(|text| {
            let mark = if text.is_masked { "!" } else { "" };
            format!("{}{mark}", String::from_utf8_lossy(text.bytes))
        });
        texts.collect::<Vec<_>>().join(" ")
    };
    (0..items.len()).map(of_item).collect()
}

#[test]
fn a_value_that_an_item_lacks_costs_only_that_value() {
    let request =
        "{items: args.0.*, key: item.id, find_by: [item.to.tel, item.ext.json().sku, args.1]}";
    let items = json!([
        {"id": "A", "to": {"tel": 138}, "ext": r#"{"sku": "S1"}"#},
        {"id": "B", "to": "nobody", "ext": "no JSON"},
        {"id": null, "to": {"tel": [1]}},
    ]);
    assert_eq!(texts(request, &[], json!([items, "shop"])), ["A 138 S1 shop", "B shop", "shop"]);
    let long = json!([["订".repeat(100)]]);
    assert_eq!(texts("{items: args.0.*, find_by: item}", &[], long), ["订".repeat(85)]);
}

#[test]
fn a_key_keeps_its_letter_case_and_the_hash_by_which_it_is_found() {
    let keys = json!([["Ab", "ÜBER", "X".repeat(300)]]);
    let stored = texts("{items: args.0.*, key: item, ignore_case: true}", &[], keys);
    assert_eq!(stored[..2], ["Ab", "ÜBER"]);
}

#[test]
fn a_text_that_repeats_a_masked_value_is_marked() {
    let request = "{items: args.0.*, key: item.id, parallel: args.1.*}";
    let masks = ["item.card", "args.0.*.pins.*", "args.1.*", "args.2.user", "reply.code"];
    let items = json!([
        {"id": "a-622202", "card": {"no": 622_202}},
        {"id": "b-9876", "pins": [1, 9876]},
        {"id": "c-beside"},
        {"id": "d-alice"},
        {"id": "e-1-98765", "card": 1, "pins": [9876]},
    ]);
    let args = json!([items, ["x", "x", "beside", "x", "x"], {"user": "alice"}]);
    assert_eq!(
        texts(request, &masks, args),
        ["a-622202!", "b-9876!", "c-beside!", "d-alice!", "e-1-98765"]
    );
}

#[test]
fn a_key_is_marked_wherever_the_call_would_hide_it() {
    let items = json!([
        {"id": "a-packed-secret", "ext": r#"{"card": "packed-secret", "note": "plain"}"#},
        {"id": "b-of-another"},
        {"id": "c-abc123", "card": "of-another", "header": "Bearer abc123"},
        {"id": "plain", "ext": r#"{"note": "plain"}"#, "pins": vec![1; 300]},
    ]);
    let masks = ["item.ext.json().card", "item.card", "item.header", "item.pins"];
    assert_eq!(
        texts("{items: args.0.*, key: item.id}", &masks, json!([items])),
        ["a-packed-secret!", "b-of-another!", "c-abc123!", "plain"]
    );
}

#[test]
fn a_masked_key_is_marked_for_when_the_settings_have_another() {
    let args = json!([[{"id": 7, "deviceToken": "abc"}]]);
    assert_eq!(texts("{items: args.0.*, key: item.deviceToken}", &[], args.clone()), ["abc!"]);
    assert_eq!(texts("{items: args.0.*, key: item.id}", &["item.id"], args), ["7!"]);
}

#[test]
fn a_value_that_holds_a_field_with_a_secret_name_is_marked() {
    let cut_through = format!("{}?token=abcdefghijkl", "x".repeat(243));
    for (value, is_marked) in [
        ("https://shop/cb?access_token=abc", true),
        ("https://shop/cb?page=2", false),
        (r#"{"password": "hunter2"}"#, true),
        (r#"{"cvv": 123}"#, true),
        (r#"{"sku": 123}"#, false),
        (&cut_through, true),
    ] {
        let stored = texts("{items: args.0.*, find_by: item.ext}", &[], json!([[{"ext": value}]]));
        assert_eq!(stored[0].ends_with('!'), is_marked, "{value}");
    }
}

#[test]
fn find_by_changes_neither_the_fingerprint_nor_a_hash() {
    let plain = finder("{items: args.0.*, key: item.id}");
    let searched = finder("{items: args.0.*, key: item.id, find_by: item.tags.split().0}");
    assert_eq!(plain.request_fingerprint(), searched.request_fingerprint());
    let call = call(json!([[{"id": "A", "tags": "x,y"}]]));
    assert_eq!(plain.read(&call).unwrap().hashes(), searched.read(&call).unwrap().hashes());
}

#[test]
fn with_no_mask_a_text_that_repeats_a_field_with_a_secret_name_is_marked() {
    let request = "{items: args.0.*, key: item.id, find_by: item.note}";
    for (other, is_marked) in [
        (json!({"password": "hunter2"}), true),
        (json!({"$class": "com.acme.Login", "apiKey": "hunter2"}), true),
        (json!({"credentials": [{"of": "hunter2"}]}), true),
        (json!({"name": "X-Api-Key", "value": "hunter2"}), true),
        (json!({"$class": "com.acme.Pair", "key": "token", "value": "hunter2"}), true),
        (json!("https://shop/cb?access_token=hunter2"), true),
        (json!(r#" {"pwd" : "hunter2"}"#), true),
        (json!(r#"{"p\u0077d": "hunter2"}"#), true),
        (json!(r#"["token=hunter2"]"#), true),
        (json!(r#"{"inner": "{\"pwd\": \"hunter2\"}"}"#), true),
        (json!({"password": "another"}), false),
        (json!({"name": "colour", "value": "hunter2"}), false),
        (json!(r#"{"user": "hunter2"}"#), false),
    ] {
        let items = json!([{"id": "a-hunter2", "note": "b"}, {"id": "c", "note": "hunter2"}]);
        let mark = if is_marked { "!" } else { "" };
        let expected = [format!("a-hunter2{mark} b"), format!("c hunter2{mark}")];
        assert_eq!(texts(request, &[], json!([items, other])), expected, "{other}");
    }
    let tickets = json!([[{"ticketNo": "T-1234"}]]);
    assert_eq!(texts("{items: args.0.*, key: item.ticketNo}", &[], tickets), ["T-1234"]);
}
