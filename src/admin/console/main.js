// Shows the page that the address names.

/** @import { Caller } from "./types.js" */

import { get } from "./api.js";
import { h } from "./dom.js";
import { beginPage, live } from "./live.js";
import { overviewPage } from "./pages/overview.js";
import { routePage } from "./pages/route.js";
import { searchPage } from "./pages/search.js";
import { signInPage } from "./pages/sign-in.js";
import { trafficPage } from "./pages/traffic.js";
import { topBar } from "./parts/top-bar.js";
import { here } from "./place.js";
import { redraw, session } from "./session.js";
import { t } from "./words/index.js";

/** The demo's link carries a token. It must not stay in the address bar or in the tab's history. */
function takeTokenFromLink() {
  const token = location.hash.match(/^#token=(.+)/)?.[1];
  if (!token) return;
  history.replaceState(null, "", "#/");
  session.begin(token, false);
}

async function identify() {
  /** @type {Caller} */
  const caller = await get("whoami");
  session.caller = caller;
  redraw();
}

/** @param {ReturnType<typeof here>} place */
function pageAt(place) {
  if (!session.token()) return signInPage();
  if (!session.caller) return live(identify, () => null);
  if (place.route) return routePage(place);
  if (place.asked.page === "traffic") return trafficPage();
  return place.asked.key ? searchPage(place.asked.key) : overviewPage();
}

function draw() {
  takeTokenFromLink();
  beginPage();
  const [place, focused] = [here(), document.activeElement?.id];
  document.documentElement.lang = t.locale;
  document.title = [place.route, "Backorder"].filter(Boolean).join(" · ");
  const main = h("main", { tabindex: -1 }, pageAt(place));
  document.body.replaceChildren(topBar(place), main);
  const next = document.getElementById(focused ?? "") ?? main.querySelector("[autofocus]") ?? main;
  if (next instanceof HTMLElement) next.focus({ preventScroll: true });
}

addEventListener("hashchange", () => {
  draw();
  scrollTo(0, 0);
});
addEventListener("redraw", draw);
draw();
