// Generated from the server's models by `npm run generate`. Do not edit.

export interface Protocol {
  initializationOptions: InitializationOptions;
  commands: Commands;
  runNotification: RunNotification;
}
/**
 * What a client says about itself in `initializationOptions`.
 */
export interface InitializationOptions {
  /**
   * False starts no agent and no analyser.
   *
   * @default true
   */
  trusted?: boolean;
  /**
   * Send `parley/run` notifications.
   *
   * @default false
   */
  events?: boolean;
  /**
   * False for a client with its own view of a run.
   *
   * @default true
   */
  showReports?: boolean;
  /**
   * False sends no progress and no last message.
   *
   * @default true
   */
  announceRuns?: boolean;
  /**
   * It answers `parley/input` `{title, prompt}` with a string, or null.
   *
   * @default false
   */
  input?: boolean;
  /**
   * It answers `parley/pick` `{title, prompt, choices, picked}` with a list of the choices, or null. The user picks one, or any number if `picked` is a list.
   *
   * @default false
   */
  pick?: boolean;
  /**
   * If set, a crew's request is a message that ends so, and not a prompt.
   *
   * @default null
   */
  inboxHint?: string | null;
  [k: string]: unknown;
}
export interface Commands {
  /**
   * Add the test that proved a finding to the project, and open it. No file is replaced.
   */
  "parley.addTest": {
    arguments: ProofArguments;
    result: Files;
  };
  /**
   * List the agents with their state, and the panel in force. Starts none of them.
   */
  "parley.agents": {
    arguments: InFolder;
    result: Lineup;
  };
  /**
   * Apply a target's patch to the files on disk: to all of them or, in a conflict, to none.
   */
  "parley.apply": {
    arguments: ApplyArguments;
    result: Patch;
  };
  /**
   * Have the editor make a finding's suggested fix, as an edit to undo, and show the place.
   */
  "parley.applyFix": {
    arguments: OfFinding;
    result: null;
  };
  /**
   * Ask one agent.
   */
  "parley.ask": {
    arguments: AskArguments;
    result:
      | RunResult
      | (Started & {
          attempts?: never;
          cwd?: never;
          expected?: never;
          folder?: never;
          is_saved?: never;
          kind?: never;
          notes?: never;
          panel?: never;
          seconds?: never;
          started?: never;
          status?: never;
          title?: never;
        });
  };
  /**
   * Ask the panel whether a finding is right, and how to fix it. It is a fuse.
   */
  "parley.askAbout": {
    arguments: AskAboutArguments;
    result:
      | RunResult
      | (Started & {
          attempts?: never;
          cwd?: never;
          expected?: never;
          folder?: never;
          is_saved?: never;
          kind?: never;
          notes?: never;
          panel?: never;
          seconds?: never;
          started?: never;
          status?: never;
          title?: never;
        });
  };
  /**
   * List the branches that this one may have left: the default base, then the newest first.
   */
  "parley.bases": {
    arguments: InFolder;
    result: string[];
  };
  /**
   * End a run's agents, and get what had arrived.
   */
  "parley.cancel": {
    arguments: RunningArguments;
    result: RunResult;
  };
  /**
   * Give one prompt to several targets, and get their replies or patches side by side.
   */
  "parley.compare": {
    arguments: CompareArguments;
    result:
      | RunResult
      | (Started & {
          attempts?: never;
          cwd?: never;
          expected?: never;
          folder?: never;
          is_saved?: never;
          kind?: never;
          notes?: never;
          panel?: never;
          seconds?: never;
          started?: never;
          status?: never;
          title?: never;
        });
  };
  /**
   * Write the saved configuration of one agent for the others.
   */
  "parley.convert": {
    arguments: ConvertArguments;
    result: ConvertResult;
  };
  /**
   * Answer a question.
   */
  "parley.crew.answer": {
    arguments: CrewAnswerArguments;
    result: CrewSession | null;
  };
  /**
   * Open the web console. A crew is started if none runs.
   */
  "parley.crew.console": {
    arguments: CrewConsoleArguments;
    result: CrewConsole;
  };
  /**
   * Show all of an action, and ask the user to approve or deny it.
   */
  "parley.crew.decide": {
    arguments: CrewDecideArguments;
    result: CrewSession | null;
  };
  /**
   * Give a persona a task about some code. A crew is started if none runs. Null if cancelled.
   */
  "parley.crew.delegate": {
    arguments: DelegateArguments;
    result: CrewSession | null;
  };
  /**
   * Open what one turn of a session did to files, as a Markdown report.
   */
  "parley.crew.diff": {
    arguments: CrewTurnArguments;
    result: TurnDiff | null;
  };
  /**
   * List the questions and approvals that wait in this workspace.
   */
  "parley.crew.inbox": {
    arguments: Arguments;
    result: Asks;
  };
  /**
   * List who can be given a task, the lead first.
   */
  "parley.crew.personas": {
    arguments: Arguments;
    result: Personas;
  };
  /**
   * Say something to a session. That also answers its questions, and renews its budget.
   */
  "parley.crew.send": {
    arguments: CrewSendArguments;
    result: CrewSession | null;
  };
  /**
   * List the project's sessions.
   */
  "parley.crew.sessions": {
    arguments: InFolder;
    result: CrewSessions;
  };
  /**
   * Open a session's transcript as a Markdown report. The last one opened stays up to date.
   */
  "parley.crew.show": {
    arguments: CrewSessionArguments;
    result: Transcript | null;
  };
  /**
   * End a session and those below it.
   */
  "parley.crew.stop": {
    arguments: CrewSessionArguments;
    result: CrewSession | null;
  };
  /**
   * Take one turn's changes out of the files. Later edits stay, and a conflict does nothing.
   */
  "parley.crew.undo": {
    arguments: CrewUndoArguments;
    result: Undone | null;
  };
  /**
   * Have two agents work on a plan until both agree to it.
   */
  "parley.debate": {
    arguments: DebateArguments;
    result:
      | RunResult
      | (Started & {
          attempts?: never;
          cwd?: never;
          expected?: never;
          folder?: never;
          is_saved?: never;
          kind?: never;
          notes?: never;
          panel?: never;
          seconds?: never;
          started?: never;
          status?: never;
          title?: never;
        });
  };
  /**
   * Continue a debate from its last finished turn. It is a new run.
   */
  "parley.debate.resume": {
    arguments: ResumeDebateArguments;
    result:
      | RunResult
      | (Started & {
          attempts?: never;
          cwd?: never;
          expected?: never;
          folder?: never;
          is_saved?: never;
          kind?: never;
          notes?: never;
          panel?: never;
          seconds?: never;
          started?: never;
          status?: never;
          title?: never;
        });
  };
  /**
   * Delete a run with its report and findings, and list the runs that are left.
   */
  "parley.delete": {
    arguments: DeleteArguments;
    result: RunSummary[];
  };
  /**
   * Get one file of a patch as it is before and after, for the editor's diff view.
   */
  "parley.diff": {
    arguments: DiffArguments;
    result: FileDiff;
  };
  /**
   * Hide a finding, in later reviews too, for as long as its code is unchanged.
   */
  "parley.dismiss": {
    arguments: DismissArguments;
    result: Finding;
  };
  /**
   * List the project's dismissed findings.
   */
  "parley.dismissed": {
    arguments: InFolder;
    result: Listed[];
  };
  /**
   * List the open findings of this line of work, the best supported first, then the changed.
   */
  "parley.findings": {
    arguments: FindingsArguments;
    result: Listed[];
  };
  /**
   * Finish a review without its slow reviewers, once one has finished. Retry asks them later.
   */
  "parley.finish": {
    arguments: RunningArguments;
    result: RunResult;
  };
  /**
   * Have an agent fix findings in a worktree until clean. `parley.apply` takes its patch.
   */
  "parley.fix": {
    arguments: FixArguments;
    result:
      | RunResult
      | (Started & {
          attempts?: never;
          cwd?: never;
          expected?: never;
          folder?: never;
          is_saved?: never;
          kind?: never;
          notes?: never;
          panel?: never;
          seconds?: never;
          started?: never;
          status?: never;
          title?: never;
        });
  };
  /**
   * Write findings or an answer up as a task. The client starts the agent, in a terminal.
   */
  "parley.fixWith": {
    arguments: FixWithArguments;
    result: Handover;
  };
  /**
   * Put a further question to those who answered in a run. It is a new run.
   */
  "parley.followUp": {
    arguments: FollowUpArguments;
    result:
      | RunResult
      | (Started & {
          attempts?: never;
          cwd?: never;
          expected?: never;
          folder?: never;
          is_saved?: never;
          kind?: never;
          notes?: never;
          panel?: never;
          seconds?: never;
          started?: never;
          status?: never;
          title?: never;
        });
  };
  /**
   * Ask a panel, and fuse its replies into one answer.
   */
  "parley.fuse": {
    arguments: FuseArguments;
    result:
      | RunResult
      | (Started & {
          attempts?: never;
          cwd?: never;
          expected?: never;
          folder?: never;
          is_saved?: never;
          kind?: never;
          notes?: never;
          panel?: never;
          seconds?: never;
          started?: never;
          status?: never;
          title?: never;
        });
  };
  /**
   * Open a finding's code: that of the one named, or of the next or the previous by rank.
   */
  "parley.goToFinding": {
    arguments: GoToArguments;
    result: Thread;
  };
  /**
   * Say whose turns are reviewed in this project, and how the last review went.
   */
  "parley.hookStatus": {
    arguments: InFolder;
    result: TurnHookStatus[];
  };
  /**
   * Approve or reject a request to join.
   */
  "parley.hub.decide": {
    arguments: HubDecideArguments;
    result: Said;
  };
  /**
   * Get the unread messages, and show them in a document with the earlier ones.
   */
  "parley.hub.inbox": {
    arguments: HubRoomArguments;
    result: Inbox;
  };
  /**
   * Ask to join a room. With `into`, a member gets the command that starts that agent.
   */
  "parley.hub.join": {
    arguments: HubJoinArguments;
    result: Joined;
  };
  /**
   * List who is asking to join your rooms, or those of your agents.
   */
  "parley.hub.requests": {
    arguments: HubRoomArguments;
    result: Knocks;
  };
  /**
   * Get your identity and your rooms.
   */
  "parley.hub.rooms": {
    arguments: HubRoomsArguments;
    result: RoomList;
  };
  /**
   * Send a message to a room, or to one identity.
   */
  "parley.hub.send": {
    arguments: HubSendArguments;
    result: Sent;
  };
  /**
   * Share a recap, a run or a session (AGENT:ID). The user confirms a preview of the last two.
   */
  "parley.hub.share": {
    arguments: HubShareArguments;
    result: Shared;
  };
  /**
   * Have other vendors review each of an agent's turns in this project.
   */
  "parley.installHook": {
    arguments: HookArguments;
    result: TurnHookStatus | null;
  };
  /**
   * Close a finding that has been fixed by hand. It is open again if the fix is undone.
   */
  "parley.markFixed": {
    arguments: OfFinding;
    result: Finding;
  };
  /**
   * List an agent's models. It may start the agent to ask, which spends nothing.
   */
  "parley.models": {
    arguments: ModelsArguments;
    result: string[];
  };
  /**
   * Count the open findings of the other lines of work, the latest first.
   */
  "parley.otherWork": {
    arguments: InFolder;
    result: OtherWork[];
  };
  /**
   * List this line of work's findings by rank, with the actions that each offers.
   */
  "parley.overview": {
    arguments: Filters;
    result: Overview;
  };
  /**
   * Save a panel in the user's config, for every project and surface.
   */
  "parley.panel.save": {
    arguments: SaveArguments;
    result: Lineup;
  };
  /**
   * Choose the panel and the judge for a workspace folder. The choice outlasts a restart.
   */
  "parley.panel.set": {
    arguments: PanelArguments;
    result: Lineup;
  };
  /**
   * Post a review to its pull request, as a comment. Dismissed findings are left out.
   */
  "parley.postReview": {
    arguments: PostArguments;
    result: Posting;
  };
  /**
   * Start the default panel, which spends nothing. Call it when the user is about to ask.
   */
  "parley.prepare": {
    arguments: InFolder;
    result: null;
  };
  /**
   * Have an agent write a test of a finding, and run that in the sandbox.
   */
  "parley.prove": {
    arguments: ProveArguments;
    result:
      | RunResult
      | (Started & {
          attempts?: never;
          cwd?: never;
          expected?: never;
          folder?: never;
          is_saved?: never;
          kind?: never;
          notes?: never;
          panel?: never;
          seconds?: never;
          started?: never;
          status?: never;
          title?: never;
        });
  };
  /**
   * Get a review of a pull request, for the user to look over before it is posted.
   */
  "parley.pullFindings": {
    arguments: OfReview;
    result: PullFindings;
  };
  /**
   * List the repository's open pull requests, the latest to change first.
   */
  "parley.pullRequests": {
    arguments: InFolder;
    result: PullSummary[];
  };
  /**
   * Stop reviewing an agent's turns in this project.
   */
  "parley.removeHook": {
    arguments: HookArguments;
    result: TurnHookStatus | null;
  };
  /**
   * Open a run's Markdown report.
   */
  "parley.report": {
    arguments: ReportArguments;
    result: Report;
  };
  /**
   * Undo a dismissal, or the marking of a finding as fixed.
   */
  "parley.restore": {
    arguments: OfFinding;
    result: Finding;
  };
  /**
   * Get what a run has produced so far.
   */
  "parley.result": {
    arguments: ResultArguments;
    result: RunResult;
  };
  /**
   * Run again only what failed or did not finish. It is a new run.
   */
  "parley.retry": {
    arguments: RetryArguments;
    result:
      | RunResult
      | (Started & {
          attempts?: never;
          cwd?: never;
          expected?: never;
          folder?: never;
          is_saved?: never;
          kind?: never;
          notes?: never;
          panel?: never;
          seconds?: never;
          started?: never;
          status?: never;
          title?: never;
        });
  };
  /**
   * Have a panel review code. Its findings become diagnostics as they arrive.
   */
  "parley.review": {
    arguments: ReviewArguments;
    result:
      | RunResult
      | (Started & {
          attempts?: never;
          cwd?: never;
          expected?: never;
          folder?: never;
          is_saved?: never;
          kind?: never;
          notes?: never;
          panel?: never;
          seconds?: never;
          started?: never;
          status?: never;
          title?: never;
        });
  };
  /**
   * List the workspace's runs, newest first.
   */
  "parley.runs": {
    arguments: RunsArguments;
    result: RunSummary[];
  };
  /**
   * List every agent's past conversations in a folder, newest first, or search them.
   */
  "parley.sessions.list": {
    arguments: SessionsArguments;
    result: SessionInfo[];
  };
  /**
   * Get a conversation's goal and its latest turns, as Markdown.
   */
  "parley.sessions.preview": {
    arguments: OfSession;
    result: Preview;
  };
  /**
   * Get the command that goes on with a conversation, for the client to start in a terminal.
   */
  "parley.sessions.resume": {
    arguments: ResumeSessionArguments;
    result: Resumption;
  };
  /**
   * Open a finding's proof: the test, its command and its output.
   */
  "parley.showProof": {
    arguments: ProofArguments;
    result: Files;
  };
  /**
   * Say something to both sides of a running debate. It cancels any agreement so far.
   */
  "parley.steer": {
    arguments: SteerArguments;
    result: RunResult;
  };
  /**
   * Get a finding as a thread of comments. Null once it is neither listed nor dismissed.
   */
  "parley.thread": {
    arguments: OfFinding;
    result: Thread | null;
  };
  /**
   * Get a run with its outcome in words, and the files that it mentions.
   */
  "parley.view": {
    arguments: ViewArguments;
    result: RunView;
  };
}
/**
 * The arguments of `parley.showProof` and `parley.addTest`.
 */
