// The finding that is open in place, as a comment thread under its code.

import {
  type Comment,
  CommentMode,
  type CommentThread,
  CommentThreadCollapsibleState,
  comments,
  MarkdownString,
  Range,
  TextEditorRevealType,
  Uri,
} from "vscode";
import type { Action, Thread } from "./protocol.ts";
import { reveal } from "./reveal.ts";
import type { Server } from "./server.ts";

const ACT = "parley.ui.act";

/** Shows one finding at a time as a comment thread. */
export class FindingThread {
  private readonly controller = comments.createCommentController("parley", "Parley");
  private open: { shown: Thread; widget: CommentThread } | undefined;

  constructor(private readonly server: Server) {}

  /** Open `thread` in place of the one before. */
  async show(thread: Thread, options: { takeFocus: boolean }): Promise<void> {
    const uri = Uri.parse(thread.finding.uri);
    const lines = linesOf(thread);
    const editor = await reveal(uri, new Range(lines.start, lines.start), options);
    this.close();
    const widget = this.controller.createCommentThread(uri, lines, []);
    widget.canReply = false;
    widget.collapsibleState = CommentThreadCollapsibleState.Expanded;
    this.draw(thread, widget);
    editor.revealRange(lines, TextEditorRevealType.AtTop); // which leaves room for the thread
  }

  /** Redraw the thread, or close it if the finding has been fixed or dismissed. */
  async refresh(): Promise<void> {
    const open = this.open;
    if (!open) {
      return;
    }
    const { id, uri, status } = open.shown.finding;
    const now = await this.server.call("parley.thread", { uri, finding: id }).catch(() => null);
    if (this.open !== open) {
      return;
    }
    if (!now || (now.finding.status === "dismissed" && status !== "dismissed")) {
      this.close();
    } else if (JSON.stringify(now) !== JSON.stringify(open.shown)) {
      this.draw(now, open.widget);
    }
  }

  /** The open finding's action that has this title. */
  action(title: unknown): Action {
    const action = this.open?.shown.finding.actions.find((each) => each.title === title);
    if (!action) {
      throw new Error("That finding no longer offers this.");
    }
    return action;
  }

  close(): void {
    this.open?.widget.dispose();
    this.open = undefined;
  }

  dispose(): void {
    this.controller.dispose();
  }

  private draw(thread: Thread, widget: CommentThread): void {
    const { evidence, finding, title } = thread;
    widget.label = title;
    widget.range = linesOf(thread);
    widget.comments = [
      ...thread.comments.map(({ author, label, markdown }) =>
        comment(author, new MarkdownString(markdown), label),
      ),
      ...(evidence ? [comment("Parley", new MarkdownString(padded(evidence)))] : []),
      comment("Actions", links(finding.actions)),
    ];
    this.open = { shown: thread, widget };
  }
}

function linesOf({ finding: { start_line, end_line } }: Thread): Range {
  return new Range((start_line ?? 1) - 1, 0, (end_line ?? 1) - 1, 0);
}

/** Add an empty line to a final code block, since its scroll bar covers the last line. */
function padded(markdown: string): string {
  return markdown.replace(/\n`{3,}$/, "\n\u00a0$&");
}

function comment(name: string, body: MarkdownString, label?: string): Comment {
  return { author: { name }, body, label, mode: CommentMode.Preview };
}

/** The actions as links. Only these links can run a command, and no model wrote them. */
function links(actions: Action[]): MarkdownString {
  const link = ({ title }: Action) => {
    const unbroken = title.replaceAll(" ", "&nbsp;");
    return `[${unbroken}](<command:${ACT}?${encodeURIComponent(JSON.stringify([title]))}>)`;
  };
  const text = new MarkdownString(actions.map(link).join("&emsp; "));
  text.isTrusted = { enabledCommands: [ACT] };
  return text;
}
