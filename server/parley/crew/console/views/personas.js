// The Personas view: the list, and a form to write one by hand or with the assistant.

/** @import { PersonaOutput as Persona, Personas } from "crew" */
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
  whileReadOnly,
} from "../controls.js";
import { h, render } from "../dom.js";
import { formatMessage, hashFor } from "../format.js";
import { heading, page, splitView } from "../panes.js";

/** @type {Persona} */
const BLANK = {
  name: "",
  description: "",
  soul: "",
  instructions: "",
  target: null,
  access: "read",
  allow: ["*"],
  deny: [],
};
const DRAFTED = /** @type {const} */ (["description", "soul", "instructions"]);

export function personas() {
  const problems = h("div");
  /** @type {Personas} */
  let listed = { personas: [], origins: {}, problems: [], skills: [] };

  const view = splitView({
    section: "personas",
    create: "New persona",
    below: [problems],
    async load() {
      listed = await call("ListPersonas", {});
      render(
        problems,
        listed.problems.map((problem) => h("p", { class: "problem" }, formatMessage(problem))),
      );
    },
    rows: () =>
      listed.personas.map(({ name, access, description }) => ({
        key: name,
        title: name,
        about: [h("b", {}, access), h("span", { title: description }, description)],
      })),
    pane: (name) => editor(name, () => listed, reload),
  });
  /** @returns {Promise<unknown>} */
  function reload() {
    return view.refresh();
  }
  return view;
}

/**
 * Make the form that edits the persona named `key`, or adds one if `key` is empty.
 * @param {string} key
 * @param {() => Personas} listed
 * @param {() => Promise<unknown>} reload
 */
function editor(key, listed, reload) {
  const inputs = {
    name: h("input", { required: true, spellcheck: "false" }),
    description: h("input"),
    soul: h("textarea", { rows: 4 }),
    instructions: h("textarea", { rows: 8 }),
    target: h("input", { placeholder: "Your default agent", spellcheck: "false" }),
    access: setOptions(h("select"), [
      ["read", "Read only"],
      ["edit", "Edit files"],
      ["full", "Full: runs any command unasked"],
    ]),
    allow: h("input", { spellcheck: "false" }),
    deny: h("input", { spellcheck: "false" }),
  };
  const skills = h("span");
  const wish = h("textarea", { rows: 1, required: true });
  const undo = h("span");

  /** @type {Persona | null} */
  let base = null;

  /** @param {Persona} persona */
  function show(persona) {
    base = persona === BLANK ? null : persona;
    for (const [name, control] of Object.entries(inputs)) {
      setSavedValue(
        control,
        [persona[/** @type {keyof Persona} */ (name)] ?? ""].flat().join(", "),
      );
    }
  }

  /** @returns {Persona} */
  const formValues = () => ({
    name: inputs.name.value.trim(),
    description: inputs.description.value,
    soul: inputs.soul.value,
    instructions: inputs.instructions.value,
    target: inputs.target.value.trim() || null,
    access: /** @type {Persona["access"]} */ (inputs.access.value),
    allow: parseGlobs(inputs.allow.value),
    deny: parseGlobs(inputs.deny.value),
  });

  async function save() {
    const saved = await call("SavePersona", { persona: formValues(), base }).catch(
      async (error) => {
        if (!(key && error instanceof Conflict && (await reloadAfterConflict()))) throw error;
        throw new Error(`${error.message} Save again to keep what you typed.`);
      },
    );
    show(key ? saved : BLANK);
    render(undo);
    showToast(`Saved ${saved.name}.`);
    location.hash = hashFor("personas", saved.name);
    await reload();
  }

  /** Load the stored persona but keep the fields edited here. Returns false if it is gone. */
  async function reloadAfterConflict() {
    const stored = (await call("ListPersonas", {})).personas.find(({ name }) => name === key);
    if (stored) keepEdits(fields, () => show(stored));
    return Boolean(stored);
  }

  /** Have the assistant fill in the description, soul and instructions. */
  async function draft() {
    const before = formValues();
    if (!inputs.name.reportValidity()) return;
    const current = DRAFTED.some((name) => before[name]) ? before : null;
    const drafted = await call("DraftPersona", { name: before.name, wish: wish.value, current });
    /** @param {Persona} persona */
    const put = (persona) => {
      for (const name of DRAFTED) inputs[name].value = persona[name];
      render(undo, persona === drafted && button("Undo draft", () => put(before)));
    };
    put(drafted);
    wish.value = "";
  }

  const remove = () =>
    confirmThen(
      {
        title: `Remove ${key}?`,
        verb: "Remove",
        body: [
          h("p", {}, "Its files are set aside."),
          listed().origins[key] !== "yours" && h("p", {}, "The built-in one comes back."),
        ],
      },
      async () => {
        const { kept_in } = await call("RemovePersona", { name: key });
        show(BLANK);
        showToast(`Its files are now in ${kept_in}.`);
        location.hash = hashFor("personas");
      },
    );

  const fields = form(
    save,
    !key && field("Name", inputs.name, "Lower-case letters, digits, - and _."),
    field("Description", inputs.description),
    field("Soul", inputs.soul, "Who it is."),
    field("Instructions", inputs.instructions, "How it works."),
    fieldRow(field("Target", inputs.target), field("Access", inputs.access)),
    fieldRow(
      field("Allowed skills", inputs.allow, skills),
      field("Denied skills", inputs.deny, "Names or globs, with commas. These win."),
    ),
    buttonRow(submitButton("Save")),
  );
  const assistant = form(
    () => whileReadOnly(fields, draft),
    field(`Tell the assistant what ${key ? "to change" : "it should be good at"}`, wish),
    buttonRow(h("button", {}, "Draft"), undo),
  );
  assistant.className = "assistant";
  const head = h("div");
  const element = page(head, assistant, fields);
  show(BLANK);

  function refresh() {
    render(skills, `* is all of: ${listed().skills.join(", ")}.`);
    const persona = key ? listed().personas.find(({ name }) => name === key) : BLANK;
    element.hidden = !persona && !isEdited(element);
    const origin = listed().origins[key];
    const removal = origin === "built in" ? h("small", {}, "Built in") : button("Remove", remove);
    render(head, heading(key || "New persona", origin && removal));
    if (!persona) throw new Error(`There is no persona called ${key}.`);
    if (!isEdited(fields)) show(persona);
  }

  return { element, refresh };
}

/** @param {string} text */
function parseGlobs(text) {
  return text.split(",").flatMap((glob) => glob.trim() || []);
}
