// The run view. A kind of run that is not named here gets its replies and the server's outcome.

import { render } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { RunView } from "../protocol.ts";
import { FileLink, Files, Icon, Message, StatusIcon } from "./components.tsx";
import { Findings } from "./findings.tsx";
import { capitalized, formatDuration, formatTime } from "./format.ts";
import { act, request, savedState, saveState } from "./host.ts";
import { Markdown } from "./markdown.tsx";
import type { LiveRun, PageState } from "./messages.ts";
import { Patches } from "./patches.tsx";
import { Replies, useFollowEnd } from "./replies.tsx";

function Run({ view, live }: { view: RunView; live?: LiveRun }) {
  const { result } = view;
  const isLiveDialogue = result.status === "running" && "turns" in result;
  const scroller = useFollowEnd<HTMLElement>(isLiveDialogue);
  useLayoutEffect(() => {
    if (!isLiveDialogue) {
      scroller.ref.current?.scrollTo(0, 0); // from the last turn, up to the outcome
    }
  }, [isLiveDialogue]);
  const paths = JSON.stringify(Object.keys(view.files));
  const files = useMemo<string[]>(() => JSON.parse(paths), [paths]); // the same until they differ
  return (
    <Files.Provider value={files}>
      <main class={result.kind} {...scroller}>
        {view.earlier.map(({ question, answer }, index) => (
          <details class="fold earlier" key={index}>
            <summary>{question}</summary>
            <Markdown text={answer} />
          </details>
        ))}
        <Heading view={view} summary={(live ?? view).summary} />
        <section class="outcome" aria-label="Outcome">
          {!isLiveDialogue && <Outcome view={view} />}
        </section>
        <Replies result={result} live={live} />
      </main>
    </Files.Provider>
  );
}

function Outcome({ view }: { view: RunView }) {
  const { result, outcome } = view;
  switch (result.kind) {
    case "ask":
      return null; // the one reply is the answer
    case "review":
      return <Findings result={result} outdated={view.outdated} actions={view.actions} />;
    case "compare":
      return result.patches.length ? <Patches result={result} applied={view.applied} /> : null;
    case "fix":
      return (
        <>
          {outcome && <Markdown text={outcome} />}
          <Patches result={result} applied={view.applied} />
        </>
      );
    default:
      return outcome ? <Markdown text={outcome} /> : null;
  }
}

function nextStep(result: RunView["result"]) {
  if (result.status === "running") {
    return { label: "Cancel", command: "parley.cancel" } as const;
  }
  if (result.kind === "debate" && !result.agreed) {
    return { label: "Continue", command: "parley.debate.resume" } as const;
  }
  return result.status !== "complete" && ({ label: "Retry", command: "parley.retry" } as const);
}

function Heading({ view, summary }: { view: RunView; summary: string }) {
  const { result, about, question } = view;
  const step = nextStep(result);
  return (
    <header class="heading">
      <p class="facts">
        <span class="badge">{capitalized(result.kind)}</span>
        {about && <FileLink path={about.path} line={about.start_line} endLine={about.end_line} />}
        <span class="quiet">
          {formatTime(result.started)}
          {result.seconds > 0 && ` · ${formatDuration(result.seconds)}`}
        </span>
      </p>
      <h1>{question ?? result.title}</h1>
      <p class="run-status">
        <StatusIcon status={step && result.status === "complete" ? "partial" : result.status} />
        <span role="status">{summary}</span>
        {step && (
          <button
            type="button"
            class="secondary"
            onClick={() => act(step.command, { run: result.run })}
          >
            {step.label}
          </button>
        )}
      </p>
      {result.notes.map((note) => (
        <div class="note" key={note}>
          <Icon name="info" />
          <Message text={note} />
        </div>
      ))}
    </header>
  );
}

/** The text box, which steers a running dialogue or follows up a run. Its draft is saved. */
function Composer({ view }: { view?: RunView }) {
  const [prompt, setPrompt] = useState(savedState().draft ?? "");
  const sent = useRef<{ prompt: string; run: string }>(undefined);
  useLayoutEffect(() => saveState({ draft: prompt }), [prompt]);
  useLayoutEffect(() => {
    // A follow-up's text stays until its run is shown, so a refusal loses nothing.
    const asked = sent.current;
    if (asked && view?.earlier.length && view.result.run !== asked.run) {
      setPrompt((typed) => (typed === asked.prompt ? "" : typed));
      sent.current = undefined;
    }
  }, [view]);
  if (!view) {
    return null;
  }
  const { result } = view;
  const running = result.status === "running";
  const steering = running && "turns" in result;
  const ready = (steering || !running) && prompt.trim() !== "";
  const send = () => {
    if (ready && steering) {
      act("parley.steer", { run: result.run, prompt });
      setPrompt("");
    } else if (ready) {
      sent.current = { prompt, run: result.run };
      act("parley.followUp", { run: result.run, prompt });
    }
  };
  const purpose = steering ? "Say something to both agents" : "Ask a follow-up";
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
      event.preventDefault();
      send();
    }
  };
  return (
    <footer>
      <textarea
        aria-label={purpose}
        placeholder={purpose}
        rows={1}
        value={prompt}
        onInput={(event) => setPrompt(event.currentTarget.value)}
        onKeyDown={onKeyDown}
      />
      <button
        type="button"
        disabled={!ready}
        title="Enter sends. Shift+Enter adds a line."
        onClick={send}
      >
        Send
      </button>
    </footer>
  );
}

window.addEventListener("message", ({ data: { view, live, problem } }: MessageEvent<PageState>) => {
  const run = view?.result.run;
  render(
    <>
      {problem && <p class="problem">{problem}</p>}
      {view && <Run key={run} view={view} live={live} />}
      <Composer key="composer" view={view} />
    </>,
    document.body,
  );
  if (run && run !== savedState().run) {
    saveState({ run });
  }
});
request({ type: "ready" });
