// The open batches, oldest first, a batch to a row.

/** @import { Place } from "../place.js" */
/** @import { Batch, Status } from "../types.js" */

import { get, ofRoute } from "../api.js";
import { h } from "../dom.js";
import { relativeTime } from "../format.js";
import { live } from "../live.js";
import { empty, pager } from "../parts/blocks.js";
import { cells } from "../parts/cells.js";
import { icon } from "../parts/icons.js";
import { link } from "../place.js";
import { t } from "../words/index.js";

const ROWS = 50;

/** @param {Place} place */
export function ledgerTab({ route, asked }) {
  const { status = "", cursor = "" } = asked;
  /** @returns {Promise<{ batches: Batch[], next: string | null }>} */
  const load = () => get(ofRoute(route, "batches"), { status, cursor, limit: ROWS });
  const rows = live(load, ({ batches, next }) => [
    batches.length > 0
      ? h(
          "ol",
          "card flush ledger",
          batches.map((batch) => row(route, batch)),
        )
      : empty("SUCCESS", status || cursor ? t.noMatch : t.ledgerEmpty, t.ledgerEmptyHelp),
    pager([route, "ledger"], asked, next),
  ]);
  const choices = Object.entries({ "": t.allOpen, ERROR: t.withErrors, BLOCKED: t.withBlocked });
  const links = choices.map(([it, text]) => {
    const href = link([route, "ledger"], { status: it });
    return h("a", { id: `only-${it}`, href, "aria-current": it === status && "true" }, text);
  });
  return h("div", "stack tight", h("div", "row apart", h("nav", "choices", links), legend()), rows);
}

function legend() {
  const statuses = /** @type {Status[]} */ (Object.keys(t.statuses));
  const entries = statuses.map((status) => {
    const cell = h("span", `cell ${status}`, icon(status));
    return h("li", { title: t.statusHelp[status] }, cell, t.statuses[status]);
  });
  return h("ul", "legend quiet", entries);
}

/**
 * @param {string} route
 * @param {Batch} batch
 */
function row(route, batch) {
  const href = link([route, "items"], { batch: batch.batch });
  return h(
    "li",
    { "data-key": batch.batch },
    h("a", { href, class: "key" }, `#${batch.batch}`),
    cells(route, batch),
    h("span", "quiet size", t.items(batch.len)),
    h("span", "quiet age", relativeTime(batch.received_at)),
  );
}
