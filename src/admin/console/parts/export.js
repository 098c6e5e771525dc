// Saves the selected items as a file. It is fetched, since a link could not carry the token.

/** @import { Filter, Report } from "../types.js" */
/** @import { Work } from "./dialog.js" */

import { ofRoute, post, query, request } from "../api.js";
import { h } from "../dom.js";
import { size } from "../format.js";
import { t } from "../words/index.js";
import { button, field, selection } from "./blocks.js";
import { TaskDialog } from "./dialog.js";

/**
 * @param {string} route
 * @param {Filter} filter
 */
export function exportButton(route, filter) {
  const open = () => {
    const choices = [new Option("CSV", "csv"), new Option("JSON Lines", "jsonl")];
    const format = h("select", "", choices);
    const preview = async () => {
      /** @type {Report} */
      const { matched } = await post(ofRoute(route, "actions"), {
        action: "export",
        filter,
        dry_run: true,
      });
      const run = (/** @type {Work} */ work) => save(route, filter, format.value, work);
      const confirm = t.confirm(t.actions.export, matched);
      return { outlook: t.willExport(matched), confirm, run: matched > 0 ? run : null };
    };
    const [subject, options] = [selection(filter), field(t.format, format)];
    TaskDialog.open({ title: t.actions.export, help: t.exportHelp, subject, options, preview });
  };
  return button(t.actions.export, open);
}

/**
 * Only a whole file is saved.
 * @param {string} route
 * @param {Filter} filter
 * @param {string} format
 * @param {Work} work
 */
async function save(route, filter, format, { note, stop, report }) {
  let bytes = 0;
  report(size(bytes));
  const counter = new TransformStream({
    transform(piece, onward) {
      bytes += piece.length;
      report(size(bytes));
      onward.enqueue(piece);
    },
  });
  try {
    const path = ofRoute(route, "export") + query({ ...filter, format, note });
    const { body } = await request(path, { signal: stop });
    const href = URL.createObjectURL(await new Response(body?.pipeThrough(counter)).blob());
    h("a", { href, download: `${route}.${format}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    throw stop.aborted ? new Error(t.notSaved) : error;
  }
  return t.saved(size(bytes));
}
