// The outcome of a comparison in which each target edited a worktree of its own.

import type { CompareResult } from "../protocol.ts";
import { act } from "./host.ts";
import { CodeBlock, Icon } from "./parts.tsx";

export function Patches({ result: { run, status, patches } }: { result: CompareResult }) {
  return (
    <div class="patches">
      {patches.map(({ target, diff, check }) => (
        <article class="card" key={target}>
          <header>
            <strong>{target}</strong>
            <button
              type="button"
              disabled={!diff || status === "running"}
              aria-label={`Apply the patch of ${target}`}
              onClick={() => act("parley.apply", { run, target })}
            >
              Apply
            </button>
          </header>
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
