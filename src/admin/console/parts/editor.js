// The fields that a retry is to mend.

/** @import { Detail } from "../types.js" */

import { h } from "../dom.js";
import { t } from "../words/index.js";
import { field, foreign } from "./blocks.js";

/** @typedef {{ element: HTMLElement, edits: () => Record<string, string> }} Editor */

const FIELDS_MAX = 100;
const CODE = { class: "code", spellcheck: "false", autocomplete: "off", autocapitalize: "off" };

/**
 * Each scalar within `value`, as a path and a text.
 * @param {unknown} value
 * @param {string} path
 * @returns {[string, string][]}
 */
function scalars(value, path) {
  if (value === null || typeof value !== "object") return [[path, String(value ?? "")]];
  const fields = Object.entries(value).filter(([name]) => name !== "$class" && name !== "…");
  const step = (/** @type {string} */ name) => name.replace(/[.\\*()[\]\s]|^\$/g, "\\$&");
  return fields.flatMap(([name, inner]) => scalars(inner, `${path}.${step(name)}`));
}

/**
 * Any one field, by its path.
 * @param {string} title
 * @returns {Editor}
 */
export function pathEditor(title) {
  const [path, value] = [h("input", { ...CODE, placeholder: "item.amount" }), h("input", CODE)];
  const fields = h("div", "pair", field(t.path, path), field(t.newValue, value));
  return {
    element: h("details", "", h("summary", "", title), fields),
    edits: () => (path.value.trim() ? { [path.value.trim()]: value.value } : {}),
  };
}

/**
 * Only the fields that the operator changes are sent, so a masked one keeps its value.
 * @param {Detail} detail
 * @returns {Editor}
 */
export function itemEditor({ item, args, patches }) {
  const mended = new Map(patches.map(({ path, value }) => [path, value]));
  const own = item === null ? [] : scalars(item, "item");
  const beside = (args ?? []).slice(1).flatMap((value, at) => scalars(value, `args.${at + 1}`));
  const shown = [...own, ...beside].slice(0, FIELDS_MAX);
  const rows = shown.map(([path, sent]) => {
    const text = mended.get(path) ?? sent;
    const input = h(/[\r\n]/.test(text) ? "textarea" : "input", CODE);
    input.value = text;
    const before = input.value;
    input.oninput = () => input.classList.toggle("edited", input.value !== before);
    return { path, input, before };
  });
  const other = pathEditor(t.editOtherField);
  const fields = rows.map(({ path, input }) => field(foreign(path, "code"), input));
  const changes = () => rows.filter(({ input, before }) => input.value !== before);
  return {
    element: h("div", "stack tight", h("div", "editor", fields), other.element),
    edits: () => ({
      ...Object.fromEntries(changes().map(({ path, input }) => [path, input.value])),
      ...other.edits(),
    }),
  };
}
