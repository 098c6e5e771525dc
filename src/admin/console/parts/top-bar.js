/** @import { Place } from "../place.js" */

import { h } from "../dom.js";
import { link } from "../place.js";
import { session } from "../session.js";
import { otherLanguage, switchLanguage, t } from "../words/index.js";
import { button } from "./blocks.js";
import { icon } from "./icons.js";

/** @param {Place} place */
export function topBar(place) {
  const { caller } = session;
  const logo = h("img", { src: "console/icon.svg", alt: "", width: 20, height: 20 });
  const { language, locale } = otherLanguage();
  const switcher = { id: "language", class: "button plain", lang: locale, onclick: switchLanguage };
  const own = [
    caller && h("span", "caller", caller.name),
    caller && !session.mayAct() && h("span", "badge", t.readOnly),
    h("button", switcher, language),
    caller && button(t.signOut, session.end, "plain"),
  ];
  const brand = h("a", { class: "brand", href: link([]) }, logo, "Backorder");
  const forCaller = caller && [trafficLink(place), searchBox(place)];
  return h("header", "top", h("div", "", brand, forCaller, h("div", "row own", own)));
}

/**
 * The page is named in the query, since any path could be a route's name.
 * @param {Place} place
 */
function trafficLink({ route, asked }) {
  const isHere = !route && asked.page === "traffic";
  const href = link([], { page: "traffic" });
  return h("a", { class: "section", href, "aria-current": isHere && "page" }, t.traffic);
}

/** @param {Place} place */
function searchBox({ route, asked }) {
  const input = h("input", {
    id: "search",
    type: "search",
    placeholder: t.search,
    "aria-label": t.search,
    "aria-keyshortcuts": "/",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    value: route ? null : asked.key,
  });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    location.hash = link([], { key: input.value.trim() });
  };
  return h(
    "form",
    { class: "search", role: "search", onsubmit },
    icon("search"),
    input,
    h("kbd", "", "/"),
  );
}

addEventListener("keydown", (event) => {
  const isBusy = event.target instanceof Element && event.target.closest("input, textarea, dialog");
  if (event.key !== "/" || isBusy || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  document.getElementById("search")?.focus();
});
