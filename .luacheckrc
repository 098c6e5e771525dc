std = "lua51"
max_line_length = 100
read_globals = {
  -- Redis's.
  "redis", "struct", "KEYS", "ARGV",
  -- Defined by src/store/redis/script.rs.
  "CONFLICT", "BACKLOG_FULL", "COUNTERS", "COUNTERS_LEN", "COMMIT", "STAGED_RECORD",
  "BACKLOG_BYTES", "KEY_WATCHES", "CONTENT_WATCHES", "LAST_BATCH",
}
