// Each service and method that this replica has seen.

/** @import { MethodTraffic, Traffic } from "../types.js" */

import { get } from "../api.js";
import { h } from "../dom.js";
import { latency, localTime, number, relativeTime } from "../format.js";
import { live, refresh } from "../live.js";
import { empty, foreign, table } from "../parts/blocks.js";
import { hintNotice } from "../parts/hint.js";
import { link } from "../place.js";
import { t } from "../words/index.js";

/** More would make each refresh slow. The filter finds the rest. */
const ROWS_MAX = 200;

export function trafficPage() {
  const filter = h("input", {
    id: "method-filter",
    type: "search",
    placeholder: t.filterMethods,
    "aria-label": t.filterMethods,
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    oninput: refresh,
  });
  const crumbs = h("p", "crumbs", h("a", { href: link([]) }, t.overview));
  const title = h("div", "grow", crumbs, h("h1", "", t.traffic));
  /** @returns {Promise<Traffic>} */
  const load = () => get("traffic");
  const list = live(load, (traffic) => view(traffic, filter.value.trim().toLowerCase()));
  return h("div", "stack traffic", h("header", "row bottom", title, h("div", "", filter)), list);
}

/**
 * @param {Traffic} traffic
 * @param {string} sought
 */
function view({ since, methods, unlisted_calls, hints }, sought) {
  const found = methods.filter(({ service, method, route }) =>
    `${service ?? ""}.${method ?? ""} ${route ?? ""}`.toLowerCase().includes(sought),
  );
  const headings = [t.method, t.route, t.calls, t.tabs.errors, "p50", "p99", t.lastCall];
  const none =
    methods.length > 0
      ? empty("search", t.noSuchMethod, t.noSuchMethodHelp)
      : empty("list", t.noTraffic, t.noTrafficHelp);
  return [
    h("p", "quiet", t.trafficSince(localTime(since))),
    ...hints.map(hintNotice),
    found.length > 0 ? table(headings, found.slice(0, ROWS_MAX).map(row)) : none,
    found.length > ROWS_MAX && h("p", "quiet", t.moreMethods(found.length - ROWS_MAX)),
    unlisted_calls > 0 && h("p", "quiet", t.unlistedCalls(unlisted_calls)),
  ];
}

/** @param {MethodTraffic} seen */
function row(seen) {
  const { service, method, version, route, calls, errors } = seen;
  const name = [
    h("p", "", method === null ? t.unreadableCalls : foreign(method, "key")),
    service !== null && h("p", "quiet small", foreign(version ? `${service}:${version}` : service)),
  ];
  const cells = [
    name,
    routeOf(seen),
    h("span", "whole", number(calls)),
    h("span", errors > 0 ? "whole alarming" : "quiet", number(errors)),
    h("span", "whole", latency(seen.p50_ms)),
    h("span", "whole", latency(seen.p99_ms)),
    h("span", "quiet whole", relativeTime(seen.last_call_at)),
  ];
  return { key: JSON.stringify([service, method, version, route]), cells };
}

/** @param {MethodTraffic} seen */
function routeOf({ route, treatment }) {
  const tone = { tracked: "SUCCESS", relayed: "", refused: "ERROR" }[treatment];
  const name = route && treatment === "tracked" ? h("a", { href: link([route]) }, route) : route;
  return h("div", "row", h("span", `badge whole ${tone}`, t.treatments[treatment]), name);
}
