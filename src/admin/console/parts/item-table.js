/** @import { Item } from "../types.js" */

import { h } from "../dom.js";
import { number, relativeTime } from "../format.js";
import { link } from "../place.js";
import { t } from "../words/index.js";
import { badge, foreign, table } from "./blocks.js";

/**
 * @param {string} route
 * @param {Item[]} items
 */
export function itemTable(route, items) {
  const { key, method, status, reason, batch, position } = t.fields;
  const rows = items.map((item) => {
    const href = link([route, "items", item.batch, item.position]);
    const cells = [
      h("a", { href, class: "key" }, item.key ? foreign(item.key) : t.noKey),
      item.method && h("span", { class: "code", title: item.service ?? "" }, foreign(item.method)),
      badge(item.status, item.cause),
      item.receipt
        ? h("span", "quiet", t.receiptOnly)
        : item.reason && foreign(item.reason, "reason"),
      item.receipt ? "–" : number(item.count),
      h("span", "quiet whole", `#${item.batch} / ${item.position}`),
      h("span", "quiet", relativeTime(item.received_at)),
    ];
    return { key: href, cells };
  });
  const head = [key, method, status, reason, t.count, `${batch} / ${position}`, t.receivedAt];
  return table(head, rows);
}
