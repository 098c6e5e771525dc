//! The items: orders of about 200 bytes.

use fastrand::Rng;

use super::keys;

pub const PRIORITIES: [&str; 3] = ["LOW", "NORMAL", "HIGH"];
const CITIES: [&str; 5] = ["Hangzhou", "Shanghai", "Shenzhen", "Chengdu", "Beijing"];

#[derive(Clone)]
pub struct Order {
    pub id: String,
    pub customer_id: i64,
    pub sku: String,
    pub quantity: u8,
    pub cents: u32,
    /// An index into [`PRIORITIES`].
    pub priority: u8,
    pub created_at_ms: i64,
    pub ship_to: Address,
    pub note: String,
}

#[derive(Clone)]
pub struct Address {
    pub name: String,
    pub phone: String,
    pub city: String,
    pub street: String,
}

impl Order {
    pub fn amount(&self) -> String {
        format!("{}.{:02}", self.cents / 100, self.cents % 100)
    }
}

/// The same orders each time. Their text is random letters, so compression cannot flatter a store.
pub fn orders(count: usize) -> Vec<Order> {
    let rng = &mut Rng::with_seed(1);
    let order = |position| Order {
        id: String::from_utf8_lossy(&keys::key(0, position)).into_owned(),
        customer_id: rng.i64(7_000_000_000..8_000_000_000),
        sku: format!("SKU-{}", rng.u32(10_000_000..100_000_000)),
        quantity: rng.u8(1..10),
        cents: rng.u32(10_000..100_000),
        priority: rng.u8(..3),
        // Java has shorter forms for whole seconds and minutes, which an odd number avoids.
        created_at_ms: rng.i64(1_767_225_600_000..1_767_312_000_000) | 1,
        ship_to: Address {
            name: words(rng, 12),
            phone: rng.u64(13_000_000_000..19_000_000_000).to_string(),
            city: CITIES[rng.usize(..CITIES.len())].to_owned(),
            street: words(rng, 30),
        },
        note: words(rng, 58),
    };
    (0..count).map(order).collect()
}

pub fn words(rng: &mut Rng, len: usize) -> String {
    (0..len).map(|_| if rng.u8(..6) == 0 { ' ' } else { rng.lowercase() }).collect()
}
