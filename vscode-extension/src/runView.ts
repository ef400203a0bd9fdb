// The panel that shows a run, and what its buttons do. webview/ draws it.

import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import type { FromView, RunResult, Target, ToView } from "./protocol";
import { isSource, type Server } from "./server";

const MOST_TIMES = 50;
const SETTINGS_FILE = /\/(oxide-lsp|Cargo)\.toml$/;

class RunView {
  private panel: vscode.WebviewPanel | undefined;
  private last: Extract<ToView, { kind: "result" }> | undefined;
  private running: vscode.CancellationTokenSource | undefined;
  private isStale = false;

  constructor(
    private readonly server: Server,
    private readonly context: vscode.ExtensionContext,
  ) {}

  show(result: RunResult, keepsForm = false): void {
    this.last = { kind: "result", result, times: this.remember(result), keepsForm };
    this.isStale = false;
    this.panel ??= this.open();
    this.panel.title = `Run: ${result.kernel}`;
    this.panel.reveal(undefined, true);
    this.post(this.last);
  }

  markStale(): void {
    if (!this.isStale) {
      this.isStale = true;
      this.post({ kind: "stale" });
    }
  }

  /** Times are comparable only for one kernel, device and size. */
  private remember({ target, kernel, device, args, timing }: RunResult): number[] {
    const [key, kind] = [`times ${target.uri} ${kernel}`, JSON.stringify([device, args])];
    const before = this.context.workspaceState.get<{ kind: string; times: number[] }>(key);
    const times = timing ? [...(before?.kind === kind ? before.times : []), timing.median_ms].slice(-MOST_TIMES) : [];
    if (timing) {
      void this.context.workspaceState.update(key, { kind, times });
    }
    return times;
  }

  private open(): vscode.WebviewPanel {
    const out = vscode.Uri.joinPath(this.context.extensionUri, "out");
    const where = { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true };
    const options = { enableScripts: true, retainContextWhenHidden: true, localResourceRoots: [out] };
    const panel = vscode.window.createWebviewPanel("oxide-lsp.run", "Run", where, options);
    const [{ webview }, nonce] = [panel, randomUUID()];
    const file = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(out, name)).toString();
    webview.html = `<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">
      <meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src ${webview.cspSource}; script-src 'nonce-${nonce}'">
      <link rel="stylesheet" href="${file("run.css")}"></head>
      <body><script nonce="${nonce}" src="${file("run.js")}"></script></body></html>`;
    webview.onDidReceiveMessage((message: FromView) => this.heard(message));
    panel.onDidDispose(() => (this.panel = undefined));
    return panel;
  }

  private post(message: ToView): void {
    void this.panel?.webview.postMessage(message);
  }

  private async heard(message: FromView): Promise<void> {
    if (message.kind === "open") {
      const selection = new vscode.Range(message.line - 1, 0, message.line - 1, 0);
      await vscode.window.showTextDocument(vscode.Uri.file(message.file), {
        viewColumn: vscode.ViewColumn.One,
        selection,
      });
    } else if (message.kind === "stop") {
      this.running?.cancel();
    } else if (this.last && "changes" in message) {
      const { uri, kernel, run } = this.last.result.target;
      await this.act(message.kind, { uri, kernel, run, ...message.changes, quiet: true });
    } else if (this.last) {
      this.post({ ...this.last, keepsForm: false });
    }
  }

  private async act(kind: string, target: Target): Promise<void> {
    const more = kind === "save" ? await askHowToSave(target) : kind === "export" ? await askForFolder(target) : {};
    if (more === undefined) {
      return;
    }
    const command = { save: "oxide.saveRun", export: "oxide.run" }[kind] ?? `oxide.${kind}`;
    this.post({ kind: "busy" });
    this.running = new vscode.CancellationTokenSource();
    const answer = await this.server.execute<RunResult>(command, { ...target, ...more }, this.running.token);
    this.post({ kind: "idle", error: "error" in answer ? answer.error : undefined });
    if (command === "oxide.run" && !("error" in answer)) {
      this.show(answer, true);
    }
  }
}

async function askHowToSave(target: Target): Promise<Partial<Target> | undefined> {
  // The run view takes the focus back between the questions, which would close the second.
  const ignoreFocusOut = true;
  const name = await vscode.window.showInputBox({ title: "Save this run as", value: target.run ?? "", ignoreFocusOut });
  const items = [
    { label: "The launch and its outputs", description: "a test that expects them", expect: true },
    { label: "The launch alone", expect: false },
  ];
  const picked = name ? await vscode.window.showQuickPick(items, { title: "Keep", ignoreFocusOut }) : undefined;
  return picked && { name, expect: picked.expect };
}

async function askForFolder(target: Target): Promise<Partial<Target> | undefined> {
  const defaultUri = vscode.Uri.joinPath(vscode.Uri.parse(target.uri), "..");
  const options = { title: "Save each output as .npy in", canSelectFolders: true, canSelectFiles: false, defaultUri };
  const [folder] = (await vscode.window.showOpenDialog(options)) ?? [];
  return folder && { out: folder.fsPath };
}

export function register(server: Server, context: vscode.ExtensionContext): vscode.Disposable {
  const view = new RunView(server, context);
  server.on("runResult", (result) => {
    view.show(result);
  });
  return vscode.Disposable.from(
    vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
      if (contentChanges.length && (isSource(document) || SETTINGS_FILE.test(document.uri.path))) {
        view.markStale();
      }
    }),
    vscode.workspace.onDidChangeConfiguration((event) => {
      if (event.affectsConfiguration("oxide-lsp.compile")) {
        view.markStale();
      }
    }),
  );
}