export interface ProofArguments {
  /**
   * A document. The first workspace folder when absent.
   *
   * @default null
   */
  uri?: string | null;
  /**
   * Its id, which is also in a diagnostic's `data`.
   */
  finding: string;
  /**
   * False leaves it to the client to open the files.
   *
   * @default true
   */
  show?: boolean;
}
/**
 * The files that a command wrote.
 */
export interface Files {
  uris: string[];
}
/**
 * The arguments of a command that works on a project. `uri` says which.
 */
export interface InFolder {
  /**
   * A document. The first workspace folder when absent.
   *
   * @default null
   */
  uri?: string | null;
}
/**
 * The agents on this machine, and the panel and judge that are in use.
 */
export interface Lineup {
  agents: AgentStatus[];
  /**
   * The agents that `parley.fixWith` can start.
   */
  fixers: string[];
  /**
   * The agents in which a conversation can go on.
   */
  resumers: string[];
  panel: string[];
  /**
   * Whether the panel was detected rather than chosen.
   */
  detected: boolean;
  /**
   * Null means the first panelist.
   */
  judge: string | null;
  /**
   * Saved panels, by name.
   */
  panels: {
    [k: string]: string[];
  };
  efforts: ("minimal" | "low" | "medium" | "high" | "xhigh" | "max")[];
  default_question: string;
  trusted: boolean;
}
/**
 * Whether an agent is ready to use and, if it is not, what to do.
 */
export interface AgentStatus {
  name: string;
  title: string;
  vendor: string;
  state: "ready" | "not_installed" | "not_logged_in" | "out_of_quota" | "not_allowed" | "broken";
  read_only: boolean;
  /**
   * @default null
   */
  remedy: string | null;
  /**
   * @default null
   */
  billing: string | null;
  /**
   * How much of it is used, as the agent last said.
   *
   * @default null
   */
  quota: string | null;
  /**
   * @default null
   */
  path: string | null;
  /**
   * @default null
   */
  version: string | null;
  /**
   * @default []
   */
  models: string[];
  /**
   * It has no default, so a target must name one.
   *
   * @default false
   */
  needs_model: boolean;
}
/**
 * The arguments of `parley.apply`.
 */
export interface ApplyArguments {
  run: string;
  /**
   * May be absent when there is only one patch.
   *
   * @default null
   */
  target?: string | null;
}
/**
 * What one target changed, whether or not its attempt was completed.
 */
export interface Patch {
  target: string;
  /**
   * As `git apply` takes it, from the project's root.
   */
  diff: string;
  files: ChangedFile[];
  /**
   * Files and new folders too large to be in it.
   *
   * @default []
   */
  left_out: string[];
  /**
   * @default null
   */
  check: Check | null;
  /**
   * When Parley last applied it, in Unix time. It may have been undone.
   *
   * @default null
   */
  applied_at: number | null;
}
/**
 * One file of a patch.
 */
export interface ChangedFile {
  path: string;
  renamed_from: string | null;
  /**
   * Added and removed. Null if it is binary.
   */
  lines: [number, number] | null;
}
/**
 * The outcome of the user's check command on a patch.
 */
export interface Check {
  status: "passed" | "failed" | "timed_out";
  exit_code: number | null;
  /**
   * The end of what it printed, with secrets masked.
   */
  output: string;
  seconds: number;
}
/**
 * The arguments of a command that acts on one finding.
 */
export interface OfFinding {
  /**
   * A document. The first workspace folder when absent.
   *
   * @default null
   */
  uri?: string | null;
  /**
   * Its id, which is also in a diagnostic's `data`.
   */
  finding: string;
}
/**
 * The arguments of `parley.ask`.
 */
export interface AskArguments {
  /**
   * False resolves at once, with only the run's id.
   *
   * @default true
   */
  wait?: boolean;
  /**
   * @default null
   */
  timeout?: number | string | null;
  /**
   * A past session to quote, as agent[:id].
   *
   * @default null
   */
  contextFrom?: string | null;
  /**
   * The most characters of it.
   *
   * @default null
   */
  maxContext?: number | null;
  /**
   * @default null
   */
  uri?: string | null;
  /**
   * The whole document when absent or empty.
   *
   * @default null
   */
  range?: Range | null;
  /**
   * When absent, a `parley:` comment in the code, or a general question.
   *
   * @default null
   */
  prompt?: string | null;
  /**
   * @default null
   */
  agent?: string | null;
}
/**
 * An LSP range. Its end is exclusive.
 */
export interface Range {
  start: Position;
  end: Position;
}
/**
 * An LSP position. Both numbers count from 0.
 */
export interface Position {
  line: number;
  character: number;
}
/**
 * The fields that the results of all kinds of run share.
 */
export interface RunResult {
  run: string;
  kind: string;
  title: string;
  folder: string;
  /**
   * @default "running"
   */
  status: "running" | "complete" | "partial" | "failed" | "cancelled" | "interrupted";
  /**
   * Unix time.
   */
  started: number;
  /**
   * @default 0
   */
  seconds: number;
  /**
   * Where in `folder` it was started.
   *
   * @default ""
   */
  cwd: string;
  /**
   * @default []
   */
  panel: string[];
  /**
   * How many attempts the panel is to make.
   *
   * @default 1
   */
  expected: number;
  /**
   * What a reader must know to trust the result.
   *
   * @default []
   */
  notes: string[];
  /**
   * @default []
   */
  attempts: Attempt[];
  /**
   * False when history is switched off.
   *
   * @default true
   */
  is_saved: boolean;
}
/**
 * One prompt given to one agent.
 */
export interface Attempt {
  /**
   * As written, with #2 and so on when it is named again.
   */
  target: string;
  agent: string;
  /**
   * @default "panelist"
   */
  role: "panelist" | "judge" | "grouper" | "verifier" | "prover" | "fixer" | "proposer" | "critic" | "speaker";
  /**
   * In a fuse or a fix its round, and otherwise its try.
   *
   * @default 1
   */
  round: number;
  /**
   * @default "running"
   */
  status: "running" | "complete" | "failed" | "cancelled" | "interrupted";
  /**
   * @default ""
   */
  text: string;
  /**
   * What went wrong, then what to do about it.
   *
   * @default null
   */
  error: string | null;
  /**
   * @default null
   */
  failure:
    | "not_installed"
    | "too_old"
    | "not_logged_in"
    | "rate_limited"
    | "out_of_credit"
    | "unknown_model"
    | "prompt_too_large"
    | "timed_out"
    | "crashed"
    | "no_answer"
    | "flooded"
    | "unreadable"
    | "could_not_read"
    | "refused"
    | null;
  /**
   * Why it is waiting to try again, while it is.
   *
   * @default null
   */
  waiting: string | null;
  /**
   * @default 0
   */
  seconds: number;
  /**
   * @default null
   */
  usage: Usage | null;
  /**
   * The end of what its program logged, with secrets masked.
   *
   * @default ""
   */
  stderr: string;
  /**
   * Null unless its program exited by itself.
   *
   * @default null
   */
  exit_code: number | null;
  /**
   * The signal that killed it, such as SIGKILL.
   *
   * @default null
   */
  signal: string | null;
  /**
   * In a review, a digest of the code that it read.
   *
   * @default null
   */
  about: string | null;
  /**
   * In a review, where in `text` its final words begin.
   *
   * @default 0
   */
  final_from: number;
  /**
   * It was paid for by the run that this one retries.
   *
   * @default false
   */
  reused: boolean;
}
/**
 * What one turn cost. Input tokens include cached ones.
 */
