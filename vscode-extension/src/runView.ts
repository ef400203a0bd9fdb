// The tabs that show runs: which one a run goes to, and keeping them marked when they are out of date.

import * as vscode from "vscode";
import { keepConfirming } from "./freshness";
import type { Target } from "./protocol";
import type { Renames } from "./renames";
import { fieldsOf, RunMemory, subjectOf } from "./runMemory";
import type { Shown, Subject } from "./runMessages";
import { RunPanel } from "./runPanel";
import type { Server } from "./server";
import { webviewPage } from "./webviewPage";

const VIEW_TYPE = "oxide-lsp.run";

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
    tab.webview.html = webviewPage(tab.webview, this.files, "run");
    return panel;
  }

  follow(renames: Renames): void {
    this.memory.follow(renames);
    for (const panel of this.panels) {
      panel.follow(renames);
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
  return vscode.Disposable.from(
    keepConfirming(server, () => views.panels),
    vscode.window.registerWebviewPanelSerializer(VIEW_TYPE, views),
    vscode.workspace.onDidRenameFiles(({ files }) => {
      views.follow(files);
    }),
  );
}
