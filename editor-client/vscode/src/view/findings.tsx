// The outcome of a review.

import type { Action, Finding, ReviewResult, RunView } from "../protocol.ts";
import { CodeBlock, FileLink, Icon } from "./components.tsx";
import { votes } from "./format.ts";
import { request } from "./host.ts";
import { Markdown } from "./markdown.tsx";

type Review = { result: ReviewResult } & Pick<RunView, "outdated" | "actions">;

const LABELS: Partial<Record<Finding["status"], string>> = {
  still_open: "still open",
  changed: "changed, not re-checked",
};

export function Findings({ result, outdated, actions }: Review) {
  const { findings, fixed, dismissed, reviewed, skipped } = result;
  const current = findings.filter(
    ({ id, status }) => status === "changed" || !outdated.includes(id),
  );
  const closed = findings.filter((finding) => !current.includes(finding));
  const cards = (list: Finding[]) =>
    list.map((f) => (
      <Card key={f.id} finding={f} actions={actions[f.id] ?? []} open={list === current} />
    ));
  const files = (list: { path: string; remark: string }[]) =>
    list.map(({ path, remark }) => (
      <p key={path}>
        <FileLink path={path} /> <span class="quiet">{remark}</span>
      </p>
    ));
  const sections = {
    Outdated: cards(closed.filter(({ status }) => status !== "fixed")),
    Fixed: cards([...closed.filter(({ status }) => status === "fixed"), ...fixed]),
    Dismissed: cards(dismissed),
    Reviewed: files(
      reviewed.map(({ path, lines, by }) => ({
        path,
        remark: `lines ${lines.map((range) => range.join("-")).join(", ")}, by ${by.join(", ")}`,
      })),
    ),
    Skipped: files(skipped.map(({ path, reason }) => ({ path, remark: reason }))),
  };
  return (
    <>
      {current.length > 0 && <h2>Findings</h2>}
      {cards(current)}
      {result.closing_words.length > 0 && <h2>What the reviewers said</h2>}
      {result.closing_words.map(({ reviewer, text }) => (
        <p class="closing" key={reviewer + text}>
          <strong>{reviewer}:</strong> {text}
        </p>
      ))}
      {Object.entries(sections)
        .filter(([, items]) => items.length)
        .map(([title, items]) => (
          <details class="fold" key={title}>
            <summary>
              {title} <span class="badge">{items.length}</span>
            </summary>
            {items}
          </details>
        ))}
    </>
  );
}

function Card({ finding, actions, open }: { finding: Finding; actions: Action[]; open: boolean }) {
  const { id, path, start_line, end_line, severity, status, sources, quote, replacement } = finding;
  const others = finding.opinions.filter((each) => each.path || each.message !== finding.message);
  const prefixLines = (mark: string, code: string) => code.replace(/^/gm, `${mark} `);
  return (
    <article class="card">
      <header>
        <Icon name={severity} label={severity} />
        {path && <FileLink path={path} line={start_line} endLine={end_line} />}
        {start_line === null && <span class="quiet">unplaced</span>}
        {open && status === "new" && <span class="badge new">new</span>}
        {open && LABELS[status] && <span class="quiet">{LABELS[status]}</span>}
        {finding.proof?.status === "proved" && <span class="badge strong">proved</span>}
        {finding.preexisting && <span class="quiet">older than the change</span>}
        <span class="votes">
          {sources.join(", ")}
          <span class={`badge ${finding.vendors > 1 ? "strong" : ""}`}>{votes(finding)}</span>
        </span>
      </header>
      <Markdown text={finding.message} />
      {finding.refuted && (
        <Markdown text={`**Refuted by ${finding.verifier}:** ${finding.refuted}`} />
      )}
      {finding.proof && (
        <p class="quiet">
          Proof ({finding.proof.status.replace("_", " ")}): {finding.proof.reason}
        </p>
      )}
      {finding.dismissal && <p class="quiet">Dismissed: {finding.dismissal}</p>}
      {replacement === null ? (
        quote && <CodeBlock code={quote} />
      ) : (
        <CodeBlock
          code={`${prefixLines("-", quote ?? "")}\n${prefixLines("+", replacement)}`}
          language="diff"
        />
      )}
      {others.length > 0 && (
        <details class="fold" open={others.some((each) => each.path)}>
          <summary>In other words</summary>
          {others.map(({ reviewer, message, path, line }) => (
            <div class="opinion" key={reviewer + message}>
              <strong>{reviewer}</strong> {path && <FileLink path={path} line={line} />}
              <Markdown text={message} />
            </div>
          ))}
        </details>
      )}
      {actions.length > 0 && (
        <p class="actions">
          {actions.map(({ title }) => (
            <button
              type="button"
              class="link"
              key={title}
              onClick={() => request({ type: "choose", finding: id, title })}
            >
              {title}
            </button>
          ))}
        </p>
      )}
    </article>
  );
}