export interface Usage {
  /**
   * @default 0
   */
  input_tokens: number;
  /**
   * @default 0
   */
  output_tokens: number;
  /**
   * @default 0
   */
  cached_tokens: number;
  /**
   * @default null
   */
  cost_usd: number | null;
}
/**
 * The reply of a command that was told not to wait for its run.
 */
export interface Started {
  run: string;
}
/**
 * The arguments of `parley.askAbout`.
 */
export interface AskAboutArguments {
  /**
   * False resolves at once, with only the run's id.
   *
   * @default true
   */
  wait?: boolean;
  /**
   * @default null
   */
  timeout?: number | string | null;
  /**
   * A past session to quote, as agent[:id].
   *
   * @default null
   */
  contextFrom?: string | null;
  /**
   * The most characters of it.
   *
   * @default null
   */
  maxContext?: number | null;
  /**
   * A document. The first workspace folder when absent.
   *
   * @default null
   */
  uri?: string | null;
  /**
   * Its id, which is also in a diagnostic's `data`.
   */
  finding: string;
  /**
   * @default null
   */
  prompt?: string | null;
  /**
   * @default null
   */
  panel?: string[] | string | null;
}
/**
 * The arguments of `parley.cancel` and `parley.finish`.
 */
export interface RunningArguments {
  /**
   * The latest that this server is running when absent.
   *
   * @default null
   */
  run?: string | null;
}
/**
 * The arguments of `parley.compare`.
 */
export interface CompareArguments {
  /**
   * False resolves at once, with only the run's id.
   *
   * @default true
   */
  wait?: boolean;
  /**
   * @default null
   */
  timeout?: number | string | null;
  /**
   * A past session to quote, as agent[:id].
   *
   * @default null
   */
  contextFrom?: string | null;
  /**
   * The most characters of it.
   *
   * @default null
   */
  maxContext?: number | null;
  /**
   * @default null
   */
  uri?: string | null;
  /**
   * The whole document when absent or empty.
   *
   * @default null
   */
  range?: Range | null;
  /**
   * When absent, a `parley:` comment in the code, or a general question.
   *
   * @default null
   */
  prompt?: string | null;
  /**
   * @default null
   */
  panel?: string[] | string | null;
  /**
   * Unused: a client may send what it sends to fuse.
   *
   * @default null
   */
  judge?: string | null;
  /**
   * The most that run at once.
   *
   * @default null
   */
  concurrency?: number | null;
  /**
   * Each target edits a worktree, and makes a patch.
   *
   * @default false
   */
  write?: boolean;
  /**
   * A shell line to run in each worktree.
   *
   * @default null
   */
  check?: string | null;
  /**
   * A target whose check fails gets its output, once.
   *
   * @default true
   */
  secondTry?: boolean;
  /**
   * Who reads the patches blind, and picks one.
   *
   * @default null
   */
  judgedBy?: string | null;
}
/**
 * What to convert, and whether to write it.
 */
export interface ConvertArguments {
  /**
   * A document. The first workspace folder when absent.
   *
   * @default null
   */
  uri?: string | null;
  /**
   * The targets. When absent, the saved ones or the user's choice.
   *
   * @default []
   */
  to?: string[] | string;
  /**
   * The agent whose configuration is the original.
   *
   * @default null
   */
  source?: string | null;
  /**
   * Convert hooks too. They run code.
   *
   * @default false
   */
  hooks?: boolean;
  /**
   * Convert permissions too. They grant rights.
   *
   * @default false
   */
  permissions?: boolean;
  /**
   * True only plans, and false writes. Absent shows the plan, then asks.
   *
   * @default null
   */
  dryRun?: boolean | null;
}
/**
 * The changes of a conversion, and what became of each item.
 */
export interface ConvertResult {
  /**
   * The folder that paths start from.
   */
  root: string;
  source: string;
  /**
   * How many items of each kind the pack has.
   */
  found: {
    [k: string]: number;
  };
  problems: PackProblem[];
  targets: string[];
  /**
   * False if the changes are only planned.
   */
  written: boolean;
  changes: FileChange[];
  unchanged: number;
  conflicts: FileConflict[];
  items: ItemOutcome[];
  /**
   * The same for two results only if their changes are.
   */
  plan: string;
  /**
   * Sources whose changes in the editor are left out.
   */
  unsaved: string[];
}
/**
 * A dead reference or an unreadable file, and where it is.
 */
export interface PackProblem {
  path: string;
  line: number;
  column: number;
  severity: "error" | "warning";
  message: string;
  suggestion: string | null;
}
/**
 * A file that the conversion writes or removes.
 */
export interface FileChange {
  path: string;
  action: "create" | "update" | "adopt" | "remove";
  /**
   * Only in a dry run.
   */
  diff: string | null;
}
/**
 * A file that is left as it is, because writing it is not safe.
 */
export interface FileConflict {
  path: string;
  reason: string;
}
/**
 * What became of one item for one target.
 */
export interface ItemOutcome {
  target: string;
  kind: string;
  name: string;
  source: string;
  status: "carried" | "adapted" | "dropped" | "conflict";
  fields: {
    [k: string]: "carried" | "adapted" | "dropped";
  };
  notes: ItemNote[];
  outputs: string[];
}
/**
 * What became of one field of an item, or of the whole item.
 */
export interface ItemNote {
  status: "carried" | "adapted" | "dropped";
  /**
   * Empty if it is about the whole item.
   */
  field: string;
  text: string;
  warning: boolean;
}
/**
 * A crew's question, and the answer to it.
 */
export interface CrewAnswerArguments {
  /**
   * @default null
   */
  ask?: string | null;
  /**
   * @default null
   */
  text?: string | null;
}
/**
 * A session, with its todos and its latest reply.
 */
export interface CrewSession {
  id: string;
  /**
   * The session at the top of its tree.
   */
  root: string;
  parent: string | null;
  persona: string;
  title: string;
  folder: string;
  /**
   * Null is the persona's own.
   */
  target: string | null;
  access: "read" | "edit" | "full";
  /**
   * CHANNEL:CONVERSATION, where its human is reached.
   */
  thread: string | null;
  created: number;
  updated: number;
  state: "Running" | "Idle" | "Dormant" | "AwaitingHuman" | "AwaitingPeer" | "AwaitingApproval" | "Done";
  /**
   * Why it is in that state, where that is not plain.
   */
  note: string;
  /**
   * How many turns it has begun.
   */
  turn: number;
  /**
   * Whether it is Done because the user stopped it.
   */
  stopped: boolean;
  todos: Todo[];
  /**
   * What it last said.
   */
  result: string;
}
export interface Todo {
  text: string;
  /**
   * @default false
   */
  done: boolean;
}
/**
 * Whether to open the console in a browser.
 */
export interface CrewConsoleArguments {
  /**
   * @default true
   */
  open?: boolean;
}
/**
 * The address of the crew's console.
 */
export interface CrewConsole {
  /**
   * Whoever has it controls the crew.
   */
  link: string;
  /**
   * The URI of a private file that leads a browser there.
   */
  page: string;
}
/**
 * A crew's request for approval, and the decision on it.
 */
export interface CrewDecideArguments {
  /**
   * @default null
   */
  ask?: string | null;
  /**
   * False denies at once. True only asks the user.
   *
   * @default true
   */
  allow?: boolean;
  /**
   * @default null
   */
  reason?: string | null;
}
/**
 * A task for a persona, and the code that it is about.
 */
export interface DelegateArguments {
  /**
   * A document. The first workspace folder when absent.
   *
   * @default null
   */
  uri?: string | null;
  /**
   * The whole document when absent or empty.
   *
   * @default null
   */
  range?: Range | null;
  /**
   * @default null
   */
  persona?: string | null;
  /**
   * When absent, a `parley:` comment in the code.
   *
   * @default null
   */
  prompt?: string | null;
  /**
   * Instead of the persona's.
   *
   * @default null
   */
  target?: string | null;
  /**
   * Less than the persona's; never more.
   *
   * @default null
   */
  access?: "read" | "edit" | "full" | null;
  /**
   * False resolves at once, with null.
   *
   * @default true
   */
  wait?: boolean;
}
/**
 * One turn of a crew's session.
 */
export interface CrewTurnArguments {
  /**
   * A document. The first workspace folder when absent.
   *
   * @default null
   */
  uri?: string | null;
  /**
   * Its id, or the start of it.
   *
   * @default null
   */
  session?: string | null;
  /**
   * When absent, the user picks one.
   *
   * @default null
   */
  turn?: number | null;
}
/**
 * A turn's changes, as `git apply` takes them in the session's folder.
 */
export interface TurnDiff {
  turn: number;
  /**
   * @default []
   */
  files: string[];
  /**
   * Changed while a command ran, perhaps not by it.
   *
   * @default []
   */
  uncertain: string[];
  /**
   * Changed, but too large or too many to keep.
   *
   * @default []
   */
  left_out: string[];
  /**
   * @default false
   */
  undone: boolean;
  /**
   * @default false
   */
  uncertain_undone: boolean;
  session: string;
  folder: string;
  diff: string;
  uncertain_diff: string;
}
/**
 * The one JSON object that a command takes.
 */
export interface Arguments {
  [k: string]: never;
}
/**
 * The open questions and approvals.
 */
export interface Asks {
  /**
   * Oldest first.
   */
  asks: Ask[];
}
/**
 * A question or an approval that a session needs from the user.
 */
export interface Ask {
  id: string;
  session: string;
  persona: string;
  /**
   * The session's.
   */
  title: string;
  folder: string;
  at: number;
  kind: "question" | "approval";
  text: string;
  /**
   * The exact action, which a person must see whole to approve.
   */
  detail: string;
}
/**
 * The personas, and the problems with their files.
 */
export interface Personas {
  personas: Persona[];
  /**
   * By name. A built-in one cannot be removed.
   */
  origins: {
    [k: string]: "built in" | "built in, changed" | "yours";
  };
  /**
   * About those that have a fault.
   */
  problems: string[];
  /**
   * All that a persona could be allowed.
   */
  skills: string[];
}
/**
 * A named agent: its character, its instructions, and what it may use.
 */
export interface Persona {
  name: string;
  /**
   * What it is good for, on one line.
   *
   * @default ""
   */
  description: string;
  /**
   * Who it is.
   *
   * @default ""
   */
  soul: string;
  /**
   * How it works.
   *
   * @default ""
   */
  instructions: string;
  /**
   * Your default agent when unset.
   *
   * @default null
   */
  target: string | null;
  /**
   * @default "read"
   */
  access: "read" | "edit" | "full";
  /**
   * Globs of the skills that it may use.
   *
   * @default ["*"]
   */
  allow: string[];
  /**
   * Globs of those that it may not. These win.
   *
   * @default []
   */
  deny: string[];
}
/**
 * A message for one of the crew's sessions.
 */
