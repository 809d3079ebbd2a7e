// Each agent's reply, side by side, as it is written.

import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Attempt, ConverseResult, DebateResult, RunView, Usage } from "../protocol.ts";
import { Icon, Message, StatusIcon } from "./components.tsx";
import { formatDuration } from "./format.ts";
import { Markdown } from "./markdown.tsx";
import type { LiveRun } from "./messages.ts";

/** An agent's attempt, or something that the user said. */
type ReplyData = Pick<Attempt, "target" | "status" | "text"> &
  Partial<Pick<Attempt, "role" | "error" | "seconds" | "usage">> & {
    activity?: LiveRun["activity"][number];
  };

const ROLES = {
  debate: { a: "proposer", b: "critic" },
  converse: { a: "speaker", b: "speaker" },
} as const;

export function Replies({ result, live }: { result: RunView["result"]; live?: LiveRun }) {
  const latest = live?.result ?? result;
  const attempts = latest.attempts.map((attempt, n) => ({
    ...attempt,
    activity: live?.activity[n],
  }));
  const pending = "pending" in result ? result.pending : [];
  const all = "turns" in latest ? transcript(latest, attempts, pending) : attempts;
  const answersInJson = ["review", "prove", "fix"].includes(result.kind);
  return (
    <section class="replies" aria-label="Replies">
      {all.length > 0 && <h2>{result.kind === "review" ? "Reviewers" : "Replies"}</h2>}
      {all.map((reply, index) => (
        <Reply key={index} reply={reply} raw={answersInJson && reply.role !== "fixer"} />
      ))}
    </section>
  );
}

/** Pair turns with attempts, from the end: a resumed run's earlier turns have no attempt. */
function transcript(
  { kind, turns }: DebateResult | ConverseResult,
  attempts: ReplyData[],
  pending: string[],
): ReplyData[] {
  const roles = ROLES[kind];
  const finished = attempts.filter(({ status }) => status === "complete");
  const completeReply = (target: string, text: string): ReplyData => ({
    target,
    text,
    status: "complete",
  });
  const past = turns
    .toReversed()
    .map(({ side, speaker, text }) =>
      side === "human"
        ? completeReply("You", text)
        : { ...finished.pop(), ...completeReply(speaker, text), role: roles[side] },
    );
  return [
    ...past.reverse(),
    ...attempts.filter(({ status }) => status !== "complete"),
    ...pending.map((text) => completeReply("You", text)),
  ];
}

/** A `raw` reply is data for Parley rather than prose. */
function Reply({ reply, raw }: { reply: ReplyData; raw: boolean }) {
  const { activity, role, seconds } = reply;
  const inOutcome = raw || (role === "judge" && reply.status === "complete");
  const open = reply.status === "failed" || !inOutcome;
  const running = reply.status === "running";
  const panelist = role === "panelist";
  const scroller = useFollowEnd<HTMLDivElement>(running);
  const stopped = !running && reply.status !== "complete" && reply.status;
  return (
    <details class={`reply ${reply.status} ${panelist ? "" : "wide"}`} open={open}>
      <summary>
        <StatusIcon status={reply.status} />
        <strong>{reply.target}</strong>
        {role && !panelist && <span class="badge">{role}</span>}
        <span class="cost">
          {stopped && `${stopped} · `}
          {running
            ? activity && <Clock since={activity.since} />
            : seconds !== undefined && formatDuration(seconds)}
        </span>
        <Icon name="chevron-down" />
        {reply.usage && <span class="aside">{describeUsage(reply.usage)}</span>}
        {running && activity?.tool && <span class="aside">{activity.tool}</span>}
      </summary>
      <div class="body" {...scroller}>
        {reply.error && <Message text={reply.error} />}
        {raw ? (
          reply.text && (
            <details class="fold" open={reply.status !== "failed"}>
              <summary>Its reply, as written</summary>
              <pre>{reply.text}</pre>
            </details>
          )
        ) : (
          <Markdown
            text={
              role === "proposer" || role === "critic" ? withMoveLabels(reply.text) : reply.text
            }
          />
        )}
        {!reply.text && !reply.error && <p class="quiet">{running ? "Working…" : "No reply."}</p>}
      </div>
    </details>
  );
}

/** A debater's text, with the tags that mark its moves as labels. */
function withMoveLabels(text: string): string {
  const labels: Record<string, string> = {
    propose_plan: "Plan",
    critique: "Critique",
    respond: "Reply",
    agree: "Agree",
  };
  const tags = /<(\/?)(propose_plan|critique|respond|agree)(?: [^<>\n]{0,30})?\/?>/g;
  return text.replace(tags, (_, closing, tag) => (closing ? "\n\n" : `\n\n**${labels[tag]}:**\n`));
}

/** Keep the end of a growing text in sight, unless the reader has scrolled away from it. */
export function useFollowEnd<Box extends HTMLElement>(growing: boolean) {
  const ref = useRef<Box>(null);
  const height = useRef(0);
  useLayoutEffect(() => {
    const box = ref.current;
    if (box && growing && box.scrollTop + box.clientHeight >= height.current - 8) {
      box.scrollTop = box.scrollHeight;
    }
    height.current = box?.scrollHeight ?? 0;
  });
  return { ref, tabIndex: 0 };
}

function Clock({ since }: { since: number }) {
  const [now, setNow] = useState(Date.now());
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return <>{formatDuration(Math.max(0, Math.round((now - since) / 1000)))}</>;
}

function describeUsage({ input_tokens, output_tokens, cost_usd }: Usage): string {
  const { format } = new Intl.NumberFormat("en", { notation: "compact" });
  const cost = cost_usd ? ` · ${cost_usd < 0.001 ? "<$0.001" : `$${cost_usd.toFixed(3)}`}` : "";
  return `${format(input_tokens)} tokens in, ${format(output_tokens)} out${cost}`;
}
