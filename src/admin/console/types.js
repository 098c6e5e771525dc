// The shapes that the API gives and takes. Only the type checker reads this file.

/**
 * @typedef {"SENDING" | "BLOCKED" | "ERROR" | "SUCCESS" | "SUPERSEDED" | "DISCARDED"} Status
 * @typedef {"failed" | "rejected" | "exhausted" | "overtaken" | "unreadable"} Cause
 * @typedef {"retry" | "resolve" | "discard" | "replay" | "pause" | "resume"} Action
 * @typedef {{ name: string, role: "read-only" | "operator" }} Caller
 * @typedef {Record<string, string | number | boolean | string[]>} Filter
 * @typedef {{ matched: number, changed: number, skipped: number, receipts: number }} Counts
 * @typedef {Counts & { next: string | null }} Report
 */

/**
 * @typedef {object} Route
 * @property {string} name
 * @property {Record<Status | "received", number>} totals
 * @property {number | null} oldest_open_seconds
 * @property {number} backlog_bytes
 * @property {number} max_backlog_bytes
 * @property {string | null} receipts_since
 * @property {string | null} calls_since
 * @property {"subset" | "whole" | "never"} mode
 * @property {boolean} paused
 * @property {string} upstream
 * @property {boolean} breaker_open
 * @property {{ name: string, state: string, reason: string | null } | null} queue
 * @property {Hint | null} hint
 */

/**
 * @typedef {object} MethodTraffic
 * @property {string | null} service
 * @property {string | null} method
 * @property {string | null} version
 * @property {string | null} route
 * @property {"tracked" | "relayed" | "refused"} treatment
 * @property {number} calls
 * @property {number} errors
 * @property {number | null} p50_ms
 * @property {number | null} p99_ms
 * @property {string} last_call_at
 *
 * @typedef {{ setting: string, from: string, to: string | null }} Change
 *
 * @typedef {object} Hint
 * @property {string} route
 * @property {string | null} idle_name
 * @property {string} service
 * @property {string} method
 * @property {Change[]} changes
 *
 * @typedef {{ since: string, methods: MethodTraffic[], unlisted_calls: number, hints: Hint[] }} Traffic
 */

/**
 * @typedef {{ first: number, len: number, status: Status, listed: boolean }} Run
 * @typedef {{ batch: number, received_at: string, len: number, runs: Run[] }} Batch
 * @typedef {{ status: Status, cause: Cause | null, reason: string | null }} State
 * @typedef {State & { items: number, batch: number, position: number }} Group
 * @typedef {{ groups: Group[], other_items: number, complete: boolean }} Reasons
 */

/**
 * @typedef {object} Item
 * @property {number} batch
 * @property {number} position
 * @property {string | null} key
 * @property {string | null} service
 * @property {string | null} method
 * @property {Status} status
 * @property {Cause | null} cause
 * @property {string | null} reason
 * @property {number} count
 * @property {boolean} notified
 * @property {string} received_at
 * @property {string | null} resend_at
 * @property {number} attempts
 * @property {string | null} closed_at
 * @property {Record<string, string>} find_by
 * @property {boolean} receipt
 *
 * @typedef {{ items: Item[], next: string | null }} ItemPage
 */

/**
 * @typedef {object} Moment
 * @property {string} at
 * @property {"received" | "sent" | "lost" | "compared" | "acted" | "damaged"} event
 * @property {Status | null} status
 * @property {Cause | null} cause
 * @property {string | null} reason
 * @property {string | null} action
 * @property {string | null} who
 * @property {string | null} note
 *
 * @typedef {{ path: string, value: string }} Patch
 * @typedef {{ replay_of: number | null, timeline: Moment[], patches: Patch[] }} History
 * @typedef {Item & History & { item: unknown, args?: unknown[], call: unknown }} Detail
 */

/**
 * @typedef {object} AuditRecord
 * @property {string} at
 * @property {string} who
 * @property {string} action
 * @property {Filter} filter
 * @property {string[]} set
 * @property {string | null} note
 * @property {number | null} changed
 */

export {};