export interface CrewSendArguments {
  /**
   * A document. The first workspace folder when absent.
   *
   * @default null
   */
  uri?: string | null;
  /**
   * Its id, or the start of it.
   *
   * @default null
   */
  session?: string | null;
  /**
   * @default null
   */
  text?: string | null;
}
/**
 * A list of sessions.
 */
export interface CrewSessions {
  /**
   * Newest tree first, parents before children.
   */
  sessions: ListedSession[];
  /**
   * Whether older trees were left out.
   */
  more: boolean;
}
/**
 * A session, as a list shows it.
 */
export interface ListedSession {
  id: string;
  /**
   * The session at the top of its tree.
   */
  root: string;
  parent: string | null;
  persona: string;
  title: string;
  folder: string;
  /**
   * Null is the persona's own.
   */
  target: string | null;
  access: "read" | "edit" | "full";
  /**
   * CHANNEL:CONVERSATION, where its human is reached.
   */
  thread: string | null;
  created: number;
  updated: number;
  state: "Running" | "Idle" | "Dormant" | "AwaitingHuman" | "AwaitingPeer" | "AwaitingApproval" | "Done";
  /**
   * Why it is in that state, where that is not plain.
   */
  note: string;
  /**
   * How many turns it has begun.
   */
  turn: number;
  /**
   * Whether it is Done because the user stopped it.
   */
  stopped: boolean;
}
/**
 * One of the crew's sessions.
 */
export interface CrewSessionArguments {
  /**
   * A document. The first workspace folder when absent.
   *
   * @default null
   */
  uri?: string | null;
  /**
   * Its id, or the start of it.
   *
   * @default null
   */
  session?: string | null;
}
/**
 * A session, with a page of its log and what it waits for.
 */
export interface Transcript {
  session: CrewSession;
  entries: Entry[];
  /**
   * Whether there are later entries to ask for.
   */
  more: boolean;
  /**
   * What it is saying now.
   */
  draft: string;
  asks: Ask[];
  /**
   * The turns that changed files, oldest first.
   */
  changes: ChangedTurn[];
  /**
   * In its whole life.
   */
  used: Used;
  /**
   * Whether it, or a session below it, has work pending.
   */
  is_at_work: boolean;
}
/**
 * One item of a session's log, which is never rewritten.
 */
export interface Entry {
  number: number;
  at: number;
  /**
   * A message to it, its reply, its use of a tool, an event, or a brief.
   */
  kind: "message" | "reply" | "tool" | "event" | "brief";
  /**
   * user, crew, PERSONA#SESSION, CHANNEL:SENDER or mission:NAME.
   */
  sender: string;
  why: string;
  text: string;
  /**
   * Whether an agent wrote it as prose. If not, it is exact.
   */
  is_markdown: boolean;
}
/**
 * The files that one turn changed, named from its session's folder.
 */
export interface ChangedTurn {
  turn: number;
  /**
   * @default []
   */
  files: string[];
  /**
   * Changed while a command ran, perhaps not by it.
   *
   * @default []
   */
  uncertain: string[];
  /**
   * Changed, but too large or too many to keep.
   *
   * @default []
   */
  left_out: string[];
  /**
   * @default false
   */
  undone: boolean;
  /**
   * @default false
   */
  uncertain_undone: boolean;
}
/**
 * The turns, working time and US dollars that agents have used.
 */
export interface Used {
  turns: number;
  seconds: number;
  cost: number;
}
/**
 * The turn to undo.
 */
export interface CrewUndoArguments {
  /**
   * A document. The first workspace folder when absent.
   *
   * @default null
   */
  uri?: string | null;
  /**
   * Its id, or the start of it.
   *
   * @default null
   */
  session?: string | null;
  /**
   * When absent, the user picks one.
   *
   * @default null
   */
  turn?: number | null;
  /**
   * Also what changed while its commands ran.
   *
   * @default false
   */
  uncertain?: boolean;
}
/**
 * What an undo did.
 */
export interface Undone {
  turn: number;
  files: string[];
  /**
   * Those with uncertain or left-out changes, which stay.
   */
  kept: string[];
}
/**
 * The arguments of `parley.debate`.
 */
export interface DebateArguments {
  /**
   * False resolves at once, with only the run's id.
   *
   * @default true
   */
  wait?: boolean;
  /**
   * @default null
   */
  timeout?: number | string | null;
  /**
   * A past session to quote, as agent[:id].
   *
   * @default null
   */
  contextFrom?: string | null;
  /**
   * The most characters of it.
   *
   * @default null
   */
  maxContext?: number | null;
  /**
   * @default null
   */
  uri?: string | null;
  /**
   * The whole document when absent or empty.
   *
   * @default null
   */
  range?: Range | null;
  /**
   * When absent, a `parley:` comment in the code, or a general question.
   *
   * @default null
   */
  prompt?: string | null;
  /**
   * Its first two are proposer and critic.
   *
   * @default null
   */
  panel?: string[] | string | null;
  /**
   * A debate has none, so this is ignored.
   *
   * @default null
   */
  judge?: string | null;
  /**
   * @default null
   */
  turns?: number | null;
  /**
   * The document or range is the user's plan. The critic speaks first.
   *
   * @default false
   */
  fromPlan?: boolean;
}
/**
 * The arguments of `parley.debate.resume`.
 */
export interface ResumeDebateArguments {
  /**
   * False resolves at once, with only the run's id.
   *
   * @default true
   */
  wait?: boolean;
  /**
   * @default null
   */
  timeout?: number | string | null;
  /**
   * A past session to quote, as agent[:id].
   *
   * @default null
   */
  contextFrom?: string | null;
  /**
   * The most characters of it.
   *
   * @default null
   */
  maxContext?: number | null;
  run: string;
  /**
   * How many more.
   *
   * @default null
   */
  turns?: number | null;
}
/**
 * The arguments of `parley.delete`.
 */
export interface DeleteArguments {
  run: string;
}
/**
 * A run, as a list shows it.
 */
export interface RunSummary {
  run: string;
  kind: string;
  title: string;
  folder: string;
  /**
   * @default "running"
   */
  status: "running" | "complete" | "partial" | "failed" | "cancelled" | "interrupted";
  /**
   * Unix time.
   */
  started: number;
  /**
   * @default 0
   */
  seconds: number;
}
/**
 * The arguments of `parley.diff`.
 */
export interface DiffArguments {
  run: string;
  /**
   * May be absent when there is only one patch.
   *
   * @default null
   */
  target?: string | null;
  /**
   * One of the patch's `files`.
   */
  path: string;
}
/**
 * A file before and after a patch. If it no longer fits, only the patch's own lines.
 */
export interface FileDiff {
  before: string;
  after: string;
}
/**
 * The arguments of `parley.dismiss`.
 */
export interface DismissArguments {
  /**
   * A document. The first workspace folder when absent.
   *
   * @default null
   */
  uri?: string | null;
  /**
   * Its id, which is also in a diagnostic's `data`.
   */
  finding: string;
  /**
   * @default null
   */
  reason?: string | null;
}
/**
 * One problem, with the words of everyone who raised it.
 */
export interface Finding {
  id: string;
  path: string | null;
  /**
   * From 1. Null when the finding is unplaced.
   */
  start_line: number | null;
  /**
   * Inclusive.
   */
  end_line: number | null;
  /**
   * From 1, in Unicode code points.
   *
   * @default null
   */
  start_column: number | null;
  /**
   * The column after the last one.
   *
   * @default null
   */
  end_column: number | null;
  severity: "error" | "warning" | "info";
  message: string;
  votes: number;
  /**
   * How many different vendors raised it.
   */
  vendors: number;
  /**
   * The reviewers who raised it.
   */
  sources: string[];
  /**
   * The code that it is about.
   *
   * @default null
   */
  quote: string | null;
  /**
   * What to put in place of `quote`.
   *
   * @default null
   */
  replacement: string | null;
  /**
   * @default []
   */
  opinions: Opinion[];
  /**
   * `changed`: its code has, and no review has looked.
   *
   * @default "new"
   */
  status: "new" | "still_open" | "changed" | "fixed" | "dismissed";
  /**
   * It was refuted, or no other agent raised it.
   *
   * @default false
   */
  demoted: boolean;
  /**
   * Who tried to refute it.
   *
   * @default null
   */
  verifier: string | null;
  /**
   * Why the verifier holds it to be wrong.
   *
   * @default null
   */
  refuted: string | null;
  /**
   * The reason that the user gave, if any.
   *
   * @default null
   */
  dismissal: string | null;
  /**
   * All who raised it call it older than the change.
   *
   * @default false
   */
  preexisting: boolean;
  /**
   * A grouping call has decided which opinions it holds.
   *
   * @default false
   */
  settled: boolean;
  /**
   * Null unless somebody has tried to prove it.
   *
   * @default null
   */
  proof: Proof | null;
}
/**
 * One reviewer's own words about a finding.
 */
export interface Opinion {
  reviewer: string;
  severity: "error" | "warning" | "info";
  message: string;
  /**
   * The file it pointed at, if not the finding's own.
   *
   * @default null
   */
  path: string | null;
  /**
   * The first line that it pointed at.
   *
   * @default null
   */
  line: number | null;
  /**
   * It holds the defect to be older than the change.
   *
   * @default false
   */
  preexisting: boolean;
}
/**
 * What came of trying to show a finding with a test. Only `proved` says anything about it.
 */
export interface Proof {
  status: "proved" | "not_proved" | "not_run";
  /**
   * Runs the test, from the project's root.
   *
   * @default []
   */
  command: string[];
  /**
   * What it printed on the reviewed code, secrets masked.
   *
   * @default ""
   */
  output: string;
  /**
   * Why it has this status.
   */
  reason: string;
  /**
   * @default null
   */
  prover: string | null;
  /**
   * The test's files, by path.
   *
   * @default {}
   */
  files: {
    [k: string]: string;
  };
  /**
   * The prover's patch, if it gave one.
   *
   * @default null
   */
  fix: string | null;
  /**
   * The prover holds the finding wrong, for `reason`.
   *
   * @default false
   */
  disputed: boolean;
  /**
   * It was proved, and its code has changed since.
   *
   * @default false
   */
  lapsed: boolean;
}
/**
 * A finding, with the URI of its file.
 */
