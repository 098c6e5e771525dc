// One item: how it stands, what happened to it, and what A sent.

/** @import { Child } from "../dom.js" */
/** @import { Detail, Moment } from "../types.js" */

import { get, ofRoute } from "../api.js";
import { h } from "../dom.js";
import { number, relativeTime, time } from "../format.js";
import { live } from "../live.js";
import { actionButton, editButton, justThis } from "../parts/actions.js";
import { badge, foreign } from "../parts/blocks.js";
import { icon } from "../parts/icons.js";
import { json } from "../parts/json.js";
import { link } from "../place.js";
import { t, wordFor } from "../words/index.js";

/**
 * @param {string} route
 * @param {number} batch
 * @param {number} position
 */
export function itemPage(route, batch, position) {
  /** @returns {Promise<Detail>} */
  const load = () => get(ofRoute(route, `items/${batch}/${position}`));
  const view = (/** @type {Detail} */ detail) => [
    header(route, detail),
    summary(route, detail),
    detail.receipt
      ? h("p", "notice", t.receiptHelp)
      : h("div", "columns", timeline(detail.timeline), payload(detail)),
  ];
  return live(load, view, 1000);
}

/**
 * @param {string} route
 * @param {Detail} detail
 */
function header(route, detail) {
  const { batch, key, status, cause } = detail;
  const crumbs = [
    h("a", { href: link([]) }, t.overview),
    h("a", { href: link([route]) }, route),
    h("a", { href: link([route, "items"], { batch }) }, `${t.fields.batch} #${batch}`),
  ];
  const title = h("div", "row", h("h1", "", key ? foreign(key) : t.noKey), badge(status, cause));
  const buttons = h("div", "row", actions(route, detail));
  return h("header", "row bottom", h("div", "grow", h("p", "crumbs", crumbs), title), buttons);
}

/**
 * @param {string} route
 * @param {Detail} detail
 */
function actions(route, detail) {
  const [{ status }, filter] = [detail, justThis(detail)];
  if (status === "SENDING" || detail.receipt) return [];
  if (status !== "BLOCKED" && status !== "ERROR") {
    return [actionButton(route, "replay", filter)];
  }
  const plain = /** @type {const} */ (["discard", "resolve", "retry"]);
  return [...plain.map((it) => actionButton(route, it, filter)), editButton(route, detail)];
}

/**
 * @param {string} route
 * @param {Detail} detail
 */
function summary(route, { status, cause, reason, replay_of, resend_at, ...item }) {
  /** @type {(label: string, value: Child, title?: string) => HTMLElement} */
  const fact = (label, value, title) => h("div", { title }, h("dt", "", label), h("dd", "", value));
  const origin = { href: link([route, "items"], { batch: replay_of ?? "" }) };
  const help = h("p", reason ? "quiet" : "", cause ? t.causeHelp[cause] : t.statusHelp[status]);
  return h(
    "section",
    "card stack",
    h("div", "", reason && h("h2", "", foreign(reason)), help),
    h(
      "dl",
      "facts",
      item.method && fact(t.fields.method, foreign(item.method), item.service ?? ""),
      fact(t.receivedAt, time(item.received_at)),
      fact(t.fields.position, String(item.position)),
      item.closed_at && fact(t.closedAt, time(item.closed_at)),
      fact(t.attempts, number(item.attempts)),
      !item.receipt && fact(t.count, number(item.count), t.countHelp),
      !item.receipt && fact(t.alerted, item.notified ? t.yes : t.no),
      Object.entries(item.find_by).map(([path, value]) => fact(path, foreign(value))),
      resend_at && fact(t.nextResend, relativeTime(resend_at)),
      replay_of !== null && fact(t.replayOf, h("a", origin, `#${replay_of}`)),
    ),
  );
}

/** @param {Moment[]} moments Those in a row that say the same are shown as one. */
function timeline(moments) {
  /** @type {{ moment: Moment, times: number }[]} */
  const steps = [];
  const gist = (/** @type {Moment} */ moment) => JSON.stringify({ ...moment, at: null });
  for (const moment of moments) {
    const last = steps.at(-1);
    const times = last && gist(last.moment) === gist(moment) ? (steps.pop()?.times ?? 0) + 1 : 1;
    steps.push({ moment, times });
  }
  const list = h(
    "ol",
    "timeline",
    steps.map(({ moment, times }) => step(moment, times)),
  );
  return h("section", "card stack", h("h2", "", t.timeline), list);
}

/**
 * @param {Moment} moment
 * @param {number} times
 */
function step({ at, event, status, cause, reason, action, who, note }, times) {
  const title =
    event === "acted" ? t.actedBy(wordFor(t.actions, action ?? ""), who ?? "") : t.events[event];
  const outcome = status && t.statuses[status] + (cause ? ` · ${t.causes[cause]}` : "");
  const details = [
    h("h3", "", title, times > 1 && h("span", "quiet", ` · ${t.times(times)}`)),
    h("p", "quiet", time(at), outcome && ` · ${outcome}`),
    event !== "acted" && reason && h("p", "", foreign(reason)),
    note && h("blockquote", "", foreign(note)),
  ];
  return h(
    "li",
    "",
    h("span", `cell ${status ?? ""}`, icon(status ?? "list")),
    h("div", "", details),
  );
}

/** @param {Detail} detail */
function payload({ item, args, call, patches }) {
  const sent = args && args.length !== 1 ? args : (args?.[0] ?? item);
  const mends = patches.map(({ path, value }) =>
    h("li", "code", foreign(path), " = ", foreign(value)),
  );
  return h(
    "section",
    "card stack tight",
    h("header", "row apart", h("h2", "", t.payload), h("span", "quiet", t.asSent)),
    sent === null && !args ? h("p", "quiet", t.noPayload) : json(sent),
    mends.length > 0 && h("div", "notice warning", h("h3", "", t.mends), h("ul", "", mends)),
    call !== null && h("details", "", h("summary", "", t.wholeCall), json(call)),
  );
}
