// Write the protocol's types from the server's models, and the manifest's commands and menus
// from src/commands.ts. With --check, write nothing and fail if either is stale.

import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { compile } from "json-schema-to-typescript";
import { COMMANDS, PREFIX } from "../src/commands.ts";

function protocol(): Promise<string> {
  const script = ["run", "--quiet", "python", "scripts/protocol_schema.py"];
  const schema = JSON.parse(execFileSync("uv", script, { cwd: "../..", encoding: "utf8" }));
  return compile(schema, "Protocol", {
    bannerComment: "// Generated from the server's models by `npm run generate`. Do not edit.",
  });
}

function manifest(): string {
  const menus: Record<string, object[]> = {
    "editor/context": [{ submenu: "parley.menu", group: "1_modification@100" }],
  };
  const commands = Object.entries(COMMANDS).map(([name, entry], order) => {
    const command = PREFIX + name;
    for (const { menu, group, when } of entry.places ?? []) {
      menus[menu] = [...(menus[menu] ?? []), { command, group: `${group}@${order}`, when }];
    }
    if (entry.when) {
      menus.commandPalette = [...(menus.commandPalette ?? []), { command, when: entry.when }];
    }
    const icon = entry.icon && `$(${entry.icon})`;
    return { command, category: "Parley", title: entry.title, icon };
  });
  const extension = JSON.parse(readFileSync("package.json", "utf8"));
  Object.assign(extension.contributes, { commands, menus });
  return `${JSON.stringify(extension, null, 2)}\n`;
}

const generated = { "src/protocol.ts": await protocol(), "package.json": manifest() };
for (const [file, text] of Object.entries(generated)) {
  if (!process.argv.includes("--check")) {
    writeFileSync(file, text);
  } else if (!existsSync(file) || readFileSync(file, "utf8").replaceAll("\r\n", "\n") !== text) {
    console.error(`${file} is stale. Run \`npm run generate\`.`);
    process.exitCode = 1;
  }
}
