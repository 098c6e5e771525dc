// Where the reader is. It is all in the fragment, so every view has a link.

/** @import { Filter } from "./types.js" */

import { query } from "./api.js";

/**
 * `#/ROUTE/TAB/…?QUERY`
 * @typedef {{ route: string, tab: string, rest: string[], asked: Record<string, string> }} Place
 */

/** @returns {Place} */
export function here() {
  const [path = "", ...search] = location.hash.slice(1).split("?");
  const [route = "", tab = "", ...rest] = path.split("/").filter(Boolean).map(decode);
  return { route, tab, rest, asked: Object.fromEntries(new URLSearchParams(search.join("?"))) };
}

/** @param {string} part */
function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

/**
 * @param {(string | number)[]} path
 * @param {Filter} [asked]
 */
export function link(path, asked = {}) {
  return `#/${path.map(encodeURIComponent).join("/")}${query(asked)}`;
}
