// An agent's own session, in a terminal. No shell reads its arguments.

import { window } from "vscode";
import type { Resumption } from "./protocol.ts";
import { serverProgram } from "./server.ts";

type Place = Pick<Resumption, "cwd" | "env">;

export function openTerminal(name: string, argv: string[], { cwd, env }: Place): void {
  const terminal = window.createTerminal({
    name: `Parley: ${name}`,
    // VS Code closes a terminal when its program ends, which would hide a "please log in".
    shellPath: serverProgram(),
    shellArgs: ["keep-open", "--", ...argv],
    cwd,
    env,
    isTransient: true,
    // The Python extension types `source .../activate` into a terminal that starts visible.
    hideFromUser: true,
  });
  terminal.show();
}
