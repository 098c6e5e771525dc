//! Calls that Dubbo's own `ObjectOutput` wrote. Each has four arguments: items A to F with shared
//! addresses; a batch whose items point back at it; one of each scalar; and items that reach one another.

use backorder_codec::{DecodedRequest, Error, NodeId, Request, Tree, dubbo};

const BODIES: [(u8, &[u8]); 3] = [
    (dubbo::HESSIAN2, include_bytes!("java/hessian2-3.3.6.bin")),
    (dubbo::HESSIAN2, include_bytes!("java/hessian2-3.2.19.bin")),
    (dubbo::FASTJSON2, include_bytes!("java/fastjson2-3.3.6.bin")),
];

fn request(serialization: u8, body: &[u8]) -> Request {
    dubbo::Request { serialization, body: body.to_vec().into() }.into()
}

fn at(tree: &Tree, node: NodeId, path: &[&str]) -> NodeId {
    path.iter().fold(node, |node, name| tree.field(node, name).node().expect("a field"))
}

fn lists(call: &DecodedRequest) -> [NodeId; 3] {
    let args = call.tree.elements(call.args);
    [args[0], at(&call.tree, args[1], &["items"]), args[3]]
}

#[test]
fn every_cut_keeps_each_item_whole() {
    for ((serialization, body), kept) in
        BODIES.into_iter().flat_map(|body| (0..64).map(move |kept| (body, kept)))
    {
        let mut call = request(serialization, body).decode(None).unwrap();
        for list in lists(&call) {
            call.tree.retain(list, |index| kept >> index & 1 == 1).unwrap();
        }
        call.set_timeout(5);
        let resend = call.encode().unwrap();
        let cut = resend.decode(None).unwrap();
        assert_eq!(
            cut.tree.hasher().hash(cut.args),
            call.tree.hasher().hash(call.args),
            "{serialization} {kept}"
        );
        assert_eq!((cut.timeout_ms(), resend.group().unwrap().as_str()), (Some(5), "g"));
        let sent = ["AOslo", "BOslo", "COslo", "DRome", "EBern", "FRiga"].into_iter().enumerate();
        let expected: Vec<_> =
            sent.filter(|(index, _)| kept >> index & 1 == 1).map(|(_, text)| text).collect();
        for list in lists(&cut) {
            let text = |item, path: &[&str]| cut.tree.text(at(&cut.tree, item, path)).unwrap();
            let items = cut.tree.elements(list).iter();
            assert_eq!(
                items
                    .map(|&item| text(item, &["id"]) + text(item, &["addr", "city"]))
                    .collect::<Vec<_>>(),
                expected
            );
        }
    }
}

#[test]
fn scalars_read_alike_in_every_serialization() {
    let expected = format!(
        "7 7 -300000 1099511627776 3 4 c 1.5 2 7 0.009 true héllo 订单😀 {} 7.50 12 123456789012345678901234.5 1E+3 5 \
         -123456789012345678901234 123e4567-e89b-12d3-a456-426614174000 1700000000123 1700000000000 1700000040000 \
         2024-02-29 01:02:03 2024-02-29T01:02:03.000000004 5.000000006 PAID 0102",
        "a".repeat(60)
    );
    for (serialization, body) in BODIES {
        let DecodedRequest { tree, args, .. } = request(serialization, body).decode(None).unwrap();
        let scalars = tree.elements(tree.elements(args)[2]).iter().take(31);
        let texts: Vec<_> = scalars
            .map(|&it| tree.text(it).unwrap_or_else(|| tree.to_json(it).to_string().into()))
            .collect();
        assert_eq!(texts.join(" "), expected);
    }
}

#[test]
fn damaged_bodies_are_refused_or_written_again() {
    let mut random = fastrand::Rng::with_seed(1);
    for (serialization, body) in BODIES {
        for len in 0..body.len() {
            assert!(request(serialization, &body[..len]).decode(None).is_err());
        }
        // Every byte value turns up, so every tag does.
        for round in 0..2048 {
            let mut body = body.to_vec();
            let place = random.usize(..body.len());
            body[place] = round as u8;
            let Ok(call) = request(serialization, &body).decode(None) else { continue };
            call.tree.to_json_within(call.args, 200, 1000);
            let written = call.tree.hasher().hash(call.args).and_then(|_| call.encode());
            assert!(
                matches!(written, Ok(_) | Err(Error::TooDeep | Error::TooLarge(_))),
                "{written:?}"
            );
        }
    }
}
