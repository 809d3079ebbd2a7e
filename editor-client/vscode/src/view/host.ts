// The page's link to the extension.

import type { Commands } from "../protocol.ts";
import type { Action, Request } from "./messages.ts";

/** The state that VS Code saves for the page. It survives a restart. */
interface SavedState {
  run?: string;
  draft?: string;
}

const vscode = acquireVsCodeApi<SavedState>();

export function request(message: Request): void {
  vscode.postMessage(message);
}

export function act<A extends Action>(command: A, args: Commands[A]["arguments"]): void {
  request({ type: "act", command, args });
}

export function savedState(): SavedState {
  return vscode.getState() ?? {};
}

export function saveState(change: SavedState): void {
  vscode.setState({ ...savedState(), ...change });
}
