// A batch as a row of cells, in order. A long batch shows each run of like items as one.

/** @import { Batch, Run } from "../types.js" */

import { h } from "../dom.js";
import { number } from "../format.js";
import { link } from "../place.js";
import { t } from "../words/index.js";
import { icon } from "./icons.js";

const SPELLED_OUT_MAX = 60;
const SHORT_RUN_MAX = 3;
const CELLS_MAX = 60;

/**
 * @param {string} route
 * @param {Batch} batch
 */
export function cells(route, { batch, len, runs }) {
  const split = (/** @type {Run} */ run) =>
    len <= SPELLED_OUT_MAX || run.len <= SHORT_RUN_MAX
      ? Array.from({ length: run.len }, (_, at) => ({ ...run, first: run.first + at, len: 1 }))
      : [run];
  const pieces = runs.slice(0, CELLS_MAX).flatMap(split).slice(0, CELLS_MAX);
  const shown = pieces.reduce((sum, piece) => sum + piece.len, 0);
  const from = (/** @type {number} */ position) =>
    link([route, "items"], { batch, cursor: `${batch}-${position}` });

  const links = pieces.map(({ first, len, status, listed }) => {
    const place = len === 1 ? t.itemAt(first) : t.itemsAt(first, first + len - 1);
    const label = `${place} · ${t.statuses[status]}`;
    const attributes = {
      class: `cell ${status} ${listed ? "" : "cleared"}`,
      href: len === 1 ? link([route, "items", batch, first]) : from(first),
      title: label,
      "aria-label": label,
      "data-key": first,
      // A row is one stop for Tab; the arrow keys move within it.
      tabindex: first === 0 ? null : -1,
    };
    return h("a", attributes, icon(status), len > 1 && h("span", "", number(len)));
  });
  const rest = { class: "cell", href: from(shown), tabindex: -1 };
  const more = shown < len && h("a", rest, h("span", "", t.more(len - shown)));
  return h("div", { class: "cells", onkeydown: moveFocus }, links, more);
}

/** @param {KeyboardEvent} event */
function moveFocus(event) {
  const cell = event.target;
  if (!(cell instanceof Element) || event.altKey || event.metaKey) return;
  const row = cell.closest("li");
  /** @type {Record<string, Element | null | undefined>} */
  const neighbours = {
    ArrowLeft: cell.previousElementSibling,
    ArrowRight: cell.nextElementSibling,
    ArrowUp: row?.previousElementSibling?.querySelector(".cell"),
    ArrowDown: row?.nextElementSibling?.querySelector(".cell"),
    Home: cell.parentElement?.firstElementChild,
    End: cell.parentElement?.lastElementChild,
  };
  const next = neighbours[event.key];
  if (!(next instanceof HTMLElement)) return;
  event.preventDefault();
  next.focus();
}
