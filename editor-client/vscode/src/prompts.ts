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

/** `text` for a label, where `$(name)` would otherwise become an icon. */
export function plain(text: string): string {
  return unlinked(text).replace(/\$\([\w~-]+\)/g, "\\$&");
}

/** Every row of a list goes through this: its tooltips show these two fields as Markdown. */
export function inert<Row extends QuickPickItem>(row: Row): Row {
  const { description, detail } = row;
  return {
    ...row,
    description: description && plain(description),
    detail: detail && plain(detail),
  };
}

export async function pick<T>(choices: Choice<T>[], options: QuickPickOptions): Promise<T> {
  const searched = { matchOnDescription: true, ...options };
  return answered(await window.showQuickPick(choices.map(inert), searched)).value;
}

export async function pickMany<T>(choices: Choice<T>[], options: QuickPickOptions): Promise<T[]> {
  const picked = await window.showQuickPick(choices.map(inert), { ...options, canPickMany: true });
  return answered(picked).map(({ value }) => value);
}

export interface Question {
  title: string;
  prompt: string;
  choices: string[];
  /** Those that start ticked. If absent, only one can be chosen. */
  picked?: string[] | null;
}

/** A question of the server's. It stays open while the user reads what it is about. */
export async function choose({ title, prompt, choices, picked }: Question): Promise<string[]> {
  const rows = choices.map((value) => ({
    label: plain(value),
    value,
    picked: picked?.includes(value),
  }));
  const options = { title, placeHolder: prompt, ignoreFocusOut: true };
  return picked ? pickMany(rows, options) : [await pick(rows, options)];
}

/** A stray Enter must not start a paid run, so an empty answer is refused unless `optional`. */
export async function input(options: InputBoxOptions & { optional?: boolean }): Promise<string> {
  const { optional, prompt, validateInput } = options;
  const answer = await window.showInputBox({
    ignoreFocusOut: true,
    ...options,
    prompt: prompt && plain(prompt),
    validateInput: (typed) =>
      optional || typed.trim() ? validateInput?.(typed) : "Type something, or press Escape.",
  });
  return answered(answer);
}

export async function confirm(question: string, button: string): Promise<void> {
  answered(await window.showWarningMessage(question, { modal: true }, button));
}

function answered<T>(answer: T | undefined): T {
  if (answer === undefined) {
    throw new CancellationError();
  }
  return answer;
}

/** The code that the user is at, even while the run view or the log has the focus. */
function codeEditor(): TextEditor | undefined {
  return [window.activeTextEditor, ...window.visibleTextEditors].find((editor) =>
    ["file", "untitled"].includes(editor?.document.uri.scheme ?? ""),
  );
}

/** The current document, if there is one. It tells the server which folder is meant. */
export function here(): { uri?: string } {
  return { uri: codeEditor()?.document.uri.toString() };
}

/** The current selection. An empty one stands for its whole document. */
export function selection(): { uri?: string; range?: Range } {
  const selected = codeEditor()?.selection;
  const range = selected && {
    start: { line: selected.start.line, character: selected.start.character },
    end: { line: selected.end.line, character: selected.end.character },
  };
  return { ...here(), range };
}

/** The file that a menu was opened on, or else the current one. */
export function file(clicked?: unknown): { uri: string } {
  const uri = clicked instanceof Uri ? clicked.toString() : here().uri;
  if (!uri) {
    throw new Error("No file is open. Open the one that you mean.");
  }
  return { uri };
}
