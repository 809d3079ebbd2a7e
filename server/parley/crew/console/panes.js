// The layouts that views share: a plain page, and a list beside the open item.

/** @import { Child } from "./dom.js" */
/** @typedef {{ element: HTMLElement, refresh(): unknown }} Pane */
/** @typedef {Pane & { open?(key: string): void, hasEdits?(): boolean }} View */
import { Disconnected } from "./api.js";
import { isEdited } from "./controls.js";
import { h, render } from "./dom.js";
import { formatMessage, hashFor } from "./format.js";

/**
 * @typedef {object} Row
 * @property {string} key
 * @property {string} title
 * @property {Child[]} about
 * @property {number} [depth]
 */

/**
 * Wrap `work` so that it never runs twice at once. Calls made during a run share the next run.
 * @param {() => unknown} work
 */
export function serialize(work) {
  /** @type {Promise<unknown>} */
  let last = Promise.resolve();
  let isWaiting = false;
  const run = () => {
    isWaiting = false;
    return work();
  };
  return () => {
    if (!isWaiting) last = last.then(run, run);
    isWaiting = true;
    return last;
  };
}

/**
 * Run `work`, and show its error in `place`. A lost connection is left to the banner.
 * @param {HTMLElement} place
 * @param {() => unknown} work
 */
export async function showErrorsIn(place, work) {
  try {
    await work();
    render(place);
  } catch (error) {
    if (!(error instanceof Disconnected)) render(place, formatMessage(error));
  }
}

/** @param {Child[]} children */
export function page(...children) {
  return h("div", { class: "page" }, children);
}

/**
 * @param {string} title
 * @param {Child[]} beside
 */
export function heading(title, ...beside) {
  return h("header", { class: "heading" }, h("h1", {}, title), beside);
}

/**
 * Make a view with a list of items on the left, and the open item's pane on the right.
 * @param {object} parts
 * @param {string} parts.section
 * @param {string} parts.create the label of the pane with no key, which makes a new item
 * @param {Child[]} [parts.above]
 * @param {Child[]} [parts.below]
 * @param {() => Promise<unknown>} parts.load
 * @param {() => Row[]} parts.rows
 * @param {(key: string) => Pane} parts.pane
 */
export function splitView({ section, create, above = [], below = [], load, rows, pane }) {
  const list = h("ul", { class: "rows" });
  const problem = h("p", { class: "problem", role: "alert" });
  const detail = h("section", { class: "detail" });
  /** @type {Map<string, Pane>} the open one, and those with something unsaved */
  const panes = new Map();
  let current = "";
  let isLoaded = false;

  function draw() {
    if (!isLoaded) return;
    const all = rows();
    const tabStop = all.find(({ key }) => key === current) ?? all[0];
    const items = all.map((row) => {
      const link = {
        href: hashFor(section, row.key),
        "aria-current": row.key === current && "page",
        tabindex: row === tabStop ? 0 : -1,
      };
      const about = h("span", { class: "about" }, row.about);
      const depth = Math.min(row.depth ?? 0, 4);
      return h(
        "li",
        { "data-key": row.key, "aria-level": depth + 1 },
        h("a", link, h("span", { class: "title", title: row.title }, row.title), about),
      );
    });
    render(list, items.length ? items : h("li", { class: "empty" }, "Nothing here."));
  }

  list.onkeydown = (event) => {
    const item = document.activeElement?.closest("li");
    const next = {
      ArrowDown: item?.nextElementSibling,
      ArrowUp: item?.previousElementSibling,
      Home: list.firstElementChild,
      End: list.lastElementChild,
    }[event.key];
    if (next) event.preventDefault();
    next?.querySelector("a")?.focus();
  };

  const tools = h("div", { class: "tools" }, above);
  tools.prepend(h("a", { class: "button", href: hashFor(section) }, create));
  const side = h("aside", { "aria-label": section }, tools, h("div", {}, list, below));
  return {
    element: h("div", { class: "split" }, side, h("div", {}, problem, detail)),
    hasEdits: () => [...panes.values()].some(({ element }) => isEdited(element)),
    /** @param {string} key */
    open(key) {
      for (const [other, { element }] of panes) {
        if (other !== key && !isEdited(element)) panes.delete(other);
      }
      const opened = panes.get(key) ?? pane(key);
      panes.set(key, opened);
      current = key;
      if (detail.firstChild !== opened.element) detail.replaceChildren(opened.element);
      render(problem);
      draw();
      list.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
    },
    refresh: serialize(() =>
      showErrorsIn(problem, async () => {
        await load();
        isLoaded = true;
        draw();
        await panes.get(current)?.refresh();
      }),
    ),
  };
}
