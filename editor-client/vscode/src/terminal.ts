// An agent's own session, in a terminal. No shell reads its arguments.

import { window } from "vscode";
import type { Resumption } from "./protocol.ts";

type Place = Pick<Resumption, "cwd" | "env">;

// VS Code closes a terminal when its program ends, and with it a last word such as "please log in".
const STAY_OPEN = `trap : INT; began=$(date +%s); "$@"
if [ $? != 0 ] || [ $(($(date +%s) - began)) -lt 10 ]; then
  printf '\\nThe agent has ended. Press Enter to close this terminal.'; read -r _
fi`;

export function openTerminal(name: string, argv: string[], { cwd, env }: Place): void {
  const wrapper = process.platform === "win32" ? [] : ["/bin/sh", "-c", STAY_OPEN, "parley"];
  const [shellPath, ...shellArgs] = [...wrapper, ...argv];
  const options = { name: `Parley: ${name}`, shellPath, shellArgs, cwd, env, isTransient: true };
  // Into a terminal that is not born hidden, the Python extension types `source .../activate`.
  window.createTerminal({ ...options, hideFromUser: true }).show();
}