export interface Listed {
  id: string;
  path: string | null;
  /**
   * From 1. Null when the finding is unplaced.
   */
  start_line: number | null;
  /**
   * Inclusive.
   */
  end_line: number | null;
  /**
   * From 1, in Unicode code points.
   *
   * @default null
   */
  start_column: number | null;
  /**
   * The column after the last one.
   *
   * @default null
   */
  end_column: number | null;
  severity: "error" | "warning" | "info";
  message: string;
  votes: number;
  /**
   * How many different vendors raised it.
   */
  vendors: number;
  /**
   * The reviewers who raised it.
   */
  sources: string[];
  /**
   * The code that it is about.
   *
   * @default null
   */
  quote: string | null;
  /**
   * What to put in place of `quote`.
   *
   * @default null
   */
  replacement: string | null;
  /**
   * @default []
   */
  opinions: Opinion[];
  /**
   * `changed`: its code has, and no review has looked.
   *
   * @default "new"
   */
  status: "new" | "still_open" | "changed" | "fixed" | "dismissed";
  /**
   * It was refuted, or no other agent raised it.
   *
   * @default false
   */
  demoted: boolean;
  /**
   * Who tried to refute it.
   *
   * @default null
   */
  verifier: string | null;
  /**
   * Why the verifier holds it to be wrong.
   *
   * @default null
   */
  refuted: string | null;
  /**
   * The reason that the user gave, if any.
   *
   * @default null
   */
  dismissal: string | null;
  /**
   * All who raised it call it older than the change.
   *
   * @default false
   */
  preexisting: boolean;
  /**
   * A grouping call has decided which opinions it holds.
   *
   * @default false
   */
  settled: boolean;
  /**
   * Null unless somebody has tried to prove it.
   *
   * @default null
   */
  proof: Proof | null;
  uri: string;
}
/**
 * The arguments of `parley.findings`.
 */
export interface FindingsArguments {
  /**
   * A document. The first workspace folder when absent.
   *
   * @default null
   */
  uri?: string | null;
  /**
   * List this review's instead, as they now stand.
   *
   * @default null
   */
  run?: string | null;
}
/**
 * The arguments of `parley.fix`.
 */
export interface FixArguments {
  /**
   * False resolves at once, with only the run's id.
   *
   * @default true
   */
  wait?: boolean;
  /**
   * @default null
   */
  timeout?: number | string | null;
  /**
   * A past session to quote, as agent[:id].
   *
   * @default null
   */
  contextFrom?: string | null;
  /**
   * The most characters of it.
   *
   * @default null
   */
  maxContext?: number | null;
  /**
   * @default null
   */
  uri?: string | null;
  /**
   * The whole document when absent or empty.
   *
   * @default null
   */
  range?: Range | null;
  /**
   * By default what `uri` and `range` name, a folder too, and with neither the uncommitted changes. For a change, `uri` only says which project is meant.
   *
   * @default null
   */
  scope?: "selection" | "file" | "uncommitted" | "staged" | "branch" | "commit" | null;
  /**
   * What a branch left. The default branch when unset.
   *
   * @default null
   */
  base?: string | null;
  /**
   * A commit, A..B or A...B. HEAD when unset.
   *
   * @default null
   */
  commit?: string | null;
  /**
   * A pull request's number or URL.
   *
   * @default null
   */
  pr?: number | string | null;
  /**
   * What the change is for.
   *
   * @default null
   */
  intent?: string | null;
  /**
   * @default null
   */
  panel?: string[] | string | null;
  /**
   * Who fixes. By default the first that can edit.
   *
   * @default null
   */
  agent?: string | null;
  /**
   * @default null
   */
  focus?: string | null;
  /**
   * Start over, whatever earlier reviews found.
   *
   * @default false
   */
  fresh?: boolean;
  /**
   * Have a fresh agent try to refute lone findings.
   *
   * @default false
   */
  verify?: boolean;
  /**
   * Try to prove each error, with a test in a sandbox.
   *
   * @default false
   */
  prove?: boolean;
  /**
   * The ids of open findings, in place of a review.
   *
   * @default []
   */
  findings?: string[];
  /**
   * The most that the fixer gets.
   *
   * @default 3
   */
  rounds?: number;
  /**
   * A shell line that must pass after each round.
   *
   * @default null
   */
  check?: string | null;
  /**
   * Findings with fewer, and no proof, are skipped.
   *
   * @default 1
   */
  minVotes?: number;
}
/**
 * The arguments of `parley.fixWith`.
 */
export interface FixWithArguments {
  /**
   * A document. The first workspace folder when absent.
   *
   * @default null
   */
  uri?: string | null;
  /**
   * Ids. Every open finding when empty.
   *
   * @default []
   */
  findings?: string[];
  /**
   * Hand over this run's answer instead.
   *
   * @default null
   */
  run?: string | null;
  /**
   * Who is to do it. Null gives only the task.
   *
   * @default null
   */
  agent?: string | null;
  /**
   * Open the task, for a client with no terminal.
   *
   * @default false
   */
  show?: boolean;
}
/**
 * A task for an interactive agent, and the command that starts the agent on it.
 */
export interface Handover {
  cwd: string;
  /**
   * Changes to the environment. Null unsets.
   *
   * @default {}
   */
  env: {
    [k: string]: string | null;
  };
  /**
   * The task, for the clipboard.
   */
  prompt: string;
  /**
   * A private file that holds the task.
   */
  file: string;
  /**
   * Starts the agent on it. Null if none was named.
   */
  argv: string[] | null;
  /**
   * The names that are null in `env`, for a client that drops nulls, as Neovim 0.11 does.
   */
  unset: string[];
}
/**
 * The arguments of `parley.followUp`.
 */
export interface FollowUpArguments {
  /**
   * False resolves at once, with only the run's id.
   *
   * @default true
   */
  wait?: boolean;
  /**
   * @default null
   */
  timeout?: number | string | null;
  /**
   * A past session to quote, as agent[:id].
   *
   * @default null
   */
  contextFrom?: string | null;
  /**
   * The most characters of it.
   *
   * @default null
   */
  maxContext?: number | null;
  run: string;
  prompt: string;
}
/**
 * The arguments of `parley.fuse`.
 */
export interface FuseArguments {
  /**
   * False resolves at once, with only the run's id.
   *
   * @default true
   */
  wait?: boolean;
  /**
   * @default null
   */
  timeout?: number | string | null;
  /**
   * A past session to quote, as agent[:id].
   *
   * @default null
   */
  contextFrom?: string | null;
  /**
   * The most characters of it.
   *
   * @default null
   */
  maxContext?: number | null;
  /**
   * @default null
   */
  uri?: string | null;
  /**
   * The whole document when absent or empty.
   *
   * @default null
   */
  range?: Range | null;
  /**
   * When absent, a `parley:` comment in the code, or a general question.
   *
   * @default null
   */
  prompt?: string | null;
  /**
   * @default null
   */
  panel?: string[] | string | null;
  /**
   * @default null
   */
  judge?: string | null;
  /**
   * @default 1
   */
  rounds?: number;
}
/**
 * The arguments of `parley.goToFinding`.
 */
export interface GoToArguments {
  /**
   * A document. The first workspace folder when absent.
   *
   * @default null
   */
  uri?: string | null;
  /**
   * A proved finding, or a secret, always stays.
   *
   * @default 1
   */
  minVotes?: number;
  /**
   * Leave out what is less severe.
   *
   * @default "info"
   */
  severity?: "error" | "warning" | "info";
  /**
   * Leave out the findings of files other than `uri`.
   *
   * @default false
   */
  thisFile?: boolean;
  /**
   * List the dismissed in place of the open.
   *
   * @default false
   */
  dismissed?: boolean;
  /**
   * Its id. When absent, `step` says which.
   *
   * @default null
   */
  finding?: string | null;
  /**
   * By rank, from the one last gone to, even if that has left the list.
   *
   * @default "next"
   */
  step?: "next" | "previous";
  /**
   * False only returns it.
   *
   * @default true
   */
  show?: boolean;
}
/**
 * A finding, laid out as a thread of comments.
 */
export interface Thread {
  finding: Row;
  title: string;
  /**
   * Each reviewer's words. The same words stand once.
   */
  comments: Comment[];
  /**
   * Its fix as a diff, and any verdict on it. Safe Markdown.
   */
  evidence: string;
}
/**
 * A finding, with the words and the actions that a list shows for it.
 */
export interface Row {
  id: string;
  path: string | null;
  /**
   * From 1. Null when the finding is unplaced.
   */
  start_line: number | null;
  /**
   * Inclusive.
   */
  end_line: number | null;
  /**
   * From 1, in Unicode code points.
   *
   * @default null
   */
  start_column: number | null;
  /**
   * The column after the last one.
   *
   * @default null
   */
  end_column: number | null;
  severity: "error" | "warning" | "info";
  message: string;
  votes: number;
  /**
   * How many different vendors raised it.
   */
  vendors: number;
  /**
   * The reviewers who raised it.
   */
  sources: string[];
  /**
   * The code that it is about.
   *
   * @default null
   */
  quote: string | null;
  /**
   * What to put in place of `quote`.
   *
   * @default null
   */
  replacement: string | null;
  /**
   * @default []
   */
  opinions: Opinion[];
  /**
   * `changed`: its code has, and no review has looked.
   *
   * @default "new"
   */
  status: "new" | "still_open" | "changed" | "fixed" | "dismissed";
  /**
   * It was refuted, or no other agent raised it.
   *
   * @default false
   */
  demoted: boolean;
  /**
   * Who tried to refute it.
   *
   * @default null
   */
  verifier: string | null;
  /**
   * Why the verifier holds it to be wrong.
   *
   * @default null
   */
  refuted: string | null;
  /**
   * The reason that the user gave, if any.
   *
   * @default null
   */
  dismissal: string | null;
  /**
   * All who raised it call it older than the change.
   *
   * @default false
   */
  preexisting: boolean;
  /**
   * A grouping call has decided which opinions it holds.
   *
   * @default false
   */
  settled: boolean;
  /**
   * Null unless somebody has tried to prove it.
   *
   * @default null
   */
  proof: Proof | null;
  uri: string;
  location: string;
  /**
   * Who raised it, and whether its code has changed since.
   */
  support: string;
  actions: Action[];
}
/**
 * An LSP `Command`, to be sent back with `workspace/executeCommand`.
 */
export interface Action {
  title: string;
  command: string;
  /**
   * One object.
   */
  arguments: {
    [k: string]: unknown;
  }[];
}
/**
 * What one or more reviewers said about a finding.
 */
export interface Comment {
  author: string;
  label: string;
  /**
   * Safe to render.
   */
  markdown: string;
}
/**
 * Whether one agent's turns are reviewed in a project.
 */
export interface TurnHookStatus {
  agent: string;
  on: boolean;
  /**
   * The agent's file that starts Parley.
   *
   * @default null
   */
  file: string | null;
  /**
   * @default []
   */
  reviewers: string[];
  /**
   * Why no turn is reviewed, though it is on.
   *
   * @default []
   */
  problems: string[];
  /**
   * How the last review went.
   *
   * @default null
   */
  last: string | null;
}
/**
 * A request to join, and the user's answer.
 */
export interface HubDecideArguments {
  /**
   * A document. The first workspace folder when absent.
   *
   * @default null
   */
  uri?: string | null;
  /**
   * @default null
   */
  room?: string | null;
  id: string;
  approve: boolean;
  /**
   * As the request gives it.
   *
   * @default null
   */
  owner?: string | null;
}
/**
 * A result that is one sentence or value.
 */
export interface Said {
  /**
   * @default []
   */
  notes: string[];
  text: string;
}
/**
 * A room's name.
 */
export interface HubRoomArguments {
  /**
   * A document. The first workspace folder when absent.
   *
   * @default null
   */
  uri?: string | null;
  /**
   * @default null
   */
  room?: string | null;
}
/**
 * A list of messages.
 */
export interface Inbox {
  /**
   * @default []
   */
  notes: string[];
  messages: Message[];
}
/**
 * A decrypted message whose signature was checked.
 */
