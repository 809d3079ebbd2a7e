// The Memories view: what the personas remember.

/** @import { Memory } from "crew" */
import { call } from "../api.js";
import { button, confirmThen } from "../controls.js";
import { h, render } from "../dom.js";
import { shortTime } from "../format.js";
import { heading, page, serialize, showErrorsIn } from "../panes.js";

const MAX_SHOWN = 300;

export function memories() {
  const words = h("input", { type: "search", placeholder: "Filter", "aria-label": "Filter" });
  const problem = h("p", { class: "problem", role: "alert" });
  const list = h("ul", { class: "records" });
  /** @type {Memory[]} */
  let all = [];

  const refresh = serialize(() =>
    showErrorsIn(problem, async () => {
      all = (await call("ListMemories", {})).memories;
      draw();
    }),
  );

  function draw() {
    const wanted = words.value.toLowerCase().split(/\s+/);
    const found = all.filter(({ text, persona, folder }) =>
      wanted.every((word) => `${text} ${persona} ${folder}`.toLowerCase().includes(word)),
    );
    const notShown = found.length - MAX_SHOWN;
    let remark = "";
    if (found.length === 0) remark = "Nothing here.";
    else if (notShown > 0) remark = `${notShown} more. Filter to find them.`;
    render(
      list,
      found.slice(0, MAX_SHOWN).map(item),
      remark && h("li", { class: "empty" }, remark),
    );
  }

  /** @param {Memory} memory */
  function item({ id, text, persona, folder, created }) {
    const words = () => h("p", { class: "text" }, text);
    const forget = () =>
      confirmThen({ title: "Forget this?", verb: "Forget", body: [words()] }, () =>
        call("Forget", { memory: id }).then(refresh),
      );
    const about = h(
      "p",
      { class: "about" },
      h("b", {}, persona),
      h("span", {}, folder),
      shortTime(created),
    );
    return h("li", { "data-key": id }, h("div", {}, words(), about), button("Forget", forget));
  }

  words.oninput = draw;
  return { element: page(heading("Memories", words), problem, list), refresh };
}
