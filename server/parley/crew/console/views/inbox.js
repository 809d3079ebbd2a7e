// All that waits for the user.

import { call } from "../api.js";
import { h } from "../dom.js";
import { heading, page, reporting, serial } from "../panes.js";
import { askList } from "./asks.js";

export function inbox() {
  const list = askList({ hasOrigin: true });
  const problem = h("p", { class: "problem", role: "alert" });
  const empty = h("p", { class: "empty", hidden: true }, "No question or approval is waiting.");

  async function load() {
    const { asks } = await call("Inbox", {});
    list.show(asks);
    empty.hidden = asks.length > 0;
  }

  return {
    element: page(heading("Inbox"), problem, list.element, empty),
    refresh: serial(() => reporting(problem, load)),
  };
}
