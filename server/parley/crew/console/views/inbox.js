// The Inbox view: every open question and approval.

import { call } from "../api.js";
import { h } from "../dom.js";
import { heading, page, serialize, showErrorsIn } from "../panes.js";
import { askList } from "./asks.js";

export function inbox() {
  const list = askList({ showsSession: true });
  const problem = h("p", { class: "problem", role: "alert" });
  const empty = h("p", { class: "empty", hidden: true }, "No question or approval is waiting.");

  async function load() {
    const { asks } = await call("Inbox", {});
    list.show(asks);
    empty.hidden = asks.length > 0;
  }

  return {
    element: page(heading("Inbox"), problem, list.element, empty),
    refresh: serialize(() => showErrorsIn(problem, load)),
  };
}