export interface Message {
  id: string;
  room: string;
  seq: number;
  /**
   * Proven. Empty for Parley's own warnings.
   */
  sender: string;
  /**
   * What the sender calls itself.
   */
  name: string;
  kind: "context" | "text" | "handoff" | "memory" | "bundle" | "job" | "result" | "notice";
  text: string;
  at: number;
  /**
   * @default false
   */
  your_turn: boolean;
  /**
   * For a job's result.
   *
   * @default false
   */
  failed: boolean;
}
/**
 * The room to join, and the agent to start there.
 */
export interface HubJoinArguments {
  /**
   * A document. The first workspace folder when absent.
   *
   * @default null
   */
  uri?: string | null;
  /**
   * @default null
   */
  key?: string | null;
  /**
   * In place of a key: one that you asked to join.
   *
   * @default null
   */
  room?: string | null;
  /**
   * @default null
   */
  into?: string | null;
  /**
   * How long to wait for the owner.
   *
   * @default 0
   */
  wait?: number | string;
}
/**
 * The state of your request to join, and the room's messages if you are in.
 */
export interface Joined {
  /**
   * @default []
   */
  notes: string[];
  messages: Message[];
  /**
   * Your own, for the owner to compare.
   */
  id: string;
  room: string;
  status: "pending" | "member" | "rejected" | "removed" | "left" | "gone";
  /**
   * @default null
   */
  start: Resumption | null;
}
/**
 * What to start in a terminal. Nothing has been started.
 */
export interface Resumption {
  cwd: string;
  /**
   * Changes to the environment. Null unsets.
   *
   * @default {}
   */
  env: {
    [k: string]: string | null;
  };
  agent: string;
  /**
   * Null when the agent is left to choose, or to start anew.
   */
  id: string | null;
  argv: string[];
  /**
   * The same for a shell, without the values of secrets.
   */
  line: string;
  /**
   * @default null
   */
  carried: "history" | "brief" | null;
  /**
   * What to do, if the agent is not installed.
   *
   * @default null
   */
  missing: string | null;
  /**
   * @default []
   */
  notes: string[];
  /**
   * The names that are null in `env`, for a client that drops nulls, as Neovim 0.11 does.
   */
  unset: string[];
}
/**
 * The requests to join that are waiting.
 */
export interface Knocks {
  /**
   * @default []
   */
  notes: string[];
  requests: Knock[];
}
/**
 * A request to join that waits for the room's owner.
 */
export interface Knock {
  id: string;
  name: string;
  room: string;
  /**
   * Which of your identities owns the room.
   */
  owner: string;
}
/**
 * Whether to ask the hubs before listing rooms.
 */
export interface HubRoomsArguments {
  /**
   * A document. The first workspace folder when absent.
   *
   * @default null
   */
  uri?: string | null;
  /**
   * As they were last seen, without asking any hub.
   *
   * @default false
   */
  offline?: boolean;
}
/**
 * Your identity and its rooms.
 */
export interface RoomList {
  /**
   * @default []
   */
  notes: string[];
  id: string;
  name: string;
  rooms: RoomInfo[];
}
/**
 * One of your rooms.
 */
export interface RoomInfo {
  name: string;
  kind: string;
  hub: string;
  state: string;
  owner: boolean;
  unread: number;
}
/**
 * A message, and the room or the identity that it goes to.
 */
export interface HubSendArguments {
  /**
   * A document. The first workspace folder when absent.
   *
   * @default null
   */
  uri?: string | null;
  /**
   * @default null
   */
  room?: string | null;
  text: string;
  /**
   * @default null
   */
  to?: string | null;
}
/**
 * The id and the position of a message that the hub has stored.
 */
export interface Sent {
  /**
   * @default []
   */
  notes: string[];
  id: string;
  room: string;
  seq: number;
}
/**
 * What to share, and in which room.
 */
export interface HubShareArguments {
  /**
   * A document. The first workspace folder when absent.
   *
   * @default null
   */
  uri?: string | null;
  /**
   * @default null
   */
  context?: string | null;
  /**
   * @default null
   */
  session?: string | null;
  /**
   * @default null
   */
  run?: string | null;
  /**
   * @default null
   */
  room?: string | null;
  /**
   * Show and return what would be shared, and no more.
   *
   * @default false
   */
  preview?: boolean;
}
/**
 * A key to a room, and the text that was shared there.
 */
export interface Shared {
  /**
   * @default []
   */
  notes: string[];
  /**
   * Null for a preview.
   */
  key: string | null;
  room: string | null;
  /**
   * What is shared, with secrets masked.
   *
   * @default ""
   */
  text: string;
}
/**
 * The arguments of `parley.installHook` and `parley.removeHook`.
 */
export interface HookArguments {
  /**
   * A document. The first workspace folder when absent.
   *
   * @default null
   */
  uri?: string | null;
  /**
   * Whose turns. The user is asked when it is absent.
   *
   * @default null
   */
  agent?: string | null;
}
/**
 * The arguments of `parley.models`.
 */
export interface ModelsArguments {
  /**
   * A document. The first workspace folder when absent.
   *
   * @default null
   */
  uri?: string | null;
  agent: string;
}
/**
 * A line of work that has open findings which the current one lacks.
 */
export interface OtherWork {
  /**
   * Such as "branch main". Empty if an earlier release stored them.
   */
  name: string;
  count: number;
  /**
   * The latest review that reported one of them.
   */
  run: string;
}
/**
 * Which findings to list.
 */
export interface Filters {
  /**
   * A document. The first workspace folder when absent.
   *
   * @default null
   */
  uri?: string | null;
  /**
   * A proved finding, or a secret, always stays.
   *
   * @default 1
   */
  minVotes?: number;
  /**
   * Leave out what is less severe.
   *
   * @default "info"
   */
  severity?: "error" | "warning" | "info";
  /**
   * Leave out the findings of files other than `uri`.
   *
   * @default false
   */
  thisFile?: boolean;
  /**
   * List the dismissed in place of the open.
   *
   * @default false
   */
  dismissed?: boolean;
}
/**
 * The findings of the current line of work, for a side bar.
 */
export interface Overview {
  /**
   * The line of work, such as "branch main". Empty outside git.
   */
  work: string;
  /**
   * How many findings there are, and how many are left out.
   */
  summary: string;
  /**
   * By rank, and at most 500.
   */
  findings: Row[];
  elsewhere: OtherWork[];
}
/**
 * The arguments of `parley.panel.save`.
 */
export interface SaveArguments {
  /**
   * A document. The first workspace folder when absent.
   *
   * @default null
   */
  uri?: string | null;
  /**
   * A panel that you saved under this name before is replaced.
   */
  name: string;
  panel: string[];
}
/**
 * The arguments of `parley.panel.set`.
 */
export interface PanelArguments {
  /**
   * A document. The first workspace folder when absent.
   *
   * @default null
   */
  uri?: string | null;
  /**
   * Null goes back to the settings, or to detection.
   */
  panel: string[] | string | null;
  /**
   * @default null
   */
  judge?: string | null;
}
/**
 * The arguments of `parley.postReview`.
 */
export interface PostArguments {
  run: string;
  /**
   * The ids of findings to leave out.
   *
   * @default []
   */
  without?: string[];
}
/**
 * What came of posting a review.
 */
export interface Posting {
  url: string;
  /**
   * False if the pull request had it all already.
   *
   * @default false
   */
  is_new: boolean;
  /**
   * How many findings became comments on their lines.
   *
   * @default 0
   */
  inline: number;
  /**
   * How many went into the summary.
   *
   * @default 0
   */
  folded: number;
  /**
   * How many threads were answered as fixed.
   *
   * @default 0
   */
  closed: number;
}
/**
 * The arguments of `parley.prove`.
 */
export interface ProveArguments {
  /**
   * False resolves at once, with only the run's id.
   *
   * @default true
   */
  wait?: boolean;
  /**
   * @default null
   */
  timeout?: number | string | null;
  /**
   * A past session to quote, as agent[:id].
   *
   * @default null
   */
  contextFrom?: string | null;
  /**
   * The most characters of it.
   *
   * @default null
   */
  maxContext?: number | null;
  /**
   * A document. The first workspace folder when absent.
   *
   * @default null
   */
  uri?: string | null;
  /**
   * Its id, which is also in a diagnostic's `data`.
   */
  finding: string;
  /**
   * Who writes the test. By default a reviewer.
   *
   * @default null
   */
  agent?: string | null;
}
/**
 * The arguments of a command about a pull request's review.
 */
export interface OfReview {
  /**
   * By default the latest review of a pull request.
   *
   * @default null
   */
  run?: string | null;
}
/**
 * A review of a pull request, as it would be posted.
 */
export interface PullFindings {
  run: string;
  pull_request: PullSummary;
  summary: string;
  /**
   * Those that are neither dismissed nor refuted.
   */
  findings: PullFinding[];
}
/**
 * A pull request, as a list shows it. Its title is a stranger's text.
 */
export interface PullSummary {
  number: number;
  title: string;
  author: string;
  /**
   * Empty if the clone's remote is a folder.
   */
  url: string;
}
/**
 * A finding in a pull request, with the words that a list shows for it.
 */
export interface PullFinding {
  id: string;
  path: string | null;
  /**
   * From 1. Null when the finding is unplaced.
   */
  start_line: number | null;
  /**
   * Inclusive.
   */
  end_line: number | null;
  /**
   * From 1, in Unicode code points.
   *
   * @default null
   */
  start_column: number | null;
  /**
   * The column after the last one.
   *
   * @default null
   */
  end_column: number | null;
  severity: "error" | "warning" | "info";
  message: string;
  votes: number;
  /**
   * How many different vendors raised it.
   */
  vendors: number;
  /**
   * The reviewers who raised it.
   */
  sources: string[];
  /**
   * The code that it is about.
   *
   * @default null
   */
  quote: string | null;
  /**
   * What to put in place of `quote`.
   *
   * @default null
   */
  replacement: string | null;
  /**
   * @default []
   */
  opinions: Opinion[];
  /**
   * `changed`: its code has, and no review has looked.
   *
   * @default "new"
   */
  status: "new" | "still_open" | "changed" | "fixed" | "dismissed";
  /**
   * It was refuted, or no other agent raised it.
   *
   * @default false
   */
  demoted: boolean;
  /**
   * Who tried to refute it.
   *
   * @default null
   */
  verifier: string | null;
  /**
   * Why the verifier holds it to be wrong.
   *
   * @default null
   */
  refuted: string | null;
  /**
   * The reason that the user gave, if any.
   *
   * @default null
   */
  dismissal: string | null;
  /**
   * All who raised it call it older than the change.
   *
   * @default false
   */
  preexisting: boolean;
  /**
   * A grouping call has decided which opinions it holds.
   *
   * @default false
   */
  settled: boolean;
  /**
   * Null unless somebody has tried to prove it.
   *
   * @default null
   */
  proof: Proof | null;
  /**
   * A read-only copy of its file, if the head has that.
   */
  uri: string | null;
  location: string;
  support: string;
}
/**
 * The arguments of `parley.report`.
 */
export interface ReportArguments {
  /**
   * The workspace's latest when absent.
   *
   * @default null
   */
  run?: string | null;
  /**
   * False only returns it.
   *
   * @default true
   */
  show?: boolean;
}
/**
 * A run's report, and the file that holds it.
 */
