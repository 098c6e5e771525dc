// Numbers, sizes and times, in the reader's language.

import { now } from "./api.js";
import { h } from "./dom.js";
import { t } from "./words/index.js";

/** @param {number} value */
export function number(value) {
  return value.toLocaleString(t.locale, { maximumFractionDigits: value < 10 ? 1 : 0 });
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${number(bytes / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number | null} milliseconds */
export function latency(milliseconds) {
  if (milliseconds === null) return "–";
  const [value, unit] = milliseconds < 1000 ? [milliseconds, "ms"] : [milliseconds / 1000, "s"];
  return `${value.toLocaleString(t.locale, { maximumSignificantDigits: 2 })} ${unit}`;
}

/** @param {number} seconds */
export function period(seconds) {
  if (seconds < 120) return t.seconds(Math.floor(seconds));
  if (seconds < 2 * 3600) return t.minutes(Math.floor(seconds / 60));
  if (seconds < 2 * 86_400) return t.hours(Math.floor(seconds / 3600));
  return t.days(Math.floor(seconds / 86_400));
}

/**
 * In the reader's time zone, as `2027-01-31 23:59:59`.
 * @param {string} at
 */
export function localTime(at) {
  return new Date(at).toLocaleString("sv-SE");
}

/** @param {string} at */
export function time(at) {
  return h("time", { datetime: at, title: at }, localTime(at));
}

/** @param {string} at */
export function relativeTime(at) {
  const ago = (now() - Date.parse(at)) / 1000;
  const text = ago >= 2 ? t.ago(period(ago)) : ago <= -2 ? t.within(period(-ago)) : t.now;
  return h("time", { datetime: at, title: localTime(at) }, text);
}
