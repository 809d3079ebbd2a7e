// The patches of a fix, or of a comparison in which each target edited a worktree of its own.

import type { ChangedFile, CompareResult, FixResult } from "../protocol.ts";
import { CodeBlock, Icon } from "./components.tsx";
import { act, request } from "./host.ts";
import { Markdown } from "./markdown.tsx";

export function Patches({
  result,
  applied,
}: {
  result: CompareResult | FixResult;
  applied: string[];
}) {
  const { run, status, patches } = result;
  const chosen = result.kind === "compare" ? result.recommendation : null;
  return (
    <div class="patches">
      {patches.map(({ target, files, check }) => (
        <article class="card" key={target}>
          <header>
            <strong>{target}</strong>
            {chosen?.target === target && <span class="badge">Recommended</span>}
            {applied.includes(target) && <span class="badge">Applied</span>}
            <button
              type="button"
              disabled={!files.length || status === "running"}
              aria-label={`Apply the patch of ${target}`}
              onClick={() => act("parley.apply", { run, target })}
            >
              Apply
            </button>
          </header>
          {chosen?.target === target && <Markdown text={chosen.reason} />}
          {check && (
            <details class="fold">
              <summary>
                <Icon name={check.status === "passed" ? "pass" : "error"} /> The check{" "}
                {check.status.replace("_", " ")}
              </summary>
              <CodeBlock code={check.output} />
            </details>
          )}
          {files.length ? (
            <ul>
              {files.map((file) => (
                <File key={file.path} target={target} file={file} />
              ))}
            </ul>
          ) : (
            <p class="quiet">No changes.</p>
          )}
        </article>
      ))}
    </div>
  );
}

function File({ target, file }: { target: string; file: ChangedFile }) {
  const { path, lines, renamed_from } = file;
  const open = () => request({ type: "diff", target, path });
  return (
    <li>
      {lines ? (
        <button type="button" class="link" title={`Show the changes to ${path}`} onClick={open}>
          {path}
        </button>
      ) : (
        path
      )}{" "}
      <span class="quiet">
        {lines ? `+${lines[0]} -${lines[1]}` : "binary"}
        {renamed_from && `, was ${renamed_from}`}
      </span>
    </li>
  );
}
