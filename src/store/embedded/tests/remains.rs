//! What a repair finds after the housekeeper has moved values, and freed and reused segments.

use super::model::{PARTS, ROUTE};
use super::*;

#[tokio::test]
async fn every_live_value_is_found_with_or_without_the_index() {
    for seed in 0..3 {
        let folder = tempfile::tempdir().unwrap();
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut model = Model::default();
        for _ in 0..2 {
            let store = Embedded::open_with(folder.path(), small()).unwrap();
            for _ in 0..150 {
                model.write_group(&store, &mut rng).await;
            }
        }
        assert!(!folder.path().join("0000000001.log").exists());
        for has_index in [true, false] {
            if !has_index {
                fs::remove_file(folder.path().join("ledger.redb")).unwrap();
            }
            let repair = Repair::begin(folder.path()).unwrap();
            let remains = repair.examine().unwrap();
            assert_eq!(remains.findings.problems.is_empty(), has_index, "seed {seed}");
            assert!(!remains.findings.has_lost_writes, "seed {seed}");
            let route = remains.routes([ROUTE].into_iter()).remove(0);
            for ((batch, nth), value) in &model.contents.parts {
                let found = route.batch_from(*batch).unwrap().unwrap();
                let wanted = (PARTS[*nth], Some(value.clone()));
                assert!(found.parts.contains(&wanted), "seed {seed}: part {nth} of batch {batch}");
            }
        }
    }
}
