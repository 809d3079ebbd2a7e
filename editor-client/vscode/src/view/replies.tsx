// Each agent's reply, side by side, as it is written.

import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Attempt, ConverseResult, DebateResult, RunView, Usage } from "../protocol.ts";
import { Markdown } from "./markdown.tsx";
import type { Live } from "./messages.ts";
import { Icon, Message, StatusIcon } from "./parts.tsx";
import { duration } from "./words.ts";

/** An agent's attempt, or something that the user said. */
type Said = Pick<Attempt, "target" | "status" | "text"> &
  Partial<Pick<Attempt, "role" | "error" | "seconds" | "usage">> & {
    activity?: Live["activity"][number];
  };

const ROLES = {
  debate: { a: "proposer", b: "critic" },
  converse: { a: "speaker", b: "speaker" },
} as const;

export function Replies({ result, live }: { result: RunView["result"]; live?: Live }) {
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
      {all.map((said, index) => (
        <Reply key={index} said={said} raw={answersInJson && said.role !== "fixer"} />
      ))}
    </section>
  );
}

/** Turns from a run that this one resumes have no attempt, so the two are paired from the end. */
function transcript(
  { kind, turns }: DebateResult | ConverseResult,
  attempts: Said[],
  pending: string[],
): Said[] {
  const roles = ROLES[kind];
  const finished = attempts.filter(({ status }) => status === "complete");
  const spoken = (target: string, text: string): Said => ({ target, text, status: "complete" });
  const past = turns
    .toReversed()
    .map(({ side, speaker, text }) =>
      side === "human"
        ? spoken("You", text)
        : { ...finished.pop(), ...spoken(speaker, text), role: roles[side] },
    );
  return [
    ...past.reverse(),
    ...attempts.filter(({ status }) => status !== "complete"),
    ...pending.map((text) => spoken("You", text)),
  ];
}

/** A `raw` reply is data for Parley rather than prose. */
function Reply({ said, raw }: { said: Said; raw: boolean }) {
  const { activity, role, seconds } = said;
  const inOutcome = raw || (role === "judge" && said.status === "complete");
  const open = said.status === "failed" || !inOutcome;
  const running = said.status === "running";
  const panelist = role === "panelist";
  const scroller = useTail<HTMLDivElement>(running);
  const stopped = !running && said.status !== "complete" && said.status;
  return (
    <details class={`reply ${said.status} ${panelist ? "" : "wide"}`} open={open}>
      <summary>
        <StatusIcon status={said.status} />
        <strong>{said.target}</strong>
        {role && !panelist && <span class="badge">{role}</span>}
        <span class="cost">
          {stopped && `${stopped} · `}
          {running
            ? activity && <Clock since={activity.since} />
            : seconds !== undefined && duration(seconds)}
        </span>
        <Icon name="chevron-down" />
        {said.usage && <span class="aside">{tokens(said.usage)}</span>}
        {running && activity?.tool && <span class="aside">{activity.tool}</span>}
      </summary>
      <div class="body" {...scroller}>
        {said.error && <Message text={said.error} />}
        {raw ? (
          said.text && (
            <details class="fold" open={said.status !== "failed"}>
              <summary>Its reply, as written</summary>
              <pre>{said.text}</pre>
            </details>
          )
        ) : (
          <Markdown
            text={role === "proposer" || role === "critic" ? labelled(said.text) : said.text}
          />
        )}
        {!said.text && !said.error && <p class="quiet">{running ? "Working…" : "No reply."}</p>}
      </div>
    </details>
  );
}

/** A debater's text, with the tags that mark its moves as labels. */
function labelled(text: string): string {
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
export function useTail<Box extends HTMLElement>(growing: boolean) {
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
  return <>{duration(Math.max(0, Math.round((now - since) / 1000)))}</>;
}

function tokens({ input_tokens, output_tokens, cost_usd }: Usage): string {
  const { format } = new Intl.NumberFormat("en", { notation: "compact" });
  const cost = cost_usd ? ` · ${cost_usd < 0.001 ? "<$0.001" : `$${cost_usd.toFixed(3)}`}` : "";
  return `${format(input_tokens)} tokens in, ${format(output_tokens)} out${cost}`;
}
