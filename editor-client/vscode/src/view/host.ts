// The page's link to the extension.

import type { Commands } from "../protocol.ts";
import type { Action, Request } from "./messages.ts";

const vscode = acquireVsCodeApi<{ run: string }>();

export function request(message: Request): void {
  vscode.postMessage(message);
}

export function act<A extends Action>(command: A, args: Commands[A]["arguments"]): void {
  request({ type: "act", command, args });
}

/** Have VS Code reopen this run after a restart. */
export function remember(run: string): void {
  vscode.setState({ run });
}
