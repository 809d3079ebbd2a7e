// Questions and approvals, as the inbox and a session show them.

/** @import { Ask } from "crew" */
import { call } from "../api.js";
import { actions, button, confirmed, field, form, isEdited, submit } from "../controls.js";
import { h, render } from "../dom.js";
import { address, count, revealed, when } from "../format.js";

/** @param {{ hasOrigin: boolean }} options whether each says which session it is from */
export function askList({ hasOrigin }) {
  const element = h("div", { class: "asks" });
  /** @type {Map<string, HTMLElement>} */
  const cards = new Map();

  /** @param {Ask[]} asks */
  function show(asks) {
    const open = new Set(asks.map(({ id }) => id));
    for (const [id, each] of cards) {
      if (open.has(id)) continue;
      if (isEdited(each)) each.classList.add("settled");
      else cards.delete(id);
    }
    for (const ask of asks) if (!cards.has(ask.id)) cards.set(ask.id, card(ask, hasOrigin));
    render(element, [...cards.values()]);
  }

  return { element, show };
}

/**
 * @param {Ask} ask
 * @param {boolean} hasOrigin
 */
function card(ask, hasOrigin) {
  const isApproval = ask.kind === "approval";
  const label = `${ask.persona} ${isApproval ? "needs approval" : "asks"}`;
  const origin = h("a", { href: address("sessions", ask.session) }, ask.title);
  const decisions = actions(
    button("Approve…", () => decide(ask, true), { class: "primary" }),
    button("Deny…", () => decide(ask, false)),
  );
  return h(
    "article",
    { class: "ask", "data-key": ask.id, "aria-label": label },
    h("p", { class: "about" }, h("b", {}, label), hasOrigin && origin, when(ask.at)),
    isApproval ? [...action(ask), decisions] : [h("p", { class: "text" }, ask.text), answer(ask)],
  );
}

/** @param {Ask} ask */
function action({ text, detail, folder }) {
  const exact = revealed(detail);
  const marked = exact.filter((part) => part instanceof Node).length;
  const hidden = marked ? ` It holds ${count(marked, "hidden character")}, shown by code.` : "";
  return [
    text !== detail && h("p", { class: "text" }, revealed(text)),
    h("pre", { class: "exact" }, exact),
    h(
      "small",
      {},
      `${count(detail.split("\n").length, "line")}, in `,
      revealed(folder),
      `.${hidden}`,
    ),
  ];
}

/**
 * @param {Ask} ask
 * @param {boolean} allow
 */
function decide(ask, allow) {
  const reason = h("textarea", { rows: 1 });
  const verb = allow ? "Approve once" : "Deny";
  const title = allow ? `Let ${ask.persona} do exactly this?` : `Deny ${ask.persona} this?`;
  const body = [...action(ask), field("Note to the agent (optional)", reason)];
  confirmed({ title, verb, body, isSafe: allow }, () =>
    call("Decide", { ask: ask.id, allow, reason: reason.value.trim() || null }),
  );
}

/** @param {Ask} ask */
function answer(ask) {
  const text = h("textarea", { rows: 2, required: true, "aria-label": "Answer" });
  const settled = h("small", { class: "late" }, "This was settled elsewhere while you typed.");
  const element = form(
    async () => {
      await call("Answer", { ask: ask.id, text: text.value });
      discard();
    },
    text,
    actions(submit("Answer"), button("Discard", discard, { class: "late" }), settled),
  );
  function discard() {
    text.value = "";
    element.closest("article")?.toggleAttribute("hidden", true);
  }
  return element;
}
