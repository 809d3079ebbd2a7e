// The Sessions view: the trees of sessions, and the form that starts one.

/** @import { CrewSession, ListedSession } from "crew" */
import { call, Disconnected, newId } from "../api.js";
import {
  button,
  buttonRow,
  field,
  fieldRow,
  form,
  setOptions,
  setSavedValue,
  submitButton,
} from "../controls.js";
import { h } from "../dom.js";
import { hashFor, STATES, shortTime, stateBadge } from "../format.js";
import { heading, page, splitView } from "../panes.js";
import { personaAndFolder } from "./persona-and-folder.js";
import { session } from "./session.js";

const PAGE_SIZE = 100;
const MAX_TREES = 5000;

export function sessions() {
  const words = h("input", {
    type: "search",
    maxlength: 1000,
    placeholder: "Filter",
    "aria-label": "Filter",
  });
  const state = h("select", { "aria-label": "State" });
  setOptions(state, [["", "Any state"], ...Object.entries({ ...STATES, Done: "Done or stopped" })]);
  const older = button("Show older", () => {
    limit = Math.min(limit + PAGE_SIZE, MAX_TREES);
    return view.refresh();
  });
  /** @type {ListedSession[]} */
  let all = [];
  let limit = PAGE_SIZE;

  async function load() {
    const listed = await call("ListSessions", {
      limit,
      words: words.value,
      state: /** @type {CrewSession["state"] | ""} */ (state.value) || null,
    });
    all = listed.sessions;
    older.hidden = !listed.more || limit === MAX_TREES;
  }

  function rows() {
    const depths = new Map();
    return all.map((each) => {
      const depth = each.parent ? depths.get(each.parent) + 1 : 0;
      depths.set(each.id, depth);
      const about = [stateBadge(each), h("span", {}, each.persona), shortTime(each.updated)];
      return { key: each.id, title: each.title, about, depth };
    });
  }

  const view = splitView({
    section: "sessions",
    create: "New task",
    above: [words, state],
    below: [older],
    load,
    rows,
    pane: (id) => (id ? session(id) : newTask()),
  });
  older.hidden = true;
  words.oninput = state.onchange = () => view.refresh();
  return view;
}

function newTask() {
  const task = h("textarea", { rows: 7, required: true });
  const target = h("input", { placeholder: "The persona's own", spellcheck: "false" });
  const access = setOptions(h("select"), [
    ["", "The persona's own"],
    ["read", "Read only"],
    ["edit", "Edit files"],
  ]);
  const who = personaAndFolder();

  /** @type {Map<string, string>} the session's id for each request that has had no answer */
  const unanswered = new Map();

  async function start() {
    const request = {
      ...who.chosen(),
      task: task.value,
      target: target.value.trim() || null,
      access: /** @type {CrewSession["access"] | ""} */ (access.value) || null,
    };
    const key = JSON.stringify(request);
    const id = unanswered.get(key) ?? newId();
    unanswered.set(key, id);
    await call("Start", { ...request, id }).catch((error) => {
      if (!(error instanceof Disconnected)) throw error;
      throw new Error("No reply came, so it may have started. Start it again: it runs only once.");
    });
    unanswered.clear();
    for (const control of [task, target, access]) setSavedValue(control, "");
    who.show(who.chosen());
    location.hash = hashFor("sessions", id);
  }

  const fields = form(
    start,
    field("Task", task),
    who.element,
    fieldRow(
      field("Target", target, "Written agent[:model][@effort]."),
      field("Access", access, "Anything beyond it waits for your approval."),
    ),
    buttonRow(submitButton("Start")),
  );
  return { element: page(heading("New task"), fields), refresh: who.load };
}
