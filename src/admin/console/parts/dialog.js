// The steps that every action takes: a preview, a note, one confirmation, progress and a result.

/** @import { Child } from "../dom.js" */

import { textOf } from "../api.js";
import { h, update } from "../dom.js";
import { refresh } from "../live.js";
import { t } from "../words/index.js";
import { button, field } from "./blocks.js";

/**
 * @typedef {object} Work
 * @property {string} note
 * @property {AbortSignal} stop
 * @property {(text: string, share?: number) => void} report
 *
 * @typedef {object} Plan What a dry run found, and how to do just that.
 * @property {string} outlook
 * @property {string} confirm
 * @property {((work: Work) => Promise<string>) | null} run Null if there is nothing to do.
 *
 * @typedef {object} Task
 * @property {string} title
 * @property {string} help
 * @property {Child} subject
 * @property {HTMLElement} [options] A change within it calls for a new preview.
 * @property {boolean} [needsNote]
 * @property {boolean} [isDrastic]
 * @property {() => Promise<Plan>} preview
 */

const TYPING_PAUSE = 250;
/** At three bytes each, within the API's 1,000. */
const NOTE_LENGTH_MAX = 330;

export class TaskDialog {
  /** @type {Plan | null} */
  #plan = null;
  /** @type {AbortController | null} */
  #running = null;
  #previews = 0;
  #timer = 0;

  /** @param {Task} task */
  static open(task) {
    if (!document.querySelector("dialog")) new TaskDialog(task).#show();
  }

  /** @param {Task} task */
  constructor(task) {
    this.task = task;
    const note = { placeholder: t.notePrompt, maxlength: NOTE_LENGTH_MAX, autocomplete: "off" };
    this.note = h("input", { ...note, required: task.needsNote });
    const label = [t.note, !task.needsNote && h("span", "quiet", ` (${t.optional})`)];
    this.inputs = h("fieldset", "stack tight", task.options, field(label, this.note));
    this.status = h("div", { role: "status" });
    this.confirm = h("button", `button ${task.isDrastic ? "danger" : "primary"}`, task.title);
    this.leave = button(t.cancel, () =>
      this.#running ? this.#running.abort() : this.dialog.close(),
    );
    const form = h(
      "form",
      { class: "stack", onsubmit: (/** @type {Event} */ event) => this.#submit(event) },
      h("header", "", h("h2", { id: "task" }, task.title), h("p", "quiet", task.help)),
      task.subject,
      this.inputs,
      this.status,
      h("footer", "row end", this.leave, this.confirm),
    );
    this.dialog = h("dialog", { "aria-labelledby": "task" }, form);
  }

  #show() {
    this.dialog.onclose = () => {
      this.#running?.abort();
      this.dialog.remove();
    };
    this.task.options?.addEventListener("input", () => this.#preview(TYPING_PAUSE));
    document.body.append(this.dialog);
    this.dialog.showModal();
    this.#preview(0);
  }

  /**
   * @param {string} kind
   * @param {Child[]} children
   */
  #say(kind, ...children) {
    update(this.status, children[0] && h("div", `notice ${kind}`, children));
  }

  /** @param {Plan | null} plan */
  #offer(plan) {
    this.#plan = plan;
    this.confirm.disabled = !plan?.run;
    if (plan) this.confirm.textContent = plan.confirm;
  }

  /** @param {number} delay */
  #preview(delay) {
    const turn = ++this.#previews;
    this.#offer(null);
    this.#say("quiet", t.checking);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(async () => {
      try {
        const plan = await this.task.preview();
        if (turn !== this.#previews) return;
        this.#offer(plan);
        this.#say("", plan.outlook);
      } catch (error) {
        if (turn === this.#previews) this.#say("bad", textOf(error));
      }
    }, delay);
  }

  /**
   * A plan is used up before anything is sent, so a second click finds none.
   * @param {Event} event
   */
  async #submit(event) {
    event.preventDefault();
    const run = this.#plan?.run;
    if (!run) return;
    this.#offer(null);
    this.#running = new AbortController();
    this.inputs.disabled = true;
    this.leave.textContent = t.stop;
    /** @type {Work["report"]} */
    const report = (text, value) => this.#say("", text, h("progress", { value }));
    try {
      const result = await run({
        note: this.note.value.trim(),
        stop: this.#running.signal,
        report,
      });
      this.#say("good", result);
    } catch (error) {
      this.#say("bad", textOf(error));
    }
    this.#running = null;
    this.leave.textContent = t.close;
    // It keeps its place, so that the second click of a double click lands on nothing.
    this.confirm.classList.add("spent");
    this.leave.focus();
    refresh();
  }
}
