//! Reads notes in the order of their keys. Large ones do not pass through Lua, which would copy them.

use std::sync::LazyLock;

use bytes::Bytes;
use redis::cmd;

use super::keys::Keys;
use super::node::Link;
use super::signed;
use crate::store::{ATOMIC_NOTE_BYTES_MAX, READ_BYTES_MAX, StoreError};

/// The limit where only one key is asked for, which is of one moment however it is read.
const SMALL_BYTES_MAX: usize = 4096;

/// Gives each key, with its value if that has at most `ARGV[4]` bytes.
static LIST: LazyLock<String> = LazyLock::new(|| {
    format!(
        "local notes, bytes = {{}}, 0
        for i, key in ipairs(redis.call('ZRANGEBYLEX', KEYS[1], ARGV[1], ARGV[2], 'LIMIT', 0, ARGV[3])) do
          local len = redis.call('HSTRLEN', KEYS[2], key)
          notes[i] = {{key, len <= tonumber(ARGV[4]) and redis.call('HGET', KEYS[2], key)}}
          bytes = bytes + len
          if bytes >= {READ_BYTES_MAX} then break end
        end
        return notes"
    )
});

/// `bounds` are as `ZRANGEBYLEX` takes them.
pub async fn read(
    link: &Link,
    keys: &Keys,
    bounds: [&str; 2],
    limit: usize,
) -> Result<Vec<(String, Bytes)>, StoreError> {
    let values = keys.named("notes");
    let mut list = cmd("EVAL");
    list.arg(&*LIST).arg(2).arg(keys.named("note-keys")).arg(&values);
    let [from, until] = bounds.map(|bound| bound.get(1..));
    let is_one_key = until.and_then(|until| until.strip_suffix('\0')) == from;
    let inline_bytes_max = if is_one_key { SMALL_BYTES_MAX } else { ATOMIC_NOTE_BYTES_MAX };
    list.arg(&bounds).arg(signed(limit)).arg(inline_bytes_max);
    let mut missing_before = Vec::new();
    loop {
        let mut notes: Vec<(String, Option<Bytes>)> = link.ask(&list).await?;
        let large: Vec<_> = notes.iter().filter(|it| it.1.is_none()).map(|it| &it.0).collect();
        if !large.is_empty() {
            let found: Vec<Option<Bytes>> = link.ask(cmd("HMGET").arg(&values).arg(large)).await?;
            let unread = notes.iter_mut().filter(|it| it.1.is_none());
            unread.zip(found).for_each(|(note, value)| note.1 = value);
        }
        // A note that was deleted in between would leave a short page, which looks like the last.
        // One that is listed again has lost its value to damage.
        let missing: Vec<_> =
            notes.iter().filter(|it| it.1.is_none()).map(|it| it.0.clone()).collect();
        if missing.is_empty() || missing == missing_before {
            return Ok(notes
                .into_iter()
                .map(|(key, value)| (key, value.unwrap_or_default()))
                .collect());
        }
        missing_before = missing;
    }
}
