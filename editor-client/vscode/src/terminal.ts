// An agent's own session, in a terminal. The program is its shell, so no shell reads its arguments.

import { window } from "vscode";
import type { Resumption } from "./protocol.ts";

type Place = Pick<Resumption, "cwd" | "env">;

export function openTerminal(name: string, argv: string[], { cwd, env }: Place): void {
  const [shellPath, ...shellArgs] = argv;
  const options = { name: `Parley: ${name}`, shellPath, shellArgs, cwd, env, isTransient: true };
  // Into a terminal that is not born hidden, the Python extension types `source .../activate`.
  window.createTerminal({ ...options, hideFromUser: true }).show();
}
