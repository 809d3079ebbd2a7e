// What the personas remember.

/** @import { Memory } from "crew" */
import { call } from "../api.js";
import { button, confirmed } from "../controls.js";
import { h, render } from "../dom.js";
import { when } from "../format.js";
import { heading, page, reporting, serial } from "../panes.js";

const MOST_SHOWN = 300;

export function memories() {
  const words = h("input", { type: "search", placeholder: "Filter", "aria-label": "Filter" });
  const problem = h("p", { class: "problem", role: "alert" });
  const list = h("ul", { class: "records" });
  /** @type {Memory[]} */
  let all = [];

  const refresh = serial(() =>
    reporting(problem, async () => {
      all = (await call("ListMemories", {})).memories;
      draw();
    }),
  );

  function draw() {
    const wanted = words.value.toLowerCase().split(/\s+/);
    const found = all.filter(({ text, persona, folder }) =>
      wanted.every((word) => `${text} ${persona} ${folder}`.toLowerCase().includes(word)),
    );
    const left = found.length - MOST_SHOWN;
    const remark = found.length
      ? left > 0 && `${left} more. Filter to find them.`
      : "Nothing here.";
    render(
      list,
      found.slice(0, MOST_SHOWN).map(item),
      remark && h("li", { class: "empty" }, remark),
    );
  }

  /** @param {Memory} memory */
  function item({ id, text, persona, folder, created }) {
    const words = () => h("p", { class: "text" }, text);
    const forget = () =>
      confirmed({ title: "Forget this?", verb: "Forget", body: [words()] }, () =>
        call("Forget", { memory: id }).then(refresh),
      );
    const about = h(
      "p",
      { class: "about" },
      h("b", {}, persona),
      h("span", {}, folder),
      when(created),
    );
    return h("li", { "data-key": id }, h("div", {}, words(), about), button("Forget", forget));
  }

  words.oninput = draw;
  return { element: page(heading("Memories", words), problem, list), refresh };
}
