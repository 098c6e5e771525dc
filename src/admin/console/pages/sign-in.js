import { Refusal, request, textOf } from "../api.js";
import { h, update } from "../dom.js";
import { field } from "../parts/blocks.js";
import { icon } from "../parts/icons.js";
import { redraw, session } from "../session.js";
import { t } from "../words/index.js";

const MOTIF = /** @type {const} */ (["SUCCESS", "SUCCESS", "SUCCESS", "BLOCKED", "SUCCESS"]);

export function signInPage() {
  const secret = { type: "password", autocomplete: "current-password" };
  const token = h("input", { ...secret, required: true, autofocus: true });
  const stay = h("input", { type: "checkbox" });
  const problem = h("div", { role: "alert" });
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    try {
      await request("whoami", {}, token.value.trim());
      session.begin(token.value.trim(), stay.checked);
      redraw();
    } catch (error) {
      const isWrong = error instanceof Refusal && error.status === 401;
      update(problem, h("p", "notice bad", isWrong ? t.wrongToken : textOf(error)));
      token.select();
    }
  };
  const motif = MOTIF.map((status) => h("span", `cell ${status}`, icon(status)));
  return h(
    "form",
    { class: "card stack sign-in", onsubmit },
    h("div", "cells", motif),
    h("header", "", h("h1", "", t.signIn), h("p", "quiet", t.signInLead)),
    field(t.token, token),
    problem,
    h("label", "row", stay, t.staySignedIn),
    h("button", "button primary", t.signIn),
    h("p", "quiet small", t.tokenHelp),
  );
}
