// Wording that the page, the status bar and the pickers share.

import type { Finding, RunSummary } from "../protocol.ts";

export const STATUS_ICONS: Record<RunSummary["status"], string> = {
  running: "loading",
  complete: "pass",
  partial: "warning",
  failed: "error",
  cancelled: "circle-slash",
  interrupted: "debug-disconnect",
};

export function capitalized(word: string): string {
  return word.charAt(0).toUpperCase() + word.slice(1);
}

export function formatDuration(seconds: number): string {
  const whole = Math.round(seconds);
  return whole < 60
    ? `${Number(seconds.toFixed(1))} s`
    : `${Math.floor(whole / 60)} min ${whole % 60} s`;
}

export function formatTime(unixTime: number): string {
  const style = { dateStyle: "medium", timeStyle: "short" } as const;
  return new Date(unixTime * 1000).toLocaleString(undefined, style);
}

export function describeRun({ kind, status, started }: RunSummary): string {
  const facts = [capitalized(kind), status !== "complete" && status, formatTime(started)];
  return facts.filter(Boolean).join(" · ");
}

export function votes({ votes, vendors }: Finding): string {
  const count = (number: number, noun: string) => `${number} ${noun}${number === 1 ? "" : "s"}`;
  return count(votes, "vote") + (vendors < votes ? `, ${count(vendors, "vendor")}` : "");
}
