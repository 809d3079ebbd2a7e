// Installing the server with uv, from a source that the user names.

import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute } from "node:path";
import { pathToFileURL } from "node:url";
import { ProgressLocation, Uri, window } from "vscode";
import { expandHome, locate } from "./locate.ts";
import { FixableError, tell } from "./notices.ts";
import { input, pickMany } from "./prompts.ts";
import type { Server } from "./server.ts";

const UV_HELP = "https://docs.astral.sh/uv/getting-started/installation/";

const EXTRAS = [
  { label: "hub", description: "Rooms between machines", picked: true, value: ["hub"] },
  {
    label: "crew",
    description: "Agents that work in the background",
    picked: true,
    value: ["crew"],
  },
  { label: "telegram", description: "A crew on Telegram", value: ["crew", "telegram"] },
  { label: "memory", description: "A crew that recalls by meaning", value: ["crew", "memory"] },
];

/** Turn a typed URL or path into a URL for uv. A name is refused: `parley` on PyPI is not ours. */
function sourceUrl(typed: string): string | undefined {
  const source = expandHome(typed.trim().replace(/^"(.*)"$/, "$1"));
  if (/^(git\+(https|ssh|file):\/\/\S+|https:\/\/\S+\.(whl|tar\.gz))$/.test(source)) {
    return source;
  }
  if (/^(https|ssh):\/\/\S+$/.test(source)) {
    return `git+${source}`;
  }
  return isAbsolute(source) && existsSync(source) ? pathToFileURL(source).href : undefined;
}

export async function install(server: Server): Promise<void> {
  const uv = locate("uv");
  if (!uv) {
    throw new FixableError("Installing Parley's server needs uv, which was not found.", {
      "Get uv": ["vscode.open", Uri.parse(UV_HELP)],
    });
  }
  const source = await input({
    title: "Install Parley's Server",
    prompt: "Where is Parley's source? uv installs it from there.",
    placeHolder: "A git URL, or the full path of a checkout or a wheel",
    validateInput: (typed) =>
      sourceUrl(typed) ? undefined : "Give a git URL, or a full path that exists, not a name.",
  });
  const chosen = await pickMany(EXTRAS, { title: "Which extras?", ignoreFocusOut: true });
  const extras = [...new Set(chosen.flat())].join(",");
  const requirement = `parley-lsp${extras && `[${extras}]`} @ ${sourceUrl(source)}`;
  await server.stop(); // Windows cannot replace a program that is running
  try {
    await runUv(uv, ["tool", "install", "--reinstall", requirement], server);
  } catch (error) {
    await server.restart().catch(() => {}); // the old one, if there is one
    throw error;
  }
  await server.restart();
  tell("info", "Parley's server is installed.");
}

async function runUv(uv: string, args: string[], server: Server): Promise<void> {
  await window.withProgress(
    { location: ProgressLocation.Notification, title: "Installing Parley's server" },
    () =>
      new Promise<void>((resolve, reject) => {
        const failure = new FixableError("uv could not install Parley's server.", {
          "Show Log": ["parley.ui.log"],
        });
        const child = execFile(uv, args, { cwd: homedir() }, (error) =>
          error ? reject(failure) : resolve(),
        );
        child.stdin?.end();
        child.stderr?.on("data", (text: string) => server.log.info(text.trimEnd()));
      }),
  );
}
