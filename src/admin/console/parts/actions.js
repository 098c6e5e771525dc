// The buttons that change the ledger. A read-only token gets none of them.

/** @import { Action, Detail, Filter, Report } from "../types.js" */
/** @import { Plan, Work } from "./dialog.js" */
/** @import { Editor } from "./editor.js" */

import { now, ofRoute, post, textOf } from "../api.js";
import { h } from "../dom.js";
import { session } from "../session.js";
import { t } from "../words/index.js";
import { button, foreign, selection } from "./blocks.js";
import { TaskDialog } from "./dialog.js";
import { itemEditor, pathEditor } from "./editor.js";

/** @typedef {{ action: Action, filter: Filter, set: Record<string, string> }} Order */

/** Each step leaves an audit record, so a large action takes few. */
const STEPS_MAX = 20;
const STEP_ITEMS_MIN = 1000;

/**
 * @param {string} route
 * @param {Action} action
 * @param {Filter} filter
 * @param {{ text?: string, kind?: string }} [look]
 */
export function actionButton(route, action, filter, { text, kind } = {}) {
  const open = () => {
    const editor = action === "retry" && !("position" in filter) ? pathEditor(t.editField) : null;
    openAction(route, action, filter, editor, {});
  };
  return session.mayAct() && button(text ?? t.actions[action], open, kind);
}

/**
 * One item, for as long as it stands as the operator saw it. So a retry does not overwrite a
 * newer value that came while the dialog was open.
 * @param {Detail} detail
 * @returns {Filter}
 */
export function justThis({ batch, position, status, cause }) {
  return { batch, position, status, ...(cause && { cause }) };
}

/**
 * @param {string} route
 * @param {Detail} detail
 */
export function editButton(route, detail) {
  const { key, reason } = detail;
  const said = reason && h("span", "quiet", foreign(reason));
  const subject = h("div", "row", key && foreign(key, "key"), said);
  const wording = { title: t.editAndRetry, help: t.editHelp, subject };
  const open = () => openAction(route, "retry", justThis(detail), itemEditor(detail), wording);
  return session.mayAct() && button(t.editAndRetry, open, "primary");
}

/**
 * @param {string} route
 * @param {boolean} isPaused
 */
export function pauseButton(route, isPaused) {
  const action = isPaused ? "resume" : "pause";
  const [title, help] = [t.actions[action], t.actionHelp[action]];
  const run = async (/** @type {Work} */ { note }) => {
    await act(route, { action, note: note || null });
    return t.finished;
  };
  const preview = async () => {
    await act(route, { action, dry_run: true });
    return { outlook: "", confirm: title, run };
  };
  const open = () => TaskDialog.open({ title, help, subject: null, preview });
  return session.mayAct() && button(title, open, isPaused ? "primary" : "");
}

/**
 * @param {string} route
 * @param {object} request
 * @returns {Promise<Report>}
 */
function act(route, request) {
  return post(ofRoute(route, "actions"), request);
}

/**
 * @param {string} route
 * @param {Action} action
 * @param {Filter} filter
 * @param {Editor | null} editor
 * @param {Partial<import("./dialog.js").Task>} wording
 */
function openAction(route, action, filter, editor, wording) {
  const overwrites = action === "retry" && filter.cause === "overtaken";
  const warning = overwrites && h("p", "notice warning", t.causeHelp.overtaken);
  TaskDialog.open({
    title: t.actions[action],
    help: t.actionHelp[action],
    options: editor?.element,
    needsNote: action !== "retry",
    isDrastic: action === "discard",
    preview: () => plan(route, { action, filter: pinned(filter), set: editor?.edits() ?? {} }),
    ...wording,
    subject: h("div", "stack tight", wording.subject ?? selection(filter), warning),
  });
}

/**
 * Leaves out the calls that come after the preview.
 * @param {Filter} filter
 */
function pinned(filter) {
  // The proxy's time is known to two seconds.
  return filter.batch ? filter : { until: new Date(now() + 2000).toISOString(), ...filter };
}

/**
 * @param {string} route
 * @param {Order} order
 * @returns {Promise<Plan>}
 */
async function plan(route, order) {
  const { matched, skipped, receipts } = await act(route, { ...order, dry_run: true });
  const outlook = [
    matched > 0 ? t.willChange(matched) : t.wontChange,
    skipped > receipts && t.skipped(skipped - receipts),
    receipts > 0 && t.skippedReceipts(receipts),
  ];
  return {
    outlook: outlook.filter(Boolean).join(" "),
    confirm: t.confirm(t.actions[order.action], matched),
    run: matched > 0 ? (work) => carryOut(route, order, matched, work) : null,
  };
}

/**
 * Acts in steps, and on no more items than the preview counted.
 * @param {string} route
 * @param {Order} order
 * @param {number} total
 * @param {Work} work
 */
async function carryOut(route, order, total, { note, stop, report }) {
  const step = Math.max(STEP_ITEMS_MIN, Math.ceil(total / STEPS_MAX));
  let [done, changed] = [0, 0];
  /** @type {string | null} */
  let cursor = null;
  try {
    do {
      report(t.progress(done, total), done / total);
      const limit = Math.min(step, total - done);
      const result = await act(route, { ...order, note: note || null, limit, cursor });
      [done, changed, cursor] = [done + result.matched, changed + result.changed, result.next];
    } while (cursor && done < total && !stop.aborted);
  } catch (error) {
    throw new Error(`${textOf(error)} ${t.cutShort(changed)}`);
  }
  return t.didChange(changed);
}
