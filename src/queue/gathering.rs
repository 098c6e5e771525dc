//! Which messages share a call, and when a call may begin. Pure.

use bytes::Bytes;
use foldhash::HashSet;

use super::unacknowledged::PieceId;

/// A message, or one of those in a batch of Spring's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    pub id: PieceId,
    pub is_redelivered: bool,
    pub body: Bytes,
}

/// The pieces of the next call.
pub struct Gathering {
    len_max: usize,
    bytes_max: usize,
    pieces: Vec<Piece>,
    /// With a comma after each piece.
    bytes: usize,
}

impl Gathering {
    /// Only a piece that is alone may be longer than `bytes_max`.
    pub fn new(len_max: usize, bytes_max: usize) -> Self {
        Self { len_max, bytes_max, pieces: Vec::new(), bytes: 0 }
    }

    pub fn len(&self) -> usize {
        self.pieces.len()
    }

    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.pieces.len() >= self.len_max || self.bytes >= self.bytes_max
    }

    /// Returns the earlier pieces if this one does not fit beside them.
    pub fn add(&mut self, piece: Piece) -> Option<Vec<Piece>> {
        let fits = !self.is_full() && self.bytes + piece.body.len() <= self.bytes_max;
        let earlier = (!fits && !self.is_empty()).then(|| self.take());
        if self.is_empty() {
            self.pieces.reserve(self.len_max);
        }
        self.bytes += piece.body.len() + 1;
        self.pieces.push(piece);
        earlier
    }

    pub fn take(&mut self) -> Vec<Piece> {
        self.bytes = 0;
        std::mem::take(&mut self.pieces)
    }
}

/// The lengths of the fewest runs of `keys` in which none comes twice.
pub fn runs_without_repeats(keys: &[u64]) -> Vec<usize> {
    let mut runs = Vec::new();
    let mut seen = HashSet::with_capacity_and_hasher(keys.len(), Default::default());
    for key in keys {
        if !seen.insert(key) {
            runs.push(seen.len());
            seen.clear();
            seen.insert(key);
        }
    }
    runs.push(seen.len());
    runs
}

/// The calls that are being recorded, or are with B for the first time. B may run two calls in
/// either order, so no two of these have a key in common.
pub struct UnderWay {
    calls_max: usize,
    calls: usize,
    keys: HashSet<u64>,
}

impl UnderWay {
    pub fn new(calls_max: usize) -> Self {
        Self { calls_max, calls: 0, keys: HashSet::default() }
    }

    /// Holds back the keys of calls that began elsewhere, until they are released.
    pub fn hold(&mut self, keys: &HashSet<u64>) {
        self.keys.extend(keys);
    }

    pub fn release(&mut self, keys: &HashSet<u64>) {
        self.keys.retain(|key| !keys.contains(key));
    }

    /// False if the call must wait for another to end.
    pub fn try_begin(&mut self, keys: &[u64]) -> bool {
        let may_begin =
            self.calls < self.calls_max && !keys.iter().any(|it| self.keys.contains(it));
        if may_begin {
            self.calls += 1;
            self.keys.extend(keys);
        }
        may_begin
    }

    pub fn end(&mut self, keys: &[u64]) {
        self.calls -= 1;
        for key in keys {
            self.keys.remove(key);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn piece(body: &'static str) -> Piece {
        Piece { id: 0, is_redelivered: false, body: body.into() }
    }

    #[test]
    fn a_call_is_full_by_its_count_or_by_its_bytes_with_the_commas() {
        let mut gathering = Gathering::new(3, 7);
        assert_eq!(gathering.add(piece("123")), None);
        assert_eq!(gathering.add(piece("1234")), Some(vec![piece("123")]));
        assert_eq!(gathering.add(piece("12")), None);
        assert!(gathering.is_full());
        assert_eq!(gathering.take(), ["1234", "12"].map(piece));

        assert_eq!(gathering.add(piece("123456789")), None, "a long piece goes alone");
        assert_eq!(gathering.add(piece("1")), Some(vec![piece("123456789")]));
        assert_eq!(gathering.add(piece("2")), None);
        assert!(!gathering.is_full());
        assert_eq!(gathering.add(piece("3")), None);
        assert!(gathering.is_full());
    }

    #[test]
    fn a_run_ends_before_a_key_that_it_has() {
        assert_eq!(runs_without_repeats(&[1, 2, 3]), [3]);
        assert_eq!(runs_without_repeats(&[1, 2, 1, 2, 2, 1]), [2, 2, 2]);
    }

    #[test]
    fn a_call_waits_for_room_and_for_its_keys() {
        let mut under_way = UnderWay::new(2);
        assert!(under_way.try_begin(&[1, 2]));
        assert!(!under_way.try_begin(&[3, 2]));
        assert!(under_way.try_begin(&[3]));
        assert!(!under_way.try_begin(&[]));
        under_way.end(&[1, 2]);
        assert!(!under_way.try_begin(&[2, 3]));
        assert!(under_way.try_begin(&[2]));
    }
}
