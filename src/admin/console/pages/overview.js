/** @import { Route } from "../types.js" */

import { h } from "../dom.js";
import { live } from "../live.js";
import { empty } from "../parts/blocks.js";
import { chart } from "../parts/chart.js";
import { figures, notices, subtitle, switches } from "../parts/standing.js";
import { link } from "../place.js";
import { loadRoutes, ratesOf } from "../routes.js";
import { t } from "../words/index.js";

export function overviewPage() {
  const view = (/** @type {Route[]} */ routes) =>
    routes.length > 0
      ? [headline(routes), ...routes.map(card)]
      : empty("list", t.noRoutes, t.noRoutesHelp);
  return live(loadRoutes, view, 1000);
}

/** @param {Route[]} routes */
function headline(routes) {
  const sum = (/** @type {keyof Route["totals"]} */ of) =>
    routes.reduce((total, route) => total + route.totals[of], 0);
  const isHeld = routes.some((route) => route.paused || route.breaker_open);
  const calm = isHeld ? t.resendsHeld : t.allWell;
  return h(
    "header",
    "",
    h("p", "crumbs", t.overview),
    h("h1", "", sum("ERROR") > 0 ? t.needPerson(sum("ERROR")) : calm),
    h("p", "quiet", t.soFar(sum("received"), sum("SUCCESS"))),
  );
}

/** @param {Route} route */
function card(route) {
  const href = link([route.name]);
  const open = h("a", { href, class: "button" }, t.openLedger);
  const title = h("div", "grow", h("h2", "", h("a", { href }, route.name)), subtitle(route));
  return h(
    "section",
    { class: "card stack", "data-key": route.name },
    h("header", "row", title, h("div", "row", switches(route), open)),
    notices(route),
    figures(route),
    route.totals.received > 0 && chart(ratesOf(route.name)),
  );
}
