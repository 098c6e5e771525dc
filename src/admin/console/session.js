// Who is signed in. There is no cookie, so no other site can make the browser act as them.

/** @import { Caller } from "./types.js" */

const KEY = "backorder.token";

export const session = {
  /** @type {Caller | null} */
  caller: null,

  token: () => sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY),

  mayAct: () => session.caller?.role === "operator",

  /**
   * @param {string} token
   * @param {boolean} outlivesTab
   */
  begin(token, outlivesTab) {
    session.caller = null;
    sessionStorage.removeItem(KEY);
    (outlivesTab ? localStorage : sessionStorage).setItem(KEY, token);
  },

  end() {
    session.caller = null;
    sessionStorage.removeItem(KEY);
    localStorage.removeItem(KEY);
    redraw();
  },
};

/** Has the whole page made anew. */
export function redraw() {
  dispatchEvent(new Event("redraw"));
}
