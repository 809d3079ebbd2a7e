// The page's link to the extension.

import type { Commands } from "../protocol.ts";
import type { Action, Request } from "./messages.ts";

/** What VS Code keeps of the page, through a restart too. */
interface Kept {
  run?: string;
  draft?: string;
}

const vscode = acquireVsCodeApi<Kept>();

export function request(message: Request): void {
  vscode.postMessage(message);
}

export function act<A extends Action>(command: A, args: Commands[A]["arguments"]): void {
  request({ type: "act", command, args });
}

export function remembered(): Kept {
  return vscode.getState() ?? {};
}

export function remember(change: Kept): void {
  vscode.setState({ ...remembered(), ...change });
}
