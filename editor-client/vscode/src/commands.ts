// Every command of the palette and the menus. To add one, add a row and run `npm run generate`,
// which writes the manifest from this table. That script runs outside VS Code, so this file can
// import only types.

import type { Item } from "./sidebar.ts";
import type { Ui } from "./ui.ts";

/** The server's own commands are registered as `parley.*`, so these need other ids. */
export const PREFIX = "parley.ui.";

/** A command of the palette or a menu. */
interface UiCommand {
  title: string;
  icon?: string;
  /** When the palette offers it. Always, if absent. */
  when?: string;
  places?: { menu: string; group: string; when?: string }[];
  /** `given` is what a menu or a button passes along. */
  run(ui: Ui, given?: unknown): unknown;
}

const RUN_VIEW_IS_ACTIVE = "activeWebviewPanelId == parley.run";
const inMenu = (group: string, when?: string) => ({ menu: "parley.menu", group, when });
const inRunViewTitle = { menu: "editor/title", group: "navigation", when: RUN_VIEW_IS_ACTIVE };
const inListTitle = { menu: "view/title", group: "navigation", when: "view == parley.findings" };
const onRow = { menu: "view/item/context", when: "view == parley.findings && viewItem == finding" };
const inThreadTitle = {
  menu: "comments/commentThread/title",
  group: "inline",
  when: "commentController == parley",
};

