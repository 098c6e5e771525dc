// How the routes stand, and their rates, which come from watching the totals rise.

/** @import { Route } from "./types.js" */

import { get } from "./api.js";

/** @typedef {{ at: number, received: number, delivered: number }} Sample */

export const WINDOW = 60_000;
const SMOOTHING = 5000;

/** @type {Map<string, Sample[]>} */
const samples = new Map();

export async function loadRoutes() {
  /** @type {Route[]} */
  const routes = await get("routes");
  const at = performance.now();
  for (const { name, totals } of routes) {
    const recent = (samples.get(name) ?? []).filter((it) => it.at > at - WINDOW - SMOOTHING);
    samples.set(name, [...recent, { at, received: totals.received, delivered: totals.SUCCESS }]);
  }
  return routes;
}

/**
 * Items a second over the last minute, oldest first.
 * @param {string} route
 * @returns {Sample[]}
 */
export function ratesOf(route) {
  const all = samples.get(route) ?? [];
  return all.flatMap((to) => {
    const earlier = all.filter((it) => it.at < to.at - 500);
    const from = earlier.find((it) => it.at >= to.at - SMOOTHING) ?? earlier.at(-1);
    if (!from) return [];
    const rate = (/** @type {"received" | "delivered"} */ of) =>
      (Math.max(0, to[of] - from[of]) * 1000) / (to.at - from.at);
    return [{ at: to.at, received: rate("received"), delivered: rate("delivered") }];
  });
}
