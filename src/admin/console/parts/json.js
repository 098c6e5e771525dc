import { h } from "../dom.js";

/** A longer text is shown plain, since an element for each value would be slow. */
const COLOURED_LENGTH_MAX = 20_000;
const TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*":?|-?\d[\d.eE+-]*|true|false|null)/;

/** @param {unknown} value */
export function json(value) {
  const text = JSON.stringify(value, null, 2);
  const pieces = text.length > COLOURED_LENGTH_MAX ? [text] : text.split(TOKEN);
  const coloured = pieces.map((piece, at) => {
    if (at % 2 === 0) return piece;
    return h(
      "bdi",
      piece.endsWith(":") ? "name" : piece.startsWith('"') ? "text" : "scalar",
      piece,
    );
  });
  return h("pre", { class: "json", tabindex: 0 }, coloured);
}
