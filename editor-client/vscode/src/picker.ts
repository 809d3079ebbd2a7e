// The panel picker. Every change goes to the server at once, and its answer is drawn again.

import {
  type QuickPickItem,
  InputBoxValidationSeverity as Severity,
  ThemeIcon,
  window,
} from "vscode";
import { showErrors, tell } from "./notices.ts";
import {
  type Choice,
  currentDocument,
  escapeLabel,
  escapeRow,
  heading,
  input,
  pick,
} from "./prompts.ts";
import type { AgentStatus, Lineup } from "./protocol.ts";
import type { Server } from "./server.ts";

interface Row extends QuickPickItem {
  choose?: () => unknown;
  /** `choose` opens another prompt, so the list must be shown again afterwards. */
  opensPrompt?: boolean;
  /** What its gear button does. */
  configure?: () => unknown;
}

const GEAR = { iconPath: new ThemeIcon("settings-gear"), tooltip: "Model and effort" };

function agentOf(target: string): string {
  return target.replace(/[:@].*/, "");
}

function describeState(agent: AgentStatus): string {
  const facts = [
    agent.title.toLowerCase() === agent.name ? "" : agent.title,
    agent.state.replaceAll("_", " "),
    agent.state === "ready" && agent.billing,
    agent.quota,
    agent.state === "ready" && !agent.read_only && "no read-only mode",
  ];
  return facts.filter(Boolean).join(" · ");
}

/** The targets that are ready to answer, starting with `first`. */
export function targets(lineup: Lineup, first: string[] = []): Choice<string>[] {
  const ready = lineup.agents.filter((agent) => agent.state === "ready" && !agent.needs_model);
  const names = new Set([...first, ...lineup.panel, ...ready.map((agent) => agent.name)]);
  return [...names].map((target) => {
    const agent = lineup.agents.find(({ name }) => name === agentOf(target));
    return {
      label: escapeLabel(target),
      description: agent && describeState(agent),
      value: target,
    };
  });
}

/** The same as `targets`, but only for the agents in `able`. */
export function targetsOf(lineup: Lineup, able: string[]): Choice<string>[] {
  return targets(lineup, able).filter(({ value }) => able.includes(agentOf(value)));
}

/** Show the picker until it is closed. It stays up while agents are added and removed. */
export async function choosePanel(server: Server, onChange: () => void): Promise<void> {
  const load = async () =>
    new PanelMenu(server, await server.call("parley.agents", currentDocument()))
      .rows()
      .map(escapeRow);
  const list = window.createQuickPick<Row>();
  list.title = "Parley Panel";
  list.placeholder = "Enter adds or removes an agent. Escape closes.";
  list.matchOnDescription = true;
  list.ignoreFocusOut = true; // a webview that is still loading can take the focus
  list.items = await load();
  await server.call("parley.prepare", currentDocument());

  async function act(row?: Row, action?: () => unknown): Promise<void> {
    if (!row || !action || list.busy) {
      return;
    }
    const position = list.items.indexOf(row);
    list.busy = true;
    await showErrors(action);
    list.value = "";
    list.items = (await showErrors(load)) ?? [];
    list.activeItems = list.items.slice(position, position + 1).filter((next) => next.choose);
    list.busy = false;
    onChange();
    if (row.opensPrompt || action === row.configure) {
      list.show();
    }
  }

  list.onDidAccept(() => act(list.selectedItems[0], list.selectedItems[0]?.choose));
  list.onDidTriggerItemButton(({ item }) => act(item, item.configure));
  list.onDidHide(() => list.busy || list.dispose());
  list.show();
}

/** The rows of the picker for the current panel, and what each does. */
class PanelMenu {
  constructor(
    private readonly server: Server,
    private readonly lineup: Lineup,
  ) {}

