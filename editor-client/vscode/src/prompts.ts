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
import type { Range } from "./protocol.ts";

export interface Choice<T> extends QuickPickItem {
  value: T;
}

export function heading(label: string): QuickPickItem {
  return { label, kind: QuickPickItemKind.Separator };
}

/** `text` for a row of a list, where `$(name)` would otherwise become an icon. */
export function plain(text: string): string {
  return text.replace(/\$\([\w~-]+\)/g, "\\$&");
}

export async function pick<T>(choices: Choice<T>[], options: QuickPickOptions): Promise<T> {
  const searched = { matchOnDescription: true, ...options };
  return answered(await window.showQuickPick(choices, searched)).value;
}

export async function input(options: InputBoxOptions): Promise<string> {
  return answered(await window.showInputBox({ ignoreFocusOut: true, ...options }));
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
