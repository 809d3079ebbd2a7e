// Small pieces that every part of the page uses.

import { type ComponentChildren, createContext } from "preact";
import { useContext, useState } from "preact/hooks";
import type { RunSummary } from "../protocol.ts";
import { STATUS_ICONS } from "./format.ts";
import { request } from "./host.ts";
import type { Place } from "./messages.ts";

/** The paths that the server found in the project. Only these become links. */
export const Files = createContext<string[]>([]);

export function Icon({ name, label }: { name: string; label?: string }) {
  const classes = `codicon codicon-${name}`;
  return <span class={classes} role="img" aria-label={label} aria-hidden={!label} title={label} />;
}

export function StatusIcon({ status }: { status: RunSummary["status"] }) {
  return <Icon name={STATUS_ICONS[status]} label={status} />;
}

/** One of the server's messages, in which only `commands` are marked up. */
export function Message({ text }: { text: string }) {
  const parts = text
    .split(/`([^`]+)`/)
    .map((part, n) => (n % 2 ? <code key={n}>{part}</code> : part));
  return <p class="message">{parts}</p>;
}

export function FileLink({ children, ...place }: Place & { children?: ComponentChildren }) {
  const { path, line, endLine } = place;
  const lines = line ? `:${line}${endLine && endLine !== line ? `-${endLine}` : ""}` : "";
  const label = children ?? path + lines;
  if (!useContext(Files).includes(path)) {
    return <span>{label}</span>;
  }
  const open = () => request({ type: "open", ...place });
  return (
    <button type="button" class="link" title={`Open ${path}${lines}`} onClick={open}>
      {label}
    </button>
  );
}

const DIFF_CLASSES: Record<string, string> = { "+": "added", "-": "removed" };

/** Whether line `n` is a diff's header. A removed `-- comment` looks like one, but has no `+++`. */
function isHeader(lines: string[], n: number): boolean {
  const namesAt = (first: number) =>
    first >= 0 && /^--- .*\n\+\+\+ .*\n@@/s.test(lines.slice(first, first + 3).join("\n"));
  return /^(diff |index |@@)/.test(lines[n] ?? "") || namesAt(n) || namesAt(n - 1);
}

export function CodeBlock({ code, language }: { code: string; language?: string }) {
  const [copied, setCopied] = useState(false);
  const copy = () => navigator.clipboard.writeText(code).then(() => setCopied(true));
  const changed = (line: string, n: number, lines: string[]) => (
    <span class={isHeader(lines, n) ? "quiet" : DIFF_CLASSES[line.charAt(0)]}>{`${line}\n`}</span>
  );
  const text = code.replace(/\n$/, "");
  return (
    <div class="code">
      <pre>{language === "diff" ? text.split("\n").map(changed) : text}</pre>
      <button type="button" class="tool" onClick={copy} onBlur={() => setCopied(false)}>
        <Icon name={copied ? "check" : "copy"} label={copied ? "Copied" : "Copy"} />
      </button>
    </div>
  );
}
