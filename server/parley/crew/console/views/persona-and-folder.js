// The Persona and Folder fields, which the forms for tasks and missions share.

import { call } from "../api.js";
import { field, fieldRow, setOptions, setSavedValue } from "../controls.js";
import { h, render } from "../dom.js";

export function personaAndFolder() {
  const persona = h("select");
  const folder = h("input", { required: true, list: "folders", spellcheck: "false" });
  const folders = h("datalist", { id: "folders" });
  const about = h("span");
  /** @type {Map<string, string>} */
  const descriptions = new Map();
  const describe = () => render(about, descriptions.get(persona.value));
  persona.onchange = describe;

  let isShown = false;

  /** @param {string[]} needed names to list even if their personas have been removed */
  function setPersonaOptions(...needed) {
    const names = new Set([...descriptions.keys(), ...needed.filter(Boolean)]);
    setOptions(
      persona,
      [...names].map((name) => [name, name]),
    );
  }

  /** @param {{ persona: string, folder: string }} saved */
  function show(saved) {
    isShown = true;
    setPersonaOptions(saved.persona, persona.value);
    setSavedValue(persona, saved.persona);
    setSavedValue(folder, saved.folder);
    describe();
  }

  async function load() {
    const [{ personas }, { sessions }] = await Promise.all([
      call("ListPersonas", {}),
      call("ListSessions", { limit: 30 }),
    ]);
    descriptions.clear();
    for (const { name, description } of personas) descriptions.set(name, description);
    const recent = [...new Set(sessions.map((session) => session.folder))];
    render(
      folders,
      recent.map((value) => h("option", { value })),
    );
    if (!isShown) show({ persona: "lead", folder: folder.value || (recent[0] ?? "") });
    const chosen = persona.value;
    setPersonaOptions(chosen);
    persona.value = chosen;
    describe();
  }

  return {
    element: fieldRow(
      field("Persona", persona, about),
      field("Folder", folder, "The project's absolute path."),
      folders,
    ),
    chosen: () => ({ persona: persona.value, folder: folder.value.trim() }),
    show,
    load,
  };
}
