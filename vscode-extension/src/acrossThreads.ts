// One expression in all the threads of a block, as a table that is also a heat map. It follows the debugger.

import * as vscode from "vscode";

type Ids = [number, number, number];

interface ThreadCell {
  thread: { block: Ids; thread: Ids };
  name: string;
  path: "here" | "elsewhere" | "exited";
  place: string | null;
  value: string | null;
  heat: number | null;
  is_focus: boolean;
}

interface BlockTable {
  title: string;
  rows: { label: string; cells: ThreadCell[] }[];
  paths: string[];
}

export const FOCUS_COMMAND = "oxide-lsp.focusThread";
const MOVEMENTS = ["continue", "next", "stepIn", "stepOut", "stepBack", "reverseContinue"];
const STRONGEST_HEAT_PERCENT = 70;
const STYLE = `
  h1 { font-size: 1.1em; }
  table { border-collapse: collapse; font: 11px var(--vscode-editor-font-family); }
  th { color: var(--vscode-descriptionForeground); font-weight: normal; padding: 0 4px; white-space: nowrap; }
  td { border: 1px solid var(--vscode-editor-background); padding: 0; text-align: right; white-space: nowrap; }
  td a, td a:hover { color: inherit; display: block; padding: 2px 4px; text-decoration: none; }
  .elsewhere, .exited { color: var(--vscode-descriptionForeground); font-style: italic; }
  .elsewhere { background: repeating-linear-gradient(45deg, transparent 0 3px, rgba(128, 128, 128, 0.25) 3px 5px); }
  .focus { outline: 2px solid var(--vscode-focusBorder); outline-offset: -2px; }
  .notice { color: var(--vscode-editorWarning-foreground); }
  .notice ~ table { opacity: 0.4; }
`;

function escaped(text: string): string {
  return text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}

function cellHtml(cell: ThreadCell): string {
  const where = cell.path === "exited" ? "has exited" : `${cell.path}, at ${cell.place ?? "its end"}`;
  const text = cell.value ?? { here: "-", elsewhere: "·", exited: "×" }[cell.path];
  let style = "";
  if (cell.path === "here" && cell.heat !== null) {
    const percent = Math.round(cell.heat * STRONGEST_HEAT_PERCENT);
    style = `background: color-mix(in srgb, var(--vscode-charts-blue) ${percent}%, transparent)`;
  }
  const link = `command:${FOCUS_COMMAND}?${encodeURIComponent(JSON.stringify([cell.thread.block, cell.thread.thread]))}`;
  const anchor = `<a href="${link}" title="${escaped(`${cell.name}: ${where}`)}">${escaped(text)}</a>`;
  return `<td class="${cell.path}${cell.is_focus ? " focus" : ""}" style="${style}">${anchor}</td>`;
}

function tableHtml({ rows, paths }: BlockTable): string {
  const headings = (rows[0]?.cells ?? []).map((_, column) => `<th>${column}</th>`);
  const lines = rows.map(({ label, cells }) => `<tr><th>${escaped(label)}</th>${cells.map(cellHtml).join("")}</tr>`);
  const hasOtherPath = rows.some(({ cells }) => cells.some(({ path }) => path === "elsewhere"));
  const hatching = hasOtherPath ? "Those on another path are hatched. " : "";
  const legend = `${paths.join("; ")}. ${hatching}Click a thread to switch to it.`;
  return `<table><tr><th></th>${headings.join("")}</tr>${lines.join("")}</table><p>${escaped(legend)}</p>`;
}

export class AcrossThreads implements vscode.DebugAdapterTrackerFactory {
  private tab: vscode.WebviewPanel | undefined;
  private expression = "";
  private table: BlockTable | undefined;
  /** Counts what was drawn or asked for, so that an answer which comes too late is dropped. */
  private version = 0;

  async show(expression: string): Promise<void> {
    this.expression = expression;
    this.table = undefined;
    if (!this.tab) {
      const place = { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true };
      this.tab = vscode.window.createWebviewPanel("oxide-lsp.threads", "", place, {
        enableCommandUris: [FOCUS_COMMAND],
      });
      this.tab.onDidDispose(() => (this.tab = undefined));
    }
    this.tab.title = `Threads: ${expression}`;
    this.tab.reveal(undefined, true);
    await this.refresh();
  }

  async refresh(): Promise<void> {
    const frame = vscode.debug.activeStackItem;
    if (!this.tab || !(frame instanceof vscode.DebugStackFrame)) {
      this.draw("no thread is stopped in the kernel");
      return;
    }
    const version = ++this.version;
    const request = { expression: this.expression, frameId: frame.frameId };
    let table = this.table;
    let problem: string | undefined;
    try {
      table = (await frame.session.customRequest("oxide/acrossThreads", request)) as BlockTable;
    } catch (error) {
      problem = (error as Error).message;
    }
    if (version === this.version) {
      this.table = table;
      this.draw(problem);
    }
  }

  createDebugAdapterTracker(): vscode.DebugAdapterTracker {
    return {
      onDidSendMessage: ({ command, event }: { command?: string; event?: string }) => {
        if (event === "continued" || MOVEMENTS.includes(command ?? "")) {
          this.draw("the kernel is running");
        }
      },
      onWillStopSession: () => {
        this.draw("the session has ended");
      },
    };
  }

  /** With a problem, the last table stays, dimmed. */
  private draw(problem?: string): void {
    this.version++;
    if (!this.tab) {
      return;
    }
    const notice = this.table ? `Out of date: ${problem ?? ""}` : (problem ?? "");
    this.tab.webview.html = `<!DOCTYPE html>
      <meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
      <style>${STYLE}</style>
      <h1>${escaped(this.table?.title ?? this.expression)}</h1>
      ${problem ? `<p class="notice">${escaped(notice)}</p>` : ""}
      ${this.table ? tableHtml(this.table) : ""}`;
  }

  dispose(): void {
    this.tab?.dispose();
  }
}
