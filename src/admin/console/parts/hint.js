// Says that a route matches no call, and which setting to change.

/** @import { Hint } from "../types.js" */

import { h } from "../dom.js";
import { t } from "../words/index.js";
import { foreign } from "./blocks.js";

/** @param {Hint} hint */
export function hintNotice({ route, idle_name, service, method, changes }) {
  const code = (/** @type {string} */ text) => foreign(text, "code");
  const steps = changes.map(({ setting, from, to }) => {
    const was = code(`${setting}: ${from}`);
    return h("p", "", to === null ? t.removeSetting(was) : t.changeSetting(was, code(to)));
  });
  const subject = idle_name === null ? route : `${route} (${idle_name})`;
  const finding = t.matchesNothing(h("strong", "", subject), code(`${service}.${method}`));
  const attributes = { class: "notice warning", "data-key": `hint ${route}` };
  return h("div", attributes, h("p", "", finding), steps);
}
