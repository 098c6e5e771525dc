// How one route stands: its switches and its figures.

/** @import { Route } from "../types.js" */

import { h } from "../dom.js";
import { localTime, number, period, size } from "../format.js";
import { link } from "../place.js";
import { ratesOf } from "../routes.js";
import { t } from "../words/index.js";
import { hintNotice } from "./hint.js";
import { icon } from "./icons.js";

/** @param {Route} route */
export function switches({ breaker_open, paused }) {
  return [
    paused && h("span", "badge BLOCKED", icon("pause"), t.paused),
    breaker_open
      ? h("span", "badge ERROR", icon("ERROR"), t.breakerOpen)
      : h("span", "badge SUCCESS", icon("SUCCESS"), t.breakerClosed),
  ];
}

/** @param {Route} route */
export function subtitle({ upstream, mode }) {
  return h("p", "quiet", `${t.upstream(upstream)} · ${t.modes[mode]}`);
}

/**
 * How far back its closed items can be found, and replayed.
 * @param {Route} route
 */
export function reach({ receipts_since, calls_since }) {
  if (!receipts_since) return t.historyEmpty;
  const found = t.foundSince(localTime(receipts_since));
  if (calls_since === receipts_since) return found;
  return `${found} ${calls_since ? t.replayedSince(localTime(calls_since)) : t.noneToReplay}`;
}

/** @param {Route} route */
export function notices({ breaker_open, paused, queue, totals, hint }) {
  if (queue) {
    const isStopped = queue.state !== "consuming" && queue.state !== "standby";
    return [
      breaker_open && h("p", "notice bad", t.breakerHelp),
      isStopped && h("p", "notice warning", `${t.queueStopped} ${queue.name}: ${queue.reason}`),
    ];
  }
  return [
    breaker_open && h("p", "notice bad", t.breakerHelp),
    paused && h("p", "notice warning", t.pausedHelp),
    hint ? hintNotice(hint) : totals.received === 0 && h("p", "notice", t.noCalls),
  ];
}

/**
 * @param {string} label
 * @param {string | Node} value
 * @param {string} detail
 */
function figure(label, value, detail) {
  return h("div", "", h("dt", "", label), h("dd", "value", value), h("dd", "quiet", detail));
}

/** @param {Route} route */
export function figures({ name, totals, oldest_open_seconds: oldest, ...route }) {
  const rates = ratesOf(name).at(-1);
  const errors = { href: link([name, "errors"]), class: totals.ERROR > 0 && "alarming" };
  const stored = t.sizeOf(size(route.backlog_bytes), size(route.max_backlog_bytes));
  return h(
    "dl",
    "figures",
    figure(t.received, rates ? number(rates.received) : "–", t.perSecond),
    figure(t.delivered, rates ? number(rates.delivered) : "–", t.perSecond),
    figure(t.backlog, number(totals.SENDING + totals.BLOCKED + totals.ERROR), stored),
    figure(t.tabs.errors, h("a", errors, number(totals.ERROR)), t.forPerson),
    oldest === null
      ? figure(t.oldestOpen, "–", t.nothingOpen)
      : figure(t.oldestOpen, period(oldest), t.sinceReceived),
  );
}
