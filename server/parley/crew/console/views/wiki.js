// The Wiki view: search, pages, their history and the editor.

/** @import { Page, PageHit, PageInfo } from "crew" */
import { Conflict, call } from "../api.js";
import {
  button,
  buttonRow,
  confirmThen,
  field,
  form,
  isEdited,
  setSavedValue,
  submitButton,
} from "../controls.js";
import { h, render } from "../dom.js";
import { fullTime, hashFor, shortTime } from "../format.js";
import { renderMarkdown } from "../markdown.js";
import { heading, page, splitView } from "../panes.js";

export function wiki() {
  const query = h("input", { type: "search", placeholder: "Search", "aria-label": "Search" });
  /** @type {PageInfo[]} */
  let pages = [];
  /** @type {PageHit[] | null} */
  let hits = null;

  /** @param {string} key matched without regard to case, as the daemon does */
  const find = (key) =>
    pages.find(({ name }) => name === key) ??
    pages.find(({ name }) => name.toLowerCase() === key.toLowerCase());

  const view = splitView({
    section: "wiki",
    create: "New page",
    above: [query],
    async load() {
      const words = query.value.trim();
      pages = (await call("ListPages", {})).pages;
      hits = words ? (await call("SearchWiki", { query: words })).hits : null;
    },
    rows: () =>
      (hits ?? pages).map((each) => ({
        key: each.name,
        title: each.title,
        about:
          "excerpt" in each
            ? [h("span", { class: "excerpt" }, each.excerpt)]
            : [h("span", {}, each.name), shortTime(each.updated)],
      })),
    pane: (key) => (key ? pagePane(key, () => find(key), reload) : newPagePane()),
  });
  /** @returns {Promise<unknown>} */
  function reload() {
    return view.refresh();
  }
  query.oninput = reload;
  return view;
}

function newPagePane() {
  const name = h("input", { required: true, spellcheck: "false" });
  const writer = editor(
    () => name.value,
    (saved) => {
      name.value = "";
      location.hash = hashFor("wiki", saved?.name);
    },
  );
  writer.element.prepend(field("Name", name, "With / between folders, as in ops/deploys."));
  return { element: page(heading("New page"), writer.element), refresh() {} };
}

/**
 * Make the pane that shows one page, with its history and its editor.
 * @param {string} name
 * @param {() => PageInfo | undefined} find
 * @param {() => Promise<unknown>} reload
 */
function pagePane(name, find, reload) {
  const body = h("div");
  const history = h("ul", { class: "records", "aria-label": "History", hidden: true });
  const writer = editor(
    () => name,
    () => {
      showEditor(false);
      return reload();
    },
  );
  /** @type {Page | null} */
  let current = null;
  /** @type {number | undefined} the modification time of the text that is shown */
  let updated = -1;

  /** @param {boolean} isShown */
  function showEditor(isShown) {
    writer.element.hidden = !isShown;
    body.hidden = buttons.hidden = isShown;
    history.hidden = true;
  }

  function edit() {
    showEditor(true);
    writer.begin(current);
  }

  async function toggleHistory() {
    if (history.hidden) {
      const { revisions } = await call("PageHistory", { name });
      const items = revisions.map(({ revision, author, created, summary }) => {
        const about = [
          h("b", {}, author),
          h("span", {}, summary),
          h("time", {}, fullTime(created)),
        ];
        const open = button(revision.slice(0, 7), () => showRevision(revision), { class: "code" });
        return h("li", { class: "about" }, open, about);
      });
      render(history, items);
    }
    history.hidden = !history.hidden;
  }

  /** @param {string} revision */
  async function showRevision(revision) {
    const { text } = await call("ReadPage", { name, revision });
    const title = `${name} at ${revision.slice(0, 7)}`;
    const body = [h("pre", {}, text)];
    confirmThen({ title, verb: "Edit from this text", body, isSafe: true }, async () => {
      showEditor(true);
      writer.begin(current, text);
    });
  }

  const remove = () =>
    confirmThen(
      { title: `Remove ${name}?`, verb: "Remove", body: [h("p", {}, "Its history is kept.")] },
      async () => {
        await call("RemovePage", { name });
        location.hash = hashFor("wiki");
      },
    );

  async function refresh() {
    const written = find()?.updated;
    if (written === updated) return;
    current = written ? await call("ReadPage", { name }) : null;
    const missing = h("p", { class: "empty" }, "There is no such page. Edit it to make one.");
    render(body, current ? await renderMarkdown([current.text], current.name) : missing);
    updated = written;
    buttons.hidden = body.hidden;
  }

  const buttons = buttonRow(
    button("Edit", edit),
    button("History", toggleHistory),
    button("Remove", remove),
  );
  writer.element.hidden = buttons.hidden = true;
  const element = page(heading(name, buttons), history, body, writer.element);
  element.classList.add("reader");
  return { element, refresh };
}

/**
 * Make the form that edits a page's text. It calls `close` after Save or Cancel.
 * @param {() => string} name
 * @param {(saved: Page | null) => unknown} close
 */
function editor(name, close) {
  const text = h("textarea", { rows: 16, class: "code" });
  const conflict = h("div");
  /** @type {string | null} */
  let base = null;

  /** @param {Page | null} from */
  function reset(from) {
    base = from?.revision ?? null;
    setSavedValue(text, from?.text ?? "");
    render(conflict);
  }

  async function save() {
    const saved = await call("WritePage", { name: name(), text: text.value, base }).catch(
      async (error) => {
        if (error instanceof Conflict) await showConflict();
        throw error;
      },
    );
    reset(null);
    await close(saved);
  }

  /** Show the other writer's text, when the daemon could not merge the two edits. */
  async function showConflict() {
    const contested = name();
    const theirs = await call("ReadPage", { name: contested }).catch(() => null);
    const latest = theirs?.revision ?? null;
    if (latest === base) return;
    const overwrite = () => {
      if (name() === contested) base = latest;
      element.requestSubmit();
    };
    const note = theirs
      ? "The page now says this. Copy what you want to keep into your text."
      : "The page cannot be read now. It may have been removed.";
    const choice = button(theirs ? "Replace it with my text" : "Save as a new page", overwrite);
    const shown = theirs && h("pre", {}, theirs.text);
    render(conflict, h("div", { class: "ask" }, h("b", {}, note), shown, buttonRow(choice)));
  }

  function cancel() {
    const leave = async () => {
      reset(null);
      await close(null);
    };
    if (!isEdited(element)) return leave();
    return confirmThen({ title: "Discard your changes?", verb: "Discard", body: [] }, leave);
  }

  const element = form(
    save,
    field("Text", text, "Markdown. [Deploys](/ops/deploys) links to the page ops/deploys."),
    conflict,
    buttonRow(submitButton("Save"), button("Cancel", cancel)),
  );
  return {
    element,
    /**
     * @param {Page | null} from
     * @param {string} [instead] a text to edit instead of the page's own
     */
    begin(from, instead) {
      reset(from);
      text.value = instead ?? text.value;
      text.focus();
    },
  };
}
