// The outcome of a review.

import type { Finding, ReviewResult, RunView } from "../protocol.ts";
import { act } from "./host.ts";
import { Markdown } from "./markdown.tsx";
import { CodeBlock, FileLink, Icon } from "./parts.tsx";

interface Review {
  result: ReviewResult;
  uris: RunView["files"];
  outdated: RunView["outdated"];
}

export function Findings({ result, uris, outdated }: Review) {
  const { findings, fixed, dismissed, reviewed, skipped } = result;
  const standing = findings.filter(
    ({ id, status }) => status === "changed" || !outdated.includes(id),
  );
  const closed = findings.filter((finding) => !standing.includes(finding));
  const cards = (list: Finding[]) =>
    list.map((f) => (
      <Card key={f.id} finding={f} uri={uris[f.path ?? ""]} open={list === standing} />
    ));
  const files = (list: { path: string; remark: string }[]) =>
    list.map(({ path, remark }) => (
      <p key={path}>
        <FileLink path={path} /> <span class="quiet">{remark}</span>
      </p>
    ));
  const folds = {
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
      {standing.length > 0 && <h2>Findings</h2>}
      {cards(standing)}
      {result.closing_words.map(({ reviewer, text }) => (
        <p class="quiet" key={reviewer + text}>
          {reviewer}: {text}
        </p>
      ))}
      {Object.entries(folds)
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

function Card({ finding, uri, open }: { finding: Finding; uri?: string; open: boolean }) {
  const { path, start_line, end_line, severity, votes, sources, quote, replacement } = finding;
  const { vendors } = finding;
  const others = finding.opinions.filter(({ message }) => message !== finding.message);
  const marked = (mark: string, code: string) => code.replace(/^/gm, `${mark} `);
  const apply = () => act("parley.applyFix", { uri, finding: finding.id });
  const markFixed = () => act("parley.markFixed", { uri, finding: finding.id });
  const actions = {
    ...(finding.status === "changed" && { "Mark as fixed": markFixed }),
    ...(replacement !== null && start_line !== null && { "Apply the fix": apply }),
    "Ask the panel": () => act("parley.askAbout", { uri, finding: finding.id }),
    "Fix with…": () => act("parley.fixWith", { uri, findings: [finding.id] }),
    Dismiss: () => act("parley.dismiss", { uri, finding: finding.id }),
  };
  return (
    <article class="card">
      <header>
        <Icon name={severity} label={severity} />
        {path && <FileLink path={path} line={start_line} endLine={end_line} />}
        {start_line === null && <span class="quiet">unplaced</span>}
        {open && finding.status === "still_open" && <span class="quiet">still open</span>}
        {finding.status === "changed" && <span class="quiet">changed, not re-checked</span>}
        {finding.preexisting && <span class="quiet">older than the change</span>}
        <span class="votes">
          {sources.join(", ")}
          <span class={`badge ${vendors > 1 ? "strong" : ""}`}>
            {votes} {votes === 1 ? "vote" : "votes"}
            {vendors < votes && `, ${vendors} ${vendors === 1 ? "vendor" : "vendors"}`}
          </span>
        </span>
      </header>
      <Markdown text={finding.message} />
      {finding.refuted && (
        <Markdown text={`**Refuted by ${finding.verifier}:** ${finding.refuted}`} />
      )}
      {finding.dismissal && <p class="quiet">Dismissed: {finding.dismissal}</p>}
      {replacement === null ? (
        quote && <CodeBlock code={quote} />
      ) : (
        <CodeBlock
          code={`${marked("-", quote ?? "")}\n${marked("+", replacement)}`}
          language="diff"
        />
      )}
      {others.length > 0 && (
        <details class="fold">
          <summary>In other words</summary>
          {others.map(({ reviewer, message }) => (
            <Markdown key={reviewer + message} text={`**${reviewer}:** ${message}`} />
          ))}
        </details>
      )}
      {open && (
        <p class="actions">
          {Object.entries(actions).map(([label, action]) => (
            <button type="button" class="link" key={label} onClick={action}>
              {label}
            </button>
          ))}
        </p>
      )}
    </article>
  );
}
