// Buttons, forms and dialogs. Each ignores repeat clicks while it is busy, and shows its errors.

/** @import { Attributes, Child } from "./dom.js" */
/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Control */
import { Disconnected } from "./api.js";
import { h, render } from "./dom.js";
import { formatMessage } from "./format.js";

export const toast = h("div", { class: "toast", role: "status" });
export const SUBMIT_KEYS = /Mac/.test(navigator.userAgent) ? "⌘ Enter" : "Ctrl+Enter";

const busy = new WeakSet();
let nextHintId = 0;

/** @type {Set<() => void>} each removes a message that says that the daemon is away */
const disconnectionMessages = new Set();

/** Remove the messages that say that the daemon cannot be reached. */
export function clearDisconnections() {
  for (const clear of disconnectionMessages) clear();
  disconnectionMessages.clear();
}

/** Remove the error toast, which is about the previous action. */
export function clearToastedError() {
  toast.querySelector(".problem")?.remove();
}

/**
 * Show an error inside `place`.
 * @param {HTMLElement} place
 * @param {unknown} error
 */
function showError(place, error) {
  const words = h("span", {}, formatMessage(error));
  place.replaceChildren(words);
  if (error instanceof Disconnected) disconnectionMessages.add(() => words.remove());
}

/**
 * Show a message in the corner. An error stays until it is dismissed or outdated.
 * @param {unknown} message
 */
export function showToast(message) {
  const close = h("button", { "aria-label": "Dismiss" }, "×");
  const note = h(
    "p",
    { class: message instanceof Error && "problem" },
    formatMessage(message),
    close,
  );
  close.onclick = () => note.remove();
  if (!(message instanceof Error)) setTimeout(() => note.remove(), 6000);
  if (message instanceof Disconnected) disconnectionMessages.add(() => note.remove());
  toast.replaceChildren(note);
}

/**
 * Run `work` with `element` marked as busy. Does nothing if it is busy already.
 * @param {HTMLElement} element
 * @param {() => unknown} work
 */
async function whileBusy(element, work) {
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
 * Make a button that runs `work`, and shows a failure as a toast.
 * @param {string} label
 * @param {() => unknown} work
 * @param {Attributes} attributes
 */
export function button(label, work, attributes = {}) {
  const element = h("button", { type: "button", ...attributes }, label);
  element.onclick = ({ target }) =>
    whileBusy(/** @type {HTMLElement} */ (target), work).catch(showToast);
  return element;
}

/** @param {string} label */
export function submitButton(label) {
  return h("button", { class: "primary", title: SUBMIT_KEYS }, label);
}

/** @param {Child[]} children */
export function buttonRow(...children) {
  return h("div", { class: "actions" }, children);
}

/**
 * Wrap a control with its label and an optional hint.
 * @param {string} label
 * @param {Control} control
 * @param {Child} hint
 */
export function field(label, control, hint = null) {
  const id = hint && `hint-${nextHintId++}`;
  if (id) control.setAttribute("aria-describedby", id);
  const labelled = h("label", {}, h("span", {}, label), control);
  control.ariaLabel = label;
  return h("div", { class: "field" }, labelled, hint && h("small", { id }, hint));
}

/** @param {Child[]} fields */
export function fieldRow(...fields) {
  return h("div", { class: "fields" }, fields);
}

/**
 * Replace the options of a select element.
 * @param {HTMLSelectElement} select
 * @param {[value: string, label: string][]} options
 */
export function setOptions(select, options) {
  render(
    select,
    options.map(([value, label]) => h("option", { value, "data-key": value }, label)),
  );
  return select;
}

/**
 * Run `work` with the fields read-only, so that it can safely replace their values.
 * @param {HTMLElement} container
 * @param {() => unknown} work
 */
export async function whileReadOnly(container, work) {
  const open = controlsIn(container).filter((each) => "readOnly" in each && !each.readOnly);
  for (const control of open) control.toggleAttribute("readonly", true);
  try {
    await work();
  } finally {
    for (const control of open) control.removeAttribute("readonly");
  }
}

/**
 * Make a form that runs `work` when it is submitted, and shows a failure below its fields.
 * @param {() => unknown} work
 * @param {Child[]} children
 */
export function form(work, ...children) {
  const problem = h("p", { class: "problem", role: "alert" });
  const element = h("form", { autocomplete: "off" }, children, problem);
  element.onsubmit = (event) => {
    event.preventDefault();
    render(problem);
    whileBusy(element, () => whileReadOnly(element, work)).catch((error) => {
      showError(problem, error);
      problem.scrollIntoView({ block: "nearest" });
    });
  };
  element.oninput = () => render(problem);
  element.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    // Forms start work that costs money, so a plain Enter in a field sends none.
    const isSubmitKey = event.ctrlKey || event.metaKey;
    if (isSubmitKey || event.target instanceof HTMLInputElement) event.preventDefault();
    if (isSubmitKey) element.requestSubmit();
  };
  return element;
}

/**
 * Set a control's value, and record it as saved for `isEdited`.
 * @param {Control} control
 * @param {string} value
 */
export function setSavedValue(control, value) {
  if (control.value !== value) control.value = value;
  control.dataset.saved = control.value;
}

/**
 * Let `refill` give the controls newer saved values, and keep what was typed in any of them.
 * @param {HTMLElement} container
 * @param {() => void} refill
 */
export function keepEdits(container, refill) {
  const edited = controlsIn(container).filter(({ value, dataset }) => value !== dataset.saved);
  const typed = new Map(edited.map((control) => [control, control.value]));
  refill();
  for (const [control, value] of typed) control.value = value;
}

/**
 * Whether any of its fields has unsaved changes.
 * @param {HTMLElement} container
 */
export function isEdited(container) {
  return controlsIn(container).some(
    (control) => control.type !== "search" && control.value !== (control.dataset.saved ?? ""),
  );
}

/** @param {HTMLElement} container */
function controlsIn(container) {
  return /** @type {Control[]} */ ([...container.querySelectorAll("input, textarea, select")]);
}

/**
 * Open a dialog that asks before it runs `work`. Updates to the page do not change the dialog.
 * The focus starts on its title and the buttons come last, so a stray key or click cannot agree.
 * @param {{ title: string, verb: string, body: Child[], isSafe?: boolean }} question
 * @param {() => Promise<unknown>} work
 */
export function confirmThen({ title, verb, body, isSafe }, work) {
  const problem = h("p", { class: "problem", role: "alert" });
  const agree = h("button", { class: isSafe ? "primary" : "danger" }, verb);
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { "aria-label": title },
    h("h2", { tabindex: -1, autofocus: true }, title),
    body,
    problem,
    buttonRow(
      button("Cancel", () => dialog.close()),
      agree,
    ),
  );
  agree.onclick = ({ detail: clicks }) => {
    if (clicks > 1) return;
    whileBusy(agree, () => work().then(() => dialog.close())).catch((error) =>
      showError(problem, error),
    );
  };
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
}