  rows(): Row[] {
    const { agents, panel, panels, judge, detected } = this.lineup;
    const unknownTargets = panel.filter(
      (target) => !agents.some((a) => a.name === agentOf(target)),
    );
    const installed = agents.filter((agent) => agent.state !== "not_installed");
    const absent = agents.filter((agent) => agent.state === "not_installed");
    return [
      heading(detected ? "Agents (detected panel)" : "Agents"),
      ...installed.flatMap((agent) => this.agentRows(agent)),
      ...unknownTargets.map((target) => this.panelistRow(target)),
      heading("Panel"),
      {
        label: "$(law) Judge…",
        description: judge ?? "the first panelist",
        opensPrompt: true,
        choose: () => this.chooseJudge(),
      },
      {
        label: "$(settings-gear) Model and effort…",
        opensPrompt: true,
        choose: () => this.choosePanelistToConfigure(),
      },
      { label: "$(save) Save this panel…", opensPrompt: true, choose: () => this.save() },
      {
        label: "$(wand) Detect the panel",
        description: "up to three agents from different vendors",
        choose: () => this.set("auto"),
      },
      heading("Saved panels"),
      ...Object.entries(panels).map(([name, members]) => ({
        label: `$(bookmark) ${escapeLabel(name)}`,
        description: members.join(", "),
        choose: () => this.set(name),
      })),
      heading("Not installed"),
      ...absent.flatMap((agent) => this.agentRows(agent)),
    ];
  }

  private agentRows(agent: AgentStatus): Row[] {
    const panelists = this.lineup.panel.filter((target) => agentOf(target) === agent.name);
    if (panelists.length) {
      return panelists.map((target) => this.panelistRow(target, agent));
    }
    const usable = agent.state === "ready" || agent.state === "out_of_quota";
    return [
      {
        label: `$(${usable ? "circle-large-outline" : "circle-slash"}) ${agent.name}`,
        description: describeState(agent),
        opensPrompt: usable && agent.needs_model,
        choose: usable
          ? () => this.add(agent)
          : () => tell("info", `${agent.title}: ${agent.remedy}`),
      },
    ];
  }

  private panelistRow(target: string, agent?: AgentStatus): Row {
    const { panel } = this.lineup;
    return {
      label: `$(pass-filled) ${escapeLabel(target)}`,
      description: agent && describeState(agent),
      detail: agent?.remedy ?? undefined,
      buttons: [GEAR],
      choose: () => this.set(panel.toSpliced(panel.indexOf(target), 1)),
      configure: () => this.configure(target),
    };
  }

  private set(panel: string[] | string, judge = this.lineup.judge): Promise<Lineup> {
    return this.server.call("parley.panel.set", { ...currentDocument(), panel, judge });
  }

  private async add({ name, needs_model }: AgentStatus): Promise<void> {
    await this.set([...this.lineup.panel, needs_model ? await this.askTarget(name) : name]);
  }

  private async chooseJudge(): Promise<void> {
    const byDefault = { label: "Default", description: "as configured, or the first panelist" };
    const judge = await pick<string | null>(
      [{ ...byDefault, value: null }, ...targets(this.lineup)],
      {
        title: "Who fuses the replies?",
      },
    );
    await this.set(this.lineup.detected ? "auto" : this.lineup.panel, judge);
  }

  private async choosePanelistToConfigure(): Promise<void> {
    const panelists = targets(this.lineup).filter(({ value }) => this.lineup.panel.includes(value));
    await this.configure(await pick(panelists, { title: "Whose model and effort?" }));
  }

  private async configure(target: string): Promise<void> {
    const { panel } = this.lineup;
    await this.set(panel.with(panel.indexOf(target), await this.askTarget(agentOf(target))));
  }

  private async askTarget(name: string): Promise<string> {
    const { agents, efforts } = this.lineup;
    const agent = agents.find((known) => known.name === name);
    const options = (values: string[], prefix: string) => [
      { label: "Default", description: "the agent's own setting", value: "" },
      ...values.map((value) => ({ label: value, value: prefix + value })),
    ];
    const listed = await this.server.call("parley.models", { ...currentDocument(), agent: name });
    const models = options(listed, ":").slice(agent?.needs_model ? 1 : 0);
    const title = `Model for ${name}`;
    const model =
      (await pick<string | null>([...models, { label: "Other…", value: null }], {
        title,
      })) ?? `:${(await input({ title, prompt: "As the agent spells it." })).trim()}`;
    const effort = await pick(options(efforts, "@"), { title: `Effort for ${name}${model}` });
    return name + model + effort;
  }

  private async save(): Promise<void> {
    const { panel, panels } = this.lineup;
    const name = await input({
      title: "Save Panel",
      prompt: `A name for ${panel.join(", ")}. It goes in your Parley config.`,
      validateInput: (typed) =>
        Object.hasOwn(panels, typed.trim())
          ? { message: "This replaces the panel of that name.", severity: Severity.Warning }
          : undefined,
    });
    await this.server.call("parley.panel.save", { ...currentDocument(), name, panel });
  }
}
