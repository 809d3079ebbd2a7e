// Finding the programs that the extension starts. None is ever taken from the workspace.

import { accessSync, constants, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";

export function expandHome(path: string): string {
  return path.replace(/^~(?=$|[\\/])/, () => homedir());
}

/** Find the full path of `program`, which is a bare name or a path. */
export function locate(program: string): string | undefined {
  const file = process.platform === "win32" ? program.replace(/(\.exe)?$/i, ".exe") : program;
  const candidates = /[\\/]/.test(file)
    ? [expandHome(file)]
    : folders().map((folder) => join(folder, file));
  return candidates.filter(isAbsolute).find(isProgram);
}

/** PATH, then uv's usual folders, which PATH can lack in an editor started from a desktop. */
function folders(): string[] {
  const { PATH = "", UV_TOOL_BIN_DIR, XDG_BIN_HOME, XDG_DATA_HOME } = process.env;
  return [
    ...PATH.split(delimiter),
    UV_TOOL_BIN_DIR,
    XDG_BIN_HOME,
    XDG_DATA_HOME && join(XDG_DATA_HOME, "..", "bin"),
    join(homedir(), ".local", "bin"),
    "/opt/homebrew/bin",
  ].filter((folder): folder is string => Boolean(folder));
}

function isProgram(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}
