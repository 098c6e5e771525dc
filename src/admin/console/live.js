// Keeps a part of the page up to date.

/** @import { Child } from "./dom.js" */

import { Refusal, textOf } from "./api.js";
import { h, update } from "./dom.js";
import { empty } from "./parts/blocks.js";
import { t } from "./words/index.js";

/** A part of the page spends at most a fifth of its time waiting for the proxy. */
const REST_PER_WORK = 4;

let page = new AbortController();
let refreshes = 0;

/** Stops the parts of the page before. */
export function beginPage() {
  page.abort();
  page = new AbortController();
}

export function refresh() {
  refreshes += 1;
  dispatchEvent(new Event("refresh"));
}

document.addEventListener("visibilitychange", refresh);

/**
 * @template T
 * @param {() => Promise<T>} load
 * @param {(data: T) => Child | Child[]} view
 * @param {number} [every] Milliseconds.
 * @param {Child | Child[]} [meanwhile] Shown until the first answer.
 */
export function live(load, view, every = 2000, meanwhile = null) {
  const { signal } = page;
  const element = h("div", "stack", meanwhile ?? h("div", "waiting"));
  /** @type {{ data: T } | null} */
  let last = null;
  const show = async () => {
    try {
      last = { data: await load() };
      update(element, view(last.data));
    } catch (error) {
      const isGone = error instanceof Refusal && error.status === 404;
      if (isGone) update(element, empty("search", t.notFound, textOf(error)));
      else update(element, trouble(error, last !== null), last && view(last.data));
    }
  };
  const keepShowing = async () => {
    while (!signal.aborted) {
      const [began, seen] = [performance.now(), refreshes];
      if (!document.hidden || !last) await show();
      const took = performance.now() - began;
      if (seen === refreshes) await rest(Math.min(Math.max(every, took * REST_PER_WORK), 60_000));
    }
  };
  keepShowing();
  return element;
}

/**
 * @param {unknown} error
 * @param {boolean} isStale
 */
function trouble(error, isStale) {
  const attributes = { class: "notice bad", role: "alert", "data-key": "trouble" };
  return h("p", attributes, textOf(error), isStale && ` ${t.stale}`);
}

/** @param {number} milliseconds A refresh cuts it short. */
function rest(milliseconds) {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      removeEventListener("refresh", wake);
      resolve(null);
    };
    const timer = setTimeout(wake, milliseconds);
    addEventListener("refresh", wake);
  });
}
