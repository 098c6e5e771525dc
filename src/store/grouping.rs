//! Lets the writes of all tasks that are ready to run join one group, with no timer.
//!
//! A commit has a large fixed cost. Handed over one by one, writes would make as many small groups
//! as the disk can take, and spend the CPU on those.

/// How often a group steps back while writes keep joining it.
const TURNS_MAX: usize = 4;

/// Gives the other tasks their turn for as long as that makes the group longer.
pub async fn let_grow(len: impl Fn() -> usize) {
    for _ in 0..TURNS_MAX {
        let before = len();
        tokio::task::yield_now().await;
        if len() == before {
            break;
        }
    }
}