export const COMMANDS: Record<string, UiCommand> = {
  fuse: {
    title: "Fuse: Ask the Panel…",
    places: [inMenu("1_ask")],
    run: (ui) => ui.run("parley.fuse", ui.prompts.selection()),
  },
  ask: {
    title: "Ask an Agent…",
    places: [inMenu("1_ask")],
    run: (ui) => ui.run("parley.ask", ui.prompts.selection()),
  },
  rounds: {
    title: "Run Two Rounds of Fusing…",
    places: [inMenu("1_ask")],
    run: (ui) => ui.run("parley.fuse", { ...ui.prompts.selection(), rounds: 2 }),
  },
  fuseWithSession: {
    title: "Send a Session to the Panel…",
    places: [inMenu("1_ask")],
    run: async (ui) => {
      const selection = ui.prompts.selection();
      const { agent, id } = await ui.chooseSession("Context for the Panel");
      return ui.run("parley.fuse", { ...selection, contextFrom: `${agent}:${id}` });
    },
  },
  compare: {
    title: "Compare Replies…",
    places: [inMenu("1_ask")],
    run: (ui) => ui.run("parley.compare", ui.prompts.selection()),
  },
  compareEdits: {
    title: "Compare Edits…",
    places: [inMenu("1_ask")],
    run: async (ui) => {
      const selection = ui.prompts.selection();
      const ask = (prompt: string, optional = false) =>
        ui.prompts.input({ title: "Compare Edits", prompt, optional });
      const prompt = await ask("What is to change? Each agent edits a worktree of its own.");
      const check = await ask("A command that checks each worktree, or nothing.", true);
      return ui.run("parley.compare", { ...selection, prompt, write: true, check: check || null });
    },
  },
  debate: {
    title: "Debate a Plan…",
    places: [inMenu("1_ask")],
    run: (ui) => ui.run("parley.debate", ui.prompts.selection()),
  },
  steer: {
    title: "Steer the Debate…",
    run: async (ui) => {
      const run = await ui.chooseRunning("Steer which debate?", "debate");
      const prompt = await ui.prompts.input({ title: "Say to Both Agents" });
      return ui.run("parley.steer", { run, prompt });
    },
  },
  reviewSelection: {
    title: "Review Selection",
    when: "editorHasSelection",
    places: [inMenu("2_review", "editorHasSelection")],
    run: (ui) => ui.run("parley.review", ui.prompts.selection()),
  },
  reviewFile: {
    title: "Review File",
    places: [inMenu("2_review")],
    run: (ui, clicked) => ui.run("parley.review", ui.prompts.file(clicked)),
  },
  reviewClicked: {
    title: "Review with Parley",
    when: "false",
    places: [{ menu: "explorer/context", group: "7_modification" }],
    run: (ui, clicked) => ui.run("parley.review", ui.prompts.file(clicked)),
  },
  reviewUncommitted: {
    title: "Review Uncommitted Changes",
    places: [inMenu("2_review")],
    run: (ui) => ui.run("parley.review", { ...ui.prompts.currentDocument(), scope: "uncommitted" }),
  },
  reviewStaged: {
    title: "Review Staged Changes",
    places: [inMenu("2_review")],
    run: (ui) => ui.run("parley.review", { ...ui.prompts.currentDocument(), scope: "staged" }),
  },
  reviewFresh: {
    title: "Review Afresh…",
    run: async (ui) => {
      const hint = "The panel starts over, whatever earlier reviews found";
      const scope = await ui.chooseScope("Review Afresh", hint);
      return ui.run("parley.review", { ...scope, fresh: true });
    },
  },
  reviewVerified: {
    title: "Review and Verify…",
    run: async (ui) => {
      const hint = "Another agent tries to refute each one-vote finding, which costs a run";
      const scope = await ui.chooseScope("Review and Verify", hint);
      return ui.run("parley.review", { ...scope, verify: true });
    },
  },
  reviewProved: {
    title: "Review and Prove…",
    run: async (ui) => {
      const hint = "For each error an agent writes a test, which runs in a sandbox";
      const scope = await ui.chooseScope("Review and Prove", hint);
      return ui.run("parley.review", { ...scope, prove: true });
    },
  },
  reviewBranch: {
    title: "Review Branch…",
    places: [inMenu("2_review")],
    run: async (ui) => ui.run("parley.review", await ui.chooseBase("Review Branch")),
  },
  reviewCommit: {
    title: "Review Commit…",
    places: [inMenu("2_review")],
    run: async (ui) => {
      const asked = { title: "Review Commit", prompt: "A commit, A..B or A...B.", value: "HEAD" };
      const commit = await ui.prompts.input(asked);
      return ui.run("parley.review", { ...ui.prompts.currentDocument(), scope: "commit", commit });
    },
  },
  reviewPullRequest: {
    title: "Review a Pull Request…",
    places: [inMenu("2_review")],
    run: async (ui) => ui.run("parley.review", await ui.pulls.choosePull(ui.server)),
  },
  postReview: {
    title: "Post the Review of a Pull Request…",
    run: async (ui) =>
      ui.run("parley.postReview", await ui.pulls.chooseFindingsToPost(ui.server, ui.viewer.run)),
  },
  previousFinding: {
    title: "Go to Previous Finding",
    icon: "arrow-up",
    places: [inListTitle, inThreadTitle],
    run: (ui) => ui.findings.goTo({ step: "previous" }),
  },
  nextFinding: {
    title: "Go to Next Finding",
    icon: "arrow-down",
    places: [inListTitle, inThreadTitle],
    run: (ui) => ui.findings.goTo({ step: "next" }),
  },
  filterFindings: {
    title: "Filter Findings…",
    icon: "filter",
    places: [inListTitle],
    run: (ui) => ui.findings.sidebar.chooseFilters(),
  },
  openFinding: {
    title: "Open Finding",
    when: "false",
    run: (ui, id) => ui.findings.goTo({ finding: String(id) }),
  },
  findingActions: {
    title: "Actions…",
    icon: "lightbulb",
    when: "false",
    places: [
      { ...onRow, group: "inline" },
      { ...onRow, group: "1_act" },
    ],
    run: async (ui, item) => ui.act(await ui.findings.chooseAction(item as Item)),
  },
  act: {
    title: "Act on a Finding",
    when: "false",
    run: (ui, title) => ui.act(ui.findings.thread.action(title)),
  },
  reviewAndFix: {
    title: "Review and Fix Until Clean…",
    places: [inMenu("3_findings")],
    run: async (ui) => {
      const title = "Review and Fix";
      const scope = await ui.chooseScope(title, "An agent fixes the findings in a worktree");
      const prompt = "A command that must pass after each round, or nothing.";
      const check = await ui.prompts.input({ title, prompt, optional: true });
      return ui.run("parley.fix", { ...scope, check: check || null });
    },
  },
  fixAll: {
    title: "Fix Open Findings With…",
    places: [inMenu("3_findings")],
    run: (ui) => ui.run("parley.fixWith", ui.prompts.currentDocument()),
  },
  prove: {
    title: "Prove a Finding…",
    places: [inMenu("3_findings")],
    run: async (ui) => ui.run("parley.prove", await ui.chooseFinding("parley.findings")),
  },
  showProof: {
    title: "Show a Finding's Proof…",
    run: async (ui) => ui.run("parley.showProof", await ui.chooseFinding("parley.findings")),
  },
  addTest: {
    title: "Add a Proof's Test to the Project…",
    run: async (ui) => ui.run("parley.addTest", await ui.chooseFinding("parley.findings")),
  },
  markFixed: {
    title: "Mark a Finding as Fixed…",
    run: async (ui) => ui.run("parley.markFixed", await ui.chooseFinding("parley.findings")),
  },
  dismiss: {
    title: "Dismiss a Finding…",
    run: async (ui) => ui.run("parley.dismiss", await ui.chooseFinding("parley.findings")),
  },
  restore: {
    title: "Restore a Dismissed Finding…",
    places: [inMenu("3_findings")],
    run: async (ui) => ui.run("parley.restore", await ui.chooseFinding("parley.dismissed")),
  },
  resume: {
    title: "Resume a Session…",
    places: [inMenu("4_sessions")],
    run: async (ui) =>
      ui.run(
        "parley.sessions.resume",
        await ui.chooseSession("Resume a Session", { anywhere: true }),
      ),
  },
  carry: {
    title: "Continue a Session in Another Agent…",
    places: [inMenu("4_sessions")],
    run: async (ui) => {
      const session = await ui.chooseSession("Continue a Session", { anywhere: true });
      const into = await ui.chooseAgent("Continue in which agent?");
      return ui.run("parley.sessions.resume", { ...session, into });
    },
  },
  share: {
    title: "Share a Session…",
    places: [inMenu("5_hub")],
    run: (ui) => ui.hub.share(),
  },
  join: { title: "Join a Room…", places: [inMenu("5_hub")], run: (ui, room) => ui.hub.join(room) },
  inbox: { title: "Show Inbox", places: [inMenu("5_hub")], run: (ui) => ui.hub.inbox() },
  send: { title: "Write to a Room…", run: (ui) => ui.hub.send() },
  history: { title: "Show a Room's History…", run: (ui, room) => ui.hub.history(room) },
  requests: { title: "Show Requests to Join", run: (ui) => ui.hub.requests() },
  delegate: {
    title: "Delegate This To…",
    places: [inMenu("6_crew")],
    run: (ui) => ui.run("parley.crew.delegate", ui.prompts.selection()),
  },
  crew: {
    title: "Show Crew…",
    places: [inMenu("6_crew")],
    run: (ui) => ui.crew.showCrew(ui.server),
  },
  console: { title: "Open Crew Console", run: (ui) => ui.crew.openConsole(ui.server) },
  convert: {
    title: "Convert Agent Configuration…",
    places: [inMenu("9_more")],
    run: (ui) => ui.run("parley.convert", ui.prompts.currentDocument()),
  },
  installHook: {
    title: "Review an Agent's Turns…",
    run: (ui) => ui.run("parley.installHook", ui.prompts.currentDocument()),
  },
  hookStatus: {
    title: "Show Whose Turns Are Reviewed",
    run: (ui) => ui.run("parley.hookStatus", ui.prompts.currentDocument()),
  },
  removeHook: {
    title: "Stop Reviewing an Agent's Turns…",
    run: (ui) => ui.run("parley.removeHook", ui.prompts.currentDocument()),
  },
  panel: { title: "Choose Panel…", places: [inMenu("9_more")], run: (ui) => ui.choosePanel() },
  runs: {
    title: "Show Past Runs…",
    icon: "history",
    places: [inMenu("9_more"), inRunViewTitle],
    run: (ui, run) => ui.showRun(typeof run === "string" ? run : undefined),
  },
  fixRun: {
    title: "Hand This Run to an Agent…",
    icon: "wrench",
    when: RUN_VIEW_IS_ACTIVE,
    places: [inRunViewTitle],
    run: (ui) => ui.run("parley.fixWith", { ...ui.prompts.currentDocument(), run: ui.viewer.run }),
  },
  report: {
    title: "Open Run as Markdown",
    icon: "markdown",
    places: [inRunViewTitle],
    run: (ui) => ui.run("parley.report", { run: ui.viewer.run }),
  },
  delete: { title: "Delete a Run…", run: (ui) => ui.deleteRun() },
  cancel: {
    title: "Cancel Run",
    run: async (ui) =>
      ui.run("parley.cancel", { run: await ui.chooseRunning("Cancel which run?") }),
  },
  finish: {
    title: "Finish Review Without Slow Reviewers",
    run: async (ui) =>
      ui.run("parley.finish", { run: await ui.chooseRunning("Finish which review?", "review") }),
  },
  help: { title: "Get Started", run: (ui) => ui.openWalkthrough() },
  install: { title: "Install Server…", run: (ui) => ui.install() },
  restart: { title: "Restart Server", run: (ui) => ui.server.restart() },
  log: { title: "Show Log", run: (ui) => ui.server.log.show() },
};
