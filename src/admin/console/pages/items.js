// Items by a filter, and actions on all that it takes.

/** @import { Place } from "../place.js" */
/** @import { Action, Filter, ItemPage } from "../types.js" */

import { get, ofRoute } from "../api.js";
import { h } from "../dom.js";
import { localTime } from "../format.js";
import { live } from "../live.js";
import { actionButton } from "../parts/actions.js";
import { empty, field, pager, selection } from "../parts/blocks.js";
import { exportButton } from "../parts/export.js";
import { itemTable } from "../parts/item-table.js";
import { link } from "../place.js";
import { t, wordFor } from "../words/index.js";

const CLOSED = ["SUCCESS", "SUPERSEDED", "DISCARDED"];
const TEXTS = ["search", "key", "method", "status", "cause", "reason", "since", "until"];

/** @param {Record<string, string>} asked */
function filterOf(asked) {
  /** @type {Filter} */
  const filter = {};
  for (const name of TEXTS) if (asked[name]) filter[name] = asked[name];
  if (asked.batch) filter.batch = Number(asked.batch);
  if (asked.exact_reason) filter.exact_reason = true;
  if (CLOSED.includes(asked.status ?? "")) filter.history = true;
  return filter;
}

/** @param {Place} place */
export function itemsTab({ route, asked }) {
  const filter = filterOf(asked);
  /** @returns {Promise<ItemPage>} */
  const load = () => get(ofRoute(route, "items"), { ...filter, cursor: asked.cursor ?? "" });
  const results = live(load, ({ items, next }) => [
    items.length > 0 && bulkActions(route, filter),
    items.length > 0 ? itemTable(route, items) : empty("search", t.noMatch, missHelp(asked)),
    pager([route, "items"], asked, next),
  ]);
  return h("div", "stack", filterForm(route, asked), results);
}

/** @param {Record<string, string>} asked */
function missHelp({ key, search }) {
  if (key) return t.noKeyHelp;
  return search ? t.noSearchHelp : t.noMatchHelp;
}

/**
 * @param {string} route
 * @param {Filter} filter
 */
function bulkActions(route, filter) {
  /** @type {Action[]} */
  const closing = Object.keys(filter).length > 0 ? ["resolve", "discard"] : [];
  /** @type {Action[]} */
  const actions = filter.history ? ["replay"] : ["retry", ...closing];
  const buttons = actions.map((action) => actionButton(route, action, filter));
  const all = h(
    "div",
    "row",
    h("span", "quiet lead-in", t.allMatching),
    buttons,
    exportButton(route, filter),
  );
  return h("div", "row apart", selection(filter), all);
}

/**
 * @param {string} route
 * @param {Record<string, string>} asked
 */
function filterForm(route, asked) {
  const input = (/** @type {string} */ name, type = "text") => {
    const value = asked[name] && type === "datetime-local" ? localTime(asked[name]) : asked[name];
    const attributes = { id: `filter-${name}`, name, type, value, autocomplete: "off" };
    return field(wordFor(t.fields, name), h("input", attributes));
  };
  /** @type {(name: string, words: Record<string, string>) => HTMLElement} */
  const select = (name, words) => {
    const options = Object.entries({ "": t.any, ...words }).map(([value, text]) =>
      h("option", { value, selected: value === asked[name]?.trim() }, text),
    );
    return field(wordFor(t.fields, name), h("select", { name }, options));
  };
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    const given = [...new FormData(form)].map(([name, value]) => {
      const isTime = value && (name === "since" || name === "until");
      return [name, isTime ? new Date(String(value)).toISOString() : String(value).trim()];
    });
    location.hash = link([route, "items"], Object.fromEntries(given));
  };
  const clear = h("a", { class: "button plain", href: link([route, "items"]) }, t.clear);
  const form = h(
    "form",
    { class: "filters", onsubmit },
    [input("search"), input("key"), input("method")],
    [select("status", t.statuses), select("cause", t.causes), input("reason")],
    [input("batch", "number"), input("since", "datetime-local"), input("until", "datetime-local")],
    h("div", "row end", clear, h("button", { id: "apply", class: "button primary" }, t.apply)),
  );
  return form;
}
