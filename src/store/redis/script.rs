//! The script `write.lua`, its constants and its answers.

use std::sync::LazyLock;

use redis::{Cmd, Script, cmd};

use super::keys::Keys;
use crate::ledger::{BatchNumber, Counter};
use crate::store::StoreError;

const CONFLICT: i64 = -1;
const BACKLOG_FULL: i64 = -2;

/// The kinds of write. A staged record's hashes are in a key.
pub const COMMIT: u8 = 0;
pub const RECORD: u8 = 1;
pub const STAGED_RECORD: u8 = 2;

static SOURCE: LazyLock<String> = LazyLock::new(|| {
    let nth = |counter: Counter| counter as usize + 1;
    format!(
        "local CONFLICT, BACKLOG_FULL, COUNTERS_LEN, COUNTERS = {CONFLICT}, {BACKLOG_FULL}, {}, '>{}' \
         local COMMIT, STAGED_RECORD = {COMMIT}, {STAGED_RECORD} \
         local BACKLOG_BYTES, KEY_WATCHES, CONTENT_WATCHES, LAST_BATCH = {}, {}, {}, {} {}",
        Counter::ALL.len(),
        "i8".repeat(Counter::ALL.len()),
        nth(Counter::BacklogBytes),
        nth(Counter::KeyWatches),
        nth(Counter::ContentWatches),
        nth(Counter::LastBatch),
        include_str!("write.lua"),
    )
});

static HASH: LazyLock<String> = LazyLock::new(|| Script::new(&SOURCE).get_hash().to_owned());

/// Runs every command that `write.lua` does and leaves nothing, so that an ACL which would stop
/// a write halfway is found before any write.
const REHEARSAL: &str = "
    local a, b = KEYS[1], KEYS[2]
    for _, command in ipairs{
      {'DEL', a, b}, {'SET', a, ''}, {'MSET', a, ''}, {'GET', a}, {'GETRANGE', a, 0, 0},
      {'RENAME', a, b}, {'HSET', a, '', ''}, {'HGET', a, ''}, {'HMGET', a, ''}, {'HLEN', a},
      {'HSTRLEN', a, ''},
      {'HGETALL', a}, {'HDEL', a, ''}, {'ZADD', a, 0, ''}, {'ZRANGEBYLEX', a, '-', '+'},
      {'ZREM', a, ''}, {'DEL', b},
    } do
      local answer = redis.pcall(unpack(command))
      if type(answer) == 'table' and answer.err then
        redis.pcall('DEL', a, b)
        return redis.error_reply(answer.err .. ' (' .. command[1] .. ')')
      end
    end";

pub fn rehearsal(keys: &Keys) -> Cmd {
    cmd("EVAL").arg(REHEARSAL).arg(2).arg(keys.named("a")).arg(keys.named("b")).take()
}

pub fn load() -> Cmd {
    cmd("SCRIPT").arg("LOAD").arg(&*SOURCE).take()
}

/// The start of a call of the script. `with_source` is for a Redis that has forgotten it.
pub fn invocation(keys: &Keys, with_source: bool) -> Cmd {
    let (name, script) = if with_source { ("EVAL", &*SOURCE) } else { ("EVALSHA", &*HASH) };
    let mut call = cmd(name).arg(script).take();
    call.arg(2).arg(keys.named("totals")).arg(keys.named("nothing")).arg(keys.named("")).take()
}

pub fn answer(number: i64) -> Result<BatchNumber, StoreError> {
    match number {
        CONFLICT => Err(StoreError::Conflict),
        BACKLOG_FULL => Err(StoreError::BacklogFull),
        _ => Ok(number.unsigned_abs()),
    }
}
