// What the extension and the run view's page say to each other.

import type { Commands, RunView } from "../protocol.ts";

/** A run in progress, built from its events. It is newer than the last `RunView`. */
export interface LiveRun {
  result: RunView["result"];
  progress: string;
  summary: string;
  /** For each attempt: when it began, and the tool that it is using. */
  activity: { since: number; tool?: string }[];
}

/** The message that tells the page what to draw. */
export interface PageState {
  view?: RunView;
  live?: LiveRun;
  problem?: string;
}

/** The server commands that the page may call, besides those that a finding offers. */
export const ACTIONS = [
  "parley.cancel",
  "parley.followUp",
  "parley.retry",
  "parley.steer",
  "parley.debate.resume",
  "parley.apply",
] as const;
export type Action = (typeof ACTIONS)[number];

/** A file in the project, or some lines of it. */
export interface Place {
  path: string;
  line?: number | null;
  endLine?: number | null;
}

/** A message from the page to the extension. */
export type Request =
  | { type: "ready" }
  | ({ type: "open" } & Place)
  | { type: "diff"; target: string; path: string }
  | { type: "choose"; finding: string; title: string }
  | { type: "act"; command: Action; args: Commands[Action]["arguments"] };