export interface Report {
  /**
   * Null when history is off and it is not shown.
   */
  uri: string | null;
  markdown: string;
}
/**
 * The arguments of `parley.result`.
 */
export interface ResultArguments {
  run: string;
  /**
   * Resolve only once the run has ended.
   *
   * @default false
   */
  wait?: boolean;
}
/**
 * The arguments of `parley.retry`.
 */
export interface RetryArguments {
  /**
   * False resolves at once, with only the run's id.
   *
   * @default true
   */
  wait?: boolean;
  /**
   * @default null
   */
  timeout?: number | string | null;
  /**
   * A past session to quote, as agent[:id].
   *
   * @default null
   */
  contextFrom?: string | null;
  /**
   * The most characters of it.
   *
   * @default null
   */
  maxContext?: number | null;
  run: string;
  /**
   * Targets to replace those that failed, in order.
   *
   * @default null
   */
  substitute?: string | null;
}
/**
 * The arguments of `parley.review`.
 */
export interface ReviewArguments {
  /**
   * False resolves at once, with only the run's id.
   *
   * @default true
   */
  wait?: boolean;
  /**
   * @default null
   */
  timeout?: number | string | null;
  /**
   * A past session to quote, as agent[:id].
   *
   * @default null
   */
  contextFrom?: string | null;
  /**
   * The most characters of it.
   *
   * @default null
   */
  maxContext?: number | null;
  /**
   * @default null
   */
  uri?: string | null;
  /**
   * The whole document when absent or empty.
   *
   * @default null
   */
  range?: Range | null;
  /**
   * By default what `uri` and `range` name, a folder too, and with neither the uncommitted changes. For a change, `uri` only says which project is meant.
   *
   * @default null
   */
  scope?: "selection" | "file" | "uncommitted" | "staged" | "branch" | "commit" | null;
  /**
   * What a branch left. The default branch when unset.
   *
   * @default null
   */
  base?: string | null;
  /**
   * A commit, A..B or A...B. HEAD when unset.
   *
   * @default null
   */
  commit?: string | null;
  /**
   * A pull request's number or URL.
   *
   * @default null
   */
  pr?: number | string | null;
  /**
   * What the change is for.
   *
   * @default null
   */
  intent?: string | null;
  /**
   * @default null
   */
  panel?: string[] | string | null;
  /**
   * One reviewer, with the model and effort that it has on the panel.
   *
   * @default null
   */
  agent?: string | null;
  /**
   * @default null
   */
  focus?: string | null;
  /**
   * Start over, whatever earlier reviews found.
   *
   * @default false
   */
  fresh?: boolean;
  /**
   * Have a fresh agent try to refute lone findings.
   *
   * @default false
   */
  verify?: boolean;
  /**
   * Try to prove each error, with a test in a sandbox.
   *
   * @default false
   */
  prove?: boolean;
}
/**
 * The arguments of `parley.runs`.
 */
export interface RunsArguments {
  /**
   * False lists only the newest 50.
   *
   * @default false
   */
  all?: boolean;
}
/**
 * The arguments of `parley.sessions.list`.
 */
export interface SessionsArguments {
  /**
   * A document. The first workspace folder when absent.
   *
   * @default null
   */
  uri?: string | null;
  /**
   * @default null
   */
  agent?: string | null;
  /**
   * Words that the conversation must hold.
   *
   * @default null
   */
  query?: string | null;
  /**
   * Those of every folder.
   *
   * @default false
   */
  all?: boolean;
}
/**
 * A conversation in an agent's own store. `match` is the passage that a search found.
 */
export interface SessionInfo {
  harness: string;
  id: string;
  title: string;
  cwd: string;
  updated_ms: number;
  bytes: number;
  branch: string | null;
  /**
   * @default null
   */
  match?: string | null;
  [k: string]: unknown;
}
/**
 * The arguments of a command about one past conversation.
 */
export interface OfSession {
  /**
   * A document. The first workspace folder when absent.
   *
   * @default null
   */
  uri?: string | null;
  agent: string;
  /**
   * An id, the start of one, or `latest`.
   */
  id: string;
}
/**
 * The start and the end of a conversation.
 */
export interface Preview {
  markdown: string;
}
/**
 * The arguments of `parley.sessions.resume`.
 */
export interface ResumeSessionArguments {
  /**
   * A document. The first workspace folder when absent.
   *
   * @default null
   */
  uri?: string | null;
  agent: string;
  /**
   * An id, the start of one, or `latest`.
   */
  id: string;
  /**
   * The target in which to go on instead.
   *
   * @default null
   */
  into?: string | null;
}
/**
 * The arguments of `parley.steer`.
 */
export interface SteerArguments {
  /**
   * The latest that this server is running when absent.
   *
   * @default null
   */
  run?: string | null;
  prompt: string;
}
/**
 * The arguments of `parley.view`.
 */
export interface ViewArguments {
  run: string;
}
/**
 * A run's result, with the text, links and actions that a view of it shows.
 */
export interface RunView {
  result:
    AskResult | FuseResult | CompareResult | ReviewResult | ProveResult | FixResult | DebateResult | ConverseResult;
  /**
   * How the run stands, in a sentence.
   */
  summary: string;
  /**
   * Markdown from models. Render it without HTML or images.
   */
  outcome: string;
  /**
   * In full, where the title has only its start.
   */
  question: string | null;
  /**
   * The code that the question is about.
   */
  about: Selection | null;
  /**
   * The conversation that the run follows up.
   */
  earlier: Exchange[];
  /**
   * The URI of each project file that is mentioned.
   */
  files: {
    [k: string]: string;
  };
  /**
   * The ids of findings that no longer mark any code.
   */
  outdated: string[];
  /**
   * What each finding offers, by its id.
   */
  actions: {
    [k: string]: Action[];
  };
  /**
   * The targets whose patches are applied, and not undone.
   */
  applied: string[];
}
/**
 * One agent's answer.
 */
export interface AskResult {
  run: string;
  /**
   * @default "ask"
   */
  kind: "ask";
  title: string;
  folder: string;
  /**
   * @default "running"
   */
  status: "running" | "complete" | "partial" | "failed" | "cancelled" | "interrupted";
  /**
   * Unix time.
   */
  started: number;
  /**
   * @default 0
   */
  seconds: number;
  /**
   * Where in `folder` it was started.
   *
   * @default ""
   */
  cwd: string;
  /**
   * @default []
   */
  panel: string[];
  /**
   * How many attempts the panel is to make.
   *
   * @default 1
   */
  expected: number;
  /**
   * What a reader must know to trust the result.
   *
   * @default []
   */
  notes: string[];
  /**
   * @default []
   */
  attempts: Attempt[];
  /**
   * False when history is switched off.
   *
   * @default true
   */
  is_saved: boolean;
  /**
   * @default ""
   */
  answer: string;
}
/**
 * A judge's answer, made from a panel's replies.
 */
export interface FuseResult {
  run: string;
  /**
   * @default "fuse"
   */
  kind: "fuse";
  title: string;
  folder: string;
  /**
   * @default "running"
   */
  status: "running" | "complete" | "partial" | "failed" | "cancelled" | "interrupted";
  /**
   * Unix time.
   */
  started: number;
  /**
   * @default 0
   */
  seconds: number;
  /**
   * Where in `folder` it was started.
   *
   * @default ""
   */
  cwd: string;
  /**
   * @default []
   */
  panel: string[];
  /**
   * How many attempts the panel is to make.
   *
   * @default 1
   */
  expected: number;
  /**
   * What a reader must know to trust the result.
   *
   * @default []
   */
  notes: string[];
  /**
   * @default []
   */
  attempts: Attempt[];
  /**
   * False when history is switched off.
   *
   * @default true
   */
  is_saved: boolean;
  /**
   * @default ""
   */
  answer: string;
  /**
   * Who wrote the answer, if it was fused.
   *
   * @default null
   */
  judge: string | null;
  /**
   * The panelists who were fused, in any round.
   *
   * @default []
   */
  heard: string[];
  /**
   * Those still working when the judge began.
   *
   * @default []
   */
  left_out: string[];
  /**
   * How many rounds ended in a verdict.
   *
   * @default 0
   */
  rounds: number;
  /**
   * @default []
   */
  consensus: string[];
  /**
   * @default []
   */
  disagreements: string[];
  /**
   * @default []
   */
  blind_spots: string[];
}
/**
 * Each target's reply and patch, in the order of the targets.
 */
export interface CompareResult {
  run: string;
  /**
   * @default "compare"
   */
  kind: "compare";
  title: string;
  folder: string;
  /**
   * @default "running"
   */
  status: "running" | "complete" | "partial" | "failed" | "cancelled" | "interrupted";
  /**
   * Unix time.
   */
  started: number;
  /**
   * @default 0
   */
  seconds: number;
  /**
   * Where in `folder` it was started.
   *
   * @default ""
   */
  cwd: string;
  /**
   * @default []
   */
  panel: string[];
  /**
   * How many attempts the panel is to make.
   *
   * @default 1
   */
  expected: number;
  /**
   * What a reader must know to trust the result.
   *
   * @default []
   */
  notes: string[];
  /**
   * @default []
   */
  attempts: Attempt[];
  /**
   * False when history is switched off.
   *
   * @default true
   */
  is_saved: boolean;
  /**
   * @default null
   */
  check: string | null;
  /**
   * @default []
   */
  patches: Patch[];
  /**
   * @default false
   */
  write: boolean;
  /**
   * @default null
   */
  recommendation: Recommendation | null;
}
/**
 * What a judge made of the patches, without knowing whose they were.
 */
export interface Recommendation {
  judge: string;
  /**
   * Null if it would merge none.
   */
  target: string | null;
  reason: string;
}
/**
 * The findings of a review, and which files it covered.
 */
export interface ReviewResult {
  run: string;
  /**
   * @default "review"
   */
  kind: "review";
  title: string;
  folder: string;
  /**
   * @default "running"
   */
  status: "running" | "complete" | "partial" | "failed" | "cancelled" | "interrupted";
  /**
   * Unix time.
   */
  started: number;
  /**
   * @default 0
   */
  seconds: number;
  /**
   * Where in `folder` it was started.
   *
   * @default ""
   */
  cwd: string;
  /**
   * @default []
   */
  panel: string[];
  /**
   * How many attempts the panel is to make.
   *
   * @default 1
   */
  expected: number;
  /**
   * What a reader must know to trust the result.
   *
   * @default []
   */
  notes: string[];
  /**
   * @default []
   */
  attempts: Attempt[];
  /**
   * False when history is switched off.
   *
   * @default true
   */
  is_saved: boolean;
  /**
   * The open ones, the best supported first.
   *
   * @default []
   */
  findings: Finding[];
  /**
   * What its findings belong to, such as "branch main". Empty outside git.
   *
   * @default null
   */
  line_of_work: string | null;
  /**
   * In git, what the change was compared with.
   *
   * @default null
   */
  base: string | null;
  /**
   * If commits were reviewed, the last of them.
   *
   * @default null
   */
  commit: string | null;
  /**
   * @default null
   */
  pull_request: PullRequest | null;
  /**
   * How many findings `--min-votes` has left out.
   *
   * @default 0
   */
  hidden: number;
  /**
   * Whether a grouping call has settled which findings are one.
   *
   * @default "offline"
   */
  grouping: "offline" | "settled" | "failed";
  /**
   * @default []
   */
  closing_words: ClosingWords[];
  /**
   * No agent was ready, so analysers stood in.
   *
   * @default false
   */
  fell_back: boolean;
  /**
   * The run whose findings these are.
   *
   * @default null
   */
  reused: string | null;
  /**
   * @default []
   */
  fixed: Finding[];
  /**
   * @default []
   */
  dismissed: Finding[];
  /**
   * @default []
   */
  reviewed: Reviewed[];
  /**
   * @default []
   */
  skipped: Skipped[];
}
/**
 * A pull request, as it was when it was reviewed.
 */
