// The Missions view: tasks that run on a schedule.

/** @import { Mission } from "crew" */
import { Conflict, call } from "../api.js";
import {
  button,
  buttonRow,
  confirmThen,
  field,
  fieldRow,
  form,
  isEdited,
  keepEdits,
  setOptions,
  setSavedValue,
  showToast,
  submitButton,
} from "../controls.js";
import { h, render } from "../dom.js";
import { fullTime, hashFor } from "../format.js";
import { heading, page, splitView } from "../panes.js";
import { personaAndFolder } from "./persona-and-folder.js";

const BLANK = {
  name: "",
  prompt: "",
  cron: "",
  timezone: Intl.DateTimeFormat().resolvedOptions().timeZone,
  thread: "",
  reuse: false,
};

export function missions() {
  /** @type {Mission[]} */
  let all = [];
  return splitView({
    section: "missions",
    create: "New mission",
    async load() {
      all = (await call("ListMissions", {})).missions;
    },
    rows: () => all.map((each) => ({ key: each.name, title: each.name, about: [nextRun(each)] })),
    pane: (key) => editor(key, () => all.find(({ name }) => name === key)),
  });
}

/** @param {Mission} mission */
function nextRun({ next_at }) {
  if (!next_at) return h("span", { class: "state Dormant" }, "Paused");
  return h("span", { class: "state Idle" }, `Next: ${fullTime(next_at)}`);
}

/**
 * Make the form that edits the mission named `key`, or adds one if `key` is empty.
 * @param {string} key
 * @param {() => Mission | undefined} find
 */
function editor(key, find) {
  const name = h("input", { required: true, spellcheck: "false" });
  const prompt = h("textarea", { rows: 5, required: true });
  const cron = h("input", { required: true, class: "code", spellcheck: "false" });
  const timezone = h("input", { list: "zones", spellcheck: "false" });
  const zones = Intl.supportedValuesOf("timeZone").map((value) => h("option", { value }));
  const thread = h("input", { placeholder: "Only here", spellcheck: "false" });
  const reuse = setOptions(h("select"), [
    ["false", "A fresh one for each run"],
    ["true", "The same one for every run"],
  ]);
  const who = personaAndFolder();
  const head = h("div", {}, !key && heading("New mission"));
  /** @type {Mission | null} what the form was filled from */
  let base = null;

  /** @param {Pick<Mission, keyof typeof BLANK>} mission */
  function show(mission) {
    for (const [part, control] of Object.entries({ name, prompt, cron, timezone, thread, reuse })) {
      setSavedValue(control, String(mission[/** @type {keyof typeof BLANK} */ (part)] ?? ""));
    }
  }

  /** @param {Mission} mission */
  function startFrom(mission) {
    base = mission;
    show(mission);
    who.show(mission);
  }

  /**
   * After a conflict, load the stored mission but keep the fields edited here. Always throws.
   * @param {unknown} error
   * @returns {Promise<never>}
   */
  async function reloadAfterConflict(error) {
    if (!(error instanceof Conflict)) throw error;
    const stored = (await call("ListMissions", {})).missions.find(({ name }) => name === key);
    if (!stored) throw error;
    keepEdits(fields, () => startFrom(stored));
    throw new Error(`${error.message} Save again to keep what you typed.`);
  }

  async function save() {
    const saved = await call("SaveMission", {
      ...who.chosen(),
      name: key || name.value.trim(),
      prompt: prompt.value,
      cron: cron.value.trim(),
      timezone: timezone.value.trim() || null,
      thread: thread.value.trim() || null,
      reuse: reuse.value === "true",
      base,
    }).catch(reloadAfterConflict);
    if (key) startFrom(saved);
    else {
      show(BLANK);
      who.show(saved);
    }
    showToast(`Saved ${saved.name}.`);
    location.hash = hashFor("missions", saved.name);
  }

  const fields = form(
    save,
    !key && field("Name", name, "Letters, digits, dots, - and _."),
    field("Prompt", prompt),
    fieldRow(
      field("Schedule", cron, "In cron's form: 0 9 * * 1-5 is 9:00 on weekdays."),
      field("Time zone", timezone),
      h("datalist", { id: "zones" }, zones),
    ),
    who.element,
    fieldRow(
      field("Session", reuse),
      field("Thread", thread, "CHANNEL:CONVERSATION, to report and ask in."),
    ),
    buttonRow(submitButton("Save")),
  );
  const element = page(head, fields);
  show(BLANK);

  async function refresh() {
    await who.load();
    if (!key) return;
    const mission = find();
    element.hidden = !mission && !isEdited(fields);
    if (!mission) throw new Error(`There is no mission called ${key}.`);
    render(head, summary(mission));
    if (!base) keepEdits(fields, () => startFrom(mission));
    else if (!isEdited(fields)) startFrom(mission);
  }

  return { element, refresh };
}

/**
 * Show a mission's name, its buttons, and its next and last runs.
 * @param {Mission} mission
 */
function summary(mission) {
  const { name, paused, last_at, session, note } = mission;
  const remove = () =>
    confirmThen(
      { title: `Remove ${name}?`, verb: "Remove", body: [h("p", {}, "Its sessions stay.")] },
      async () => {
        await call("RemoveMission", { name });
        location.hash = hashFor("missions");
      },
    );
  const buttons = buttonRow(
    button("Run now", () => call("RunMission", { name })),
    button(paused ? "Resume" : "Pause", () => call("PauseMission", { name, paused: !paused })),
    button("Remove", remove),
  );
  const href = session && hashFor("sessions", session);
  const lastRun = last_at ? h("a", { href }, `Last: ${fullTime(last_at)}`) : "Not run yet";
  return [
    heading(name, buttons),
    h("p", { class: "about" }, nextRun(mission), lastRun),
    note && h("p", { class: "note" }, note),
  ];
}
