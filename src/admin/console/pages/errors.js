// Open items, grouped by what is wrong with them.

/** @import { Place } from "../place.js" */
/** @import { Filter, Group, Reasons, Status } from "../types.js" */

import { get, ofRoute } from "../api.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import { live } from "../live.js";
import { actionButton } from "../parts/actions.js";
import { badge, empty, foreign } from "../parts/blocks.js";
import { exportButton } from "../parts/export.js";
import { link } from "../place.js";
import { t } from "../words/index.js";

/** @param {Place} place */
export function errorsTab({ route }) {
  /** @type {(status: Status) => Promise<Reasons>} */
  const reasons = (status) => get(ofRoute(route, "reasons"), { status });
  const load = () => Promise.all([reasons("ERROR"), reasons("BLOCKED")]);
  return live(load, ([errors, blocked]) => [
    section(route, "ERROR", t.errorsHeading, errors) ??
      empty("SUCCESS", t.noErrors, t.noErrorsHelp),
    section(route, "BLOCKED", t.blockedHeading, blocked),
  ]);
}

/**
 * @param {string} route
 * @param {Status} status
 * @param {string} heading
 * @param {Reasons} reasons
 */
function section(route, status, heading, { groups, other_items, complete }) {
  if (groups.length === 0) return null;
  const all = actionButton(route, "retry", { status }, { text: t.retryAll });
  return h(
    "section",
    { class: "stack tight", "data-key": status },
    h("header", "row", h("h2", "grow", heading), exportButton(route, { status }), all),
    h(
      "ul",
      "card flush groups",
      groups.map((group) => row(route, group)),
    ),
    other_items > 0 && h("p", "quiet", t.otherReasons(other_items)),
    !complete && h("p", "quiet", t.partlyCounted),
  );
}

/**
 * @param {string} route
 * @param {Group} group
 */
function row(route, { status, cause, reason, items }) {
  /** @type {Filter} */
  const filter = { status, ...(cause && { cause }), ...(reason && { reason }), exact_reason: true };
  const href = link([route, "items"], filter);
  const title = h("a", { href }, reason ? foreign(reason, "reason") : t.noReason);
  const help = cause ? t.causeHelp[cause] : t.statusHelp[status];
  const actions = /** @type {const} */ (["retry", "resolve", "discard"]);
  return h(
    "li",
    { "data-key": href },
    h("span", "value", number(items)),
    h("div", "", h("h3", "", title), h("p", "row quiet", badge(status, cause), help)),
    h(
      "div",
      "row",
      actions.map((action) => actionButton(route, action, filter, { kind: "small" })),
    ),
  );
}
