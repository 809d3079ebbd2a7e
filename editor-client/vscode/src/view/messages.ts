// What the extension and the run view's page say to each other.

import type { Commands, RunView } from "../protocol.ts";

/** A run as its events tell it, which is ahead of the last `RunView`. */
export interface Live {
  result: RunView["result"];
  progress: string;
  summary: string;
  /** For each attempt: when it began, and the tool that it is using. */
  activity: { since: number; tool?: string }[];
}

export interface Shown {
  view?: RunView;
  live?: Live;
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

export interface Place {
  path: string;
  line?: number | null;
  endLine?: number | null;
}

export type Request =
  | { type: "ready" }
  | ({ type: "open" } & Place)
  | { type: "diff"; target: string; path: string }
  | { type: "choose"; finding: string; title: string }
  | { type: "act"; command: Action; args: Commands[Action]["arguments"] };
