// One key, in every route.

/** @import { ItemPage } from "../types.js" */

import { get, ofRoute } from "../api.js";
import { h } from "../dom.js";
import { live } from "../live.js";
import { empty, foreign, pager } from "../parts/blocks.js";
import { itemTable } from "../parts/item-table.js";
import { link } from "../place.js";
import { loadRoutes } from "../routes.js";
import { t } from "../words/index.js";

/** @param {string} key */
export function searchPage(key) {
  const load = async () => {
    const searches = (await loadRoutes()).map(async ({ name }) => {
      /** @type {ItemPage} */
      const page = await get(ofRoute(name, "items"), { key });
      return { name, ...page };
    });
    return (await Promise.all(searches)).filter(({ items }) => items.length > 0);
  };
  const results = live(load, (found) => {
    const sections = found.map(({ name, items, next }) => {
      const title = h("h2", "", h("a", { href: link([name, "items"], { key }) }, name));
      const more = pager([name, "items"], { key }, next);
      return h("section", "stack tight", title, itemTable(name, items), more);
    });
    return found.length > 0 ? sections : empty("search", t.noMatch, t.noKeyHelp);
  });
  const header = h("header", "", h("p", "crumbs", t.resultsFor), h("h1", "", foreign(key)));
  return h("div", "stack", header, results);
}
