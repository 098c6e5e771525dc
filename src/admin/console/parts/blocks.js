// Small pieces that several pages use.

/** @import { Child, Children } from "../dom.js" */
/** @import { Cause, Filter, Status } from "../types.js" */
/** @import { Icon } from "./icons.js" */

import { h } from "../dom.js";
import { localTime } from "../format.js";
import { link } from "../place.js";
import { t, wordFor } from "../words/index.js";
import { icon } from "./icons.js";

/**
 * Text from A or B, isolated so that its direction marks cannot reorder what stands beside it.
 * @param {string} text
 * @param {string} [className]
 */
export function foreign(text, className = "") {
  return h("bdi", className, text);
}

/**
 * @param {Status} status
 * @param {Cause | null} [cause]
 */
export function badge(status, cause = null) {
  const text = t.statuses[status] + (cause ? ` · ${t.causes[cause]}` : "");
  return h("span", `badge ${status}`, icon(status), text);
}

/**
 * @param {Icon} shape
 * @param {string} title
 * @param {string} help
 */
export function empty(shape, title, help) {
  const attributes = { class: "card empty", "data-key": "empty" };
  const mark = h("span", `mark ${shape}`, icon(shape));
  return h("div", attributes, mark, h("h2", "", title), h("p", "quiet", help));
}

/**
 * @param {string} text
 * @param {() => unknown} onclick
 * @param {string} [kind]
 */
export function button(text, onclick, kind = "") {
  return h("button", { type: "button", class: `button ${kind}`, "data-key": text, onclick }, text);
}

/**
 * @param {Child | Child[]} label
 * @param {Children} control
 */
export function field(label, ...control) {
  return h("label", "field", h("span", "label", label), ...control);
}

/**
 * On a phone each row becomes a card, and each cell gets its heading from `data-label`.
 * @param {string[]} headings
 * @param {{ key: string, cells: (Child | Child[])[] }[]} rows
 */
export function table(headings, rows) {
  const head = headings.map((heading) => h("th", { scope: "col" }, heading));
  const body = rows.map(({ key, cells }) => {
    const cell = (/** @type {Child | Child[]} */ it, /** @type {number} */ column) =>
      h("td", { "data-label": headings[column] }, h("div", "", it));
    return h("tr", { "data-key": key }, cells.map(cell));
  });
  const whole = h("table", "", h("thead", "", h("tr", "", head)), h("tbody", "", body));
  return h("div", { class: "card flush", "data-key": "table" }, whole);
}

/**
 * @param {string[]} path
 * @param {Record<string, string>} asked
 * @param {string | null} next
 */
export function pager(path, asked, next) {
  const to = (/** @type {string} */ cursor, /** @type {string} */ text) =>
    h("a", { class: "button", href: link(path, { ...asked, cursor }) }, text);
  const links = [asked.cursor && to("", t.firstPage), next && to(next, t.nextPage)];
  return links.some(Boolean) && h("nav", "row end", links);
}

/**
 * A filter in words.
 * @param {Filter} filter
 */
export function selection({ exact_reason, ...filter }) {
  const whole = exact_reason ? { reason: t.noReason, ...filter } : filter;
  const tags = Object.entries(whole).map(([name, value]) => {
    const text = Array.isArray(value) ? value.join(", ") : valueInWords(name, String(value));
    const label = h("span", "quiet", wordFor(t.fields, name));
    return h("span", "tag", label, value !== true && [" ", foreign(text)]);
  });
  return h("div", "tags", tags.length > 0 ? tags : h("span", "tag", t.everything));
}

/**
 * @param {string} name
 * @param {string} value
 */
function valueInWords(name, value) {
  if (name === "status") return wordFor(t.statuses, value);
  if (name === "cause") return wordFor(t.causes, value);
  return /(since|until)$/.test(name) ? localTime(value) : value;
}
