// Notifications. Their text may come from a model or a repository, so it never forms a link.

import { CancellationError, commands, window } from "vscode";

const SHOW = {
  info: window.showInformationMessage,
  warning: window.showWarningMessage,
  error: window.showErrorMessage,
};

/** A button's title, and the command that it runs with its arguments. */
export type Buttons = Record<string, [command: string, ...args: unknown[]]>;

/** An error with buttons that lead out of it. */
export class Fixable extends Error {
  constructor(
    message: string,
    readonly buttons: Buttons,
  ) {
    super(message);
  }
}

/** VS Code makes a link of `[text](target)` in most places, and in some it loads an image. */
export function unlinked(text: string): string {
  return text.replace(/\s+/g, " ").replaceAll("](", "] (");
}

export function tell(tone: keyof typeof SHOW, message: string, buttons: Buttons = {}): void {
  const titles = Object.keys(buttons);
  if (tone !== "info" && !titles.length) {
    titles.push("Close"); // with no button, all but the first line is hidden, and so the remedy
  }
  void SHOW[tone](unlinked(message), ...titles).then((title) => {
    const chosen = title && buttons[title];
    return chosen && commands.executeCommand(...chosen);
  });
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Do `work`, and show its failure. Closing a prompt is not one. */
export async function reporting<T>(work: () => T | PromiseLike<T>): Promise<T | undefined> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof CancellationError)) {
      tell("error", messageOf(error), error instanceof Fixable ? error.buttons : {});
    }
    return undefined;
  }
}
