// Bundle the extension and pack it into the repository's dist/, at the server's version.

import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createVSIX } from "@vscode/vsce";
import { type BuildOptions, build } from "esbuild";
import { parse } from "smol-toml";

const ROOT = "../..";

/** Returns the files that went into the bundle. */
async function bundle(options: BuildOptions): Promise<string[]> {
  const built = await build({ ...options, bundle: true, minify: true, metafile: true });
  return Object.keys(built.metafile.inputs);
}

function licenses(files: string[]): string {
  const packages = files.flatMap((file) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []);
  const notices = [...new Set(packages)].sort().flatMap((folder) =>
    readdirSync(folder)
      .filter((file) => /^licen[sc]e/i.test(file))
      .map((file) => {
        const name = folder.split("node_modules/").at(-1);
        return `${name}\n\n${readFileSync(`${folder}/${file}`, "utf8")}`;
      }),
  );
  return [readFileSync(`${ROOT}/LICENSE`, "utf8"), ...notices].join(`\n${"-".repeat(80)}\n`);
}

rmSync("dist", { recursive: true, force: true });
const bundled = await Promise.all([
  bundle({
    entryPoints: ["src/extension.ts"],
    outfile: "dist/extension.cjs",
    platform: "node",
    target: "node20",
    external: ["vscode"],
    keepNames: true,
  }),
  bundle({
    entryPoints: { view: "src/view/main.tsx", style: "src/view/style.css" },
    outdir: "dist",
    target: "chrome122",
    loader: { ".ttf": "file" },
  }),
]);
writeFileSync("dist/licenses.txt", licenses(bundled.flat()));

const { project } = parse(readFileSync(`${ROOT}/pyproject.toml`, "utf8"));
const { version } = project as { version: string };
mkdirSync(`${ROOT}/dist`, { recursive: true });
await createVSIX({
  packagePath: `${ROOT}/dist/parley-${version}.vsix`,
  version,
  updatePackageJson: false,
  dependencies: false,
  allowMissingRepository: true,
  skipLicense: true,
});
