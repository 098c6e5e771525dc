//! Hashes are part of the stored format. If one here changes, open items no longer match A's retries.

use backorder_codec::{Request, dubbo};

/// The arguments hold shared objects, cycles, and one of each scalar. See java_bodies.rs.
#[test]
fn hashes_stay_as_they_were_released() {
    let bodies: [(u8, &[u8]); 2] = [
        (dubbo::HESSIAN2, include_bytes!("java/hessian2-3.3.6.bin")),
        (dubbo::FASTJSON2, include_bytes!("java/fastjson2-3.3.6.bin")),
    ];
    let mut hashes = Vec::new();
    for (serialization, body) in bodies {
        let request = Request::from(dubbo::Request { serialization, body: body.into() });
        let call = request.decode(None).unwrap();
        let mut hasher = call.tree.hasher();
        let values = call.tree.elements(call.args).iter().chain([&call.attachments]);
        hashes.extend(values.map(|&value| hasher.hash(value).unwrap()));
        hashes.push(call.envelope_hash().unwrap());
    }
    assert_eq!(
        hashes.iter().map(|hash| format!("{hash:032x}")).collect::<Vec<_>>(),
        [
            "c7716f4914ec8e27bc585ad55b1eff22",
            "673019c780a3a35b2913f66539f4755e",
            "18dbc3ad2f00589f543787bf7940f490",
            "35a645110a561b5192282e44209fd08f",
            "9e0f56ea6a7f1f4a02621fbb48074d9b",
            "f3297eb168e7e782f2eebbc93161cdfc",
            "95b7494158775a17d6c809240ce22b69",
            "9945508b1e6ef92a4f5f5a4f68a759bf",
            "14559c043524e3cfcac4e791ba848608",
            "393c287259a2ae21bc9c76e6ce36f1c0",
            "9e0f56ea6a7f1f4a02621fbb48074d9b",
            "d03b0a38d8c853e6ad730fa4dc76a731"
        ]
    );
}
