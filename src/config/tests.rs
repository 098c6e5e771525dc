use super::*;
use crate::ledger::Mode;

const CLEAN: &str = "\
upstreams:
  orders:
    addresses: [127.0.0.1:20881]
    timeout: 1s
routes:
  - name: push-orders
    service: com.acme.OrderService
    method: push
    version: 1.10
    request:
      items: args.0.*
      key: item.id
    reply:
      rows:
        - {from: reply.failed.*, key: $key, reason: row, verdict: ERROR}
      unmentioned: BLOCKED
    resend:
      mode: subset
      max_attempts: 7
";

fn parse(text: &str) -> Result<Config, String> {
    Config::parse(text, Path::new("conf/b.yaml")).map_err(|error| error.to_string())
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let variants = [
        CLEAN.to_owned(),
        CLEAN.replace('\n', "\r\n"),
        format!("\u{feff}# 订单 ${{NOT_SET}}\n\n{CLEAN}\n\n"),
        format!("{CLEAN}admin:\nstore:\n  # path: elsewhere\nnotify:\n"),
        format!("# 订单\n{CLEAN}").replace("1s", "${NOT_SET:-1s}").replace('\n', "\r"),
        format!("{CLEAN}      backoff:\n    mask:\nadmin:\n  tokens:\nstore:\n  history:\n"),
        CLEAN.replace("item.id", "item.id\n      rewrite: {args.1.at: {now: Seconds}}"),
        CLEAN.replace("subset", "Subset").replace("BLOCKED", "blocked"),
        CLEAN.replace("1s", "1000 ms").replace(": 7", ": \"7\""),
    ];
    for text in variants {
        let config = parse(&text).unwrap();
        let plan = &config.routes[0];
        let settings = &config.settings;
        let rules = &plan.tracked.as_ref().unwrap().rules;
        assert_eq!((rules.mode, rules.max_attempts, rules.alert_after), (Mode::Subset, 7, 3));
        assert_eq!(plan.pattern.version.as_deref(), Some("1.10"));
        assert_eq!(settings.upstreams["orders"].value.timeout.0, 1000);
        assert_eq!(settings.store.value.folder(), Path::new("conf/data"));
    }
}

#[test]
fn a_route_takes_the_upstream_that_covers_its_service() {
    let upstreams = [
        ("all", "service: com.acme.*"),
        ("pay", "service: com.acme.pay.*"),
        ("old", "service: [a.B, a.C], version: 1"),
        ("new", "service: [a.B, a.C], version: 2"),
        ("blue", "service: com.acme.web.Cart, group: blue"),
        ("next", "service: com.acme.web.Stock, version: 2"),
        ("jobs", "service: com.acme.web.*Job"),
    ];
    let upstreams = upstreams
        .map(|(name, keys)| format!("{name}: {{registry: {{zookeeper: ['zk:1'], {keys}}}}}"));
    for (keys, found) in [
        ("service: com.acme.Users", "all"),
        ("service: com.acme.pay.*Service", "pay"),
        ("service: [com.acme.Users, com.acme.pay.Bills]", "for `all`, and some for `pay`"),
        ("service: com.acme.*", "for `all`, and some for"),
        ("service: com.acme.web.Mail*", "for `all`, and some for `jobs`"),
        ("service: com.acme.web.Mail*Service", "all"),
        ("service: com.acme.web.Cart", "for `blue`, and some for `all`"),
        ("service: com.acme.web.Cart, group: blue", "blue"),
        ("service: com.acme.web.Cart, group: ''", "all"),
        ("service: com.acme.web.Cart, group: red", "none covers"),
        ("service: com.acme.web.Stock", "for `next`, and some for `all`"),
        ("service: com.acme.web.Stock, version: 1", "all"),
        ("service: a.B, version: 3", "none covers"),
        ("service: a.B, version: 2", "new"),
        ("service: a.B", "could be for"),
        ("service: com.*", "none covers"),
    ] {
        let text =
            format!("upstreams: {{{}}}\nroutes: [{{name: r, {keys}}}]", upstreams.join(", "));
        match parse(&text) {
            Ok(config) => assert_eq!(config.routes[0].upstream, found),
            Err(why) => assert!(found.contains(' ') && why.contains(found), "{keys}: {why}"),
        }
    }
}

