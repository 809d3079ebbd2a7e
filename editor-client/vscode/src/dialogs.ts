// What to ask before a server command and to show after it, however it was invoked.
// A command that has no row here is sent as it is.

import { env, Uri, workspace } from "vscode";
import { choosePersona } from "./crew.ts";
import { tell } from "./notices.ts";
import { targets, targetsOf } from "./picker.ts";
import { type Choice, escapeLabel, input, pick } from "./prompts.ts";
import type { Lineup } from "./protocol.ts";
import type { Arguments, Name, Result, Server } from "./server.ts";
import { openTerminal } from "./terminal.ts";

interface Dialog<N extends Name> {
  /** Returns the arguments to add. */
  before?(args: Arguments<N>, server: Server): Promise<Partial<Arguments<N>>>;
  after?(result: Result<N>, args: Arguments<N>): unknown;
}

type QuestionArguments = Pick<Arguments<"parley.fuse">, "uri" | "prompt" | "panel">;

/** Makes a command resolve with its run's id at once, which opens the run view. */
const NO_WAIT = { wait: false };
const OPEN_RUN_VIEW = { before: async () => NO_WAIT };

export const DIALOGS: { [N in Name]?: Dialog<N> } = {
  "parley.fuse": { before: askPanel },
  "parley.compare": { before: askPanel },
  "parley.apply": { after: ({ target }) => tell("info", `The patch of ${target} is applied.`) },
  "parley.ask": {
    before: async (args, server) => {
      const lineup = await server.call("parley.agents", { uri: args.uri });
      const defaultAgent = workspace.getConfiguration("parley").get("defaultAgent", "");
      const agents = targets(lineup, defaultAgent ? [defaultAgent] : []);
      const agent =
        args.agent ??
        (agents.length > 1 ? await pick(agents, { title: "Ask whom?" }) : agents[0]?.value);
      return { ...NO_WAIT, agent, prompt: await askQuestion(args, agent ?? "an agent", lineup) };
    },
  },
  "parley.debate": { before: askDebate },
  "parley.debate.resume": OPEN_RUN_VIEW,
  "parley.review": OPEN_RUN_VIEW,
  "parley.followUp": OPEN_RUN_VIEW,
  "parley.retry": OPEN_RUN_VIEW,
  "parley.prove": OPEN_RUN_VIEW,
  "parley.fix": OPEN_RUN_VIEW,
  "parley.askAbout": OPEN_RUN_VIEW,
  "parley.crew.delegate": {
    before: async ({ persona }, server) => ({
      wait: true,
      persona: persona ?? (await choosePersona(server)),
    }),
  },
  "parley.dismiss": {
    before: async ({ reason }) => {
      const prompt = "A reason is optional. Later reviews are told of it.";
      const asked = { title: "Dismiss Finding", prompt, optional: true };
      return { reason: (reason ?? (await input(asked))) || null };
    },
    after: (_, { uri, finding }) =>
      tell("info", "The finding is dismissed.", { Undo: ["parley.restore", { uri, finding }] }),
  },
  "parley.markFixed": {
    after: (_, { uri, finding }) =>
      tell("info", "The finding is marked as fixed.", {
        Undo: ["parley.restore", { uri, finding }],
      }),
  },
  "parley.sessions.resume": {
    after: (resumption) => {
      if (resumption.missing) {
        throw new Error(resumption.missing);
      }
      openTerminal(resumption.agent, resumption.argv, resumption);
      for (const note of resumption.notes) {
        tell("info", note);
      }
    },
  },
  "parley.fixWith": {
    before: async ({ uri, agent }, server) => {
      const lineup = await server.call("parley.agents", { uri });
      const agents = targetsOf(lineup, lineup.fixers);
      const clipboard = { label: "$(copy) Copy the task", value: null };
      const options = {
        title: "Fix With",
        placeHolder: "An agent opens in a terminal",
        ignoreFocusOut: true, // the run view or a terminal can take the focus back
      };
      return { show: false, agent: agent ?? (await pick([...agents, clipboard], options)) };
    },
    after: async (task, { agent }) => {
      if (task.argv) {
        openTerminal(String(agent), task.argv, task);
      } else {
        await env.clipboard.writeText(task.prompt);
        tell("info", "The task is on the clipboard.");
      }
    },
  },
};

async function askPanel(args: QuestionArguments, server: Server): Promise<{ prompt: string }> {
  await server.call("parley.prepare", { uri: args.uri }); // the agents start while the user types
  const lineup = await server.call("parley.agents", { uri: args.uri });
  const whom = [args.panel ?? lineup.panel].flat().join(", ") || "the panel";
  return { ...NO_WAIT, prompt: await askQuestion(args, whom, lineup) };
}

async function askDebate(args: Arguments<"parley.debate">, server: Server) {
  const agents = targets(await server.call("parley.agents", { uri: args.uri }));
  const panel = args.panel ?? (agents.length > 1 ? await chooseDebaters(agents) : undefined);
  const fromPlan = args.fromPlan ?? (!args.prompt && (await startsFromPlan(args)));
  const asked = fromPlan
    ? { prompt: "What is your plan to achieve? You can leave this empty.", optional: true }
    : { prompt: "What is the plan to achieve?" };
  const prompt = args.prompt ?? (await input({ title: "Debate", ...asked }));
  return { ...NO_WAIT, panel, fromPlan, prompt };
}

/** Ask for the proposer and the critic. Pressing Enter twice takes the first two panelists. */
async function chooseDebaters(agents: Choice<string>[]): Promise<string[]> {
  const proposer = await pick(agents, { title: "Who proposes?", ignoreFocusOut: true });
  const others = agents.filter(({ value }) => value !== proposer);
  const critics = [...others, ...agents.filter(({ value }) => value === proposer)];
  return [proposer, await pick(critics, { title: "Who criticises?", ignoreFocusOut: true })];
}

async function startsFromPlan({ uri, range }: Arguments<"parley.debate">): Promise<boolean> {
  if (!uri) {
    return false;
  }
  const file = workspace.asRelativePath(Uri.parse(uri));
  const selected = range && JSON.stringify(range.start) !== JSON.stringify(range.end);
  const choices = [
    { label: "The proposer", value: false },
    {
      label: `Start from my own, ${selected ? "selected " : ""}in ${escapeLabel(file)}`,
      description: "the critic speaks first",
      value: true,
    },
  ];
  return pick(choices, { title: "Who writes the first plan?", ignoreFocusOut: true });
}

/** Ask for the question. If it is empty, the server uses a `parley:` comment or its default. */
async function askQuestion(
  { uri, prompt }: QuestionArguments,
  whom: string,
  lineup: Lineup,
): Promise<string> {
  return (
    prompt ??
    input({
      title: `Ask ${whom}`,
      placeHolder: uri ? lineup.default_question : "Your question",
      prompt: uri ? "Leave it empty for the default question." : "",
      optional: Boolean(uri),
    })
  );
}
