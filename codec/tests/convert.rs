//! Seeded properties of the conversion from JSON to a generic call, and of its reply to JSON.

#![allow(clippy::unwrap_used, reason = "helpers of tests may panic, as tests do")]

use backorder_codec::convert::{BadCall, Conversion, Ending, Forms, Invoke, Rules};
use backorder_codec::{Kind, NodeId, Request, Tree, dubbo, triple};
use fastrand::Rng;
use serde_json::{Value, json};

const SEEDS: u64 = 2000;
const LISTED: &str = "com.acme.Card";
const TEXTS: [&str; 7] = [
    "",
    "订单 😀 \"\\\n\0",
    "2024-02-29T04:30:45.123Z",
    "2024-02-29",
    "1969-12-31T23:59:59.999999999-03:30",
    "f81d4fae-7dec-11d0-a765-00a0c91e6bf6",
    "class",
];

/// A value whose numbers keep their letters.
#[derive(Debug, PartialEq)]
enum Json {
    Null,
    Bool(bool),
    Number(String),
    Text(String),
    List(Vec<Json>),
    Object(Vec<(String, Json)>),
}

impl Json {
    fn random(rng: &mut Rng, depth: usize) -> Self {
        let children = 0..rng.usize(..if depth == 0 { 10 } else { 4 });
        match rng.u8(..if depth < 4 { 10 } else { 6 }) {
            0 => Self::Null,
            1 => Self::Bool(rng.bool()),
            2 => Self::Number((rng.i128(..) >> rng.u32(..128)).to_string()),
            3 => Self::Number(format!("{}.{:03}", rng.i64(..) >> rng.u32(..64), rng.u16(..1000))),
            4 => Self::Text(rng.choice(TEXTS).unwrap().into()),
            5 => Self::Text((0..rng.usize(..40)).map(|_| rng.char(..)).collect()),
            6 | 7 => Self::List(children.map(|_| Self::random(rng, depth + 1)).collect()),
            _ => {
                let entry = |nth| (format!("键{nth}"), Self::random(rng, depth + 1));
                Self::Object(children.map(entry).collect())
            }
        }
    }

    fn written(&self) -> String {
        match self {
            Self::Null => "null".into(),
            Self::Bool(value) => value.to_string(),
            Self::Number(digits) => digits.clone(),
            Self::Text(text) => json!(text).to_string(),
            Self::List(all) => {
                format!("[{}]", all.iter().map(Self::written).collect::<Vec<_>>().join(", "))
            }
            Self::Object(all) => {
                let entry =
                    |(key, value): &(_, Self)| format!("{}: {}", json!(key), value.written());
                format!("{{{}}}", all.iter().map(entry).collect::<Vec<_>>().join(","))
            }
        }
    }

    /// Whether B is given this value. A number may go as its text.
    fn is_at(&self, tree: &Tree, id: NodeId) -> bool {
        let kind = tree.kind(id);
        match self {
            Self::Null => kind == Kind::Null,
            Self::Bool(value) => kind == Kind::Bool && tree.text(id).unwrap() == value.to_string(),
            Self::Number(digits) => tree.text(id).is_some_and(|text| text == **digits),
            Self::Text(text) => tree.as_str(id).is_some_and(|sent| sent == **text),
            Self::List(all) => {
                let is_bare = |&id: &NodeId| tree.field(id, "time").node().is_some();
                // Among lists, the probe is in a list of its own.
                let is_probe = |id: &NodeId| match tree.elements(*id) {
                    [only] if tree.kind(*id) == Kind::List => is_bare(only),
                    _ => is_bare(id),
                };
                let sent: Vec<_> = tree.elements(id).iter().filter(|id| !is_probe(id)).collect();
                kind == Kind::List
                    && sent.len() == all.len()
                    && all.iter().zip(sent).all(|(value, &id)| value.is_at(tree, id))
            }
            Self::Object(all) => {
                // A bean skips the entry with no key.
                let named = |&(key, value)| Some((tree.as_str(key)?, value));
                let entries: Vec<_> = tree.entries(id).collect();
                let sent: Vec<_> = entries.iter().filter_map(named).collect();
                kind == Kind::Map
                    && sent.len() == all.len()
                    && all
                        .iter()
                        .zip(sent)
                        .all(|((key, value), (name, id))| name == **key && value.is_at(tree, id))
            }
        }
    }

    /// Puts an entry into one of its objects. False if the walk met none.
    fn plant(&mut self, rng: &mut Rng, entry: (String, Self)) -> bool {
        match self {
            Self::Object(all) if all.is_empty() || rng.bool() => {
                all.insert(rng.usize(..=all.len()), entry);
                true
            }
            Self::Object(all) => rng.choice(all).unwrap().1.plant(rng, entry),
            Self::List(all) => rng.choice(all).is_some_and(|value| value.plant(rng, entry)),
            _ => false,
        }
    }
}

fn arguments(rng: &mut Rng) -> Json {
    Json::List((0..rng.usize(..4)).map(|_| Json::random(rng, 0)).collect())
}

fn with_conversion<T>(body: String, work: impl FnOnce(Conversion) -> T) -> T {
    let json = (http::header::CONTENT_TYPE, "application/json".parse().unwrap());
    let headers = [json].into_iter().collect();
    let call = triple::Request { path: "/Orders/push".into(), headers, body: body.into() };
    let invoke = Invoke { service: "Orders", method: "push", ..Invoke::default() };
    let rules = Rules { classes: vec![LISTED.into()], ..Rules::default() };
    work(Conversion::new(&call, invoke, &rules, &Forms::default()).unwrap())
}

