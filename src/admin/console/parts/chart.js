// The last minute of a route's rates.

/** @import { Sample } from "../routes.js" */

import { h, svg } from "../dom.js";
import { number } from "../format.js";
import { WINDOW } from "../routes.js";
import { t } from "../words/index.js";

/**
 * The next of 1, 2, 5, 10, 20, …, so that the scale seldom moves.
 * @param {number} peak
 */
function ceiling(peak) {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, peak)));
  return power * ([1, 2, 5].find((step) => step * power >= peak) ?? 10);
}

/** @param {Sample[]} rates */
export function chart(rates) {
  const end = rates.at(-1)?.at ?? 0;
  const top = ceiling(1.1 * Math.max(...rates.flatMap((it) => [it.received, it.delivered]), 0));
  const x = (/** @type {number} */ at) => 100 - ((end - at) * 100) / WINDOW;
  const points = (/** @type {"received" | "delivered"} */ of) =>
    rates.map((it) => `${x(it.at)},${100 - (it[of] * 100) / top}`).join(" ");
  const area = `${x(rates[0]?.at ?? end)},100 ${points("delivered")} 100,100`;
  const plot = svg(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("path", { class: "grid", d: "M0 0H100M0 50H100M0 100H100" }),
    svg("polygon", { points: area }),
    svg("polyline", { class: "delivered", points: points("delivered") }),
    svg("polyline", { class: "received", points: points("received") }),
  );
  const caption = h(
    "figcaption",
    "row quiet",
    h("span", "grow", rates.length < 2 ? t.measuring : t.lastMinute),
    h("span", "line received", t.received),
    h("span", "line delivered", t.delivered),
  );
  const scale = h("div", "scale quiet", h("span", "", number(top)), h("span", "", "0"));
  return h("figure", "chart", caption, scale, plot);
}