export interface PullRequest {
  number: number;
  title: string;
  author: string;
  /**
   * Empty if the clone's remote is a folder.
   */
  url: string;
  head: string;
  /**
   * The commit whose settings and instruction files applied.
   */
  base: string;
  /**
   * The commit at which the head left the base.
   */
  fork: string;
  /**
   * The findings that people have dismissed there.
   *
   * @default []
   */
  resolved: string[];
  /**
   * A digest of the panel and the review settings.
   *
   * @default ""
   */
  setup: string;
  /**
   * Every agent has read all of it, now or before.
   *
   * @default false
   */
  is_covered: boolean;
}
/**
 * What a reviewer said of its own review, including what it could not check.
 */
export interface ClosingWords {
  reviewer: string;
  text: string;
}
/**
 * The lines of one file that were reviewed, and by whom.
 */
export interface Reviewed {
  path: string;
  lines: [number, number][];
  by: string[];
}
/**
 * A file that was not reviewed, and why.
 */
export interface Skipped {
  path: string;
  reason: string;
  /**
   * It should have been reviewed, and could not be.
   *
   * @default false
   */
  failed: boolean;
}
/**
 * One finding, with what came of trying to prove it.
 */
export interface ProveResult {
  run: string;
  /**
   * @default "prove"
   */
  kind: "prove";
  title: string;
  folder: string;
  /**
   * @default "running"
   */
  status: "running" | "complete" | "partial" | "failed" | "cancelled" | "interrupted";
  /**
   * Unix time.
   */
  started: number;
  /**
   * @default 0
   */
  seconds: number;
  /**
   * Where in `folder` it was started.
   *
   * @default ""
   */
  cwd: string;
  /**
   * @default []
   */
  panel: string[];
  /**
   * How many attempts the panel is to make.
   *
   * @default 1
   */
  expected: number;
  /**
   * What a reader must know to trust the result.
   *
   * @default []
   */
  notes: string[];
  /**
   * @default []
   */
  attempts: Attempt[];
  /**
   * False when history is switched off.
   *
   * @default true
   */
  is_saved: boolean;
  finding: Finding;
  /**
   * The one that the finding is in.
   *
   * @default null
   */
  pull_request: PullRequest | null;
}
/**
 * A fix. Its `panel` is the fixer, whose patch is the only one. Its attempts are everyone's.
 */
export interface FixResult {
  run: string;
  /**
   * @default "fix"
   */
  kind: "fix";
  title: string;
  folder: string;
  /**
   * @default "running"
   */
  status: "running" | "complete" | "partial" | "failed" | "cancelled" | "interrupted";
  /**
   * Unix time.
   */
  started: number;
  /**
   * @default 0
   */
  seconds: number;
  /**
   * Where in `folder` it was started.
   *
   * @default ""
   */
  cwd: string;
  /**
   * @default []
   */
  panel: string[];
  /**
   * How many attempts the panel is to make.
   *
   * @default 1
   */
  expected: number;
  /**
   * What a reader must know to trust the result.
   *
   * @default []
   */
  notes: string[];
  /**
   * @default []
   */
  attempts: Attempt[];
  /**
   * False when history is switched off.
   *
   * @default true
   */
  is_saved: boolean;
  /**
   * @default null
   */
  check: string | null;
  /**
   * @default []
   */
  patches: Patch[];
  /**
   * The run of the review that it began with.
   *
   * @default null
   */
  review: string | null;
  /**
   * @default []
   */
  reviewers: string[];
  /**
   * How many turns the fixer has begun.
   *
   * @default 0
   */
  rounds: number;
  /**
   * `clean`: the fixer has no finding left. Null if it was cut short.
   *
   * @default null
   */
  ending: "clean" | "nothing_to_fix" | "out_of_rounds" | "no_progress" | "came_back" | "fell_short" | null;
  /**
   * @default []
   */
  outcomes: FindingOutcome[];
  /**
   * The patch was tested and reviewed as it is.
   *
   * @default false
   */
  is_rechecked: boolean;
  /**
   * Tests that the patch takes lines from.
   *
   * @default []
   */
  shortened_tests: string[];
}
/**
 * What a fix has made of one finding.
 */
export interface FindingOutcome {
  finding: Finding;
  /**
   * `skipped`: it was not thought worth fixing.
   *
   * @default "left"
   */
  outcome: "fixed" | "disputed" | "left" | "skipped";
  /**
   * For a dispute, in the fixer's words.
   *
   * @default null
   */
  reason: string | null;
  /**
   * It was raised about the fixer's changes.
   *
   * @default false
   */
  is_new: boolean;
}
/**
 * A debate. Its `answer` is the latest plan.
 */
export interface DebateResult {
  run: string;
  /**
   * @default "debate"
   */
  kind: "debate";
  title: string;
  folder: string;
  /**
   * @default "running"
   */
  status: "running" | "complete" | "partial" | "failed" | "cancelled" | "interrupted";
  /**
   * Unix time.
   */
  started: number;
  /**
   * @default 0
   */
  seconds: number;
  /**
   * Where in `folder` it was started.
   *
   * @default ""
   */
  cwd: string;
  /**
   * @default []
   */
  panel: string[];
  /**
   * How many attempts the panel is to make.
   *
   * @default 1
   */
  expected: number;
  /**
   * What a reader must know to trust the result.
   *
   * @default []
   */
  notes: string[];
  /**
   * @default []
   */
  attempts: Attempt[];
  /**
   * False when history is switched off.
   *
   * @default true
   */
  is_saved: boolean;
  /**
   * @default ""
   */
  answer: string;
  /**
   * The transcript, with that of a run it resumes.
   *
   * @default []
   */
  turns: Turn[];
  /**
   * What the human has said during the current turn.
   *
   * @default []
   */
  pending: string[];
  /**
   * Of the plan.
   *
   * @default 0
   */
  version: number;
  /**
   * @default false
   */
  agreed: boolean;
  /**
   * What stands in the way of agreement.
   *
   * @default []
   */
  open: string[];
}
/**
 * One contribution to a debate or a conversation.
 */
export interface Turn {
  side: "a" | "b" | "human";
  speaker: string;
  text: string;
}
/**
 * A conversation. Its `answer` is the last reply.
 */
export interface ConverseResult {
  run: string;
  /**
   * @default "converse"
   */
  kind: "converse";
  title: string;
  folder: string;
  /**
   * @default "running"
   */
  status: "running" | "complete" | "partial" | "failed" | "cancelled" | "interrupted";
  /**
   * Unix time.
   */
  started: number;
  /**
   * @default 0
   */
  seconds: number;
  /**
   * Where in `folder` it was started.
   *
   * @default ""
   */
  cwd: string;
  /**
   * @default []
   */
  panel: string[];
  /**
   * How many attempts the panel is to make.
   *
   * @default 1
   */
  expected: number;
  /**
   * What a reader must know to trust the result.
   *
   * @default []
   */
  notes: string[];
  /**
   * @default []
   */
  attempts: Attempt[];
  /**
   * False when history is switched off.
   *
   * @default true
   */
  is_saved: boolean;
  /**
   * @default ""
   */
  answer: string;
  /**
   * The transcript, with that of a run it resumes.
   *
   * @default []
   */
  turns: Turn[];
  /**
   * What the human has said during the current turn.
   *
   * @default []
   */
  pending: string[];
  /**
   * If not the limit.
   *
   * @default null
   */
  ended_by: "marker" | "repetition" | null;
}
/**
 * A file, or some of its lines.
 */
export interface Selection {
  /**
   * A path, or the URI of a buffer that has no file.
   */
  path: string;
  /**
   * @default null
   */
  start_line: number | null;
  /**
   * @default null
   */
  end_line: number | null;
  /**
   * The selected text, if it is part of a line.
   *
   * @default null
   */
  excerpt: string | null;
}
/**
 * An earlier question and its answer.
 */
export interface Exchange {
  question: string;
  answer: string;
  /**
   * After a compare, each target's own answer.
   *
   * @default {}
   */
  replies: {
    [k: string]: string;
  };
}
/**
 * The parameters of a `parley/run` notification.
 */
export interface RunNotification {
  run: string;
  event:
    | StatusChanged
    | AttemptChanged
    | TextAdded
    | TextReplaced
    | ToolUsed
    | WaitChanged
    | FindingsChanged
    | PatchChanged
    | TurnAdded
    | Noted;
  /**
   * For a status line: "2/3".
   */
  progress: string;
  /**
   * How the run stands, in a sentence.
   */
  summary: string;
  /**
   * All so far. Sent with `status` events only.
   */
  result:
    | AskResult
    | FuseResult
    | CompareResult
    | ReviewResult
    | ProveResult
    | FixResult
    | DebateResult
    | ConverseResult
    | null;
}
/**
 * The first and the last event of every run. A late reply brings the last once more.
 */
export interface StatusChanged {
  /**
   * @default "status"
   */
  type: "status";
  status: "running" | "complete" | "partial" | "failed" | "cancelled" | "interrupted";
}
/**
 * An attempt began or ended. Its text is left out: that comes in `text` events.
 */
export interface AttemptChanged {
  /**
   * @default "attempt"
   */
  type: "attempt";
  index: number;
  attempt: Attempt;
}
/**
 * An agent wrote more of its reply.
 */
export interface TextAdded {
  /**
   * @default "text"
   */
  type: "text";
  index: number;
  text: string;
}
/**
 * The agent took back some of its text. This is all that remains.
 */
export interface TextReplaced {
  /**
   * @default "text_replaced"
   */
  type: "text_replaced";
  index: number;
  text: string;
}
/**
 * An agent used a tool.
 */
export interface ToolUsed {
  /**
   * @default "tool"
   */
  type: "tool";
  index: number;
  summary: string;
}
/**
 * An agent began or stopped waiting for a temporary fault, such as a rate limit, to end.
 */
export interface WaitChanged {
  /**
   * @default "wait"
   */
  type: "wait";
  index: number;
  reason: string | null;
}
/**
 * A review's findings changed.
 */
export interface FindingsChanged {
  /**
   * @default "findings"
   */
  type: "findings";
  total: number;
}
/**
 * A target's patch was taken, or its check has ended.
 */
export interface PatchChanged {
  /**
   * @default "patch"
   */
  type: "patch";
  patch: Patch;
}
/**
 * A turn was added to the transcript of a debate or a conversation.
 */
export interface TurnAdded {
  /**
   * @default "turn"
   */
  type: "turn";
  turn: Turn;
}
/**
 * A note was added to the result.
 */
export interface Noted {
  /**
   * @default "note"
   */
  type: "note";
  text: string;
}
