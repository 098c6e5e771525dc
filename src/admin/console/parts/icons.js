// Each status has a shape of its own, so that nothing is told by colour alone.

import { svg } from "../dom.js";

const PATHS = {
  SENDING: "M3 8h10M9 4l4 4-4 4",
  BLOCKED: "M12.6 9.6a4.8 4.8 0 1 1-.9-4.7M12.6 2.4v3.2H9.4",
  ERROR: "M4.5 4.5l7 7M11.5 4.5l-7 7",
  SUCCESS: "M3.5 8.5l3 3 6-7",
  SUPERSEDED: "M4 4.5L7.5 8 4 11.5M8.5 4.5L12 8l-3.5 3.5",
  DISCARDED: "M4 8h8",
  pause: "M5.5 4v8M10.5 4v8",
  search: "M11.5 7a4.5 4.5 0 1 1-9 0 4.5 4.5 0 0 1 9 0M10.4 10.4L14 14",
  list: "M3 4h10M3 8h10M3 12h6",
};

/** @typedef {keyof typeof PATHS} Icon */

/** @param {Icon} name */
export function icon(name) {
  const attributes = { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" };
  return svg("svg", attributes, svg("path", { d: PATHS[name] }));
}
