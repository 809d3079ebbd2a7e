// Buttons, forms and dialogs, which do their work once and say why it failed.

/** @import { Attributes, Child } from "./dom.js" */
/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Control */
import { Disconnected } from "./api.js";
import { h, render } from "./dom.js";
import { worded } from "./format.js";

export const toast = h("div", { class: "toast", role: "status" });
export const SUBMIT_KEYS = /Mac/.test(navigator.userAgent) ? "⌘ Enter" : "Ctrl+Enter";

const busy = new WeakSet();
let hints = 0;

/** @type {Set<() => void>} each removes a message that says that the daemon is away */
const untilConnected = new Set();

export function clearDisconnections() {
  for (const clear of untilConnected) clear();
  untilConnected.clear();
}

/** The error in the corner is about the last thing that was tried, so it goes with the next. */
export function clearToastedError() {
  toast.querySelector(".problem")?.remove();
}

/**
 * @param {HTMLElement} place
 * @param {unknown} error
 */
function complain(place, error) {
  const words = h("span", {}, worded(error));
  place.replaceChildren(words);
  if (error instanceof Disconnected) untilConnected.add(() => words.remove());
}

/** @param {unknown} message */
export function tell(message) {
  const close = h("button", { "aria-label": "Dismiss" }, "×");
  const note = h("p", { class: message instanceof Error && "problem" }, worded(message), close);
  close.onclick = () => note.remove();
  if (!(message instanceof Error)) setTimeout(() => note.remove(), 6000);
  if (message instanceof Disconnected) untilConnected.add(() => note.remove());
  toast.replaceChildren(note);
}

/**
 * @param {HTMLElement} element is deaf until `work` is over
 * @param {() => unknown} work
 */
async function once(element, work) {
  if (busy.has(element)) return;
  busy.add(element);
  clearToastedError();
  element.ariaBusy = "true";
  try {
    await work();
  } finally {
    busy.delete(element);
    element.ariaBusy = null;
  }
}

/**
 * @param {string} label
 * @param {() => unknown} work
 * @param {Attributes} attributes
 */
export function button(label, work, attributes = {}) {
  const element = h("button", { type: "button", ...attributes }, label);
  element.onclick = ({ target }) => once(/** @type {HTMLElement} */ (target), work).catch(tell);
  return element;
}

/** @param {string} label */
export function submit(label) {
  return h("button", { class: "primary", title: SUBMIT_KEYS }, label);
}

/** @param {Child[]} children */
export function actions(...children) {
  return h("div", { class: "actions" }, children);
}

/**
 * @param {string} label
 * @param {Control} control
 * @param {Child} hint
 */
export function field(label, control, hint = null) {
  const id = hint && `hint-${hints++}`;
  if (id) control.setAttribute("aria-describedby", id);
  const labelled = h("label", {}, h("span", {}, label), control);
  control.ariaLabel = label;
  return h("div", { class: "field" }, labelled, hint && h("small", { id }, hint));
}

/** @param {Child[]} fields */
export function row(...fields) {
  return h("div", { class: "fields" }, fields);
}

/**
 * @param {HTMLSelectElement} select
 * @param {[value: string, label: string][]} options
 */
export function offer(select, options) {
  render(
    select,
    options.map(([value, label]) => h("option", { value, "data-key": value }, label)),
  );
  return select;
}

/**
 * Nothing can be typed into it while `work` runs, so `work` may replace what it holds.
 * @param {HTMLElement} container
 * @param {() => unknown} work
 */
export async function frozen(container, work) {
  const open = controls(container).filter((each) => "readOnly" in each && !each.readOnly);
  for (const control of open) control.toggleAttribute("readonly", true);
  try {
    await work();
  } finally {
    for (const control of open) control.removeAttribute("readonly");
  }
}

/**
 * @param {() => unknown} work
 * @param {Child[]} children
 */
export function form(work, ...children) {
  const problem = h("p", { class: "problem", role: "alert" });
  const element = h("form", { autocomplete: "off" }, children, problem);
  element.onsubmit = (event) => {
    event.preventDefault();
    render(problem);
    once(element, () => frozen(element, work)).catch((error) => {
      complain(problem, error);
      problem.scrollIntoView({ block: "nearest" });
    });
  };
  element.oninput = () => render(problem);
  element.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    // Forms start work that costs money, so a plain Enter in a field sends none.
    const isSent = event.ctrlKey || event.metaKey;
    if (isSent || event.target instanceof HTMLInputElement) event.preventDefault();
    if (isSent) element.requestSubmit();
  };
  return element;
}

/**
 * Give a control the value that is saved.
 * @param {Control} control
 * @param {string} value
 */
export function fill(control, value) {
  if (control.value !== value) control.value = value;
  control.dataset.saved = control.value;
}

/**
 * Let `refill` give the controls newer saved values, and keep what was typed in any of them.
 * @param {HTMLElement} container
 * @param {() => void} refill
 */
export function keepingEdits(container, refill) {
  const edited = controls(container).filter(({ value, dataset }) => value !== dataset.saved);
  const typed = new Map(edited.map((control) => [control, control.value]));
  refill();
  for (const [control, value] of typed) control.value = value;
}

/**
 * Whether it holds something that would be lost with it.
 * @param {HTMLElement} container
 */
export function isEdited(container) {
  return controls(container).some(
    (control) => control.type !== "search" && control.value !== (control.dataset.saved ?? ""),
  );
}

/** @param {HTMLElement} container */
function controls(container) {
  return /** @type {Control[]} */ ([...container.querySelectorAll("input, textarea, select")]);
}

/**
 * Ask before `work`. The dialog stays still whatever changes behind it. It opens with the focus on
 * its title and its buttons after all that there is to read, so no stray key or click agrees.
 * @param {{ title: string, verb: string, body: Child[], isSafe?: boolean }} question
 * @param {() => Promise<unknown>} work
 */
export function confirmed({ title, verb, body, isSafe }, work) {
  const problem = h("p", { class: "problem", role: "alert" });
  const agree = h("button", { class: isSafe ? "primary" : "danger" }, verb);
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { "aria-label": title },
    h("h2", { tabindex: -1, autofocus: true }, title),
    body,
    problem,
    actions(
      button("Cancel", () => dialog.close()),
      agree,
    ),
  );
  agree.onclick = ({ detail: clicks }) => {
    if (clicks > 1) return;
    once(agree, () => work().then(() => dialog.close())).catch((error) => complain(problem, error));
  };
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
}
