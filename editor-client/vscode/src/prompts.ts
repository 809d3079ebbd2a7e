// What commands ask of the user or read from the editor. Closing a prompt cancels the command.

import {
  CancellationError,
  type InputBoxOptions,
  type QuickPickItem,
  QuickPickItemKind,
  type QuickPickOptions,
  type TextEditor,
  Uri,
  window,
} from "vscode";
import { unlinked } from "./notices.ts";
import type { Range } from "./protocol.ts";

export interface Choice<T> extends QuickPickItem {
  value: T;
}

export function heading(label: string): QuickPickItem {
  return { label, kind: QuickPickItemKind.Separator };
}

/** Escape `text` for a label, where `$(name)` would become an icon. */
export function escapeLabel(text: string): string {
  return unlinked(text).replace(/\$\([\w~-]+\)/g, "\\$&");
}

/** Escape a row's description and detail, which its tooltip would show as Markdown. */
export function escapeRow<Row extends QuickPickItem>(row: Row): Row {
  const { description, detail } = row;
  return {
    ...row,
    description: description && escapeLabel(description),
    detail: detail && escapeLabel(detail),
  };
}

export async function pick<T>(choices: Choice<T>[], options: QuickPickOptions): Promise<T> {
  const searched = { matchOnDescription: true, ...options };
  return orCancel(await window.showQuickPick(choices.map(escapeRow), searched)).value;
}

export async function pickMany<T>(choices: Choice<T>[], options: QuickPickOptions): Promise<T[]> {
  const picked = await window.showQuickPick(choices.map(escapeRow), {
    ...options,
    canPickMany: true,
  });
  return orCancel(picked).map(({ value }) => value);
}

export interface Question {
  title: string;
  prompt: string;
  choices: string[];
  /** Those that start ticked. If absent, only one can be chosen. */
  picked?: string[] | null;
}

/** Ask a `parley/pick` question. The list stays open while the user reads a document. */
export async function choose({ title, prompt, choices, picked }: Question): Promise<string[]> {
  const rows = choices.map((value) => ({
    label: escapeLabel(value),
    value,
    picked: picked?.includes(value),
  }));
  const options = { title, placeHolder: prompt, ignoreFocusOut: true };
  return picked ? pickMany(rows, options) : [await pick(rows, options)];
}

/** Ask for text. It cannot be empty unless `optional`: a stray Enter must not start a run. */
export async function input(options: InputBoxOptions & { optional?: boolean }): Promise<string> {
  const { optional, prompt, validateInput } = options;
  const answer = await window.showInputBox({
    ignoreFocusOut: true,
    ...options,
    prompt: prompt && escapeLabel(prompt),
    validateInput: (typed) =>
      optional || typed.trim() ? validateInput?.(typed) : "Type something, or press Escape.",
  });
  return orCancel(answer);
}

export async function confirm(question: string, button: string): Promise<void> {
  orCancel(await window.showWarningMessage(question, { modal: true }, button));
}

function orCancel<T>(answer: T | undefined): T {
  if (answer === undefined) {
    throw new CancellationError();
  }
  return answer;
}

/** The code editor in use, even while the run view or the log has the focus. */
function codeEditor(): TextEditor | undefined {
  return [window.activeTextEditor, ...window.visibleTextEditors].find((editor) =>
    ["file", "untitled"].includes(editor?.document.uri.scheme ?? ""),
  );
}

/** The current document, if there is one. It tells the server which folder is meant. */
export function currentDocument(): { uri?: string } {
  return { uri: codeEditor()?.document.uri.toString() };
}

/** The current selection. An empty one stands for its whole document. */
export function selection(): { uri?: string; range?: Range } {
  const selected = codeEditor()?.selection;
  const range = selected && {
    start: { line: selected.start.line, character: selected.start.character },
    end: { line: selected.end.line, character: selected.end.character },
  };
  return { ...currentDocument(), range };
}

/** The file that a menu was opened on, or else the current one. */
export function file(clicked?: unknown): { uri: string } {
  const uri = clicked instanceof Uri ? clicked.toString() : currentDocument().uri;
  if (!uri) {
    throw new Error("No file is open. Open the one that you mean.");
  }
  return { uri };
}
