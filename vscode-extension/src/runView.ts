// The tabs that show runs: which one a run goes to, and keeping them marked when they are out of date.

import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import type { Target } from "./protocol";
import type { Renames } from "./renames";
import { fieldsOf, RunMemory, subjectOf } from "./runMemory";
import type { Shown, Subject } from "./runMessages";
import { RunPanel } from "./runPanel";
import type { Server } from "./server";

const VIEW_TYPE = "oxide-lsp.run";
// The server is asked this often, since no event tells of every file that a run has read.
const HEARTBEAT_MS = 1000;
const PATIENCE_MS = 5000;
const PATIENCE_AFTER_EDIT_MS = 300;

class RunViews implements vscode.WebviewPanelSerializer<Shown | undefined> {
  readonly panels = new Set<RunPanel>();
  private readonly memory: RunMemory;
  private readonly files: vscode.Uri;

  constructor(
    private readonly server: Server,
    context: vscode.ExtensionContext,
  ) {
    this.memory = new RunMemory(context.workspaceState);
    this.files = vscode.Uri.joinPath(context.extensionUri, "out");
  }

  /** Runs a kernel with what was last typed for it, unless the target has a launch of its own. */
  async run(target: Target): Promise<void> {
    const subject = subjectOf(target);
    if (subject.isCase) {
      this.memory.keepFields(subject, fieldsOf(target));
    }
    const panel = this.panelFor(subject);
    if (subject.isCase || !panel.isAbout(subject)) {
      panel.turnTo(subject);
    }
    panel.tab.reveal(undefined, true);
    await panel.run();
  }

  /** Its own, or else the one in view. A tab whose kernel is still running is left to it. */
  private panelFor(subject: Subject): RunPanel {
    const panels = [...this.panels];
    const reused =
      panels.find((panel) => panel.isAbout(subject)) ?? panels.find((panel) => panel.tab.visible && !panel.isBusy);
    if (reused) {
      return reused;
    }
    const viewColumn = panels[0]?.tab.viewColumn ?? vscode.ViewColumn.Beside;
    const options = { retainContextWhenHidden: true };
    const tab = vscode.window.createWebviewPanel(VIEW_TYPE, "Run", { viewColumn, preserveFocus: true }, options);
    return this.attach(tab, { subject, times: [] });
  }

  deserializeWebviewPanel(tab: vscode.WebviewPanel, shown: Shown | undefined): Promise<void> {
    if (shown === undefined || [...this.panels].some((panel) => panel.isAbout(shown.subject))) {
      tab.dispose();
    } else {
      this.attach(tab, shown);
    }
    return Promise.resolve();
  }

  private attach(tab: vscode.WebviewPanel, shown: Shown): RunPanel {
    const panel = new RunPanel(tab, shown, this.server, this.memory);
    this.panels.add(panel);
    tab.onDidDispose(() => this.panels.delete(panel));
    tab.webview.options = { enableScripts: true, localResourceRoots: [this.files] };
    tab.webview.html = this.page(tab.webview);
    return panel;
  }

  private page(webview: vscode.Webview): string {
    const nonce = randomUUID();
    const file = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(this.files, name)).toString();
    return `<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">
      <meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src ${webview.cspSource}; script-src 'nonce-${nonce}'">
      <link rel="stylesheet" href="${file("run.css")}"></head>
      <body><script nonce="${nonce}" src="${file("run.js")}"></script></body></html>`;
  }

  follow(renames: Renames): void {
    this.memory.follow(renames);
    for (const panel of this.panels) {
      panel.follow(renames);
    }
  }

  confirmAll(): void {
    for (const panel of this.panels) {
      void panel.confirm(PATIENCE_AFTER_EDIT_MS);
    }
  }

  heartbeat(): void {
    for (const panel of this.panels) {
      if (!panel.isAwaitingConfirmation) {
        void panel.confirm(PATIENCE_MS);
      }
    }
  }
}

export function register(server: Server, context: vscode.ExtensionContext): vscode.Disposable {
  const views = new RunViews(server, context);
  server.takeOver("oxide.run", (target) => views.run(target));
  server.on("runProgress", (progress) => {
    for (const panel of views.panels) {
      panel.showProgress(progress);
    }
  });
  server.on("state", () => {
    views.confirmAll();
  });
  const heartbeat = setInterval(() => {
    views.heartbeat();
  }, HEARTBEAT_MS);
  return vscode.Disposable.from(
    new vscode.Disposable(() => {
      clearInterval(heartbeat);
    }),
    vscode.window.registerWebviewPanelSerializer(VIEW_TYPE, views),
    vscode.workspace.onDidRenameFiles(({ files }) => {
      views.follow(files);
    }),
    vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
      if (contentChanges.length && ["file", "untitled"].includes(document.uri.scheme)) {
        // The language client must send the edit first.
        setTimeout(() => {
          views.confirmAll();
        });
      }
    }),
  );
}
