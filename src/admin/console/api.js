// The client of /api/v1. Every address is relative, so the console works under any path prefix.

/** @import { Filter } from "./types.js" */

import { session } from "./session.js";
import { t } from "./words/index.js";

export class Refusal extends Error {
  /**
   * @param {number} status 0 if there was no answer.
   * @param {string} text
   */
  constructor(status, text) {
    super(text);
    this.status = status;
  }
}

const READ_TIME_MAX = 30_000;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

let clockLead = 0;

/** The proxy's time, to the second, however this computer's clock is set. */
export function now() {
  return Date.now() + clockLead;
}

/**
 * @param {string} path
 * @param {RequestInit} init
 * @param {string | null} [token] In place of the session's.
 */
export async function request(path, init, token = null) {
  const bearer = token ?? session.token() ?? "";
  const headers = { Authorization: `Bearer ${asHeader(bearer)}` };
  const answer = await fetch(`api/v1/${path}`, { ...init, headers, cache: "no-store" }).catch(
    () => {
      throw new Refusal(0, t.unreachable);
    },
  );
  const lead = Date.parse(answer.headers.get("Date") ?? "") - Date.now();
  if (Math.abs(lead - clockLead) > 2000) clockLead = lead;
  if (answer.ok) return answer;
  if (answer.status === 401 && bearer === session.token()) session.end();
  const body = await answer.json().catch(() => ({}));
  throw new Refusal(answer.status, body.error ?? `HTTP ${answer.status}`);
}

/**
 * A header holds bytes, not characters.
 * @param {string} text
 */
function asHeader(text) {
  return String.fromCharCode(...new TextEncoder().encode(text));
}

/**
 * A Java long may not fit a JavaScript number. Such a one is kept as text, and so not rounded.
 * @param {Response} answer
 */
async function read(answer) {
  const exact = (/** @type {string} */ it) =>
    /^-?\d{16,}$/.test(it) && !Number.isSafeInteger(Number(it)) ? `"${it}"` : it;
  return JSON.parse((await answer.text()).replace(STRING_OR_NUMBER, exact));
}

/** @param {Filter} parameters Empty ones are left out. */
export function query(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value !== "" && value !== false);
  const text = String(new URLSearchParams(given.map(([name, value]) => [name, String(value)])));
  return text && `?${text}`;
}

/**
 * @template T
 * @param {string} path
 * @param {Filter} [parameters]
 * @returns {Promise<T>}
 */
export async function get(path, parameters = {}) {
  const signal = AbortSignal.timeout(READ_TIME_MAX);
  return read(await request(path + query(parameters), { signal }));
}

/**
 * @template T
 * @param {string} path
 * @param {object} body
 * @returns {Promise<T>}
 */
export async function post(path, body) {
  return read(await request(path, { method: "POST", body: JSON.stringify(body) }));
}

/**
 * @param {string} route
 * @param {string} rest
 */
export function ofRoute(route, rest) {
  return `routes/${encodeURIComponent(route)}/${rest}`;
}

/** @param {unknown} error */
export function textOf(error) {
  return error instanceof Error ? error.message : String(error);
}
