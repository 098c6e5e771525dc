//! Divides the history among the routes: those that need less than an equal part keep all they
//! have, and the others divide the rest equally.

/// The most that one route may keep, so that all fit in `bytes_max`. None if they fit as they are.
pub fn fair_share(mut sizes: Vec<u64>, bytes_max: u64) -> Option<u64> {
    sizes.sort_unstable();
    let mut room = bytes_max;
    for (nth, &size) in sizes.iter().enumerate() {
        let equal_part = room / (sizes.len() - nth) as u64;
        if size > equal_part {
            return Some(equal_part);
        }
        room -= size;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_routes_give_way_and_take_what_the_others_leave() {
        assert_eq!(fair_share(vec![10, 90], 100), None);
        assert_eq!(fair_share(vec![1000, 10, 0], 100), Some(90));
        assert_eq!(fair_share(vec![1000, 10, 46], 100), Some(45));
        assert_eq!(fair_share(vec![1000, 10, 44], 100), Some(46));
        assert_eq!(fair_share(vec![1], 0), Some(0));
        assert_eq!(fair_share(Vec::new(), 0), None);
    }
}