#[test]
fn a_bad_file_names_its_line_and_the_remedy() {
    let cases = [
        ("    timeout: 1s", "    timout: 1s", 4, "timeout"),
        ("method: push", "method: *", 8, "in quotes"),
        ("method: push", "method: [push, *All]", 8, "in quotes"),
        ("method: push", "method: push, pull", 6, "a list like [a, b]"),
        ("method: push", "method: []", 8, "is empty"),
        ("method: push", "method: push\n    types: [List<Order>]", 9, "erased"),
        (
            "routes:",
            "routes:\n  - {name: all, service: com.acme.*, method: pu*}",
            7,
            "`all` takes all",
        ),
        ("    timeout: 1s", "    timeout: 30", 4, "like 500ms"),
        ("    timeout: 1s", "\ttimeout: 1s", 4, "tab"),
        ("    timeout: 1s", "    timeout: ${BACKORDER_NOT_SET}", 4, "BACKORDER_NOT_SET is not set"),
        ("[127.0.0.1:20881]", "127.0.0.1:20881", 3, "brackets"),
        ("timeout: 1s", "timeout:\u{a0}1s", 4, "U+00A0"),
        ("mode: subset", "mode：subset", 18, "U+FF1A"),
        ("1s", "${a.timeout}", 4, "${NAME:-default}"),
        ("1s", "'${TIMEOUT:1s}'", 4, "${NAME:-default}"),
        ("Service", "Service\u{a0}", 6, "`service` has '\\u{a0}' (U+00A0)"),
        ("method: push", "method: push# 推送", 6, "`method` has '#'"),
        ("method: push", "method: “push”", 6, "U+201C"),
        ("method: push", "method: ｐush", 6, "U+FF50"),
        ("version: 1.10", "version: '*'", 6, "`version` has '*'"),
        ("routes:", "routes:\n  - {name: a, service: a.B, answer: merged}", 6, "`method`"),
        (":20881", "", 3, "HOST:PORT"),
        ("    method: push", "    method: push\n    method: pull", 9, "duplicate"),
        ("    method: push", "    method: push\n    upstream: order", 9, "\"orders\""),
        ("    method: push", "    method: push\n    notify: [ops]", 9, "`notify`"),
        ("    method: push\n", "", 6, "`method`"),
        ("    method: push", "    method: push\n    mask: [$key]", 9, "name a field"),
        (
            "routes:",
            "admin: {tokens: {admin: {token: a, role: operator}}}\nroutes:",
            5,
            "another name",
        ),
        (
            "routes:",
            "admin: {token: a, tokens: {b: {token: a, role: operator}}}\nroutes:",
            5,
            "its own",
        ),
        ("mode: subset", "mode: some", 18, "subset, whole, never"),
        ("unmentioned: BLOCKED", "unmentioned: SUCCESS", 14, "read_if"),
        ("routes:", "routes:\n  - {name: all, service: com.acme.OrderService}", 7, "swap"),
    ];
    for (right, wrong, line, remedy) in cases {
        let error = parse(&CLEAN.replace(right, wrong)).err().expect(wrong);
        assert!(error.starts_with(&format!("conf/b.yaml:{line}: ")), "{wrong}: {error}");
        assert!(error.contains(remedy), "{wrong}: {error}");
    }
}

#[test]
fn a_missing_space_does_not_get_a_secret_quoted() {
    let error = parse(&format!("{CLEAN}admin: {{token:hunter2}}")).err().unwrap();
    assert_eq!(error, "conf/b.yaml:20: write a colon and a space after `token`");
}

#[test]
fn a_file_in_another_encoding_is_named_and_a_byte_order_mark_is_no_part_of_a_token() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("admin.token");
    let utf16: Vec<u8> = CLEAN.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [&utf16[..], b"# \xb6\xa9\xb5\xa5"] {
        std::fs::write(&file, bytes).unwrap();
        assert!(Config::load(&file).err().unwrap().problem.contains("save it as UTF-8"));
    }
    std::fs::write(&file, "\u{feff}abc\r\n").unwrap();
    assert_eq!(token::read_token_in(folder.path()).unwrap().expose(), "abc");
}

#[test]
fn a_variable_is_a_value_wherever_it_stands() {
    for value in ["plain-1.2", "a: b #c", "it's \"x\", {y} \\", "*x", "http://h/p?a=1&b=2"] {
        let text =
            "a: ${V}\nb: \"${V}\" # ${NO}\nc: '${V}'\nd: {e: ${V}, f: [x-${V}-${NO:-y}]}\ng: $key";
        let lookup = |name: &str| (name == "V").then(|| value.to_owned());
        let expanded = environment::expand(text, lookup).ok().unwrap();
        let expected = serde_json::json!({
            "a": value, "b": value, "c": value,
            "d": {"e": value, "f": [format!("x-{value}-y")]},
            "g": "$key",
        });
        assert_eq!(serde_saphyr::from_str::<serde_json::Value>(&expanded).unwrap(), expected);
    }
}

#[test]
fn every_example_is_valid() {
    let examples = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/config")).unwrap();
    let examples = examples.map(|file| file.unwrap().path());
    let examples: Vec<_> = examples.filter(|it| it.extension() == Some("yaml".as_ref())).collect();
    assert!(examples.len() >= 4);
    for example in examples {
        assert!(Config::load(&example).unwrap().routes.iter().any(|it| it.tracked.is_some()));
    }
}

#[test]
fn every_deployment_has_valid_settings() {
    let read = |file: &str| {
        std::fs::read_to_string(format!("{}/deploy/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap()
    };
    let in_config_map = |file| {
        let manifests = read(file);
        let first = manifests.split("\n---").next().unwrap();
        let first: serde_json::Value = serde_saphyr::from_str(first).unwrap();
        first["data"]["backorder.yaml"].as_str().unwrap().to_owned()
    };
    let manifests = ["kubernetes/sidecar.yaml", "kubernetes/gateway.yaml"].map(in_config_map);
    for text in manifests.into_iter().chain([read("compose/backorder.yaml")]) {
        let value = |name: &str| if name == "REDIS_URL" { "redis://redis" } else { "host:1" };
        let text = environment::expand(&text, |name| Some(value(name).into())).ok().unwrap();
        assert!(parse(&text).unwrap().routes[0].tracked.is_some());
    }
}
