// Who did what to a route, newest first.

/** @import { Place } from "../place.js" */
/** @import { AuditRecord } from "../types.js" */

import { get, ofRoute } from "../api.js";
import { h } from "../dom.js";
import { number, time } from "../format.js";
import { live } from "../live.js";
import { empty, foreign, pager, selection, table } from "../parts/blocks.js";
import { t, wordFor } from "../words/index.js";

/** @param {Place} place */
export function auditTab({ route, asked }) {
  /** @returns {Promise<{ records: AuditRecord[], next: string | null }>} */
  const load = () => get(ofRoute(route, "audit"), { cursor: asked.cursor ?? "" });
  const headings = [t.when, t.who, t.action, t.selection, t.changed, t.note];
  return live(load, ({ records, next }) => [
    records.length > 0
      ? table(headings, records.map(row))
      : empty("list", t.noAudit, t.noAuditHelp),
    pager([route, "audit"], asked, next),
  ]);
}

/** @param {AuditRecord} record */
function row({ at, who, action, filter, set, note, changed }) {
  const isOfItems = action !== "pause" && action !== "resume";
  const edits = set.map((path) => h("p", "quiet small", `${t.edited} `, foreign(path, "code")));
  const cells = [
    h("span", "quiet", time(at)),
    h("span", "whole", who),
    h("strong", "whole", wordFor(t.actions, action)),
    isOfItems && [selection(filter), ...edits],
    changed === null ? t.unfinished : isOfItems && number(changed),
    note && foreign(note),
  ];
  return { key: at, cells };
}