fn refusal(message: &str) -> dubbo::Reply {
    let text = format!("{message}\n\tat org.apache.dubbo.common.utils.PojoUtils.realize0(");
    dubbo::Reply::error(dubbo::HESSIAN2, dubbo::status::SERVICE_ERROR, &text)
}

#[test]
fn the_generic_call_holds_every_value_as_it_was_written() {
    for seed in 0..SEEDS {
        let sent = arguments(&mut Rng::with_seed(seed));
        let call = Request::Dubbo(with_conversion(sent.written(), |it| it.request().unwrap()));
        assert_eq!(call.target().unwrap().method, "push");
        let decoded = call.decode(None).unwrap();
        assert!(sent.is_at(&decoded.tree, decoded.args), "seed {seed}: {}", sent.written());
    }
}

#[test]
fn a_class_that_is_not_listed_is_refused_at_any_depth() {
    let mut planted = 0;
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let mut sent = arguments(rng);
        let class = rng.choice([LISTED, "com.acme.Card ", "com.acme.Other", ""]).unwrap();
        if !sent.plant(rng, ("class".into(), Json::Text(class.into()))) {
            continue;
        }
        planted += 1;
        let key = rng.choice([r#""class":"#, r#""\u0063las\u0073":"#]).unwrap();
        let body = sent.written().replace(r#""class":"#, key);
        let refused = with_conversion(body, |conversion| conversion.request().err());
        assert_eq!(refused, (class != LISTED).then_some(BadCall::Class), "seed {seed}");
    }
    assert!(planted > SEEDS / 10, "{planted}");
}

#[test]
fn a_repeated_key_is_refused_at_any_depth() {
    let mut planted = 0;
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let mut sent = arguments(rng);
        if !sent.plant(rng, ("twice".into(), Json::Null)) {
            continue;
        }
        planted += 1;
        let again = rng.choice(["twice", r"tw\u0069ce"]).unwrap();
        let pair = format!(r#""twice": {{"a": 1}}, "between": 1, "{again}":"#);
        let body = sent.written().replace(r#""twice":"#, &pair);
        let refused = with_conversion(body, |conversion| conversion.request().err());
        assert_eq!(refused, Some(BadCall::DuplicateKey("twice".into())), "seed {seed}");
    }
    assert!(planted > SEEDS / 10, "{planted}");
}

#[test]
fn whatever_b_complains_of_the_exchange_ends_in_a_400() {
    let mut repeated = 0;
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        // The complaints are about these keys and texts, so that many lead to another request.
        let texts = || TEXTS[2..].iter().chain(&["2024-02-29 12:30:45.5Z"]).collect::<Vec<_>>();
        let field =
            |key| (format!("键{key}"), Json::Text(rng.choice(texts()).unwrap().to_string()));
        let bean = Json::Object((0..3).map(field).collect());
        let sent = Json::List(vec![arguments(rng), bean]);
        with_conversion(sent.written(), |mut conversion| {
            for round in 0.. {
                assert!(round < 256, "seed {seed}");
                let request = conversion.request().unwrap();
                Request::Dubbo(request.clone()).decode(None).unwrap();
                let text = rng.choice(&TEXTS[2..]).unwrap();
                let key = rng.u8(..3);
                let message = match rng.u8(..3) {
                    0 => format!("Failed to parse date {text} by format yyyy"),
                    1 => {
                        format!("Can not set java.time.Instant field A.键{key} to java.lang.String")
                    }
                    _ => format!(
                        "Failed to set pojo A property 键{key} value class java.lang.String, \
                         cause: argument type mismatch"
                    ),
                };
                match conversion.on_reply(&request, &refusal(&message)) {
                    Ending::TryAgain => repeated += 1,
                    Ending::Failed(reply) => return assert_eq!(reply.status, 400, "seed {seed}"),
                    _ => panic!("seed {seed}: a refusal was taken for an outcome"),
                }
            }
        });
    }
    assert!(repeated > SEEDS / 4, "{repeated}");
}

/// What B returns, and what the caller must get.
fn returned(rng: &mut Rng, depth: usize) -> (Value, Value) {
    let children = 0..rng.usize(..4);
    let scalar = match rng.u8(..if depth < 4 { 8 } else { 5 }) {
        0 => Value::Null,
        1 => rng.bool().into(),
        2 => (rng.i64(..) >> rng.u32(..64)).into(),
        3 => (f64::from(rng.i32(..)) / 64.0 + 0.001953125).into(),
        4 => (0..rng.usize(..40)).map(|_| rng.char(..)).collect::<String>().into(),
        5 => {
            let (java, json): (Vec<_>, Vec<_>) = children.map(|_| returned(rng, depth + 1)).unzip();
            return (java.into(), json.into());
        }
        _ => {
            let mut java = json!({"class": "com.acme.Order$Line"});
            let mut json = json!({});
            for key in children.map(|nth| format!("键{nth}")) {
                (java[&key], json[&key]) = returned(rng, depth + 1);
            }
            return (java, json);
        }
    };
    (scalar.clone(), scalar)
}

#[test]
fn a_reply_keeps_its_values_and_loses_its_classes() {
    for seed in 0..SEEDS {
        let (java, wanted) = returned(&mut Rng::with_seed(seed), 0);
        let ending = with_conversion("[]".into(), |mut conversion| {
            let request = conversion.request().unwrap();
            conversion.on_reply(&request, &dubbo::Reply::from_json(&java).unwrap())
        });
        let Ending::Returned(reply) = ending else { panic!("seed {seed}: {java}") };
        let wanted: Value = serde_json::from_str(&wanted.to_string()).unwrap();
        assert_eq!(serde_json::from_slice::<Value>(&reply.body).unwrap(), wanted, "seed {seed}");
    }
}
