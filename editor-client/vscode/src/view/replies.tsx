// Each agent's reply, side by side, as it is written.

import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Attempt, Usage } from "../protocol.ts";
import { Markdown } from "./markdown.tsx";
import type { Live } from "./messages.ts";
import { Icon, Message, StatusIcon } from "./parts.tsx";
import { duration } from "./words.ts";

interface Props {
  attempts: Attempt[];
  activity?: Live["activity"];
  /** The replies are data for Parley, not prose. */
  raw?: boolean;
}

export function Replies({ attempts, activity, raw }: Props) {
  return (
    <section class="replies" aria-label="Replies">
      {attempts.map((attempt, index) => {
        const digested = attempt.status === "complete" && attempt.role === "judge";
        const open = attempt.status === "failed" || !(raw || digested);
        return <Reply key={index} {...{ attempt, open, raw }} activity={activity?.[index]} />;
      })}
    </section>
  );
}

interface ReplyProps {
  attempt: Attempt;
  activity?: Live["activity"][number];
  open: boolean;
  raw?: boolean;
}

function Reply({ attempt, activity, open, raw }: ReplyProps) {
  const running = attempt.status === "running";
  const panelist = attempt.role === "panelist";
  const scroller = useTail(running, attempt.text);
  const stopped = !running && attempt.status !== "complete" && attempt.status;
  return (
    <details class={`reply ${attempt.status} ${panelist ? "" : "wide"}`} open={open}>
      <summary>
        <StatusIcon status={attempt.status} />
        <strong>{attempt.target}</strong>
        {!panelist && <span class="badge">{attempt.role}</span>}
        <span class="cost">
          {stopped && `${stopped} · `}
          {running ? activity && <Clock since={activity.since} /> : duration(attempt.seconds)}
        </span>
        <Icon name="chevron-down" />
        {attempt.usage && <span class="aside">{tokens(attempt.usage)}</span>}
        {running && activity?.tool && <span class="aside">{activity.tool}</span>}
      </summary>
      <div class="body" {...scroller}>
        {attempt.error && <Message text={attempt.error} />}
        {raw ? attempt.text && <pre>{attempt.text}</pre> : <Markdown text={attempt.text} />}
        {!attempt.text && !attempt.error && (
          <p class="quiet">{running ? "Working…" : "No reply."}</p>
        )}
      </div>
    </details>
  );
}

/** Keep the end of a growing text in sight, unless the reader has scrolled away from it. */
function useTail(growing: boolean, text: string) {
  const ref = useRef<HTMLDivElement>(null);
  const height = useRef(0);
  useLayoutEffect(() => {
    const box = ref.current;
    if (box && growing && box.scrollTop + box.clientHeight >= height.current - 8) {
      box.scrollTop = box.scrollHeight;
    }
    height.current = box?.scrollHeight ?? 0;
  }, [growing, text]);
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
  const cost = cost_usd ? ` · $${cost_usd.toFixed(3)}` : "";
  return `${format(input_tokens)} tokens in, ${format(output_tokens)} out${cost}`;
}
