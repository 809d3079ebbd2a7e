// Questions and approvals, as the inbox and a session show them.

/** @import { Ask } from "crew" */
import { call } from "../api.js";
import {
  button,
  buttonRow,
  confirmThen,
  field,
  form,
  isEdited,
  submitButton,
} from "../controls.js";
import { h, render } from "../dom.js";
import { count, hashFor, revealHidden, shortTime } from "../format.js";

/**
 * Make a list of open questions and approvals. A card with a half-typed answer is never removed.
 * @param {{ showsSession: boolean }} options whether each says which session it is from
 */
export function askList({ showsSession }) {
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
    for (const ask of asks) if (!cards.has(ask.id)) cards.set(ask.id, askCard(ask, showsSession));
    render(element, [...cards.values()]);
  }

  return { element, show };
}

/**
 * @param {Ask} ask
 * @param {boolean} showsSession
 */
function askCard(ask, showsSession) {
  const isApproval = ask.kind === "approval";
  const label = `${ask.persona} ${isApproval ? "needs approval" : "asks"}`;
  const origin = h("a", { href: hashFor("sessions", ask.session) }, ask.title);
  const decisions = buttonRow(
    button("Approve…", () => confirmDecision(ask, true), { class: "primary" }),
    button("Deny…", () => confirmDecision(ask, false)),
  );
  return h(
    "article",
    { class: "ask", "data-key": ask.id, "aria-label": label },
    h("p", { class: "about" }, h("b", {}, label), showsSession && origin, shortTime(ask.at)),
    isApproval
      ? [...actionDetails(ask), decisions]
      : [h("p", { class: "text" }, ask.text), answerForm(ask)],
  );
}

/**
 * Show the exact action that needs approval, with its hidden characters revealed.
 * @param {Ask} ask
 */
function actionDetails({ text, detail, folder }) {
  const exact = revealHidden(detail);
  const marked = exact.filter((part) => part instanceof Node).length;
  const hidden = marked ? ` It holds ${count(marked, "hidden character")}, shown by code.` : "";
  return [
    text !== detail && h("p", { class: "text" }, revealHidden(text)),
    h("pre", { class: "exact" }, exact),
    h(
      "small",
      {},
      `${count(detail.split("\n").length, "line")}, in `,
      revealHidden(folder),
      `.${hidden}`,
    ),
  ];
}

/**
 * Open the dialog that approves or denies an action.
 * @param {Ask} ask
 * @param {boolean} allow
 */
function confirmDecision(ask, allow) {
  const reason = h("textarea", { rows: 1 });
  const verb = allow ? "Approve once" : "Deny";
  const title = allow ? `Let ${ask.persona} do exactly this?` : `Deny ${ask.persona} this?`;
  const body = [...actionDetails(ask), field("Note to the agent (optional)", reason)];
  confirmThen({ title, verb, body, isSafe: allow }, () =>
    call("Decide", { ask: ask.id, allow, reason: reason.value.trim() || null }),
  );
}

/** @param {Ask} ask */
function answerForm(ask) {
  const text = h("textarea", { rows: 2, required: true, "aria-label": "Answer" });
  const settled = h("small", { class: "late" }, "This was settled elsewhere while you typed.");
  const element = form(
    async () => {
      await call("Answer", { ask: ask.id, text: text.value });
      discard();
    },
    text,
    buttonRow(submitButton("Answer"), button("Discard", discard, { class: "late" }), settled),
  );
  function discard() {
    text.value = "";
    element.closest("article")?.toggleAttribute("hidden", true);
  }
  return element;
}
