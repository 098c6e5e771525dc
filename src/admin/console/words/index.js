// The language: the reader's choice, or else the browser's.

import { redraw } from "../session.js";
import { en } from "./en.js";
import { zh } from "./zh.js";

const KEY = "backorder.language";

export let t = /^zh/i.test(localStorage.getItem(KEY) ?? navigator.language) ? zh : en;

export function otherLanguage() {
  return t === en ? zh : en;
}

export function switchLanguage() {
  t = otherLanguage();
  localStorage.setItem(KEY, t.locale);
  redraw();
}

/**
 * The word for a value from the API, or the value itself if there is none.
 * @param {Record<string, string>} words
 * @param {string} value
 */
export function wordFor(words, value) {
  return (Object.hasOwn(words, value) && words[value]) || value;
}
