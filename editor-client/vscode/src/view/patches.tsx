// The patches of a fix, or of a comparison in which each target edited a worktree of its own.

import type { CompareResult, FixResult } from "../protocol.ts";
import { act } from "./host.ts";
import { Markdown } from "./markdown.tsx";
import { CodeBlock, Icon } from "./parts.tsx";

export function Patches({ result }: { result: CompareResult | FixResult }) {
  const { run, status, patches } = result;
  const chosen = result.kind === "compare" ? result.recommendation : null;
  return (
    <div class="patches">
      {patches.map(({ target, diff, check }) => (
        <article class="card" key={target}>
          <header>
            <strong>{target}</strong>
            {chosen?.target === target && <span class="badge">Recommended</span>}
            <button
              type="button"
              disabled={!diff || status === "running"}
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
          {diff ? <CodeBlock code={diff} language="diff" /> : <p class="quiet">No changes.</p>}
        </article>
      ))}
    </div>
  );
}
