//! What can go wrong with the files.

use crate::store::StoreError;

pub const REMEDY: &str = "With the proxy stopped, `backorder repair FILE` keeps all that is left";

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Index(redb::Error),
    #[error("{0}")]
    Damaged(String),
    /// A segment that was to be emptied.
    #[error("{0}")]
    Unreadable(std::io::Error),
    #[error("it is closed")]
    Closed,
    #[error("a record of the index cannot be read or written: {0}")]
    Encoding(#[from] postcard::Error),
}

macro_rules! from_redb {
    ($($error:ident),+) => {$(
        impl From<redb::$error> for Fault {
            fn from(error: redb::$error) -> Self {
                Self::Index(error.into())
            }
        }
    )+};
}
from_redb!(
    StorageError,
    TableError,
    TransactionError,
    CommitError,
    CompactionError,
    DatabaseError,
    SetDurabilityError
);

impl From<Fault> for StoreError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Damaged(what) => {
                Self::Unusable(format!("the store is damaged: {what}. {REMEDY}"))
            }
            fault => Self::Unavailable(fault.to_string()),
        }
    }
}
