// The tabs that profile and tune kernels, and a profile's figures at the ends of the source lines.

import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import type { Annotation, Tool, Typed } from "./measureMessages";
import { MeasurePanel } from "./measurePanel";
import type { Target } from "./protocol";
import { keyOf, RunMemory, subjectOf } from "./runMemory";
import type { Server } from "./server";

const VIEW_TYPE = "oxide-lsp.measure";
// The server is asked this often, since no event tells of every file that a run has read.
const HEARTBEAT_MS = 1000;
const PATIENCE_MS = 5000;
const PATIENCE_AFTER_EDIT_MS = 300;

class MeasureViews {
  /** By their tools and kernels. */
  readonly panels = new Map<string, MeasurePanel>();
  readonly figures = vscode.window.createTextEditorDecorationType({
    after: { margin: "0 0 0 2em", color: new vscode.ThemeColor("editorCodeLens.foreground"), fontStyle: "italic" },
  });

  constructor(
    private readonly server: Server,
    private readonly context: vscode.ExtensionContext,
  ) {}

  panelFor(tool: Tool, target: Target): MeasurePanel {
    const key = `${tool} ${keyOf(subjectOf(target))}`;
    const panel = this.panels.get(key) ?? this.open(key, tool, target);
    panel.tab.reveal(undefined, true);
    return panel;
  }

  private open(key: string, tool: Tool, target: Target): MeasurePanel {
    const files = vscode.Uri.joinPath(this.context.extensionUri, "out");
    const viewColumn = [...this.panels.values()][0]?.tab.viewColumn ?? vscode.ViewColumn.Beside;
    const options = { retainContextWhenHidden: true, enableScripts: true, localResourceRoots: [files] };
    const tab = vscode.window.createWebviewPanel(VIEW_TYPE, "", { viewColumn, preserveFocus: true }, options);
    const store = this.context.workspaceState;
    const typed = store.get<Typed>(key) ?? this.typedInRunView(target);
    const subject = { uri: target.uri, kernel: target.kernel, run: target.run };
    const panel = new MeasurePanel(tab, tool, subject, typed, this.server, (latest) => {
      if (latest !== typed && latest !== store.get(key)) {
        void store.update(key, latest);
      }
      this.annotate();
    });
    this.panels.set(key, panel);
    tab.onDidDispose(() => {
      this.panels.delete(key);
      this.annotate();
    });
    tab.webview.html = page(tab.webview, files);
    return panel;
  }

  private typedInRunView(target: Target): Typed {
    const fields = new RunMemory(this.context.workspaceState).fields(subjectOf(target));
    const args = Object.entries(fields.args).map(([name, value]) => `${name}=${value}`);
    const { grid = "", block = "", shared = "" } = fields;
    return {
      args: args.join("\n"),
      grid,
      block,
      shared,
      vary: "",
      fixed: "",
      where: "",
      against: "",
      againstSaved: false,
    };
  }

  annotate(): void {
    const annotations = [...this.panels.values()].flatMap((panel) => panel.annotations);
    for (const editor of vscode.window.visibleTextEditors) {
      const { document } = editor;
      const own = annotations.filter(({ uri }) => vscode.Uri.parse(uri).toString() === document.uri.toString());
      const inside = own.filter(({ line }) => line < document.lineCount);
      editor.setDecorations(
        this.figures,
        inside.map((annotation) => decorationOf(annotation, document)),
      );
    }
  }

  confirmAll(): void {
    for (const panel of this.panels.values()) {
      void panel.confirm(PATIENCE_AFTER_EDIT_MS);
    }
  }

  heartbeat(): void {
    for (const panel of this.panels.values()) {
      if (!panel.isAwaitingConfirmation) {
        void panel.confirm(PATIENCE_MS);
      }
    }
  }
}

function decorationOf({ line, brief, details }: Annotation, document: vscode.TextDocument): vscode.DecorationOptions {
  const { end } = document.lineAt(line).range;
  const hoverMessage = details.map((detail) => new vscode.MarkdownString().appendText(detail));
  return { range: new vscode.Range(end, end), hoverMessage, renderOptions: { after: { contentText: brief } } };
}

function page(webview: vscode.Webview, files: vscode.Uri): string {
  const nonce = randomUUID();
  const file = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(files, name)).toString();
  return `<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src ${webview.cspSource}; script-src 'nonce-${nonce}'">
    <link rel="stylesheet" href="${file("measure.css")}"></head>
    <body><script nonce="${nonce}" src="${file("measure.js")}"></script></body></html>`;
}

export function register(server: Server, context: vscode.ExtensionContext): vscode.Disposable {
  const views = new MeasureViews(server, context);
  server.takeOver("oxide.profile", (target) => views.panelFor("profile", target).start());
  server.takeOver("oxide.tune", (target) => views.panelFor("tune", target).propose());
  // This tells the server that we ask the user first. The proposal itself comes as the command's answer.
  server.on("tuningProposal", () => undefined);
  server.on("tuningResult", (sweep) => {
    for (const panel of views.panels.values()) {
      panel.showSweepSoFar(sweep);
    }
  });
  server.on("runProgress", (progress) => {
    for (const panel of views.panels.values()) {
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
    views.figures,
    new vscode.Disposable(() => {
      clearInterval(heartbeat);
    }),
    vscode.window.onDidChangeVisibleTextEditors(() => {
      views.annotate();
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
