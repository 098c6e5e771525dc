// One route: how it stands, and its tabs.

/** @import { Place } from "../place.js" */
/** @import { Route } from "../types.js" */

import { h } from "../dom.js";
import { live } from "../live.js";
import { pauseButton } from "../parts/actions.js";
import { figures, notices, reach, subtitle, switches } from "../parts/standing.js";
import { link } from "../place.js";
import { loadRoutes } from "../routes.js";
import { t, wordFor } from "../words/index.js";
import { auditTab } from "./audit.js";
import { errorsTab } from "./errors.js";
import { itemPage } from "./item.js";
import { itemsTab } from "./items.js";
import { ledgerTab } from "./ledger.js";

const TABS = new Map([
  ["ledger", ledgerTab],
  ["errors", errorsTab],
  ["items", itemsTab],
  ["audit", auditTab],
]);

/** @type {Route[]} Drawn at once on a change of tab, so that the page does not jump. */
let known = [];

/** @param {Place} place */
export function routePage(place) {
  const [batch, position] = place.rest;
  if (batch && position) return itemPage(place.route, Number(batch), Number(position));

  const tab = TABS.get(place.tab) ?? ledgerTab;
  const links = [...TABS].map(([name, it]) => {
    const attributes = { id: `tab-${name}`, href: link([place.route, name]) };
    return h("a", { ...attributes, "aria-current": it === tab && "page" }, wordFor(t.tabs, name));
  });
  const view = (/** @type {Route[]} */ routes) => {
    known = routes;
    const route = routes.find(({ name }) => name === place.route);
    return route && standing(route);
  };
  const head = live(loadRoutes, view, 1000, view(known));
  return h("div", "stack", head, h("nav", "tabs", links), tab(place));
}

/** @param {Route} route */
function standing(route) {
  const crumbs = h("p", "crumbs", h("a", { href: link([]) }, t.overview));
  const title = h("div", "grow", crumbs, h("h1", "", route.name), subtitle(route));
  return [
    h(
      "header",
      "row bottom",
      title,
      h("div", "row", switches(route), pauseButton(route.name, route.paused)),
    ),
    ...notices(route),
    h("div", "card standing", figures(route)),
    route.receipts_since && h("p", "quiet", reach(route)),
  ];
}
