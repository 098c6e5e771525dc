// A key, or part of a key or of a `find_by` value, in every route.

/** @import { ItemPage, Route } from "../types.js" */

import { get, ofRoute } from "../api.js";
import { h } from "../dom.js";
import { live } from "../live.js";
import { empty, foreign, pager } from "../parts/blocks.js";
import { itemTable } from "../parts/item-table.js";
import { reach } from "../parts/standing.js";
import { link } from "../place.js";
import { loadRoutes } from "../routes.js";
import { t } from "../words/index.js";

/**
 * @param {Route[]} routes
 * @param {Record<string, string>} filter
 */
async function findIn(routes, filter) {
  const searches = routes.map(async ({ name }) => {
    /** @type {ItemPage} */
    const page = await get(ofRoute(name, "items"), filter);
    return { name, filter, ...page };
  });
  return (await Promise.all(searches)).filter(({ items }) => items.length > 0);
}

/** @param {string} key */
export function searchPage(key) {
  const load = async () => {
    const routes = await loadRoutes();
    // A whole key has an index, so it is tried first.
    const found = await findIn(routes, { key });
    return { routes, found: found.length > 0 ? found : await findIn(routes, { search: key }) };
  };
  const results = live(load, ({ routes, found }) => {
    const sections = found.map(({ name, filter, items, next }) => {
      const title = h("h2", "", h("a", { href: link([name, "items"], filter) }, name));
      const more = pager([name, "items"], filter, next);
      return h("section", "stack tight", title, itemTable(name, items), more);
    });
    const reaches = routes.map((route) => h("p", "quiet", `${route.name}: ${reach(route)}`));
    return found.length > 0 ? sections : [empty("search", t.noMatch, t.noSearchHelp), ...reaches];
  });
  const header = h("header", "", h("p", "crumbs", t.resultsFor), h("h1", "", foreign(key)));
  return h("div", "stack", header, results);
}
