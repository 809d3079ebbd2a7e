// Notifications. Their text may come from a model or a repository, so it never forms a link.

import { CancellationError, commands, window } from "vscode";

const SHOW = {
  info: window.showInformationMessage,
  warning: window.showWarningMessage,
  error: window.showErrorMessage,
};

/** A button's title, and the command that it runs with its arguments. */
export type Buttons = Record<string, [command: string, ...args: unknown[]]>;

/** An error whose notification has buttons that help to fix it. */
export class FixableError extends Error {
  constructor(
    message: string,
    readonly buttons: Buttons,
  ) {
    super(message);
  }
}

/** Break up `[text](target)`, which VS Code would show as a link or load as an image. */
export function unlinked(text: string): string {
  return text.replace(/\s+/g, " ").replaceAll("](", "] (");
}

/** Show a notification. */
export function tell(level: keyof typeof SHOW, message: string, buttons: Buttons = {}): void {
  const titles = Object.keys(buttons);
  if (level !== "info" && !titles.length) {
    titles.push("Close"); // with no button, VS Code shows only the first line
  }
  void SHOW[level](unlinked(message), ...titles).then((title) => {
    const chosen = title && buttons[title];
    return chosen && commands.executeCommand(...chosen);
  });
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Do `work`, and show any error. A prompt that the user closed is not an error. */
export async function showErrors<T>(work: () => T | PromiseLike<T>): Promise<T | undefined> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof CancellationError)) {
      tell("error", messageOf(error), error instanceof FixableError ? error.buttons : {});
    }
    return undefined;
  }
}
